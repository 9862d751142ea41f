"""The offline trainer: it turns a backbone, photos and class descriptions into a bundle."""

import os

import firstsight  # noqa: F401  Turns ONNX Runtime's telemetry off.

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
