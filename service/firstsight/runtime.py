"""Running one graph in ONNX Runtime."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from firstsight.errors import BundleError

Floats = NDArray[np.floating[Any]]
Encoder = Callable[[NDArray[Any]], Floats]
Device = Literal["cpu", "cuda"]

CUDA = "CUDAExecutionProvider"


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
