"""Running one ONNX graph, and choosing between its int8 and fp32 forms."""

import logging
import time
from collections.abc import Callable
from pathlib import Path
from threading import Lock
from typing import Any, Literal

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from firstsight.cpus import in_parallel
from firstsight.errors import BundleError
from firstsight.manifest import Precision, graph_file, reference_file

Floats = NDArray[np.floating[Any]]
Encoder = Callable[[NDArray[Any]], Floats]
Device = Literal["cpu", "cuda"]

CUDA = "CUDAExecutionProvider"
# Under load, threads are often between calls all at once. So an overlap is remembered for this long.
CROWDED_SECONDS = 0.25

log = logging.getLogger(__name__)


class Session:
    """A loaded graph. Threads may call it at once."""

    def __init__(self, graph: Path | bytes, device: Device = "cpu", threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.force_spinning_stop", "1")  # Or idle threads would keep cores busy.
        options.log_severity_level = 3
        provider = CUDA if device == "cuda" else "CPUExecutionProvider"
        if provider not in onnxruntime.get_available_providers():
            raise BundleError(
                "CUDA was asked for, but this ONNX Runtime has no CUDA provider. "
                "Install onnxruntime-gpu in place of onnxruntime, or use --device cpu."
            )
        self._session = onnxruntime.InferenceSession(graph, options, providers=[provider])
        if provider not in self._session.get_providers():
            raise BundleError("CUDA was asked for, but it did not start. Check the driver, or use --device cpu.")
        self._session.disable_fallback()
        self.inputs: list[str] = [node.name for node in self._session.get_inputs()]
        self.outputs: list[str] = [node.name for node in self._session.get_outputs()]

    def run(self, **offered: NDArray[Any]) -> dict[str, Floats]:
        """Every output by name. The graph takes those of the `offered` inputs that it declares."""
        results = self._session.run(None, {name: offered[name] for name in self.inputs})
        return dict(zip(self.outputs, results, strict=True))

    def __call__(self, item: NDArray[Any]) -> Floats:
        """The one output for one input, as a batch of one: an answer never depends on its neighbours."""
        result: Floats = self._session.run(None, {self.inputs[0]: item[None]})[0][0]
        return result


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


def open_checked(graph: str, locate: Callable[[str], Path], threads: int = 1) -> tuple[Encoder, Precision]:
    """The int8 graph if it reproduces its reference vectors on this processor, and the fp32 graph if not.

    A lone call of the int8 graph takes `threads` cores, provided that this changes no bit of the answer.
    """
    int8_path = locate(graph_file(graph, "int8"))
    with np.load(locate(reference_file(graph))) as reference:
        inputs, outputs, tolerance = reference["inputs"], reference["outputs"], reference["tolerance"]

    def attempt(threads: int) -> tuple[Session, Floats]:
        session = Session(int8_path, threads=threads)
        return session, np.stack(list(map(session, inputs)))

    try:
        (narrow, vectors), *others = in_parallel(attempt, sorted({1, threads}), 2)
        if (error := cosine_error(vectors, outputs)) <= tolerance:
            alike = (Elastic(narrow, wide) for wide, same in others if np.array_equal(same, vectors))
            return next(alike, narrow), "int8"
        problem = f"is off by {error:.4f} where {tolerance:.4f} is allowed"
    except Exception as failure:  # ONNX Runtime's errors share no base class.
        problem = f"does not run ({failure})"
    log.warning("On this processor the int8 %s graph %s. Using fp32.", graph, problem)
    return Session(locate(graph_file(graph))), "fp32"
