"""The numbers and yes/no of attribute columns, refusing any that could be misread."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import cast

from firstsight.errors import BadTableError
from firstsight.tables.cells import as_text, as_value, doubtful_mark, is_decimal
from firstsight.tables.columns import Column
from firstsight.tables.grid import Cell, Grid, Row

Value = bool | float | None
Problem = tuple[int, str]
"""A position in a column, and what is wrong with the cell there."""

_LARGEST = 1e30  # As in Description, whose check of each value is skipped for speed.
_PLAIN_CHARACTERS = re.compile(r"[0-9.eE+-]*")
_TOTAL = re.compile(r"(grand )?(totals?|sum)\W*", re.IGNORECASE)


def read_values(grid: Grid, body: Sequence[Row], columns: Sequence[Column]) -> list[list[Value]]:
    """For each column, its value in each row; None where it is not known."""
    decimal_mark = _decimal_mark(columns, grid.delimiter)
    table = []
    for column in columns:
        values = _values(column.cells)
        for position, advice in _problems(column, values, decimal_mark):
            shown = as_text(column.cells[position])[:40]
            raise BadTableError(f"{grid.place(body[position])}, {column}: {shown!r} {advice}")
        table.append(cast(list[Value], values))
    return table


def ends_in_total(last_name: str, table: Sequence[Sequence[Value]]) -> bool:
    """Whether the last row adds up the others. Its name is not enough: Total is also a brand."""
    return bool(_TOTAL.fullmatch(last_name)) and any(
        last and sum(map(bool, above)) > 1 and math.isclose(last, sum(filter(None, above)), rel_tol=1e-3)
        for *above, last in table
    )


def _values(cells: Sequence[Cell]) -> Sequence[Value | str]:
    # Most columns hold plain numbers alone, and reading those takes a fraction of the time.
    with suppress(TypeError, ValueError):
        texts = cast(Sequence[str], cells)
        if _PLAIN_CHARACTERS.fullmatch("".join(texts)):
            return [float(text) if text else None for text in texts]
    meanings = {text: as_value(text) for text in {cell for cell in cells if isinstance(cell, str)}}
    return [meanings[cell] if isinstance(cell, str) else as_value(cell) for cell in cells]


def _problems(column: Column, values: Sequence[Value | str], decimal_mark: str | None) -> Iterator[Problem]:
    for position, value in enumerate(values):
        if isinstance(value, str) or (value and not abs(value) < _LARGEST):
            fix = f"If the column is not an attribute, head it `metadata:{column.key}`."
            yield position, f"is not a finite number or yes/no. Correct it, or clear it if it is not known. {fix}"
    for mark in ".,":
        if mark != decimal_mark:
            for position, text in _holding(mark, column):
                if doubtful_mark(text):
                    fix = "Remove the separator if it marks thousands, or else add a 0 after the last digit."
                    yield position, f"could be a decimal or a number of thousands. {fix}"
    if percentages := dict(_holding("%", column)):
        for position, value in enumerate(values):
            if position not in percentages and isinstance(value, float) and abs(value) > 1:
                yield position, "stands among percentages, where 50% is 0.5. Write % in all of the column or in none."


def _holding(character: str, column: Column) -> list[tuple[int, str]]:
    return [(position, cell) for position, cell in enumerate(column.cells) if type(cell) is str and character in cell]


def _decimal_mark(columns: Sequence[Column], delimiter: str | None) -> str | None:
    """The file's decimal mark, or None if that is in doubt."""
    shown = [mark for mark in ".," if any(is_decimal(text) for column in columns for _, text in _holding(mark, column))]
    if shown:
        return shown[0] if len(shown) == 1 else None
    # Semicolons are what spreadsheets use where a point marks thousands.
    return None if delimiter == ";" else "."
