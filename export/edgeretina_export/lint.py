"""What TensorRT 10.3, the oldest that we support, would reject or misread in a network.

The rules follow onnx-tensorrt's operator table and its parser's checks, less what its changelog
adds after 10.3. No build machine can run that parser, and newer ones accept more.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, numpy_helper

OPSETS = range(9, 21)
MAX_RANK = 8
MAX_TOP_K = 3840

_OPERATORS = """
    Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh AveragePool BatchNormalization Cast CastLike
    Ceil Celu Clip Concat Constant ConstantOfShape Conv ConvTranspose Cos Cosh CumSum DepthToSpace
    DequantizeLinear Div Dropout Einsum Elu Equal Erf Exp Expand EyeLike Flatten Floor Gather GatherElements
    GatherND Gelu Gemm GlobalAveragePool GlobalLpPool GlobalMaxPool Greater GreaterOrEqual GridSample
    GroupNormalization HardSigmoid HardSwish Hardmax Identity InstanceNormalization IsInf IsNaN LRN
    LayerNormalization LeakyRelu Less LessOrEqual Log LogSoftmax LpNormalization LpPool MatMul Max MaxPool
    Mean MeanVarianceNormalization Min Mish Mod Mul Neg Not OneHot Or PRelu Pad Pow QuantizeLinear Range
    Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd
    ReduceSum ReduceSumSquare Relu Reshape Resize ReverseSequence Round Scatter ScatterElements ScatterND
    Selu Shape Shrink Sigmoid Sign Sin Sinh Size Slice Softmax Softplus Softsign SpaceToDepth Split Sqrt
    Squeeze Sub Sum Tan Tanh ThresholdedRelu Tile TopK Transpose Trilu Unsqueeze Upsample Where Xor
"""
OPERATORS = frozenset(_OPERATORS.split())

# TensorRT parses these, but a network of ours cannot hold them.
_PLUGIN = "it needs a TensorRT plugin, and engines are loaded without plugins. Use plain operators."
UNFIT = {
    ("NonZero", "NonMaxSuppression"): "its shape depends on the data. Move it to an interpret graph.",
    ("If", "Loop", "Scan", "RNN", "GRU", "LSTM"): "a network cannot branch or loop. Unroll it.",
    ("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"): (
        "TensorRT ignores its seed. Export the network in eval mode."
    ),
    ("DeformConv", "RoiAlign"): _PLUGIN,
}

# The values that TensorRT takes. ONNX's default is among them, so an absent attribute is fine.
ATTRIBUTES: dict[str, dict[str, tuple[Any, ...]]] = {
    "BatchNormalization": {"training_mode": (0,)},
    "LpNormalization": {"p": (1, 2)},
    "LpPool": {"p": (1, 2)},
    "Resize": {
        "antialias": (0,),
        "keep_aspect_ratio_policy": ("stretch",),
        "coordinate_transformation_mode": ("half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"),
    },
    "ScatterElements": {"reduction": ("none",)},  # any other takes a plugin
    "ScatterND": {"reduction": ("none",)},
}
# The parser reads these inputs' values, and folds nothing to get them.
CONSTANT_INPUTS = {
    "CumSum": 1,
    "Dropout": 2,
    "Pad": 3,
    "Squeeze": 1,
    "TopK": 1,
    "Unsqueeze": 1,
    **{operator: 1 for operator in OPERATORS if operator.startswith("Reduce")},
}
ONE_OUTPUT = ("BatchNormalization", "LayerNormalization", "MaxPool")
FLOAT_ONLY = ("Einsum", "Gemm", "MatMul", "MaxPool", "PRelu", "Resize")
FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16)
TYPES = (*FLOATS, TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL, TensorProto.INT8, TensorProto.UINT8)


def lint(model: onnx.ModelProto) -> list[str]:
    """One line for each kind of problem, with its fix. Empty if there is none."""
    problems = list(_model_problems(model))
    bare = onnx.ModelProto()
    bare.CopyFrom(model)
    del bare.graph.value_info[:]  # TensorRT works out types for itself, and tools leave stale ones
    try:
        graph = _Graph(onnx.shape_inference.infer_shapes(bare, check_type=True, strict_mode=True).graph)
    except onnx.shape_inference.InferenceError as error:
        cause = str(error).strip().splitlines()[0]
        return [
            *problems,
            f"Its types or shapes do not agree, and a strongly typed build casts nothing: {cause}",
        ]
    places = defaultdict(list)
    for node in graph.nodes:
        for problem in _node_problems(node, graph):
            places[node.op_type, problem].append(node.name or node.output[0])
    for (operator, problem), names in places.items():
        others = f" and {len(names) - 1} more" if len(names) > 1 else ""
        problems.append(f"{operator} {names[0]}{others}: {problem}")
    return problems


class _Graph:
    """Look-ups by tensor name."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.nodes = graph.node
        self.outputs = {value.name for value in graph.output}
        self.maker = {name: node for node in graph.node for name in node.output}
        self.readers: dict[str, list[NodeProto]] = defaultdict(list)
        for node in graph.node:
            for name in node.input:
                self.readers[name].append(node)
        described = {
            value.name: value.type.tensor_type for value in [*graph.input, *graph.value_info, *graph.output]
        }
        self.types = {name: tensor.elem_type for name, tensor in described.items()}
        self.ranks = {name: len(tensor.shape.dim) for name, tensor in described.items()}
        self._stored = {tensor.name: tensor for tensor in graph.initializer}
        for name, tensor in self._stored.items():
            self.types[name], self.ranks[name] = tensor.data_type, len(tensor.dims)

    def is_literal(self, name: str) -> bool:
        return name in self._stored or (name in self.maker and self.maker[name].op_type == "Constant")

    def constant(self, name: str) -> NDArray[Any] | None:
        """Seen through Identity and Cast, as TensorRT does for scales and zero points."""
        if name in self._stored:
            return numpy_helper.to_array(self._stored[name])
        node = self.maker.get(name)
        if node is None or node.op_type not in ("Constant", "Identity", "Cast"):
            return None
        if node.op_type == "Constant":
            (value,) = _attributes(node).values()
            return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)
        values = self.constant(node.input[0])
        return (
            None if values is None else values.astype(onnx.helper.tensor_dtype_to_np_dtype(self.types[name]))
        )


