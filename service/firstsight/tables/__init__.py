"""Class tables as people save them: one reader for CSV, TSV, xlsx and JSON, and a CSV writer."""

from firstsight.tables.reading import read_table
from firstsight.tables.table import Table, describe_columns
from firstsight.tables.writing import write_table

__all__ = ["Table", "describe_columns", "read_table", "write_table"]
