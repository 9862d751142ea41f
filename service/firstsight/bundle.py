"""Opening a bundle's folder. No file is used before its checksum has been verified."""

import fnmatch
import hashlib
import json
import mmap
from functools import cached_property
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter, ValidationError

from firstsight.classes import Description
from firstsight.errors import BundleError, summarize
from firstsight.manifest import ARRAYS, CLASSES, FORMAT_VERSION, MANIFEST, Manifest
from firstsight.runtime import Floats

DESCRIPTIONS = TypeAdapter(list[Description])


def checksum(path: Path) -> str:
    """In one call, so that it runs beside other threads rather than taking turns with them."""
    if not path.stat().st_size:  # That cannot be mapped.
        return hashlib.sha256().hexdigest()
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return hashlib.sha256(content).hexdigest()


class Bundle:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = _read_manifest(folder)
        self._verified: set[str] = set()

    def has(self, name: str) -> bool:
        return name in self.manifest.checksums

    def path(self, name: str) -> Path:
        path = self.folder / name
        if name not in self._verified:
            if not path.is_file() or checksum(path) != self.manifest.checksums.get(name):
                raise BundleError(f"{path} is missing or damaged. Copy the bundle again, or make it again.")
            self._verified.add(name)
        return path

    def verify_tables(self, graph: str) -> None:
        """A graph loads its .bin files itself, unseen by `path`."""
        for name in fnmatch.filter(self.manifest.checksums, f"{graph}.*.bin"):
            self.path(name)

    def classes(self) -> list[Description]:
        """The classes that were known at training."""
        return DESCRIPTIONS.validate_json(self.path(CLASSES).read_bytes()) if self.has(CLASSES) else []

    @cached_property
    def arrays(self) -> dict[str, Floats]:
        """What training learned outside the graphs."""
        if not self.has(ARRAYS):
            return {}
        with np.load(self.path(ARRAYS)) as arrays:
            return dict(arrays)


def _read_manifest(folder: Path) -> Manifest:
    try:
        content = json.loads((folder / MANIFEST).read_bytes())
        if content["format"] > FORMAT_VERSION:
            raise BundleError(f"{folder} has format {content['format']}, from a newer release. Upgrade firstsight.")
        return Manifest.model_validate(content)
    except OSError as error:
        raise BundleError(
            f"{folder} is not a bundle: {MANIFEST} cannot be read ({error.strerror}). "
            f"Make one with: firstsight export --out {folder}"
        ) from error
    except (ValueError, KeyError, TypeError) as error:
        cause = summarize(error.errors()) if isinstance(error, ValidationError) else repr(error)
        raise BundleError(f"{folder / MANIFEST} is damaged or is not a bundle's manifest ({cause}).") from error
