"""The bundle format: what `manifest.json` says and what the files beside it are called.

Bundles outlive releases. A field may be added with a default that keeps older bundles' answers; none may change
its meaning.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from firstsight.errors import InvalidError

FORMAT_VERSION = 1

MANIFEST = "manifest.json"
CLASSES = "classes.json"
ARRAYS = "arrays.npz"
CURVES = "curves.json"
TOKENIZER = "tokenizer.json"

Precision = Literal["int8", "fp32"]
Kind = Literal["name", "text", "attributes", "parent"]
KINDS: tuple[Kind, ...] = ("name", "text", "attributes", "parent")
FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


def graph_file(graph: str, precision: Precision = "fp32") -> str:
    return f"{graph}.onnx" if precision == "fp32" else f"{graph}.{precision}.onnx"


def reference_file(graph: str) -> str:
    """Holds inputs, their fp32 outputs, and the error that the int8 graph is allowed on them."""
    return f"{graph}.reference.npz"


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, protected_namespaces=())


class Preprocessing(Record):
    size: int
    resample: Literal["bilinear", "bicubic"]
    crop: float | None = Field(None, description="The share of the shorter side that is kept. None stretches.")


class Backbone(Record):
    name: str
    source: str
    licence: str
    width: int
    preprocessing: Preprocessing | None = Field(
        description="Null if the bundle has no backbone, since it was trained on precomputed features."
    )
    openvino: bool = Field(False, description="Whether its int8 graph was made to be fast in OpenVINO too.")

    def for_photos(self) -> Preprocessing:
        if not self.preprocessing:
            raise InvalidError(
                f"This bundle has no backbone, so it cannot take photos: it was trained on the features in "
                f"{self.source}. Evaluate it on such features, or train a bundle on photos."
            )
        return self.preprocessing


class TextEncoder(Record):
    source: str
    licence: str
    width: int
    max_tokens: int
    joint: bool = Field(description="Whether its vectors can be compared with the backbone's.")
    by_word: bool = Field(False, description="Whether it is a table of word vectors, which may lack a phrase's words.")


class Attribute(Record):
    """An attribute as the seen classes had it. `no` and `yes` are its typical low and high values."""

    name: str
    min: float
    max: float
    no: float
    yes: float


class Method(Record):
    name: str
    reads: list[Kind] = Field(description="The kinds of description that describe.onnx was trained on.")
    settings: dict[str, float | int | str | bool] = {}


class Calibration(Record):
    """Weights are divided by the temperature, as the rows of describe.onnx are, so that a score is a logit."""

    phrase_weight: float
    example_weight: float
    phrase_threshold: float = Field(description="A photo is familiar when it has this cosine with a phrase...")
    prototype_threshold: float = Field(description="...or this one with a class's mean photo.")


class Manifest(Record):
    format: int = FORMAT_VERSION
    backbone: Backbone
    text: TextEncoder
    use: list[Kind] = list(KINDS)
    method: Method | None = None
    attributes: list[Attribute] = []
    ancestors: list[str] = []
    seen: list[str] = []
    adapted: list[str] = Field([], description="Unseen classes that unlabelled photos refined. Their arrays come next.")
    calibration: Calibration
    validation: dict[str, float] = {}
    checksums: dict[FileName, str] = {}
    fingerprint: str = ""

    @property
    def attribute_names(self) -> list[str] | None:
        """As the table reader takes them: None for a bundle that was not trained on attributes."""
        return [attribute.name for attribute in self.attributes] or None
