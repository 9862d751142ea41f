"""The bodies of the HTTP API's replies, for the server and the client alike."""

from pydantic import BaseModel, ConfigDict, Field

from firstsight.answers import Answer, Failure
from firstsight.classes import Description
from firstsight.manifest import Attribute, Backbone, Kind, Method, Precision, TextEncoder
from firstsight.registry.records import Thresholds


class Error(BaseModel):
    error: str
    code: str
    request_id: str


class Revision(BaseModel):
    revision: int


class Classification(Revision):
    results: list[Answer | Failure]
    stale: bool = Field(description="Whether the registry may be past `revision`, as when its database is down.")


class Embedding(BaseModel):
    filename: str | None
    embedding: list[float]


class Embeddings(BaseModel):
    results: list[Embedding | Failure]


class ClassSummary(BaseModel):
    name: str
    seen: bool
    examples: int
    problem: str | None = Field(None, description="Why this bundle cannot use all of the class.")


class ClassDetails(Description):
    model_config = ConfigDict(extra="ignore")

    seen: bool
    examples: int
    problem: str | None = Field(None, description="Why this bundle cannot use all of the class.")
    revision: int = Field(description="When it last changed.")

    def description(self) -> Description:
        return Description.model_construct(**{field: getattr(self, field) for field in Description.model_fields})


class ClassPage(Revision):
    stamp: str = Field(description="Unlike the revision, it is never repeated, even by another registry.")
    total: int
    classes: list[ClassDetails]


class Lookalike(BaseModel):
    name: str
    like: str
    similarity: float


class Registration(Revision):
    classes: list[ClassSummary]
    added: list[str]
    changed: list[str]
    removed: list[str]
    kept: list[str] = Field(description="Not listed, but spared by `sync` because they have examples.")
    columns: dict[str, str] = Field(description="How each column of a table was read.")
    similar: list[Lookalike] = Field(description="New or changed classes that can hardly be told from another.")
    warnings: list[str]


class AddedExamples(Revision):
    ids: list[str]


class ExampleSummary(BaseModel):
    model_config = ConfigDict(validate_by_name=True)

    id: str
    class_name: str = Field(alias="class")


class ExamplePage(Revision):
    total: int
    examples: list[ExampleSummary]


class Collection(Revision, Thresholds):
    model_config = ConfigDict(extra="ignore")

    name: str
    classes: int


class Collections(BaseModel):
    collections: list[Collection]


class AttributeList(BaseModel):
    attributes: list[Attribute]


class Info(BaseModel):
    version: str
    fingerprint: str
    backbone: Backbone
    text: TextEncoder
    method: Method | None
    use: list[Kind]
    seen_classes: int
    precision: Precision
    runtime: str = Field("onnxruntime", description="What runs the backbone: onnxruntime or openvino.")
    device: str
    workers: int
    limits: dict[str, int]


class Health(BaseModel):
    status: str
    database: bool | None = Field(None, description="False while classes are served from memory and writes get 503.")


class LabelScore(BaseModel):
    label: str
    score: float
