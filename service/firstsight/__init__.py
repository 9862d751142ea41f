"""Zero-shot image classification with classes that change while the service runs."""

import os
import sys

# Both runtimes start their telemetry when they are imported, which every module of this package does later than here.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]  # OpenVINO then goes without it.

LOCAL_URL = "http://127.0.0.1:8000"
