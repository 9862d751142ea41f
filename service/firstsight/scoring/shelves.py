"""A collection's classes in parts, so that a change rebuilds one part's matrices and shares the rest."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import accumulate, chain
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from firstsight.classes import name_key
from firstsight.entries import Entry
from firstsight.manifest import Manifest
from firstsight.runtime import Floats
from firstsight.scoring.familiarity import Familiarity
from firstsight.scoring.phrase_term import PhraseTerm
from firstsight.scoring.repeats import Repeats

# About the most classes on a shelf. Smaller shelves are rebuilt sooner, but each adds to a photo's time.
SHELF_SIZE = 2048

Changes = Mapping[str, Entry | None]
"""By name key, what a class now is. None removes it."""


class Shelf:
    """Some classes, in order of name, with the matrices that belong to them alone."""

    def __init__(self, manifest: Manifest, by_key: Mapping[str, Entry]) -> None:
        self.by_key = by_key
        self.entries = entries = [by_key[key] for key in sorted(by_key)]
        self.pictured = [entry for entry in entries if entry.examples]
        self.seen = np.array([entry.seen for entry in entries], bool)
        self.phrases = PhraseTerm(entries) if manifest.calibration.phrase_weight else None
        self.rows = np.array([entry.vectors.row for entry in entries]) if manifest.method else None
        self.biases = np.array([entry.vectors.bias for entry in entries])
        self.repeats = Repeats(entries)
        self.familiarity = Familiarity(entries, manifest.calibration)

    @cached_property
    def descendants(self) -> Mapping[str, NDArray[np.int_]]:
        """By a name's key, the places of the classes that are it or descend from it."""
        members = defaultdict(list)
        for index, entry in enumerate(self.entries):
            for key in {entry.description.key, *map(name_key, entry.description.lineage)}:
                members[key].append(index)
        return {key: np.array(indices) for key, indices in members.items()}

    @cached_property
    def row_spread(self) -> tuple[Floats, Floats]:
        """The large part that all rows share, which decides nothing, and each row's distance from it."""
        assert self.rows is not None
        centre = self.rows.mean(axis=0) * (len(self.rows) > 2)
        return centre, np.linalg.norm(self.rows - centre, axis=1)


class Shelves:
    """A class's shelf follows from its name and the number of classes, so all replicas compute exactly alike."""

    def __init__(self, manifest: Manifest, count: int = 1, filled: Mapping[int, Shelf] = {}) -> None:
        self._manifest, self._count, self._filled = manifest, count, filled
        self.all = [filled[number] for number in sorted(filled)]
        self._starts = list(accumulate((len(shelf.entries) for shelf in self.all), initial=0))

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Entry]:
        return chain.from_iterable(shelf.entries for shelf in self.all)

    def __getitem__(self, index: int) -> Entry:
        """Classes are numbered shelf after shelf."""
        number = bisect(self._starts, index) - 1
        return self.all[number].entries[index - self._starts[number]]

    def find(self, key: str) -> Entry | None:
        shelf = self._filled.get(part_of(key, self._count))
        return shelf.by_key.get(key) if shelf else None

    def changed(self, changes: Changes) -> "Shelves":
        size = len(self) + sum(bool(entry) - bool(self.find(key)) for key, entry in changes.items())
        count = 1 << (max(size - 1, 0) // SHELF_SIZE).bit_length()
        if count == self._count:
            return self._restocked(changes)
        everything = {key: entry for shelf in self.all for key, entry in shelf.by_key.items()}
        return Shelves(self._manifest, count)._restocked({**everything, **changes})

    def _restocked(self, changes: Changes) -> "Shelves":
        filled = dict(self._filled)
        for number, own in _grouped(changes.items(), self._count).items():
            before = filled.pop(number).by_key if number in filled else {}
            if after := {key: entry for key, entry in {**before, **own}.items() if entry}:
                filled[number] = Shelf(self._manifest, after)
        return Shelves(self._manifest, self._count, filled)


def _grouped(changes: Iterable[tuple[str, Entry | None]], count: int) -> dict[int, dict[str, Entry | None]]:
    groups: dict[int, dict[str, Entry | None]] = defaultdict(dict)
    for key, entry in changes:
        groups[part_of(key, count)][key] = entry
    return groups


def part_of(key: str, count: int) -> int:
    """Which of `count` parts a name belongs to, the same in every process."""
    return crc32(key.encode()) % count
