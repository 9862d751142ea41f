"""Features that were computed elsewhere: the field's standard `res101.mat`, or an .npz."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firstsight.classes import Description
from firstsight.errors import InvalidError
from firstsight.folders import class_name, match_folders
from firstsight.runtime import Floats
from firstsight.terminal import say
from firstsight_models.data.matrices import is_npz, read_arrays, read_features
from firstsight_models.data.splits import Part, Splits

FEATURES = "res101.mat"
SPLITS = "att_splits.mat"


def feature_file(path: Path) -> Path | None:
    """The file of features that `path` stands for, unless it stands for photos."""
    if path.is_file() and path.suffix.lower() in (".npz", ".mat"):
        return path
    if (path / SPLITS).is_file() and not (path / FEATURES).is_file():
        raise InvalidError(f"{path} has no {FEATURES}. Give the file of features, with --splits {path / SPLITS}.")
    return path / FEATURES if (path / FEATURES).is_file() else None


def open_precomputed(path: Path, splits: Path | None) -> "Precomputed | None":
    """None if `path` stands for photos."""
    if file := feature_file(path):
        beside = file.with_name(SPLITS)
        return Precomputed(file, splits or (beside if beside.is_file() else None))
    if splits:
        raise InvalidError(f"--splits goes with a .mat or .npz file of features, which {path} is not.")
    return None


class Precomputed:
    def __init__(self, path: Path, splits: Path | None) -> None:
        if not splits and not is_npz(path):
            raise InvalidError(f"{path} needs its {SPLITS}. Put that beside it, or give it with --splits.")
        self.path = path
        self._labels = _read_labels(path)
        self._splits = Splits(splits) if splits else None

    def classes(self) -> list[Description]:
        """Those that the files themselves tell of."""
        if self._splits:
            return self._splits.classes()
        return [Description(name=name) for name in dict.fromkeys(map(class_name, self._spellings([])[0]))]

    def read(self, part: Part, names: Sequence[str], outsiders: bool = False) -> tuple[Floats, NDArray[np.str_]]:
        """Features of unit length, and each row's class as `names` spell it. Without splits, all rows are taken."""
        count = len(self._labels)
        rows = self._splits.rows(part, count) if self._splits else np.arange(count)
        spellings, labels = self._spellings(names)
        if self._splits:
            self._splits.check_unseen(labels)
        used, positions = np.unique(labels[rows], return_inverse=True)
        matched = self._match([spellings[label] for label in used], names, outsiders)
        return read_features(self.path, count, rows), np.array(matched)[positions]

    def test_features(self) -> Floats:
        """Those of the rows that the splits keep for testing, without their labels."""
        rows = self._splits.rows("test", len(self._labels)) if self._splits else np.arange(0)
        if not len(rows):
            raise InvalidError(f"All of {self.path} is trained on. Give --unlabelled a file of other photos' features.")
        return read_features(self.path, len(self._labels), rows)

    def _spellings(self, names: Sequence[str]) -> tuple[Sequence[str], NDArray[np.int_]]:
        """Names, and for each row an index into them."""
        distinct, indices = np.unique(self._labels, return_inverse=True)
        written = [str(label) for label in distinct]
        if self._labels.dtype.kind == "U" or (not self._splits and set(written) <= set(names)):
            return written, indices
        listed = self._splits.names if self._splits else names
        if not listed:
            raise InvalidError(f"The labels of {self.path} are numbers. Give --classes or --splits to name them.")
        if distinct[0] < 1 or distinct[-1] > len(listed):
            raise InvalidError(
                f"The labels of {self.path} run from {distinct[0]} to {distinct[-1]}, but must count the classes from "
                f"1 to {len(listed):,}. Add 1 to labels that count from 0, or save the classes' names as `labels`."
            )
        if is_npz(self.path):
            listed = self._splits.in_label_order(self._labels) if self._splits else listed
            say(f"Label {distinct[0]} is taken as {listed[distinct[0] - 1]!r}, and so on.")
        return listed, self._labels - 1

    def _match(self, spellings: Sequence[str], names: Sequence[str], outsiders: bool) -> list[str]:
        try:
            matched = match_folders({each: [] for each in spellings}, names, class_name if outsiders else None)
        except InvalidError as error:
            raise InvalidError(f"The labels of {self.path} are matched as folders are. {error}") from error
        if len(matched) < len(spellings):
            raise InvalidError(f"{self.path} spells one class's label in several ways. Spell it the same throughout.")
        return list(matched)


def _read_labels(path: Path) -> NDArray[Any]:
    labels = np.atleast_1d(np.squeeze(read_arrays(path, "labels")["labels"]))
    if labels.ndim == 1 and len(labels):
        if labels.dtype.kind in "SU":
            return np.strings.decode(labels, errors="replace") if labels.dtype.kind == "S" else labels
        if labels.dtype.kind in "fiu" and np.isfinite(labels).all() and not np.any(labels % 1):
            return labels.astype(int)
    raise InvalidError(
        f"`labels` in {path} must hold a name or a whole number for each photo. "
        f"It is {labels.dtype} of shape {labels.shape}."
    )
