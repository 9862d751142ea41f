"""JSON and JSON Lines: class objects as the API takes them, flat records, or names."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from firstsight.classes import Description, storable, without_derived
from firstsight.errors import BadTableError
from firstsight.tables.grid import Grid, Row, filled_rows
from firstsight.tables.header import find_header
from firstsight.tables.rows import read_grid
from firstsight.tables.table import Table, check_class_count, describe

_NOT_SPACE = re.compile(r"\S")


def read_records(text: str, filename: str, attributes: Sequence[str] | None) -> Table:
    items = _parse(text, filename)
    check_class_count(len(items), filename)
    records = [{"name": item} if isinstance(item, str) else item for item in items]
    places = [f"{filename}, item {number}" for number in range(1, len(records) + 1)]
    for record, place in zip(records, places, strict=True):
        if not isinstance(record, dict):
            raise BadTableError(f'{place} is not a class: give a name, or an object such as {{"name": "Blue Jay"}}.')
    records = [without_derived(record) if {"seen", "revision"} <= record.keys() else record for record in records]
    keys = list(dict.fromkeys(key for record in records for key in record))
    if Description.model_fields.keys() >= set(keys):
        return Table(list(map(describe, records, places)), {}, places)
    try:
        header = Row(0, [storable(key) for key in keys])
    except ValueError as error:
        raise BadTableError(f"{filename}: a key {error}.") from error
    if not find_header([header]):
        raise BadTableError(
            f'{filename}: no key is `name`. Give each class as an object such as {{"name": "Blue Jay"}}.'
        )
    rows = (Row(number, [record.get(key) for key in keys]) for number, record in enumerate(records, 1))
    return read_grid(Grid(filename, [header, *filled_rows(rows, filename)], row_word="item"), attributes)


def _parse(text: str, filename: str) -> list[Any]:
    """The items of each JSON value in the text."""
    decoder = json.JSONDecoder(object_pairs_hook=_unique_keys)
    items: list[Any] = []
    end = 0
    while start := _NOT_SPACE.search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise BadTableError(
                f"{filename}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg})."
            ) from error
        except (ValueError, RecursionError) as error:
            raise BadTableError(f"{filename} cannot be read as JSON: {error}.") from error
        if isinstance(value, dict) and isinstance(value.get("classes"), list) and "name" not in value:
            value = value["classes"]
        items.extend(value if isinstance(value, list) else [value])
        if items:
            check_class_count(len(items), filename)
    return items


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"an object has the key {key[:80]!r} twice; keep one")
    return found
