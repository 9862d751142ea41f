"""Finding the header row, and what a header says by its words alone."""

import re
from collections.abc import Sequence

from firstsight.classes import name_key
from firstsight.tables.cells import as_text
from firstsight.tables.grid import HEADER_ROWS, Cell, Row, count_filled

# For each field, the headers that can stand for it, best first. Those of one group are equally good.
FIELD_HEADERS = {
    "name": [
        {"name"},
        {"names", "class name", "classname", "label name", "product name", "item name", "common name"},
        {"class", "classes", "label", "labels"},
        {"species", "species name", "product", "item"},
        {"category", "category name"},
    ],
    "text": [{"text"}, {"description"}],
    "parent": [{"parent"}],
    "reject": [{"reject"}],
}
_NAME_HEADERS = set[str]().union(*FIELD_HEADERS["name"])

_PREFIX = re.compile(r"(attribute|metadata)\s*:(?!:)\s*(.+)", re.IGNORECASE | re.DOTALL)
_BOOKKEEPING = re.compile(
    r"\b(id|uuid|sku|ean|upc|gtin|isbn|plu|barcode|price|cost|vat|stock|qty|quantity|unnamed|notes?|comments?)\d*\b"
    r"|\b(index|idx|code|number|num|no|nr|row|key|ref|year|date|created|updated|timestamp|version|split|fold)$"
    r"|^(#|class|label|level 0|active)$"
)


def words(header: str) -> str:
    """`Class_Name`, `className` and `class name:` alike as "class name"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|ID$)|[_.:*()\ufeff-]", " ", header)
    return name_key(spaced)


def split_prefix(header: str) -> tuple[str | None, str]:
    """The role that `attribute:NAME` or `metadata:NAME` states, if any, and the name."""
    prefixed = _PREFIX.fullmatch(header)
    return (prefixed[1].casefold(), prefixed[2]) if prefixed else (None, header)


def is_bookkeeping(header: str) -> bool:
    """Whether a header names something that cannot be seen in a photo, such as an identifier or a price."""
    spoken = words(header)
    return "::" not in header and not spoken.startswith("has ") and bool(_BOOKKEEPING.search(spoken))


def header_text(cell: Cell) -> str:
    return as_text(cell).strip()


def find_header(rows: Sequence[Row]) -> Row | None:
    """The widest of the first rows that could head a name column. Whatever stands above it is a title."""
    candidates = []
    for row in rows[:HEADER_ROWS]:
        # In a bare list of names, "label" or "product" further down is one of the names.
        accepted = _NAME_HEADERS if row is rows[0] or count_filled(row) > 1 else {"name"}
        if any(isinstance(cell, str) and words(cell) in accepted for cell in row.cells):
            candidates.append(row)
    return max(candidates, key=count_filled, default=None)