def _model_problems(model: onnx.ModelProto) -> Iterator[str]:
    for opset in model.opset_import:
        if opset.domain in ("", "ai.onnx") and opset.version not in OPSETS:
            yield f"Its opset is {opset.version}. Export with one from {OPSETS[0]} to {OPSETS[-1]}."
    stored = {tensor.name for tensor in model.graph.initializer}
    for value in model.graph.input:
        tensor = value.type.tensor_type
        if value.name in stored:
            continue
        if not tensor.HasField("shape") or any(axis.dim_value < 1 for axis in tensor.shape.dim):
            yield f"The input {value.name} has no fixed shape. Export it with no dynamic axes."
        if tensor.elem_type not in TYPES:
            yield f"The input {value.name} is {_type_name(tensor.elem_type)}. Make it float32."


def _node_problems(node: NodeProto, graph: _Graph) -> Iterator[str]:
    if node.domain not in ("", "ai.onnx") or node.op_type not in OPERATORS:
        reasons = (reason for operators, reason in UNFIT.items() if node.op_type in operators)
        yield next(reasons, "TensorRT 10.3 has no such operator. Write it with others.")
        return
    yield from _operator_problems(node, graph)
    if node.op_type in ("QuantizeLinear", "DequantizeLinear"):
        yield from _quantization_problems(node, graph)
    elif node.op_type != "Constant":
        yield from _type_problems(node, graph)


def _operator_problems(node: NodeProto, graph: _Graph) -> Iterator[str]:
    operator, attributes = node.op_type, _attributes(node)
    for name, allowed in ATTRIBUTES.get(operator, {}).items():
        if name in attributes and attributes[name] not in allowed:
            yield f"{name} is {attributes[name]}. Use {' or '.join(map(str, allowed))}."
    if operator.endswith("Pool") and set(attributes.get("dilations", ())) - {1}:
        yield "TensorRT cannot dilate a pooling. Use a dilation of 1."
    if operator in ONE_OUTPUT and any(node.output[1:]):
        yield "TensorRT gives only its first output, with no indices or statistics. Get those another way."
    given = _input(node, CONSTANT_INPUTS[operator]) if operator in CONSTANT_INPUTS else ""
    if given and not graph.is_literal(given):
        yield f"its input {CONSTANT_INPUTS[operator]} is computed. Fold it into a constant."
    elif given and operator == "TopK" and np.any(np.asarray(graph.constant(given)) > MAX_TOP_K):
        yield f"TensorRT keeps at most {MAX_TOP_K} values. Ask for fewer."
    elif given and operator == "Dropout" and np.any(np.asarray(graph.constant(given))):
        yield "it is in training mode. Export the network in eval mode."
    if operator == "Constant" and attributes.keys() & {"sparse_value", "value_string", "value_strings"}:
        yield "TensorRT has no sparse or text constants. Use a dense tensor of numbers."
    if operator == "Einsum" and attributes["equation"] != attributes["equation"].lower():
        yield "its equation has capitals. Use small letters."
    if operator == "GridSample" and graph.ranks.get(node.input[0], 0) not in (0, 4):
        yield "TensorRT samples only 2D images. Give it an input with four axes."
    if any(graph.ranks.get(name, 0) > MAX_RANK for name in node.output):
        yield f"its output has more than {MAX_RANK} axes. Merge some."


