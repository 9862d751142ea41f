"""A bundle, loaded: it turns photos into features and descriptions into vectors."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any

import numpy as np
from tokenizers import Tokenizer

from firstsight.attributes import AttributeSpace
from firstsight.bundle import Bundle
from firstsight.classes import Description, name_key
from firstsight.cpus import FairSemaphore, usable_cpus
from firstsight.encoders import Opened, Runtime, open_fp32, open_int8
from firstsight.entries import ClassVectors
from firstsight.errors import BadClassError
from firstsight.images import DECODER_VERSION, Pixels, read_pixels
from firstsight.manifest import TOKENIZER, Kind, Precision, graph_file
from firstsight.phrases import PhraseEncoder
from firstsight.reading import DescriptionReader
from firstsight.runtime import Device, Floats, Session

# Part of the key of stored vectors: raise it when the same bundle would make other vectors of a description.
READER_VERSION = 1
# The most cores for a lone photo. Its matrices are too small to share among many more.
LONE_CORES = 4
DESCRIBED = ("row", "prototype", "bias", "worth", "allowance")


class Engine:
    def __init__(
        self, folder: Path, device: Device = "cpu", int8: bool = True, workers: int | None = None, openvino: bool = True
    ) -> None:
        self.bundle = bundle = Bundle(folder)
        self.manifest = manifest = bundle.manifest
        self.device = device
        self.workers = workers or usable_cpus()
        self.fingerprint = f"{manifest.fingerprint}.{READER_VERSION}.{DECODER_VERSION}"
        with ThreadPoolExecutor() as pool:
            how = (openvino and manifest.backbone.openvino, self.workers, min(self.workers, LONE_CORES))
            backbone = pool.submit(self._open, "backbone", int8, *how) if manifest.backbone.preprocessing else None
            text = pool.submit(self._open, "text", int8)
            tokenizer = Tokenizer.from_file(str(bundle.path(TOKENIZER)))
            encoder = PhraseEncoder(manifest.text, tokenizer, text.result().encode)
            self.backbone = backbone.result() if backbone else None
        self.precision: Precision = self.backbone.precision if self.backbone else "fp32"
        self.runtime: Runtime = self.backbone.runtime if self.backbone else "onnxruntime"
        self._query, self._describe = (
            Session(bundle.path(file)) if bundle.has(file) else None for file in map(graph_file, ("query", "describe"))
        )
        space = AttributeSpace(manifest.attributes, bundle.arrays.get("attributes", np.zeros((1, 0), np.float32)))
        self.reader = DescriptionReader(manifest.use, encoder, space, manifest.ancestors)
        self._seen = set(map(name_key, manifest.seen))
        self._learned = {name_key(name): index for index, name in enumerate(manifest.seen + manifest.adapted)}
        self._scored = set(manifest.method.reads if manifest.method else ())
        if manifest.calibration.phrase_weight:
            self._scored |= {"name", "text"}
        # However many writes are being encoded, they keep no more threads busy than classification does.
        self._encoding = FairSemaphore(self.workers)

    def pixels(self, file: IO[bytes], name: str) -> Pixels:
        return read_pixels(file, name, self.manifest.backbone.for_photos())

    def features(self, pixels: Pixels) -> Floats:
        assert self.backbone
        return self.backbone.encode(pixels)

    def example_features(self, file: IO[bytes]) -> Floats:
        with self._encoding:
            return self.features(self.pixels(file, "an example"))

    def query(self, features: Floats) -> Floats:
        return self._query(features) if self._query else features

    def is_seen(self, name: str) -> bool:
        return name_key(name) in self._seen

    def is_described(self, description: Description) -> bool:
        """Whether the bundle can score this class without example photos."""
        return bool(self._scored.intersection(self.reader.kinds(self._usable(description)))) or self.is_seen(
            description.name
        )

    def ignored(self, description: Description) -> list[Kind]:
        """What the user may think describes this class, but does not with this bundle."""
        worded = "attributes" in self.manifest.use and not self.manifest.attributes
        used = {
            "text": "text" in self.manifest.use and "text" in self._scored,
            "attributes": ("text" if worded else "attributes") in self._scored,
        }
        return [kind for kind in ("text", "attributes") if getattr(description, kind) and not used[kind]]

    def problem(self, description: Description, has_examples: bool) -> str | None:
        """Why the bundle cannot use this class as it stands, if it cannot."""
        if problem := self._attribute_problem(description):
            return problem
        if has_examples or self.is_described(description):
            return None
        reads = " or ".join(self.manifest.method.reads if self.manifest.method else self.manifest.use)
        photos = ", or add photos with POST /v1/examples" if self.backbone else ""
        if self.manifest.text.by_word and self._scored & {"name", "text"}:
            return (
                f"this bundle knows a new class only by its {reads}, and its word vectors "
                f"({self.manifest.text.source}) have none of this class's words. Use commoner words{photos}."
            )
        return f"this bundle knows a new class only by its {reads}. Give that{photos}."

    def encode(self, description: Description) -> ClassVectors:
        """Attributes that the bundle cannot use are left out here. `problem` reports them."""
        description = self._usable(description)
        with self._encoding:
            phrases = self.reader.phrases(description) if self.manifest.calibration.phrase_weight else []
            vectors = self.reader.encoder.vectors(phrases)
            if (index := self._learned.get(description.key)) is not None:
                return ClassVectors(vectors, **_unpack({name: self.bundle.arrays[name][index] for name in DESCRIBED}))
            if self._describe:
                return ClassVectors(vectors, **_unpack(self.describe(self.reader.inputs(description))))
            return ClassVectors(vectors)

    def describe(self, inputs: dict[str, Floats]) -> dict[str, Floats]:
        assert self._describe
        return self._describe.run(**inputs)

    def _usable(self, description: Description) -> Description:
        return (
            description.model_copy(update={"attributes": None}) if self._attribute_problem(description) else description
        )

    def _attribute_problem(self, description: Description) -> str | None:
        try:
            if self.manifest.attributes:
                self.reader.space.positions(description.attributes or {})
        except BadClassError as error:
            return str(error)
        return None

    def _open(self, graph: str, int8: bool, openvino: bool = False, workers: int = 1, lone_cores: int = 1) -> Opened:
        self.bundle.verify_tables(graph)
        if int8 and self.device == "cpu" and self.bundle.has(graph_file(graph, "int8")):
            return open_int8(graph, self.bundle.path, openvino, workers, lone_cores)
        return open_fp32(graph, self.bundle.path, self.device)


def _unpack(outputs: dict[str, Floats]) -> dict[str, Any]:
    return {name: outputs[name] if np.ndim(outputs[name]) else float(outputs[name]) for name in DESCRIBED}
