"""Classes as a CSV that is safe to open in a spreadsheet and reads back unchanged."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from firstsight import limits
from firstsight.classes import Description, name_key
from firstsight.tables.cells import escape
from firstsight.tables.header import split_prefix

# Any delimiter that a spreadsheet might split at, which the csv module would not quote: `a;=1+1` stays one cell.
_NEEDS_QUOTES = re.compile(r'[,;\t|"\r\n]')
# Keys that under one class in this many has share a column, so that the file grows only as the values do.
_RAREST_COLUMN = 100


def write_table(classes: Iterable[Description]) -> str:
    """CSV text with CRLF line ends. Encode it as `utf-8-sig` for Excel."""
    listed = list(classes)
    attributes = [described.attributes or {} for described in listed]
    metadata = [described.metadata or {} for described in listed]
    # Only text comes back from a metadata cell as it went in.
    not_text = {key for entries in metadata for key, value in entries.items() if not _is_trimmed_text(value)}
    columns = {
        "name": [_cell(described.name) for described in listed],
        "text": [_cell(described.text) for described in listed],
        "parent": [_cell(described.parent) for described in listed],
        "reject": [_cell(bool(described.reject)) for described in listed],
        **_spread(attributes, "attribute", packed_header="attributes", packed_keys=set()),
        **_spread(metadata, "metadata", packed_header="metadata", packed_keys=not_text),
    }
    return "".join(map(csv_line, [columns, *zip(*columns.values(), strict=True)]))


def csv_line(cells: Iterable[str]) -> str:
    """One row. Text cells should have been through `escape`."""
    return ",".join(map(_quote, cells)) + "\r\n"


def _spread(
    mappings: Sequence[Mapping[str, Any]], role: str, packed_header: str, packed_keys: set[str]
) -> dict[str, list[str]]:
    """A column for each key that can have one, and one column of JSON objects for the rest."""
    by_name: dict[str, str] = {}
    for key, count in Counter(key for mapping in mappings for key in mapping).items():
        reads_back = split_prefix(f"{role}:{key}".strip()) == (role, key) and key.isprintable()
        wanted = key not in packed_keys and count * _RAREST_COLUMN >= len(mappings)
        if reads_back and wanted and len(by_name) < limits.ATTRIBUTES_PER_CLASS:
            by_name.setdefault(name_key(key), key)
    columns = {f"{role}:{key}": [_cell(mapping.get(key)) for mapping in mappings] for key in by_name.values()}
    spread = set(by_name.values())
    rest = [{key: value for key, value in mapping.items() if key not in spread} for mapping in mappings]
    if any(rest):
        columns[packed_header] = [_cell(mapping or None) for mapping in rest]
    return columns


def _is_trimmed_text(value: object) -> bool:
    return isinstance(value, str) and value == value.strip() != ""


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return escape(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _quote(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell
