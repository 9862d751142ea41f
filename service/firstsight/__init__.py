"""Zero-shot image classification with classes that change while the service runs."""

import os

# ONNX Runtime reads this when it is imported, which every module of this package does later than here.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

LOCAL_URL = "http://127.0.0.1:8000"
