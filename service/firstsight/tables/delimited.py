"""CSV and TSV text as a grid."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import cast

from firstsight.errors import BadTableError
from firstsight.tables.grid import HEADER_ROWS, Cell, Grid, Row, count_filled, filled_rows
from firstsight.tables.header import find_header

_DELIMITERS = ",;\t|"
_SAMPLE_CHARACTERS = 500_000
_MARKDOWN_RULE = re.compile(r"(?=.*---)[-: ]+")
_STATED_DELIMITER = re.compile(r'"?sep=([^\w"\r\n ])"?[,;\t ]*(?:\r\n?|\n)', re.IGNORECASE)


def read_delimited(text: str, filename: str) -> Grid:
    if stated := _STATED_DELIMITER.match(text):
        # Excel hides this line, so it does not count as a row.
        delimiter, text = stated[1], text[stated.end() :]
    else:
        delimiter = max(_DELIMITERS, key=lambda candidate: _fit(text[:_SAMPLE_CHARACTERS], candidate))
    return Grid(filename, filled_rows(_split(text, delimiter, filename), filename), delimiter)


def _split(text: str, delimiter: str, filename: str, *, strict: bool = True) -> Iterator[Row]:
    number = 0
    lines = io.StringIO(text, newline="")
    try:
        for number, cells in enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), 1):
            if cells and not (delimiter == "|" and _MARKDOWN_RULE.fullmatch("".join(cells))):
                yield Row(number, cast(list[Cell], cells))
    except csv.Error as error:
        raise BadTableError(
            f"{filename}, row {number + 1}: a cell is too long, or opens a double quote and does not end with one "
            f'({error}). Close the quote, and write a quote inside a quoted cell as "".'
        ) from error


def _fit(sample: str, delimiter: str) -> tuple[int, bool]:
    """The width of the header that this delimiter reveals; failing that, whether it splits most rows."""
    rows: list[Row] = []
    with suppress(BadTableError):
        for row in _split(sample, delimiter, "", strict=False):
            if count_filled(row):
                rows.append(row)
            if len(rows) == HEADER_ROWS:
                break
    if header := find_header(rows):
        return count_filled(header), False
    return 0, 2 * sum(len(row.cells) > 1 for row in rows) > len(rows)
