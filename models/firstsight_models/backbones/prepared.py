"""A backbone's files as they go into a bundle: made once, checked against fp32, and cached."""

import hashlib
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firstsight.manifest import TOKENIZER, Backbone, Precision, Record, TextEncoder, graph_file, reference_file
from firstsight.phrases import PhraseEncoder
from firstsight.runtime import Floats, Session, cosine_error
from firstsight.terminal import say
from firstsight_models.backbones import siglip
from firstsight_models.cache import cache_folder
from firstsight_models.data.features import extract
from firstsight_models.data.samples import CHECK, sample_pixels
from firstsight_models.staging import staged

# Part of the cache's key: raise it when a backbone's files would come out differently.
RECIPE = 1
RECORD = "encoders.json"

MAX_ERROR = 0.01
CHECKED_PHOTOS = 64
REFERENCES = 3
CHECK_PHRASES = ("a sleeping cat", "SKU-1037", "A tall glass bottle of olive oil, with a green label.")


class Encoders(Record):
    backbone: Backbone
    text: TextEncoder


@dataclass(frozen=True)
class Prepared:
    encoders: Encoders
    files: dict[str, Path]

    def precision(self, graph: str) -> Precision:
        return "int8" if graph_file(graph, "int8") in self.files else "fp32"

    def without_int8(self, *graphs: str) -> "Prepared":
        dropped = {file for graph in graphs for file in (graph_file(graph, "int8"), reference_file(graph))}
        return replace(self, files={name: path for name, path in self.files.items() if name not in dropped})

    def features(self, photos: Sequence[Path]) -> dict[Path, Floats]:
        graph = self.files[graph_file("backbone", self.precision("backbone"))]
        return extract(graph, self.encoders.backbone.preprocessing, photos)

    def phrase_encoder(self) -> PhraseEncoder:
        session = Session(self.files[graph_file("text", self.precision("text"))])
        return PhraseEncoder(self.encoders.text, self.files[TOKENIZER], session)

    def checked_on(self, photos: Sequence[Path]) -> "Prepared":
        """This backbone, without int8 unless that also holds on a sample of the user's photos."""
        if self.precision("backbone") == "fp32":
            return self
        sample = photos[:: max(1, len(photos) // CHECKED_PHOTOS)]
        exact = self.without_int8("backbone")
        quantized, expected = (np.array(list(form.features(sample).values())) for form in (self, exact))
        return self if not len(expected) or _holds("backbone", "your photos", quantized, expected) else exact

    def copy_to(self, folder: Path) -> None:
        for name, path in self.files.items():
            shutil.copyfile(path, folder / name)


def prepare(name: str, weights: Path | None = None, int8: bool = True) -> Prepared:
    key = hashlib.sha256(f"{RECIPE} {name}".encode())
    if weights:
        with weights.open("rb") as file:
            key.update(hashlib.file_digest(file, "sha256").digest())
    folder = cache_folder() / f"backbone-{key.hexdigest()[:32]}"
    if not folder.exists():
        say(f"Converting {name} to ONNX. This is done once.")
        with staged(folder) as partial:
            _write(partial, name, weights)
    files = {path.name: path for path in sorted(folder.iterdir()) if path.name != RECORD}
    prepared = Prepared(Encoders.model_validate_json((folder / RECORD).read_bytes()), files)
    return prepared if int8 else prepared.without_int8("backbone", "text")


def _write(folder: Path, name: str, weights: Path | None) -> None:
    if name == siglip.BACKBONE.name:
        backbone, text = siglip.write(folder, weights)
    else:
        from firstsight_models.backbones import timm_models  # Only these need PyTorch.

        backbone, text = timm_models.write(folder, name, weights)
    (folder / RECORD).write_text(Encoders(backbone=backbone, text=text).model_dump_json())
    _vet_int8(folder, "backbone", sample_pixels(CHECK, backbone.preprocessing))
    if (folder / graph_file("text", "int8")).exists():
        encoder = PhraseEncoder(text, folder / TOKENIZER, Session(folder / graph_file("text")))
        _vet_int8(folder, "text", [encoder.tokens(phrase) for phrase in CHECK_PHRASES])


def _vet_int8(folder: Path, graph: str, inputs: Sequence[NDArray[Any]]) -> None:
    """Delete an int8 graph that strays from fp32. For one that holds, store what servers check it against."""
    int8 = folder / graph_file(graph, "int8")
    quantized, expected = (np.stack(list(map(Session(path), inputs))) for path in (int8, folder / graph_file(graph)))
    if not _holds(graph, "samples", quantized, expected):
        int8.unlink()
        return
    # Sound processors differ a little in rounding; one that overflows is off by far more.
    tolerance = 2 * cosine_error(quantized[:REFERENCES], expected[:REFERENCES]) + 1e-3
    np.savez(folder / reference_file(graph), inputs=inputs[:REFERENCES], outputs=expected[:REFERENCES], tolerance=tolerance)


def _holds(graph: str, where: str, quantized: Floats, expected: Floats) -> bool:
    error = cosine_error(quantized, expected)
    verdict = "keeping int8" if error <= MAX_ERROR else "using fp32"
    say(f"The int8 {graph} graph has a mean cosine of {1 - error:.4f} with fp32 on {where}: {verdict}.")
    return error <= MAX_ERROR
