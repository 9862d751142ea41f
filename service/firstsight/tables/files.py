"""A class table on disk, where it may be spread over several files."""

from collections.abc import Sequence
from pathlib import Path

from firstsight.classes import Description
from firstsight.tables.native import read_native
from firstsight.tables.reading import read_table
from firstsight.tables.table import describe_columns
from firstsight.terminal import say


def read_classes(path: Path, attributes: Sequence[str] | None = None) -> list[Description]:
    """It says how the columns were read. `attributes` are as for `read_table`."""
    table = read_native(path) or read_table(path.read_bytes(), path.name, attributes)
    if table.columns:
        say(f"Columns of {path.name}: {describe_columns(table.columns)}.")
    return table.classes
