"""The layouts that CUB and Animals with Attributes are published in: a bare matrix, and two numbered lists."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from firstsight.classes import name_key
from firstsight.errors import BadTableError
from firstsight.folders import class_name
from firstsight.tables.reading import check_size, decode
from firstsight.tables.table import Table, check_class_count, describe

CLASSES = "classes.txt"
# Each layout's list of attributes, and its matrices from the most exact.
LAYOUTS = {
    "attributes.txt": ["class_attribute_labels_continuous.txt"],
    "predicates.txt": ["predicate-matrix-continuous.txt", "predicate-matrix-binary.txt"],
}
NUMBERED = re.compile(r"(\d+)\s+(\S.*)")
MISSING = -1


def read_native(path: Path) -> Table | None:
    """The table that `path` is part of, as its matrix or its classes.txt. None for any other file."""
    for listing, matrices in LAYOUTS.items():
        if path.name in matrices:
            return _read(_near(path, CLASSES), _near(path, listing), path)
        beside = (folder / name for name in matrices for folder in (path.parent, path.parent / "attributes"))
        if path.name == CLASSES and (matrix := next(filter(Path.is_file, beside), None)):
            return _read(path, _near(matrix, listing), matrix)
    return None


def matrix_table(
    names: Sequence[str], attributes: Sequence[str], rows: Sequence[Sequence[float]], source: str
) -> Table:
    """`names` are spelled as folders are. Where no other value is negative, -1 stands for a missing one."""
    check_class_count(len(names), source)
    signed = any(value < 0 and value != MISSING for row in rows for value in row)
    # A matrix of -1 and 1 alone means no and yes.
    signed = signed or all(abs(value) == 1 for row in rows for value in row)
    places = [f"{source}, class {number}" for number in range(1, len(names) + 1)]
    classes = []
    for name, row, place in zip(names, rows, places, strict=True):
        known = {key: value for key, value in zip(attributes, row, strict=True) if signed or value != MISSING}
        classes.append(describe({"name": class_name(name), "attributes": known}, place))
    return Table(classes, dict.fromkeys(attributes, "attribute"), places)


def _read(classes: Path, listing: Path, matrix: Path) -> Table:
    names, attributes, rows = _read_list(classes), _read_list(listing), []
    if len(set(map(name_key, attributes))) < len(attributes):
        raise BadTableError(f"{listing} has the same name twice. Rename one.")
    for place, line in _lines(matrix):
        try:
            rows.append([float(value) for value in line.split()])
        except ValueError as error:
            raise BadTableError(f"{place}: {str(error)[:80]}. Write numbers as 12.5, with spaces between.") from error
        if len(rows[-1]) != len(attributes):
            raise BadTableError(
                f"{place} has {len(rows[-1]):,} values, but {listing.name} lists {len(attributes):,} attributes. "
                f"Write {MISSING} for a value that is missing."
            )
    if len(rows) != len(names):
        raise BadTableError(f"{matrix} has {len(rows):,} rows, but {classes.name} lists {len(names):,} classes.")
    return matrix_table(names, attributes, rows, matrix.name)


def _read_list(path: Path) -> list[str]:
    """The names in the order of their numbers, which are those of the matrix's rows or columns."""
    names: dict[int, str] = {}
    for place, line in _lines(path):
        if not (found := NUMBERED.fullmatch(line)) or int(found[1]) in names:
            raise BadTableError(f"{place} should be a number of its own, a space and a name, not {line[:40]!r}.")
        names[int(found[1])] = found[2]
    if gaps := set(range(1, len(names) + 1)) - names.keys():
        raise BadTableError(f"{path} lacks number {min(gaps)}. Number its lines from 1, without gaps.")
    return [name for _, name in sorted(names.items())]


def _lines(path: Path) -> Iterator[tuple[str, str]]:
    check_size(path.stat().st_size, path.name)
    for number, line in enumerate(decode(path.read_bytes(), path.name).splitlines(), 1):
        if line.strip():
            yield f"{path}, line {number}", line.strip()


def _near(matrix: Path, name: str) -> Path:
    """CUB's archive has classes.txt one folder above the matrix, and attributes.txt two."""
    for folder in matrix.absolute().parents[:3]:
        if (folder / name).is_file():
            return folder / name
    raise BadTableError(f"{matrix.name} needs {name} to name its rows and columns. Put that beside it.")
