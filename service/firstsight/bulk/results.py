"""The file of a bulk run: a line for each photo, which a later run can take up."""

import csv
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol, TextIO

from firstsight.answers import Answer, Failure
from firstsight.errors import InvalidError
from firstsight.files import replacing
from firstsight.tables.cells import as_text, escape
from firstsight.tables.writing import csv_line


class Format(Protocol):
    """`stamp` identifies the file, the classes and the options that an answer came from. It is empty for a failure."""

    header: str

    def line(self, path: str, stamp: str, result: Answer | Failure) -> str: ...

    def read(self, line: str) -> tuple[str, str]:
        """A line's path and stamp."""


class Csv:
    COLUMNS = ("path", "label", "score", "unknown", "reason", "best", "error", "stamp")
    header = csv_line(COLUMNS)

    def line(self, path: str, stamp: str, result: Answer | Failure) -> str:
        if isinstance(result, Failure):
            cells = {"error": result.error}
        else:
            best = result.predictions[0]
            cells = {"label": result.label or "", "score": f"{best.score:.4f}", "best": best.label}
            cells |= {"unknown": str(result.unknown).lower(), "reason": result.reason or ""}
        cells |= {"path": path, "stamp": stamp}
        return csv_line(escape(cells.get(column, "")).replace("\n", " ") for column in self.COLUMNS)

    def read(self, line: str) -> tuple[str, str]:
        cells = dict(zip(self.COLUMNS, next(csv.reader([line])), strict=True))
        return as_text(cells["path"]), cells["stamp"]


class JsonLines:
    header = ""

    def line(self, path: str, stamp: str, result: Answer | Failure) -> str:
        return json.dumps({"path": path, **result.model_dump(), "stamp": stamp}, ensure_ascii=False) + "\n"

    def read(self, line: str) -> tuple[str, str]:
        row = json.loads(line)
        return row["path"], row["stamp"]


def format_of(out: Path) -> Format:
    if out.suffix.lower() not in (".csv", ".jsonl"):
        raise InvalidError(f"--out must end in .csv or .jsonl, not {out.suffix or 'nothing'}.")
    return Csv() if out.suffix.lower() == ".csv" else JsonLines()


def earlier_lines(out: Path, form: Format) -> dict[str, tuple[str, str]]:
    """Each path's stamp and line. A last line that a killed run left unfinished is dropped."""
    text = out.read_bytes().decode("utf-8-sig", "replace") if out.exists() else ""
    try:
        if text and not text.startswith(form.header or '{"path"'):
            raise ValueError("not a result")
        lines = text.removeprefix(form.header).split("\n")[:-1]
        return {path: (stamp, f"{line}\n") for line in lines for path, stamp in [form.read(line)]}
    except (ValueError, KeyError, TypeError, csv.Error) as error:
        raise InvalidError(
            f"{out} holds something other than firstsight's results. Give --out another file."
        ) from error


@contextmanager
def appending(out: Path, form: Format, kept: list[str]) -> Iterator[TextIO]:
    """Open the file, with only the `kept` lines in it."""
    with replacing(out) as fresh:
        fresh.write("".join([form.header, *kept]).encode())
    with out.open("a", encoding="utf-8", newline="", buffering=1) as file:
        yield file
