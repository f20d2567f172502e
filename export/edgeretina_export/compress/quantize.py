"""Post-training quantization with NNCF, rewritten into the int8 Q/DQ form that TensorRT reads."""

import contextlib
import io
import logging
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import nncf
import numpy as np
import onnx
from nncf.quantization.advanced_parameters import AdvancedQuantizationParameters, QuantizationParameters
from nncf.quantization.range_estimator import RangeEstimatorParametersSet
from numpy.typing import NDArray
from onnx import helper

from .float_kernels import restore_float_kernels
from .graph_editor import GraphEditor, groups_of
from .mask_outputs import quantize_masks
from .stem import widen_stem
from .weight_rounding import Moments, input_moments, round_weights

# The ways to set a tensor's range.
RANGES = {
    "mean": RangeEstimatorParametersSet.MEAN_MINMAX,  # of its ranges over the views
    "histogram": RangeEstimatorParametersSet.HISTOGRAM,  # loses least to clipping and rounding together
    "widest": RangeEstimatorParametersSet.MINMAX,  # clips nothing, but rounds more coarsely
}
MOST_FLOAT_WEIGHTS = 16_384  # a larger layer that computes in float still stores its weights as bytes


def quantize(
    model: onnx.ModelProto,
    views: Sequence[NDArray[Any]],
    keep_float: Collection[str] = (),
    moments: Mapping[str, Moments] | None = None,
    ranges: str = "mean",
) -> onnx.ModelProto:
    """Quantize to int8, with ranges measured on the inputs `views`. Nodes in `keep_float` stay in float.

    `ranges` is a key of RANGES.
    """
    name = model.graph.input[0].name
    has_attention = any(node.op_type == "Softmax" for node in model.graph.node)
    logging.getLogger("nncf").setLevel(logging.ERROR)
    with contextlib.redirect_stdout(io.StringIO()):  # NNCF's progress bars
        quantized = nncf.quantize(
            model,
            nncf.Dataset(views, lambda view: {name: view.astype(np.float32)}),
            subset_size=len(views),
            preset=nncf.QuantizationPreset.PERFORMANCE,
            model_type=nncf.ModelType.TRANSFORMER if has_attention else None,
            ignored_scope=nncf.Scope(names=list(keep_float), validate=False),
            advanced_parameters=AdvancedQuantizationParameters(
                overflow_fix=nncf.OverflowFix.DISABLE,
                disable_bias_correction=True,
                activations_quantization_params=QuantizationParameters(per_channel=False),
                activations_range_estimator_params=RANGES[ranges],
            ),
        )
    editor = GraphEditor(quantized)
    _round_convolutions(editor, GraphEditor(model), keep_float, moments or input_moments(model, views))
    _limit_matmul_weights(editor)
    make_signed(editor)
    return widen_stem(restore_float_kernels(quantize_masks(editor.finished(), views, keep_float)))


def _weight_limit(editor: GraphEditor, node: onnx.NodeProto) -> int:
    """The largest quantized weight: 64 (seven bits) if the layer's input is signed, else 127.

    x86 without VNNI adds two products in 16 bits, after shifting the activations up by 128. That
    overflows, silently, unless one side keeps to seven bits. Activations after a ReLU already do.
    """
    activations = editor.producer.get(node.input[0])
    is_quantized = activations is not None and activations.op_type == "DequantizeLinear"
    return (
        64
        if activations and is_quantized and editor.constants[activations.input[2]].dtype == np.int8
        else 127
    )


def _round_convolutions(
    editor: GraphEditor, original: GraphEditor, keep_float: Collection[str], moments: Mapping[str, Moments]
) -> None:
    """Replace NNCF's convolution weights with ones from `round_weights`.

    This includes squeeze-and-excite gates, which NNCF leaves in float though they are half of a MobileNetV3.
    """
    float_nodes = {node.name: node for node in original.nodes}
    for conv in editor.of_type("Conv"):
        if conv.name not in moments:
            continue
        exact = original.constants[float_nodes[conv.name].input[1]]
        if conv.name in keep_float and exact.size <= MOST_FLOAT_WEIGHTS:
            continue
        is_depthwise = groups_of(conv) > 1 and exact.shape[1] == 1  # those kernels add in 32 bits
        limit = 127 if is_depthwise else _weight_limit(editor, conv)
        steps, scale, shift = round_weights(exact, moments[conv.name], limit)
        if not (weights := editor.producer.get(conv.input[1])):
            conv.input[1] = name = f"{conv.output[0]}:weights"
            editor.model.graph.node.insert(
                0, helper.make_node("DequantizeLinear", [""] * 3, [name], name, axis=0)
            )
            weights = editor.model.graph.node[0]
        stored: list[NDArray[Any]] = [steps, scale, np.zeros(len(scale), np.int8)]
        for index, value in enumerate(stored):
            editor.set_input(weights, index, value)
        conv.input.extend([""] * (3 - len(conv.input)))
        editor.set_input(conv, 2, editor.constants.get(conv.input[2], np.float32(0)) + shift)


def _limit_matmul_weights(editor: GraphEditor) -> None:
    """Apply `_weight_limit` to matrix products. Starts from NNCF's weights, which SmoothQuant rescaled."""
    for node in editor.of_type("Gemm", "MatMul"):
        weights, limit = editor.producer.get(node.input[1]), _weight_limit(editor, node)
        if weights and weights.op_type == "DequantizeLinear" and weights.input[0] in editor.constants:
            steps, scale = (editor.constants[name] for name in weights.input[:2])
            editor.set_input(weights, 0, (steps * (limit / 127)).round().clip(-limit, limit).astype(np.int8))
            editor.set_input(weights, 1, scale * np.float32(127 / limit))


def make_signed(editor: GraphEditor) -> None:
    """Rewrite uint8 activations as int8, with 127 steps in place of 255, because TensorRT misreads uint8.

    The ONNX Runtime backend finds the two zero points by the names that they get here.
    """
    for node in editor.of_type("QuantizeLinear", "DequantizeLinear"):
        if editor.constants[node.input[2]].dtype == np.uint8:
            editor.set_input(node, 1, editor.constants[node.input[1]] * np.float32(255 / 127))
            editor.set_input(node, 2, np.zeros((), np.int8), "relu_zero_point")
        elif node.input[0] not in editor.constants:
            editor.set_input(node, 2, np.zeros((), np.int8), "signed_zero_point")
