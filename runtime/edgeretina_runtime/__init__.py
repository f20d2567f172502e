"""Runs bundles: reads photos, drives a backend, and names the outputs. Needs no torch."""

import os

from .offline_cores import check_onnxruntime_starts

# Read by ONNX Runtime when it is first imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
check_onnxruntime_starts()
