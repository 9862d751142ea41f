"""The features of all training photos in one matrix, which is never copied whole."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from firstsight.runtime import Floats


class Pool(Mapping[str, Floats]):
    """It maps a class's name to the features of its photos: the `rows` of `matrix` under that name."""

    def __init__(self, matrix: Floats, rows: Mapping[str, NDArray[np.int_]]) -> None:
        self.matrix, self.rows = matrix, rows

    @classmethod
    def labelled(cls, matrix: Floats, names: NDArray[np.str_]) -> "Pool":
        """`names` gives each row's class."""
        distinct, labels = np.unique(names, return_inverse=True)
        return cls(matrix, {str(name): np.flatnonzero(labels == label) for label, name in enumerate(distinct)})

    @classmethod
    def of(cls, groups: Mapping[str, Floats | Sequence[NDArray[Any]]], dtype: DTypeLike = np.float32) -> "Pool":
        if isinstance(groups, Pool):
            return groups
        ends = np.cumsum([len(group) for group in groups.values()])
        rows = {name: np.arange(end - len(group), end) for (name, group), end in zip(groups.items(), ends, strict=True)}
        return cls(np.array([row for group in groups.values() for row in group], dtype), rows)

    def __getitem__(self, name: str) -> Floats:
        return self.matrix[self.rows[name]]

    def __iter__(self) -> Iterator[str]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)
