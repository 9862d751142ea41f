"""What one cell says: text, a number, yes or no, or "not known"."""

import json
import re
from typing import Any

from firstsight.classes import YES_NO
from firstsight.tables.grid import Cell

_NOT_KNOWN = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "null", "unknown", "?", "-", "--", "\u2013", "\u2014"}
# Spreadsheets save TRUE and FALSE in the language they run in.
_YES_NO = (
    YES_NO
    | dict.fromkeys(["wahr", "ja", "vrai", "oui", "verdadero", "sí", "vero", "waar", "sant", "✓", "✔"], True)
    | dict.fromkeys(["falsch", "nein", "faux", "non", "falso", "onwaar", "falskt", "nee", "nej", "✗", "✘"], False)
)

_PLAIN_NUMBER = re.compile(r"[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|nan|inf|infinity)")
_GROUPED_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}([,.'\u2019\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_DECIMAL_OR_THOUSANDS = re.compile(r"'?\s*[+\u2212-]?[1-9]\d{0,2}([.,])\d{3}\s*%?")
# Text that a spreadsheet would run, or that the reader would trim or take for a list, behind any apostrophes.
_NEEDS_APOSTROPHE = re.compile(r"'*[=+\-@\[\s]")


def escape(text: str) -> str:
    """The cell that holds this text as text."""
    return f"'{text}" if _NEEDS_APOSTROPHE.match(text) else text


def as_text(cell: Cell) -> str:
    """The inverse of `escape`. An apostrophe that `escape` would not have added, as in 'Ohi'a, is kept."""
    if not isinstance(cell, str):
        return "" if cell is None else json.dumps(cell, ensure_ascii=False)
    return cell[1:] if cell.startswith("'") and _NEEDS_APOSTROPHE.match(cell) else cell.strip()


def as_json(cell: Cell) -> Any:
    """The list or object that a cell holds or spells out; any other cell unchanged."""
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        try:
            return json.loads(cell)
        except (ValueError, RecursionError):
            pass
    return cell


def as_value(cell: Cell) -> bool | float | str | None:
    """A number or yes/no; None for "not known"; and the cell's text if it is none of those.

    A lone point or comma is taken as the decimal mark: see `doubtful_mark`.
    """
    if isinstance(cell, bool | float):
        return cell
    text = as_text(cell).strip().casefold().replace("\u2212", "-")
    if _PLAIN_NUMBER.fullmatch(text):
        return float(text)
    if text in _NOT_KNOWN:
        return None
    if text in _YES_NO:
        return _YES_NO[text]
    digits = text.removesuffix("%").rstrip()
    if not doubtful_mark(digits) and (grouped := _GROUPED_NUMBER.fullmatch(digits)):
        digits = digits.replace(grouped[1], "")
    digits = digits.replace(",", ".")
    if not _PLAIN_NUMBER.fullmatch(digits):
        return as_text(cell)
    # Rounded, so that 1.1% is 0.011 to the last bit.
    return float(f"{float(digits) / 100:.15g}") if text.endswith("%") else float(digits)


def doubtful_mark(text: str) -> str | None:
    """The mark in a number such as 1,234, where it could be a decimal mark or a thousands separator."""
    doubtful = _DECIMAL_OR_THOUSANDS.fullmatch(text.strip())
    return doubtful[1] if doubtful else None


def is_decimal(text: str) -> bool:
    """Whether this is a number with one point or comma, which can only be its decimal mark."""
    return text.count(".") + text.count(",") == 1 and not doubtful_mark(text) and isinstance(as_value(text), float)
