"""Running an int8 backbone in OpenVINO, which is faster than ONNX Runtime on x86."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from numpy.typing import NDArray

from firstsight.runtime import Floats

# OpenVINO reports its own import to its makers, unless this package cannot be imported.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]

import openvino  # noqa: E402

SETTINGS = {
    "ENABLE_CPU_PINNING": False,  # Other replicas may share the machine.
    "ENABLE_HYPER_THREADING": True,
    "SNIPPETS_MODE": "DISABLE",  # They are 2% faster, for 50 MB a core.
}


class OpenVinoGraph:
    """Its sessions share the weights as they were read."""

    def __init__(self, path: Path, item_shape: Sequence[int]) -> None:
        self._core = openvino.Core()
        self._model = self._core.read_model(path)
        self._model.reshape([1, *item_shape])

    def session(self, threads: int, at_once: int) -> "OpenVinoSession":
        """It runs `at_once` calls at a time, each on `threads` cores."""
        cores = {"NUM_STREAMS": at_once, "INFERENCE_NUM_THREADS": threads * at_once}
        return OpenVinoSession(self._core.compile_model(self._model.clone(), "CPU", SETTINGS | cores), at_once)


class OpenVinoSession:
    def __init__(self, compiled: Any, at_once: int) -> None:
        self._process = os.getpid()
        self._idle: SimpleQueue[Any] = SimpleQueue()
        for _ in range(at_once):
            self._idle.put(compiled.create_infer_request())

    def __call__(self, item: NDArray[Any]) -> Floats:
        request = self._idle.get()
        try:
            if os.getpid() != self._process:  # A forked process has lost the streams' threads.
                request.infer([item[None]])
            else:  # `infer` ties each calling thread to one stream, so two of them could wait for the same one.
                request.start_async([item[None]])
                request.wait()
            result: Floats = request.get_output_tensor().data[0].copy()
            return result
        finally:
            self._idle.put(request)
