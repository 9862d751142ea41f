"""The forms in which Python callers give photos and classes, to the client and to `Classifier` alike."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

from firstsight import limits
from firstsight.classes import Description
from firstsight.errors import BadImageError, TooLargeError

T = TypeVar("T")

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".json", ".jsonl")

Photo = str | os.PathLike[str] | bytes
"""A file's path, or its content."""
Described = Description | Mapping[str, Any] | str
"""A class, its fields, or just its name."""
Classes = Iterable[Described] | Described | os.PathLike[str]
"""Several classes, one, or the path of a table."""


def as_description(given: Described) -> Description:
    return Description(name=given) if isinstance(given, str) else Description.model_validate(given)


def several(given: Iterable[T]) -> list[T]:
    """A lone name, photo or class is one item, not the letters, bytes or keys that it is made of."""
    lone = isinstance(given, str | bytes | os.PathLike | Mapping | Description)
    return [cast(T, given)] if lone else list(given)


def table_or_classes(given: Classes) -> Path | list[Description]:
    if isinstance(given, os.PathLike) or (isinstance(given, str) and given.lower().endswith(TABLE_SUFFIXES)):
        return Path(given)
    return list(map(as_description, several(cast(Iterable[Described], given))))


def named_content(photo: Photo) -> tuple[str, bytes]:
    return ("photo", photo) if isinstance(photo, bytes) else (printable(Path(photo).name), read_file(Path(photo)))


def read_file(path: Path) -> bytes:
    """The bytes of a photo on disk."""
    try:
        with path.open("rb") as file:
            data = file.read(limits.IMAGE_BYTES + 1)
    except OSError as error:
        raise BadImageError(f"{printable(path.name)} cannot be read: {error.strerror}") from error
    if len(data) > limits.IMAGE_BYTES:
        raise TooLargeError(
            f"{printable(path.name)} is over {limits.IMAGE_BYTES // limits.MEGABYTE} MB: save a smaller copy"
        )
    return data


def printable(path: str | Path) -> str:
    """A file's name or path as valid text on one line, whatever bytes it is made of."""
    return os.fsencode(path).decode(errors="backslashreplace").replace("\n", "\\n")
