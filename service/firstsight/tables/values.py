"""The numbers and yes/no of attribute columns, refusing any that could be misread."""

from collections.abc import Sequence
from typing import NoReturn

from firstsight.errors import BadTableError
from firstsight.tables.cells import as_text, as_value, doubtful_mark, shows_decimal_mark
from firstsight.tables.columns import Column
from firstsight.tables.grid import Cell, Grid, Row

Value = bool | float | None

_LARGEST = 1e30  # As in Description, whose check of each value is skipped for speed.


def read_values(grid: Grid, body: Sequence[Row], columns: Sequence[Column]) -> list[list[Value]]:
    """For each column, its value in each row; None where it is not known."""

    def refuse(column: Column, position: int, advice: str) -> NoReturn:
        shown = as_text(column.cells[position])[:40]
        raise BadTableError(f"{grid.place(body[position])}, {column}: {shown!r} {advice}")

    # Spellings repeat, and each is read once.
    spellings = {cell for column in columns for cell in column.cells if isinstance(cell, str)}
    meanings = {text: as_value(text) for text in spellings}
    numbers = [text for text, value in meanings.items() if isinstance(value, float)]
    decimal_mark = _decimal_mark(numbers, grid.delimiter)
    doubtful = {text for text in numbers if doubtful_mark(text) not in (None, decimal_mark)}
    percentages = {text for text in numbers if "%" in text}

    table = []
    for column in columns:
        has_percentages = bool(percentages) and any(_is_among(cell, percentages) for cell in column.cells)
        values: list[Value] = []
        for cell in column.cells:
            value = meanings[cell] if isinstance(cell, str) else as_value(cell)
            if isinstance(value, str) or not abs(value or 0) < _LARGEST:
                refuse(
                    column,
                    len(values),
                    "is not a finite number or yes/no. Correct it, or leave the cell empty if it is not known. "
                    f"If the column is not an attribute, head it `metadata:{column.key}`.",
                )
            if doubtful and _is_among(cell, doubtful):
                refuse(
                    column,
                    len(values),
                    "could be a decimal or a number of thousands. Remove the separator if it marks thousands, "
                    "or else add a 0 at the end.",
                )
            if has_percentages and abs(value or 0) > 1 and not _is_among(cell, percentages):
                refuse(column, len(values), "stands among percentages, where 50% is 0.5. Write % in all cells or none.")
            values.append(value)
        table.append(values)
    return table


def _is_among(cell: Cell, texts: set[str]) -> bool:
    return isinstance(cell, str) and cell in texts


def _decimal_mark(numbers: Sequence[str], delimiter: str | None) -> str | None:
    """The file's decimal mark, or None if that is in doubt."""
    shown = [mark for mark in ".," if shows_decimal_mark(mark, numbers)]
    if shown:
        return shown[0] if len(shown) == 1 else None
    # Semicolons are what spreadsheets use where a point marks thousands.
    return None if delimiter == ";" else "."
