"""What a user says about a class, and when two names are the same name."""

import hashlib
import json
import math
import re
import unicodedata
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, field_validator, model_validator

from firstsight import limits

YES_NO = {"yes": True, "true": True, "y": True, "no": False, "false": False, "n": False}
UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def name_key(name: str) -> str:
    """The form in which names are compared."""
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())


def storable(text: str) -> str:
    if UNSTORABLE.search(text):
        raise ValueError("holds a NUL or half of a surrogate pair: send valid UTF-8 text")
    return text


def _clean_name(name: str) -> str:
    name = unicodedata.normalize("NFC", " ".join(storable(name).split()))
    if not name:
        raise ValueError("is empty: give it a name")
    if len(name) > limits.NAME_LENGTH:  # Normalising can lengthen it.
        raise ValueError(f"is over {limits.NAME_LENGTH} characters")
    if CONTROL.search(name):
        raise ValueError("holds a control character: remove it")
    if name in (".", ".."):
        raise ValueError("cannot be part of a URL: choose another name")
    return name


Name = Annotated[str, Field(max_length=limits.NAME_LENGTH), AfterValidator(_clean_name)]
Text = Annotated[str, Field(max_length=limits.TEXT_LENGTH), AfterValidator(storable)]
Attributes = dict[Name, bool | float]


class Description(BaseModel):
    """A class as its user describes it. Only `name` is required."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: Name
    text: Text | list[Text] | None = Field(None, description="A description, or a list of separate phrases.")
    attributes: Attributes | None = Field(None, description="Numbers or yes/no. Leave out what is not known.")
    parent: Text | None = Field(None, description="Ancestors, from the widest: `Aves > Passeriformes > Corvidae`.")
    metadata: dict[str, JsonValue] | None = Field(None, description="Returned with predictions; the model ignores it.")
    reject: bool | None = Field(False, description="A match with this class is answered as unknown.")

    @field_validator("attributes", mode="before")
    @classmethod
    def _read_attributes(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if len(given) > limits.ATTRIBUTES_PER_CLASS:
            raise ValueError(f"a class can have {limits.ATTRIBUTES_PER_CLASS:,} attributes at most")
        if len({name_key(str(name)) for name in given}) < len(given):
            raise ValueError("two attributes have the same name but for case or spaces: keep one")
        return {name: _attribute_value(name, value) for name, value in given.items() if value is not None}

    @field_validator("metadata")
    @classmethod
    def _check_metadata(cls, metadata: dict[str, JsonValue] | None) -> dict[str, JsonValue] | None:
        if len(storable(json.dumps(metadata, allow_nan=False, ensure_ascii=False)).encode()) > limits.METADATA_BYTES:
            raise ValueError(f"is over {limits.METADATA_BYTES:,} bytes")
        return metadata

    @field_validator("reject")
    @classmethod
    def _null_clears(cls, reject: bool | None) -> bool:
        return bool(reject)

    @model_validator(mode="after")
    def _check_text_size(self) -> Self:
        if len(self.texts) > limits.PHRASES_PER_CLASS or sum(map(len, self.texts)) > limits.TEXT_LENGTH:
            raise ValueError(f"text is over {limits.PHRASES_PER_CLASS} phrases or {limits.TEXT_LENGTH:,} characters")
        return self

    @property
    def key(self) -> str:
        return name_key(self.name)

    @property
    def texts(self) -> list[str]:
        given = [self.text] if isinstance(self.text, str) else self.text or []
        return [text.strip() for text in given if text.strip()]

    @property
    def lineage(self) -> list[str]:
        """The ancestors' names, widest first."""
        return [name.strip() for name in (self.parent or "").split(">") if name.strip()]

    @property
    def digest(self) -> str:
        """Identifies all that the model reads, so equal digests have equal vectors."""
        read = [self.name, self.texts, sorted((self.attributes or {}).items()), self.lineage]
        return hashlib.sha256(json.dumps(read).encode()).hexdigest()

    def merge(self, update: "Description", by_key: bool = False) -> "Description":
        """This class with the fields that `update` states. An omitted field stays and null clears.

        With `by_key`, the attributes and the metadata that `update` omits stay too.
        """
        stated = {field: getattr(update, field) for field in update.model_fields_set - {"name"}}
        if by_key and update.attributes and self.attributes:
            given = set(map(name_key, update.attributes))
            kept = {name: value for name, value in self.attributes.items() if name_key(name) not in given}
            stated["attributes"] = kept | update.attributes
        if by_key and update.metadata and self.metadata:
            stated["metadata"] = self.metadata | update.metadata
        return self.model_copy(update=stated)


def without_derived(given: Any) -> Any:
    """A class as `GET /v1/classes` gives it, less what the server adds, so that a reply can be sent back."""
    if not isinstance(given, dict):
        return given
    return {field: value for field, value in given.items() if field not in ("seen", "examples", "problem", "revision")}


def _attribute_value(name: str, value: Any) -> bool | float:
    if isinstance(value, bool):
        return value
    if isinstance(value, str) and value.strip().casefold() in YES_NO:
        return YES_NO[value.strip().casefold()]
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not abs(number) < 1e30:
        raise ValueError(
            f"{name!r} is {str(value)[:40]!r}: give a finite number or yes/no, or leave it out if it is not known"
        )
    return number
