"""Running one ONNX graph, and choosing between its int8 and fp32 forms."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from firstsight.errors import BundleError
from firstsight.manifest import Precision, graph_file, reference_file

Floats = NDArray[np.floating[Any]]
Device = Literal["cpu", "cuda"]

CUDA = "CUDAExecutionProvider"

log = logging.getLogger(__name__)


class Session:
    """A loaded graph. A call uses one core and no shared state, so threads may call it at once."""

    def __init__(self, graph: Path | bytes, device: Device = "cpu") -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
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


def cosine_error(vectors: Floats, expected: Floats) -> float:
    """The mean of 1 - cosine over rows of unit length."""
    return float(1 - np.mean(np.sum(vectors * expected, axis=1)))


def open_checked(graph: str, locate: Callable[[str], Path]) -> tuple[Session, Precision]:
    """The int8 graph if it reproduces its reference vectors on this processor, and the fp32 graph if not."""
    int8_path = locate(graph_file(graph, "int8"))
    with np.load(locate(reference_file(graph))) as reference:
        inputs, outputs, tolerance = reference["inputs"], reference["outputs"], reference["tolerance"]
    try:
        session = Session(int8_path)
        error = cosine_error(np.stack([session(item) for item in inputs]), outputs)
        if error <= tolerance:
            return session, "int8"
        problem = f"is off by {error:.4f} where {tolerance:.4f} is allowed"
    except Exception as failure:  # ONNX Runtime's errors share no base class.
        problem = f"does not run ({failure})"
    log.warning("On this processor the int8 %s graph %s. Using fp32.", graph, problem)
    return Session(locate(graph_file(graph))), "fp32"
