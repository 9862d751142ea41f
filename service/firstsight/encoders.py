"""Opening a backbone or a text encoder in the fastest form that is right on this processor."""

import ctypes
import logging
import os
import platform
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import Any, Literal
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

from firstsight.cpus import in_parallel
from firstsight.manifest import Precision, graph_file, reference_file
from firstsight.runtime import Device, Encoder, Floats, Session

Runtime = Literal["openvino", "onnxruntime"]
Locate = Callable[[str], Path]
Loader = Callable[[int, int], Encoder]
"""It takes the cores for each call, and the number of calls at once."""

# Under load, threads are often between calls all at once. So an overlap is remembered for this long.
CROWDED_SECONDS = 0.25

log = logging.getLogger(__name__)
_sessions: WeakSet[Encoder] = WeakSet()


@dataclass(frozen=True)
class Opened:
    encode: Encoder
    file: Path
    precision: Precision
    runtime: Runtime


class Elastic:
    """A graph loaded twice: a lone call takes several cores, and calls that overlap take one each, at less cost."""

    def __init__(self, narrow: Encoder, wide: Encoder) -> None:
        self._narrow, self._wide = narrow, wide
        self._lock, self._running, self._crowded_until = Lock(), 0, 0.0

    def __call__(self, item: NDArray[Any]) -> Floats:
        with self._lock:
            now = time.monotonic()
            if self._running:
                self._crowded_until = now + CROWDED_SECONDS
            self._running += 1
            session = self._narrow if now < self._crowded_until else self._wide
        try:
            return session(item)
        finally:
            with self._lock:
                self._running -= 1


def cosine_error(vectors: Floats, expected: Floats) -> float:
    """The mean of 1 - cosine over rows of unit length."""
    return float(1 - np.mean(np.sum(vectors * expected, axis=1)))


def open_fp32(graph: str, locate: Locate, device: Device = "cpu") -> Opened:
    file = locate(graph_file(graph))
    return Opened(Session(file, device), file, "fp32", "onnxruntime")


def open_int8(graph: str, locate: Locate, openvino: bool = False, workers: int = 1, lone_cores: int = 1) -> Opened:
    """The int8 graph in the first runtime that reproduces its reference vectors, or the fp32 graph if none does.

    `workers` calls can run at once. A lone call takes `lone_cores`, provided that this changes no bit of the answer.
    """
    file = locate(graph_file(graph, "int8"))
    with np.load(locate(reference_file(graph))) as reference:
        inputs, outputs, tolerance = reference["inputs"], reference["outputs"], reference["tolerance"]
    forms = [(1, workers), (lone_cores, 1)] if lone_cores > 1 else [(1, workers)]
    runtimes: list[Runtime] = ["openvino", "onnxruntime"] if openvino and has_openvino() else ["onnxruntime"]
    for runtime in runtimes:
        try:
            encode, vectors = _tried(_loader(runtime, file, inputs.shape[1:]), forms, inputs)
            if (error := cosine_error(vectors, outputs)) <= tolerance:
                return Opened(encode, file, "int8", runtime)
            problem = f"is off by {error:.4f} where {tolerance:.4f} is allowed"
        except Exception as failure:  # The runtimes' errors share no base class.
            problem = f"does not run ({' '.join(str(failure).split())})"
        instead = "fp32" if runtime == runtimes[-1] else runtimes[-1]
        log.warning("On this processor the int8 %s graph in %s %s. Using %s.", graph, runtime, problem, instead)
    return open_fp32(graph, locate)


def has_openvino() -> bool:
    return platform.machine() in ("x86_64", "AMD64") and find_spec("openvino") is not None


def _tried(load: Loader, forms: Sequence[tuple[int, int]], inputs: NDArray[Any]) -> tuple[Encoder, Floats]:
    """The first form and its vectors for `inputs`. A second form serves lone calls if it gives the very same."""

    def run(form: tuple[int, int]) -> tuple[Encoder, Floats]:
        _sessions.add(session := load(*form))
        return session, np.stack(list(map(session, inputs)))

    (narrow, vectors), *others = in_parallel(run, forms, 2)
    alike = (Elastic(narrow, wide) for wide, same in others if np.array_equal(same, vectors))
    return next(alike, narrow), vectors


def _loader(runtime: Runtime, file: Path, item_shape: Sequence[int]) -> Loader:
    if runtime == "onnxruntime":
        return lambda threads, _: Session(file, threads=threads)
    from firstsight.openvino_session import OpenVinoGraph

    return OpenVinoGraph(file, item_shape).session


def _never_free_sessions() -> None:
    """Freeing one waits for its threads, which a forked process has lost."""
    for session in _sessions:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_never_free_sessions)
