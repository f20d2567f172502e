"""Turns a network's int8 weights into floats, for layers whose activations are floats.

TensorRT 10 documents weight-only quantization for int4 alone, so such a layer may not build.
"""

from __future__ import annotations

import tempfile
from pathlib import Path

import onnxruntime

from ..onnx_cpu import open_session, session_options


def has_int8_weights(model: bytes) -> bool:
    return _has_operator(model, b"DequantizeLinear")


def has_int8_activations(model: bytes) -> bool:
    return _has_operator(model, b"QuantizeLinear")


def with_float_weights(model: bytes, name: str, weights: bytes | None = None) -> bytes:
    """The same network, with each `DequantizeLinear` of a constant replaced by its result."""
    options = session_options(name, 1, weights, as_stored=True)
    # This level folds constants, and brings in no operator that only ONNX Runtime knows.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with tempfile.TemporaryDirectory() as folder:
        folded = Path(folder, "folded.onnx")
        options.optimized_model_filepath = str(folded)
        open_session(model, name, options)
        return folded.read_bytes()


def _has_operator(model: bytes, operator: bytes) -> bool:
    """Looks for a NodeProto's `op_type` field: its tag, its length and its text."""
    return b"\x22" + bytes([len(operator)]) + operator in model
