"""Reading GloVe text, and word2vec text or binary, one word at a time."""

import re
from collections.abc import Iterator
from io import BufferedReader, TextIOWrapper
from pathlib import Path

import numpy as np

from firstsight.errors import InvalidError
from firstsight.runtime import Floats

HEADER = re.compile(rb"(?:\xef\xbb\xbf)?\s*(\d+)[ \t]+([1-9]\d*)[ \t]*(?:\r\n?|\n)")
PACKED = (b"PK\x03\x04", b"\x1f\x8b", b"BZh9")
# What follows a word2vec header if the file is text. Binary floats all but never spell two numbers.
TEXT_LINE = re.compile(rb"\s*\S+([ \t]+[-+]?[\d.][-+.,\deE]*){2}\s")
# Only ASCII spaces part fields: published files have words that are or hold other spaces.
FIELD = re.compile(r"[^ \t\r\n]+")
HEAD_BYTES = 65_536


def read_vectors(path: Path) -> Iterator[tuple[str, Floats]]:
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
        if head.startswith(PACKED):
            raise InvalidError(f"{path} is compressed. Unpack it first.")
        header = HEADER.match(head)
        file.seek(header.end() if header else 0)
        width, found = int(header[2]) if header else None, 0
        if header and not TEXT_LINE.match(head, header.end()):
            entries = _read_binary(file, path, int(header[2]))
        elif not header and b"\0" in head:
            raise InvalidError(f"{path} is not GloVe or word2vec. If it is text, save it as UTF-8.")
        else:
            entries = _read_text(file, path, width, first_line=len(header[0].splitlines()) + 1 if header else 1)
        for word, vector in entries:
            if not np.isfinite(vector).all():
                raise InvalidError(f"{path}: the vector of {word!r} holds NaN or infinity. Mend or remove it.")
            found += 1
            yield word, vector
    if header and found != int(header[1]):
        raise InvalidError(
            f"{path} has {found:,} words, but its first line says {int(header[1]):,}. "
            "Copy it again or, if words were removed or added on purpose, correct that line."
        )


def _read_text(file: BufferedReader, path: Path, width: int | None, first_line: int) -> Iterator[tuple[str, Floats]]:
    # word2vec cuts long words in the middle of a character.
    with TextIOWrapper(file, "utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, first_line):
            if not (fields := FIELD.findall(line)):
                continue
            if not width and _is_number(fields[0]) and "." in fields[0]:
                raise InvalidError(f"{path}, line {number}, starts with a number. Put each word before its vector.")
            width = width or max(len(fields) - 1, 2)
            # GloVe has a few entries of several words, such as ". . .".
            words, values = fields[:-width], fields[-width:]
            try:
                if not words or (len(words) > 1 and _is_number(words[-1])):
                    raise ValueError(f"it has {len(fields) - 1} values")
                with np.errstate(over="ignore"):  # It becomes infinity, which is refused.
                    vector = np.array(values, np.float32)
            except ValueError as error:
                raise InvalidError(
                    f"{path}, line {number}: expected a word and {width} numbers such as -0.25, with spaces between, "
                    f"but {str(error)[:80]}. Mend or remove the line."
                ) from error
            yield " ".join(words), vector


def _read_binary(file: BufferedReader, path: Path, width: int) -> Iterator[tuple[str, Floats]]:
    while word := b"".join(iter(lambda: file.read(1).strip(b" "), b"")).strip(b"\n"):
        if len(content := file.read(min(4 * width, HEAD_BYTES))) < 4 * width:
            raise InvalidError(f"{path} ends in the middle of a vector. Copy it again.")
        yield word.decode(errors="replace"), np.frombuffer(content, "<f4")


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", text, re.IGNORECASE))
