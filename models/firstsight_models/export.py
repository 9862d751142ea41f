"""Writing a bundle, and making the one that needs no training."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from firstsight.bundle import Bundle, checksum
from firstsight.errors import BundleError, InvalidError
from firstsight.manifest import MANIFEST, Calibration, Manifest
from firstsight_models.backbones import siglip
from firstsight_models.backbones.prepared import Prepared, prepare
from firstsight_models.data.samples import check_photos
from firstsight_models.staging import staged

# docs/architecture.md says how these were chosen.
UNTRAINED = Calibration(phrase_weight=112.0, example_weight=0.05, phrase_threshold=0.082, prototype_threshold=0.70)


def export(out: Path, int8: bool = True) -> None:
    check_target(out)
    prepared = prepare(siglip.BACKBONE.name, int8=int8).checked_on(check_photos())
    manifest = Manifest(backbone=prepared.encoders.backbone, text=prepared.encoders.text, calibration=UNTRAINED)
    write_bundle(out, prepared, manifest, {})


def write_bundle(out: Path, prepared: Prepared, manifest: Manifest, files: Mapping[str, bytes]) -> None:
    with staged(out) as folder:
        prepared.copy_to(folder)
        for name, content in files.items():
            (folder / name).write_bytes(content)
        checksums = {path.name: checksum(path) for path in sorted(folder.iterdir())}
        manifest = manifest.model_copy(update={"checksums": checksums})
        fingerprint = hashlib.sha256(manifest.model_dump_json().encode()).hexdigest()[:16]
        manifest = manifest.model_copy(update={"fingerprint": fingerprint})
        (folder / MANIFEST).write_text(manifest.model_dump_json(indent=1), encoding="utf-8")
        check_target(out)


def check_target(out: Path) -> None:
    """A new bundle takes the place of the whole folder, so that may hold an old bundle and nothing else."""
    if out.resolve() == Path.cwd():
        raise InvalidError("The bundle would replace the current folder. Give --out a folder inside it.")
    home = next(folder for folder in out.resolve().parents if folder.exists())
    if not (home.is_dir() and os.access(home, os.W_OK)):
        raise InvalidError(f"{home} is not a folder that can be written to. Give --out another place.")
    if not out.exists():
        return
    if not out.is_dir():
        raise InvalidError(f"{out} is a file. Give --out a folder.")
    try:
        own = {MANIFEST, *Bundle(out).manifest.checksums}
    except BundleError:
        own = set()
    if others := sorted({path.name for path in out.iterdir()} - own - {".DS_Store"}):
        raise InvalidError(f"{out} holds {others[0]}, which is not part of a bundle. Give --out a new folder.")
