"""What reading a table gives, and the checks that every format shares."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from firstsight import limits
from firstsight.classes import Description
from firstsight.errors import BadTableError, TooLargeError, summarize


@dataclass(frozen=True)
class Table:
    classes: list[Description]
    columns: dict[str, str]
    """Each header as written, and its role: name, text, parent, reject, attribute or metadata."""
    places: list[str]
    """Where each class stood, such as "classes.csv, row 7"."""

    def __post_init__(self) -> None:
        first_places: dict[str, str] = {}
        for described, place in zip(self.classes, self.places, strict=True):
            if earlier := first_places.get(described.key):
                raise BadTableError(f"{place}: the name {described.name!r} is also at {earlier}. Rename or remove one.")
            first_places[described.key] = place


def describe(fields: Mapping[str, Any], place: str) -> Description:
    try:
        return Description.model_validate(fields)
    except ValidationError as error:
        raise BadTableError(f"{place}: {summarize(error.errors())}") from error


def check_class_count(count: int, filename: str) -> None:
    if count > limits.CLASSES_PER_COLLECTION:
        raise TooLargeError(f"{filename} has over {limits.CLASSES_PER_COLLECTION:,} classes: split it by collection.")
    if not count:
        raise BadTableError(f"{filename} has no classes: give at least one. A table needs a header row with `name`.")


def describe_columns(columns: Mapping[str, str]) -> str:
    """How a table's columns were read, on one line."""
    parts = []
    for role in dict.fromkeys(columns.values()):
        headers = [header for header in columns if columns[header] == role]
        more = f" and {len(headers) - 3:,} more" if len(headers) > 8 else ""
        parts.append(f"{role}: {', '.join(headers[: 3 if more else 8])}{more}")
    return "; ".join(parts)
