"""A backbone's files as they go into a bundle: made once, checked against fp32, and cached."""

import hashlib
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from firstsight.bundle import checksum
from firstsight.cpus import usable_cpus
from firstsight.encoders import Opened, cosine_error, open_fp32, open_int8
from firstsight.manifest import TOKENIZER, Backbone, Precision, Record, TextEncoder, graph_file, reference_file
from firstsight.phrases import PhraseEncoder
from firstsight.runtime import Floats, Session
from firstsight.terminal import say
from firstsight_models.backbones import siglip, word_vectors
from firstsight_models.cache import cache_folder
from firstsight_models.data.features import extract
from firstsight_models.data.samples import CHECK, sample_pixels
from firstsight_models.staging import staged

# Part of the cache's key: raise it when a backbone's files would come out differently.
RECIPE = 5
RECORD = "encoders.json"

MAX_ERROR = 0.01
CHECKED_PHOTOS = 64
REFERENCES = 3
CHECK_PHRASES = ("a sleeping cat", "SKU-1037", "A tall glass bottle of olive oil, with a green label.")

R = TypeVar("R", bound=Record)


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

    def text_files(self) -> dict[str, Path]:
        return {name: path for name, path in self.files.items() if not name.startswith("backbone.")}

    def with_backbone(self, backbone: Backbone) -> "Prepared":
        """The same text encoder, whose vectors then say nothing of the features. The caller adds the graph."""
        encoders = Encoders(backbone=backbone, text=self.encoders.text.model_copy(update={"joint": False}))
        return replace(self, encoders=encoders, files=self.text_files())

    def backbone(self) -> Opened:
        """As a server on this machine would run it."""
        if self.precision("backbone") == "fp32":
            return open_fp32("backbone", self.files.__getitem__)
        return open_int8("backbone", self.files.__getitem__, self.encoders.backbone.openvino, usable_cpus())

    def features(self, photos: Sequence[Path]) -> dict[Path, Floats]:
        preprocessing = self.encoders.backbone.for_photos()
        return extract(self.backbone(), preprocessing, photos)

    def phrase_encoder(self) -> PhraseEncoder:
        session = Session(self.files[graph_file("text", self.precision("text"))])
        return PhraseEncoder(self.encoders.text, Tokenizer.from_file(str(self.files[TOKENIZER])), session)

    def checked_on(self, photos: Sequence[Path]) -> "Prepared":
        """This backbone with only the int8 graphs that hold: on some of `photos`, and on the reference phrases."""
        errors = {}
        if self.precision("backbone") == "int8":
            errors["backbone"] = self._backbone_error(photos[:: max(1, len(photos) // CHECKED_PHOTOS)])
        if self.precision("text") == "int8":
            with np.load(self.files[reference_file("text")]) as reference:
                errors["text"] = float(reference["error"])
        failed = [graph for graph, error in errors.items() if not error <= MAX_ERROR]
        for graph, error in errors.items():
            verdict = "using fp32" if graph in failed else "keeping int8"
            say(f"The int8 {graph} graph has a mean cosine of {1 - error:.4f} with fp32: {verdict}.")
        return self.without_int8(*failed)

    def copy_to(self, folder: Path) -> None:
        for name, path in self.files.items():
            shutil.copyfile(path, folder / name)

    def _backbone_error(self, photos: Sequence[Path]) -> float:
        """That of the int8 graph in the worse runtime, since a server may use either."""
        preprocessing = self.encoders.backbone.for_photos()

        def features(backbone: Opened) -> Floats:
            return np.array(list(extract(backbone, preprocessing, photos).values()))

        exact, errors = features(open_fp32("backbone", self.files.__getitem__)), []
        if (default := self.backbone()).runtime == "openvino":
            errors.append(cosine_error(features(default), exact))
        file = self.files[graph_file("backbone", "int8")]
        errors.append(cosine_error(features(Opened(Session(file), file, "int8", "onnxruntime")), exact))
        return float(np.max(errors))


def prepare(name: str, weights: Path | None = None, int8: bool = True, words: Path | None = None) -> Prepared:
    """`words` is a file of word vectors, which take the place of the backbone's own text encoder."""
    replacement = _prepare_text(words) if words else None
    encoders, files = _cached("backbone", name, weights, Encoders, lambda folder: _write(folder, name, weights))
    if replacement:
        encoders = encoders.model_copy(update={"text": replacement[0]})
        files = {name: path for name, path in files.items() if name.startswith("backbone.")} | replacement[1]
    prepared = Prepared(encoders, files)
    return prepared if int8 else prepared.without_int8("backbone", "text")


def prepare_for_features(source: str, width: int, words: Path | None = None) -> Prepared:
    """A text encoder alone, for features that were computed elsewhere."""
    text, files = _prepare_text(words)
    absent = Backbone(name="none", source=source, licence="that of the features", width=width, preprocessing=None)
    return Prepared(Encoders(backbone=absent, text=text), files)


def _prepare_text(words: Path | None) -> tuple[TextEncoder, dict[str, Path]]:
    if words:
        return _cached("text", words.name, words, TextEncoder, lambda folder: word_vectors.write(folder, words))

    def write_minilm(folder: Path) -> TextEncoder:
        # In a process of its own, so that PyTorch does not stay in memory beside a large matrix of features.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            return pool.submit(_write_minilm, folder).result()

    return _cached("text", "the sentence encoder", None, TextEncoder, write_minilm)


def _cached(
    kind: str, name: str, source: Path | None, record: type[R], write: Callable[[Path], R]
) -> tuple[R, dict[str, Path]]:
    """What `write` returns, and the files that it makes."""
    key = hashlib.sha256(f"{RECIPE} {name}".encode())
    if source:
        key.update(bytes.fromhex(checksum(source)))
    folder = cache_folder() / f"{kind}-{key.hexdigest()[:32]}"
    if not folder.exists():
        say(f"Converting {name} to ONNX. This is done once.")
        with staged(folder) as partial:
            (partial / RECORD).write_text(write(partial).model_dump_json(), encoding="utf-8")
    files = {path.name: path for path in sorted(folder.iterdir()) if path.name != RECORD}
    return record.model_validate_json((folder / RECORD).read_bytes()), files


def _write(folder: Path, name: str, weights: Path | None) -> Encoders:
    if name == siglip.BACKBONE.name:
        backbone, text = siglip.write(folder, weights)
    else:
        from firstsight_models.backbones import timm_models  # Only these need PyTorch.

        backbone, text = timm_models.write(folder, name, weights)
    _store_references(folder, "backbone", sample_pixels(CHECK[:REFERENCES], backbone.for_photos()))
    if (folder / graph_file("text", "int8")).exists():
        encoder = PhraseEncoder(
            text, Tokenizer.from_file(str(folder / TOKENIZER)), Session(folder / graph_file("text"))
        )
        _store_references(folder, "text", [encoder.tokens(phrase) for phrase in CHECK_PHRASES])
    return Encoders(backbone=backbone, text=text)


def _store_references(folder: Path, graph: str, inputs: Sequence[NDArray[Any]]) -> None:
    """What a server checks the int8 graph against, on its own processor."""
    quantized, expected = (
        np.stack(list(map(Session(folder / graph_file(graph, precision)), inputs))) for precision in ("int8", "fp32")
    )
    error = cosine_error(quantized, expected)
    # Sound processors differ a little in rounding; one that overflows is off by far more.
    np.savez(folder / reference_file(graph), inputs=inputs, outputs=expected, error=error, tolerance=2 * error + 1e-3)


def _write_minilm(folder: Path) -> TextEncoder:
    from firstsight_models.backbones import minilm

    return minilm.write(folder)
