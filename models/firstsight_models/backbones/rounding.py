"""Rounding a matrix to int8 levels."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, inv

from firstsight.runtime import Floats

# Keeps a few calibration photos from counting for too much.
DAMPING = 0.05
ROWS_AT_ONCE = 64


def round_nearest(values: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Symmetric levels, and a step size for each vector along the last axis."""
    steps = np.abs(values).max(axis=-1) / 127 + 1e-12
    return np.round(values / steps[..., None]).astype(np.int8), steps


def round_for_inputs(matrix: Floats, moments: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Levels and each column's step size, for inputs with these second moments (GPTQ, Frantar et al. 2023).

    Each row's rounding error is made up for in the later rows whose inputs go with its own.
    """
    steps = round_nearest(matrix.T)[1]
    damped = moments.astype(np.float64) + DAMPING * np.mean(np.diag(moments)) * np.eye(len(moments))
    factor = cholesky(inv(damped))
    carry = factor / np.diag(factor)[:, None]
    wanted = matrix.astype(np.float64) / steps
    levels, errors = np.zeros(matrix.shape, np.int8), np.zeros_like(wanted)
    for start in range(0, len(matrix), ROWS_AT_ONCE):
        block = slice(start, start + ROWS_AT_ONCE)
        wanted[block] -= carry[:start, block].T @ errors[:start]
        for row in range(len(matrix))[block]:
            value = wanted[row] - carry[start:row, row] @ errors[start:row]
            levels[row] = np.clip(np.round(value), -127, 127)
            errors[row] = value - levels[row]
    return levels, steps
