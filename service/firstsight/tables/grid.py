"""Rows of cells, whichever format they came from."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from pydantic import JsonValue

from firstsight import limits
from firstsight.errors import TooLargeError
from firstsight.tables.table import check_class_count

Cell: TypeAlias = JsonValue

HEADER_ROWS = 50  # How far down the header is looked for.
MAX_COLUMNS = 16_384  # As in Excel.
MAX_CELLS = limits.TABLE_BYTES  # A CSV spends a byte or more on each cell, so only other formats can exceed this.


class Row(NamedTuple):
    number: int
    """From 1. A header that is not a row of the file, such as JSON's keys, is 0."""
    cells: list[Cell]


@dataclass(frozen=True)
class Grid:
    source: str
    rows: list[Row]
    """Only those that hold something."""
    delimiter: str | None = None
    row_word: str = "row"

    def place(self, row: Row) -> str:
        return f"{self.source}, {self.row_word} {row.number}" if row.number else self.source


def is_blank(cell: Cell) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def count_filled(row: Row) -> int:
    return sum(not is_blank(cell) for cell in row.cells)


def filled_rows(rows: Iterable[Row], source: str) -> list[Row]:
    """The rows that hold something. Stops as soon as they are too many or too wide."""
    kept: list[Row] = []
    width = cells_seen = 0
    for row in rows:
        cells_seen += len(row.cells)
        if not all(map(is_blank, row.cells)):
            kept.append(row)
            width = max(width, len(row.cells))
        if width > MAX_COLUMNS or max(cells_seen, width * len(kept)) > MAX_CELLS:
            raise TooLargeError(
                f"{source} has over {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells: delete unused columns, or split it."
            )
        if len(kept) > limits.CLASSES_PER_COLLECTION + HEADER_ROWS:
            check_class_count(len(kept), source)
    return kept


def column_letter(index: int) -> str:
    """A spreadsheet's name for the column at this index: A to Z, then AA."""
    return (column_letter(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)
