"""Which columns give the name, the text, attributes and metadata."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import pairwise, zip_longest

from firstsight.classes import name_key
from firstsight.errors import BadTableError
from firstsight.tables.cells import as_json, as_text, as_value
from firstsight.tables.grid import Cell, Grid, Row, column_letter, is_blank
from firstsight.tables.header import FIELD_HEADERS, header_text, is_bookkeeping, split_prefix, words

# Columns whose cells each hold a JSON object of many keys.
_PACKED_ROLES = {"attributes": "attribute", "metadata": "metadata"}

_SHORTEST_BARCODE = 8
_SHORTEST_NUMBERING = 5
_MISSPELLING_SIMILARITY = 0.75


@dataclass
class Column:
    index: int
    header: str
    cells: Sequence[Cell]
    role: str = ""
    key: str | None = None
    """The name of its attribute or metadata; None for a field of the class, or a packed column."""

    def __str__(self) -> str:
        return f"column {column_letter(self.index)} ({self.header[:80]!r})"


def read_columns(grid: Grid, header: Row, body: Sequence[Row], attributes: Sequence[str] | None) -> list[Column]:
    """The columns that have a header, each with its role."""
    place = grid.place(header)
    columns = _headed_columns(grid, header, body)
    known = None if attributes is None else {name_key(name): name for name in attributes}
    for field in FIELD_HEADERS:
        _assign_field(field, columns, place)
    for column in columns:
        if not column.role:
            column.role, column.key = _role_and_key(column, known)
    _check_distinct(columns, place)
    _check_spelling(columns, place, known or {})
    return columns


def _headed_columns(grid: Grid, header: Row, body: Sequence[Row]) -> list[Column]:
    columns: list[Column] = []
    for index, (title, *cells) in enumerate(zip_longest(header.cells, *(row.cells for row in body))):
        if header_text(title):
            columns.append(Column(index, header_text(title), cells))
        elif used := next((row for row, cell in zip(body, cells, strict=True) if not is_blank(cell)), None):
            if columns:
                raise BadTableError(
                    f"{grid.place(used)}, column {column_letter(index)}: a value with no header above it. "
                    "Give the column a header, or remove the value."
                )
            # pandas and R write their row index first, under no header.
            columns.append(Column(index, f"Unnamed: {index}", cells))
    return columns


def _assign_field(field: str, columns: list[Column], place: str) -> None:
    for headers in FIELD_HEADERS[field]:
        found = [column for column in columns if words(column.header) in headers]
        if len(found) > 1:
            raise BadTableError(
                f"{place}: {found[0]} and {found[1]} could both be the {field}. Head only one of them `{field}`."
            )
        if found:
            found[0].role = field
            return


def _role_and_key(column: Column, known: Mapping[str, str] | None) -> tuple[str, str | None]:
    stated, key = split_prefix(column.header)
    if stated == "metadata":
        return stated, key
    if known and name_key(key) in known:
        return "attribute", known[name_key(key)]
    if stated:
        return stated, key
    if name_key(key) in _PACKED_ROLES and all(is_blank(c) or isinstance(as_json(c), dict) for c in column.cells):
        return _PACKED_ROLES[name_key(key)], None
    measures = known is None and _holds_values(column) and not _holds_identifiers(column)
    return "attribute" if measures else "metadata", key


def _holds_values(column: Column) -> bool:
    """Whether it is mostly numbers or yes/no. A stray word is then an error, not a reason to ignore the column."""
    if is_bookkeeping(column.header) or all(map(is_blank, column.cells)):
        return False
    lead = 0  # Of values over words. The count stops once the cells that remain cannot overturn it.
    for position, cell in enumerate(column.cells):
        if abs(lead) > len(column.cells) - position:
            break
        if (value := as_value(cell)) is not None:
            lead += -1 if isinstance(value, str) else 1
    return lead >= 0


def _holds_identifiers(column: Column) -> bool:
    """Whether it numbers the rows, or is all whole numbers with leading zeros or the length of a barcode."""
    digits = []
    for cell in column.cells:
        if text := as_text(cell):
            if not text.isdecimal():
                return False
            digits.append(text)
    if any(text[0] == "0" and len(text) > 1 for text in digits):
        return True
    if digits and min(map(len, digits)) >= _SHORTEST_BARCODE:
        return True
    return len(digits) >= _SHORTEST_NUMBERING and all(float(b) - float(a) == 1 for a, b in pairwise(digits))


def _check_distinct(columns: list[Column], place: str) -> None:
    earlier: dict[object, Column] = {}
    for column in columns:
        for identity in (name_key(column.header), (column.role, column.key and name_key(column.key))):
            if earlier.setdefault(identity, column) is not column:
                raise BadTableError(f"{place}: {column} repeats {earlier[identity]}. Rename or remove one.")


def _check_spelling(columns: list[Column], place: str, known: Mapping[str, str]) -> None:
    present = {column.key for column in columns if column.role == "attribute"}
    lacking = {words(name): name for name in known.values() if name not in present}
    for column in columns:
        guessed = column.role == "metadata" and column.key == column.header
        if lacking and guessed and _holds_values(column):
            for close in get_close_matches(words(column.header), lacking, n=1, cutoff=_MISSPELLING_SIMILARITY):
                raise BadTableError(
                    f"{place}, {column}: the model has no such attribute. Did you mean {lacking[close]!r}? "
                    f"If it is not an attribute, head it `metadata:{column.header}`."
                )
