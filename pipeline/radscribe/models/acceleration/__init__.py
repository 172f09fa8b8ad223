"""Faster inference on a CPU, with ONNX Runtime graphs."""

import os

# ONNX Runtime sends usage data to its makers unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
