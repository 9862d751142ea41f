"""`att_splits.mat` of Xian et al. (2019): a benchmark's classes, their attributes, and which photos are for what."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from firstsight.classes import Description
from firstsight.errors import InvalidError
from firstsight.folders import NUMBERING
from firstsight.tables.native import matrix_table
from firstsight_models.data.matrices import read_arrays

Part = Literal["train", "test"]
LOCATIONS = {"train": ["trainval_loc"], "test": ["test_seen_loc", "test_unseen_loc"]}


class Splits:
    def __init__(self, path: Path) -> None:
        self._path = path
        needed = ["allclasses_names", "att", *LOCATIONS["train"], *LOCATIONS["test"]]
        self._arrays = read_arrays(path, *needed, optional=("original_att",))
        self.names = [str(np.squeeze(name)).strip() for name in self._arrays["allclasses_names"].ravel()]

    def classes(self) -> list[Description]:
        """The file does not name its attributes, so they are numbered."""
        # `att` is scaled class by class, which a user who registers one more class could not be asked to do.
        matrix = self._arrays.get("original_att", self._arrays["att"]).T
        if len(matrix) != len(self.names):
            raise InvalidError(f"{self._path} names {len(self.names):,} classes but has attributes of {len(matrix):,}.")
        attributes = [f"attribute {number}" for number in range(1, matrix.shape[1] + 1)]
        return matrix_table(self.names, attributes, matrix.tolist(), self._path.name).classes

    def rows(self, part: Part, count: int) -> NDArray[np.int_]:
        """Ascending and counted from 0, among the `count` rows of features."""
        numbers = {name: self._arrays[name].ravel().astype(int) for names in LOCATIONS.values() for name in names}
        every = np.concatenate(list(numbers.values()))
        if not len(every) or every.min() < 1 or every.max() > count:
            raise InvalidError(
                f"{self._path} must number photos from 1 to {count:,}, as many as there are features, but runs from "
                f"{every.min(initial=1):,} to {every.max(initial=0):,}. Give the splits that belong to these features."
            )
        return np.unique(np.concatenate([numbers[name] - 1 for name in LOCATIONS[part]]))

    def check_unseen(self, labels: NDArray[np.int_]) -> None:
        """Splits of other features, or of another order of rows, would put unseen classes into training."""
        unseen = labels[self._arrays["test_unseen_loc"].ravel().astype(int) - 1]
        if np.isin(unseen, labels[self.rows("train", len(labels))]).any():
            raise InvalidError(
                f"By {self._path}, a class would be both trained on and unseen. "
                "Give the splits that belong to these features, and keep the rows in their published order."
            )

    def in_label_order(self, labels: NDArray[np.int_]) -> Sequence[str]:
        """The names that labels 1, 2 and so on stand for, in a file that is not the standard one.

        CUB's names carry numbers that differ from their positions, and files label by either. Its photos come in the
        order of those numbers, which tells the two apart.
        """
        numbers = [int(found[1][:-1]) if (found := NUMBERING.match(name)) else 0 for name in self.names]
        positions = list(range(1, len(numbers) + 1))
        if sorted(numbers) != positions or numbers == positions or _ascends(np.take(numbers, labels - 1)):
            return self.names
        if _ascends(labels):
            return [name for _, name in sorted(zip(numbers, self.names, strict=True))]
        raise InvalidError(
            f"A label could be a class's position in {self._path.name} or the number in its name, which differ. "
            "Save the classes' names as `labels`."
        )


def _ascends(numbers: NDArray[np.int_]) -> bool:
    return bool(np.all(np.diff(numbers) >= 0))
