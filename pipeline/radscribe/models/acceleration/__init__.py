"""Faster inference on a CPU: ONNX Runtime graphs, and 8-bit integer arithmetic."""

import os

# ONNX Runtime sends usage data to its makers unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
