"""Arrays from .npz and .mat files. Nothing is unpickled, and features are read without a spare copy."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from firstsight.errors import InvalidError
from firstsight.runtime import Floats

BLOCK_ROWS = 2048


def is_npz(path: Path) -> bool:
    return path.suffix.lower() == ".npz"


def read_arrays(path: Path, *names: str, optional: tuple[str, ...] = ()) -> dict[str, NDArray[Any]]:
    wanted = [*names, *optional]
    with _reading(path):
        if is_npz(path):
            with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = {name: archive[name] for name in wanted if name in archive}
        else:
            from scipy.io import loadmat  # Evaluating on photos needs no extra.

            arrays = loadmat(path, variable_names=wanted, spmatrix=False)
    if missing := [name for name in names if name not in arrays]:
        raise InvalidError(f"{path} is damaged, or has no array named `{missing[0]}`.")
    return arrays


def read_features(path: Path, count: int, rows: NDArray[np.int_]) -> Floats:
    """Those `rows`, which ascend, of the file's `count` rows of features. Each is scaled to unit length."""
    features = np.empty(0, np.float32)
    for start, block in zip(range(0, count, BLOCK_ROWS), _blocks(path, count), strict=True):
        if not start:
            features = np.empty((len(rows), block.shape[1]), np.float32)
        wanted = slice(*np.searchsorted(rows, [start, start + BLOCK_ROWS]))
        chosen = block[rows[wanted] - start].astype(np.float64)
        lengths = np.linalg.norm(chosen, axis=1, keepdims=True)
        if len(bad := np.flatnonzero(~np.isfinite(lengths) | (lengths == 0))):
            raise InvalidError(
                f"{path}: the features of photo {rows[wanted][bad[0]] + 1:,} are all zero, or hold NaN or infinity. "
                "Compute them again, or remove the photo."
            )
        features[wanted] = chosen / lengths
    return features


def _blocks(path: Path, count: int) -> Iterator[NDArray[Any]]:
    """An .npz is read a block at a time where its layout allows."""
    if is_npz(path):
        with _reading(path), ZipFile(path) as archive:
            if "features.npy" in archive.namelist():
                with archive.open("features.npy") as file:
                    shape, by_columns, dtype = _header(file)
                    if len(shape) == 2 and shape[0] == count and not by_columns and dtype.kind in "fiu":
                        for _ in range(0, count, BLOCK_ROWS):
                            content = file.read(BLOCK_ROWS * shape[1] * dtype.itemsize)
                            yield np.frombuffer(content, dtype).reshape(-1, shape[1])
                        return
    whole = read_arrays(path, "features")["features"]
    is_matrix = isinstance(whole, np.ndarray) and whole.ndim == 2 and whole.dtype.kind in "fiu"
    if not is_matrix or count not in whole.shape:
        raise InvalidError(
            f"{path} has {count:,} labels, so `features` must be a dense matrix of numbers with as many rows or "
            f"columns. It is {whole.dtype} of shape {whole.shape}."
        )
    # The standard .mat has a column for each photo.
    by_rows = whole.T if whole.shape[1] == count and (len(whole) != count or not is_npz(path)) else whole
    for start in range(0, count, BLOCK_ROWS):
        yield by_rows[start : start + BLOCK_ROWS]


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    return (npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0)(file)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        raise InvalidError(f"{path} is in MATLAB's v7.3 format. Save it with -v7, or as .npz.") from error
    except Exception as error:  # The readers of these formats raise many kinds for a damaged file.
        if "allow_pickle" in str(error):
            raise InvalidError(
                f"{path} holds pickled objects, which are never loaded. Save names as np.array(names, dtype=str)."
            ) from error
        raise InvalidError(f"{path} is damaged, or is not a {path.suffix} file ({error}).") from error
