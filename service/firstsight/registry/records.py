"""What the registry hands out."""

from dataclasses import dataclass, field

from pydantic import BaseModel, ConfigDict, Field

from firstsight.classes import Description

DEFAULT_COLLECTION = "default"

# A class's id, and the digest of its description or of one of its photos.
VectorKey = tuple[str, str]


class Thresholds(BaseModel):
    """When a collection answers "unknown"."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    min_score: float = Field(0.0, ge=0, le=1, description="A best score below this is `ambiguous`.")
    min_familiarity: float = Field(0.0, description="A photo whose familiarity is below this is `unfamiliar`.")


@dataclass(frozen=True)
class Head:
    """Where a collection's history stands. Revision 0 was never written."""

    revision: int = 0
    stamp: str = ""
    thresholds: Thresholds = field(default_factory=Thresholds)


@dataclass(frozen=True)
class StoredClass:
    id: str
    description: Description
    revision: int
    examples: dict[str, str]
    """The digest of each example photo, by the example's id."""

    @property
    def etag(self) -> str:
        return f'"{self.id[:12]}-{self.revision}"'


@dataclass(frozen=True)
class CollectionSummary:
    name: str
    revision: int
    classes: int
    thresholds: Thresholds


@dataclass(frozen=True)
class Changes:
    """What happened to a collection up to `head`. If `complete`, `classes` is all of it and replaces what was known."""

    head: Head
    complete: bool
    classes: list[StoredClass]
    removed: list[str]
    vectors: dict[VectorKey, bytes]
