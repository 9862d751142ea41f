"""From a file's bytes to a table, by content."""

import re
from collections.abc import Sequence

import chardet

from firstsight import limits
from firstsight.errors import BadTableError, TooLargeError
from firstsight.tables.delimited import read_delimited
from firstsight.tables.records import read_records
from firstsight.tables.rows import read_grid
from firstsight.tables.table import Table
from firstsight.tables.workbook import read_workbook

# One code page for each script: given a second Latin one, the detector misreads short Windows-1252 files.
_ENCODINGS = [
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1251", "cp1252", "cp1253", "cp1255", "cp1256", "cp932", "cp949", "gb18030", "big5hkscs"),
]
_ZIP = b"PK\x03\x04"
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_DOCUMENT = re.compile(r"\s*(<\?xml|<!doctype|<html|<table[\s>]|%PDF-|\{\\rtf)", re.IGNORECASE)
# As copied from a chat or a Markdown page. The first line's end is kept, so that rows keep their numbers.
_CODE_FENCE = re.compile(r"```\w*([\r\n].*)```", re.DOTALL)
_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[\[\]{"])')


def read_table(content: bytes, filename: str, attributes: Sequence[str] | None = None) -> Table:
    """The classes in a CSV, TSV, xlsx or JSON file.

    `attributes` are a trained bundle's attribute names. Without them, attribute columns are told by what they hold.
    """
    check_size(len(content), filename)
    if content.startswith(_ZIP):
        return read_grid(read_workbook(content, filename), attributes)
    if content.startswith(_OLD_OFFICE):
        raise BadTableError(f"{filename} is an old .xls file or has a password: save it as plain xlsx or CSV.")
    text = decode(content, filename)
    if fenced := _CODE_FENCE.fullmatch(text.strip()):
        text = fenced[1]
    if _JSON.match(text) or filename.lower().endswith((".json", ".jsonl", ".ndjson")):
        return read_records(text, filename, attributes)
    return read_grid(read_delimited(text, filename), attributes)


def check_size(size: int, filename: str) -> None:
    if size > limits.TABLE_BYTES:
        raise TooLargeError(f"{filename} is over {limits.TABLE_BYTES // limits.MEGABYTE} MB: split it.")


def decode(content: bytes, filename: str) -> str:
    encoding = chardet.detect(content, max_bytes=limits.TABLE_BYTES, include_encodings=_ENCODINGS)["encoding"]
    try:
        if encoding and not _DOCUMENT.match(text := content.decode(encoding)):
            return text
    except UnicodeError as error:
        raise BadTableError(f"{filename} is in an encoding that cannot be read: save it as UTF-8.") from error
    raise BadTableError(f"{filename} is not a table: give a CSV, TSV, xlsx or JSON file.")