def _type_problems(node: NodeProto, graph: _Graph) -> Iterator[str]:
    operator = node.op_type
    read = [graph.types[name] for name in node.input if graph.types.get(name)]
    made = [graph.types[name] for name in node.output if graph.types.get(name)]
    for kind in set(made) - set(TYPES):
        yield f"it gives {_type_name(kind)}, which TensorRT lacks. Use float32, float16, int32 or int64."
    # Exporters share equal zero points through Identity.
    passes_a_constant = operator in ("Identity", "Cast") and graph.constant(node.input[0]) is not None
    if TensorProto.INT8 in read + made and not passes_a_constant:
        yield "it works on int8, which TensorRT allows only from a Q to its DQ. Dequantize first."
    if TensorProto.UINT8 in read + made and operator not in ("Cast", "Identity"):
        yield "it works on uint8, which TensorRT allows only as a graph's input or output. Cast first."
    if operator in FLOAT_ONLY and made and made[0] not in FLOATS:
        yield "TensorRT runs it only on floats. Cast first."
    if operator == "BatchNormalization" and len(set(read)) > 1:
        yield "its inputs mix types. Give them one, or fold it into the convolution."
    if read[:1] != [TensorProto.FLOAT16]:
        return
    if operator == "LayerNormalization" and _attributes(node).get("stash_type", 1) == TensorProto.FLOAT16:
        yield "it squares in float16, which overflows above 255. Use a stash_type of float32."
    squares = operator == "Pow" or (operator == "Mul" and node.input[0] == node.input[1])
    if squares and any(
        reader.op_type in ("ReduceMean", "ReduceSum") for reader in graph.readers[node.output[0]]
    ):
        yield (
            "it squares in float16 inside a normalization, which overflows above 255. "
            "Export one LayerNormalization (opset 17 or later), or keep it in float32."
        )


def _quantization_problems(node: NodeProto, graph: _Graph) -> Iterator[str]:
    quantizes, zero_name = node.op_type == "QuantizeLinear", _input(node, 2)
    kind = graph.types.get(node.output[0] if quantizes else node.input[0])
    if kind == TensorProto.UINT8:
        yield "it is uint8, which TensorRT reads as int8 with only a warning. Use int8 with zero point 0."
    elif kind == TensorProto.INT32:
        yield "it is an int32 bias, which TensorRT refuses. Keep biases in float."
    elif kind != TensorProto.INT8:
        yield f"it is {_type_name(kind or 0)}, which not every Jetson runs. Use int8."
    scale = graph.constant(node.input[1])
    zero = graph.constant(zero_name) if zero_name else None
    if scale is None or (zero_name and zero is None):
        yield "its scale or zero point is computed. Calibrate, and store them as constants."
        return
    if zero is not None and zero.any():
        yield "its zero point is not 0. Quantize symmetrically."
    if zero is not None and zero.size != scale.size:
        yield "its zero point and its scale differ in size. Give a zero point for each scale."
    if not (scale.size and np.isfinite(scale).all() and (scale > 0).all()):
        yield "a scale is not a positive number, as happens in a dead channel. Give it a small positive one."
    if quantizes and node.output[0] in graph.outputs:
        yield "it ends the graph, so the output has no scale. Dequantize it."
    source = node.input[0]
    if not quantizes and source in graph.maker and graph.maker[source].op_type == "QuantizeLinear":
        source = graph.maker[source].input[0]
    if scale.size > 1:
        yield from _per_channel_problems(node, graph, is_weight=_is_fixed(source, graph))


def _per_channel_problems(node: NodeProto, graph: _Graph, is_weight: bool) -> Iterator[str]:
    axis, rank = _attributes(node).get("axis"), graph.ranks.get(node.input[0])
    if not is_weight:
        yield "it has a scale for each channel of an activation. Use one scale for the tensor."
    elif axis is None:
        yield "it has no axis, which TensorRT reads as 0 and ONNX as 1. State the axis."
    elif rank:
        for reader in graph.readers[node.output[0]]:
            transposed = _attributes(reader).get("transB", 0)
            output_axis = {"Conv": 0, "ConvTranspose": 1, "Gemm": 1 - transposed, "MatMul": rank - 1}
            if _input(reader, 1) == node.output[0] and axis % rank != output_axis.get(
                reader.op_type, axis % rank
            ):
                yield f"its scales run along the input channels of a {reader.op_type}. Use its output axis."


def _is_fixed(name: str, graph: _Graph) -> bool:
    """A constant, at most rearranged: TensorRT folds that when it builds."""
    node = graph.maker.get(name)
    if node is not None and node.op_type in ("Cast", "Identity", "Reshape", "Transpose"):
        return _is_fixed(node.input[0], graph)
    return graph.is_literal(name)


def _attributes(node: NodeProto) -> dict[str, Any]:
    values = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
    return {name: value.decode() if isinstance(value, bytes) else value for name, value in values.items()}


def _input(node: NodeProto, index: int) -> str:
    """Empty where an optional input is left out."""
    return node.input[index] if index < len(node.input) else ""


def _type_name(kind: int) -> str:
    return TensorProto.DataType.Name(kind).lower()
