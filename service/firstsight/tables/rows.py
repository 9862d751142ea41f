"""From a grid of cells to classes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from firstsight.classes import Description
from firstsight.errors import BadTableError
from firstsight.tables.cells import as_json, as_text, as_value
from firstsight.tables.columns import Column, read_columns
from firstsight.tables.grid import Cell, Grid, Row, count_filled, is_blank
from firstsight.tables.header import find_header, header_text
from firstsight.tables.table import Table, check_class_count, describe
from firstsight.tables.values import ends_in_total, read_values


def read_grid(grid: Grid, attributes: Sequence[str] | None) -> Table:
    header = find_header(grid.rows)
    if header is None:
        return _read_names(grid)
    # Files joined end to end repeat their header.
    body = [row for row in grid.rows if row.number > header.number and row.cells != header.cells]
    check_class_count(len(body), grid.source)
    _check_long_rows(grid, header, body)
    columns = read_columns(grid, header, body, attributes)
    measured = [column for column in columns if column.role == "attribute" and column.key]
    others = [column for column in columns if column.role != "attribute" or not column.key]
    _check_short_rows(grid, body, measured)

    # Attribute names are validated here, once, because doing so in each row takes most of the time.
    sample = describe({"name": "any", "attributes": {column.key: 0 for column in measured}}, grid.place(header))
    names = list(sample.attributes or {})
    values = read_values(grid, body, measured)
    classes = []
    for position, row in enumerate(body):
        known = {name: value for name, of in zip(names, values, strict=True) if (value := of[position]) is not None}
        classes.append(_read_class(others, position, known, grid.place(row)))
    if ends_in_total(classes[-1].name, values):
        raise BadTableError(f"{grid.place(body[-1])} is a row of totals: remove it. If it is a class, move it up.")
    return Table(classes, {column.header: column.role for column in columns}, [grid.place(row) for row in body])


def _read_names(grid: Grid) -> Table:
    """A grid with no header, which can only be a list of names."""
    if wide := next((row for row in grid.rows if count_filled(row) > 1), None):
        found = ", ".join(repr(header_text(cell)[:40]) for cell in wide.cells[:6])
        raise BadTableError(
            f"{grid.place(wide)}: no column is headed `name` (found {found}). Put `name` above the class names."
        )
    check_class_count(len(grid.rows), grid.source)
    rows = [Row(row.number, [cell for cell in row.cells if not is_blank(cell)]) for row in grid.rows]
    return read_grid(replace(grid, rows=[Row(0, ["name"]), *rows]), None)


def _check_long_rows(grid: Grid, header: Row, body: Sequence[Row]) -> None:
    width = len(header.cells)
    padded_alike = len(body) > 1 and len({len(row.cells) for row in body}) == 1
    for row in body if grid.delimiter else ():
        if len(row.cells) > width and not (padded_alike and all(map(is_blank, row.cells[width:]))):
            raise BadTableError(
                f"{grid.place(row)} has {len(row.cells)} cells and the header has {width}. "
                f"Put double quotes round any value that holds {grid.delimiter!r}, or remove the extra cells."
            )


def _check_short_rows(grid: Grid, body: Sequence[Row], measured: Sequence[Column]) -> None:
    """Where a cell was left out, those after it would be read as the wrong attributes."""
    for row in body if grid.delimiter and measured else ():
        if len(row.cells) <= measured[-1].index and count_filled(row) > 1:
            raise BadTableError(
                f"{grid.place(row)} ends before {measured[-1]}, so its values may have shifted. "
                f"Write {grid.delimiter!r} for each empty cell too."
            )


def _read_class(columns: Sequence[Column], position: int, known: dict[str, bool | float], place: str) -> Description:
    fields: dict[str, Any] = {}
    for column in columns:
        cell = column.cells[position]
        if is_blank(cell):
            if column.role == "name":
                raise BadTableError(f"{place}, {column}: the row has values but no name. Name it, or remove the row.")
        elif column.role == "attribute":
            fields["attributes"] = as_json(cell) | known
        elif column.role == "metadata":
            own = as_text(cell) if isinstance(cell, str) else cell
            fields.setdefault("metadata", {}).update({column.key: own} if column.key else as_json(cell))
        elif column.role == "text":
            fields["text"] = _read_text(cell)
        elif column.role != "reject":
            fields[column.role] = as_text(cell)
        elif (reject := as_value(cell)) in (0, 1):
            fields["reject"] = bool(reject)
        elif reject is not None:
            raise BadTableError(f"{place}, {column}: {as_text(cell)[:40]!r} is not yes or no. Correct it, or clear it.")
    described = describe(fields, place)
    return described.model_copy(update={"attributes": known}) if known and "attributes" not in fields else described


def _read_text(cell: Cell) -> str | list[str]:
    phrases = as_json(cell)
    is_list = isinstance(phrases, list) and all(isinstance(phrase, str) for phrase in phrases)
    return list(phrases) if is_list else as_text(cell)
