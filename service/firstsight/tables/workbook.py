"""An xlsx workbook as a grid."""

import datetime
import io
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

from firstsight import limits
from firstsight.errors import BadTableError, FirstsightError, TooLargeError
from firstsight.tables.grid import Cell, Grid, Row, column_letter, filled_rows
from firstsight.tables.header import find_header

_UNPACKED_BYTES = 5 * limits.TABLE_BYTES
_SHEET_ROWS = 1_048_576  # As in Excel.


def read_workbook(content: bytes, filename: str) -> Grid:
    """The first visible sheet with a name column, or else the first that holds anything."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            # zipfile never unpacks more of a member than its stated size.
            if sum(member.file_size for member in archive.infolist()) > _UNPACKED_BYTES:
                raise TooLargeError(f"{filename} unpacks to over {_UNPACKED_BYTES:,} bytes: save the table as CSV.")
        return _choose_sheet(content, filename)
    except FirstsightError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip, XML and number parsers raise.
        raise BadTableError(f"{filename} is damaged, or is not an xlsx workbook: save it as xlsx or CSV.") from error


def _choose_sheet(content: bytes, filename: str) -> Grid:
    import openpyxl  # Slow to import, and most tables are CSV.

    def load(*, results: bool) -> Any:
        return closing(openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=results, keep_links=False))

    first = Grid(filename, [])
    with load(results=False) as typed, load(results=True) as computed:
        sheets = [sheet for sheet in typed.worksheets if sheet.sheet_state == "visible"]
        for sheet in sheets:
            source = f"{filename}, sheet {sheet.title!r}" if len(sheets) > 1 else filename
            grid = Grid(source, filled_rows(_rows(sheet, computed[sheet.title], source), source))
            if find_header(grid.rows):
                return grid
            first = first if first.rows else grid
    return first


def _rows(typed: Any, computed: Any, source: str) -> Iterator[Row]:
    """The sheet's values. Its twin with the formulas' results is read only as far as the last formula."""
    # Many programs state a sheet's size wrongly.
    typed.reset_dimensions()
    computed.reset_dimensions()
    results = enumerate(computed.iter_rows(), 1)
    for number, cells in enumerate(islice(typed.iter_rows(), _SHEET_ROWS), 1):
        if formulas := [index for index, cell in enumerate(cells) if cell.data_type == "f"]:
            cells = next(row for position, row in results if position == number)
        for index in formulas:
            if cells[index].value is None and cells[index].data_type == "n":
                raise BadTableError(
                    f"{source}, row {number}, column {column_letter(index)}: a formula was saved without its result. "
                    "Open the file in a spreadsheet and save it again."
                )
        yield Row(number, [_as_cell(cell.value) for cell in cells])


def _as_cell(value: object) -> Cell:
    if value is None or isinstance(value, str | int | float):
        return value
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime.datetime) else str(value)
