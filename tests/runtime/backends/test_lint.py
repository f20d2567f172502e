import numpy as np
import onnx
import onnx.parser
import pytest

from edgeretina_export.lint import lint
from edgeretina_runtime.bundle.folder import Bundle

CONSTANTS = {
    "scale": np.float32(0.1),
    "scales": np.float32([0.1, 0.2]),
    "dead_scales": np.float32([0.1, 0]),
    "nan_scale": np.float32("nan"),
    "zero": np.int8(0),
    "zeros": np.int8([0, 0]),
    "shifted": np.int8(-128),
    "unsigned_zero": np.uint8(0),
    "weights": np.ones((2, 2, 1, 1), np.int8),
    "float_weights": np.ones((2, 2, 1, 1), np.float32),
    "bias": np.float32([1, 2]),
    "whole_bias": np.int32([1, 2]),
    "twice": np.float32([1, 1, 2, 2]),
    "axes": np.int64([-1]),
    "half_two": np.float16(2),
    "half_ones": np.ones(4, np.float16),
    "half_pair": np.ones(2, np.float16),
    "many": np.int64([4000]),
    "nine_axes": np.int64([1, 1, 1, 1, 1, 1, 2, 4, 4]),
    "training": np.bool_(True),
}


def network(body, takes="float[1,2,4,4]", opset=18):
    model = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["" : {opset}, "com.microsoft" : 1]>'
        f"net ({takes} x) => (y) {{ {body} }}"
    )
    used = {name for node in model.graph.node for name in node.input}
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(CONSTANTS[name]), name) for name in used & CONSTANTS.keys()
    )
    return model


def pair(scale="scale", zero="zero", attributes=""):
    inputs = f"{scale}, {zero}" if zero else scale
    return f"q = QuantizeLinear{attributes}(x, {inputs}) y = DequantizeLinear{attributes}(q, {inputs})"


def convolution(attributes="<axis=0>", scales="scales"):
    return f"w = DequantizeLinear{attributes}(weights, {scales}, zeros) y = Conv(x, w, bias)"


HALF = "float16[1,2,4,4]"
VARIANCE = "s = {} y = ReduceMean(s, axes)"

ACCEPTED = {
    "symmetric activations": network(pair()),
    "int8 weights for each output channel": network(convolution()),
    "float weights through Q and DQ": network(
        "q = QuantizeLinear<axis=0>(float_weights, scales, zeros) "
        "w = DequantizeLinear<axis=0>(q, scales, zeros) y = Conv(x, w)"
    ),
    "a zero point shared through Identity": network("z = Identity(zero) " + pair(zero="z")),
    "axes from a Constant node": network("a = Constant<value_ints=[0]>() y = Unsqueeze(x, a)"),
    "a plain resize": network('y = Resize<mode="linear">(x, "", twice)'),
    "a whole LayerNorm in float16": network("y = LayerNormalization(x, half_ones)", HALF),
    "a decomposed LayerNorm in float32": network(VARIANCE.format("Mul(x, x)")),
    "uint8 pixels cast at once": network("y = Cast<to=1>(x)", "uint8[1,2,4,4]"),
}
REFUSED = {
    "opset is 21": network("y = Relu(x)", opset=21),
    "no fixed shape": network("y = Relu(x)", "float[batch,2,4,4]"),
    "input x is double": network("y = Cast<to=1>(x)", "double[1,2,4,4]"),
    "gives int16": network("y = Cast<to=5>(x)"),
    "do not agree": network("y = Add(x, half_ones)"),
    "MaxUnpool y: TensorRT 10.3 has no such": network(
        "i = Cast<to=7>(x) y = MaxUnpool<kernel_shape=[2,2]>(x, i)"
    ),
    "Gelu y: TensorRT 10.3 has no such": network("y = com.microsoft.Gelu(x)"),
    "depends on the data": network("y = NonZero(x)"),
    "ignores its seed": network("y = RandomNormalLike(x)"),
    "no indices": network("y, i = MaxPool<kernel_shape=[2,2]>(x)"),
    "dilate": network("y = MaxPool<kernel_shape=[2,2], dilations=[2,2]>(x)"),
    "antialias is 1": network('y = Resize<mode="linear", antialias=1>(x, "", twice)'),
    "is half_pixel_symmetric": network(
        'y = Resize<coordinate_transformation_mode="half_pixel_symmetric">(x, "", twice)', opset=19
    ),
    "reduction is max": network('i = Cast<to=7>(x) y = ScatterElements<reduction="max">(x, i, x)'),
    "input 1 is computed": network("a = Identity(axes) y = ReduceMean(x, a)"),
    "at most 3840": network("y, i = TopK(x, many)", "float[1,5000]"),
    "training mode": network("y = Dropout(x, scale, training)"),
    "capitals": network('y = Einsum<equation="ABcd->ABdc">(x)'),
    "more than 8 axes": network("y = Reshape(x, nine_axes)"),
    "only on floats": network("y = MatMul(x, x)", "int32[4,4]"),
    "works on uint8": network("y = Transpose(x)", "uint8[4,4]"),
    "works on int8": network(
        "q = QuantizeLinear(x, scale, zero) t = Transpose(q) y = DequantizeLinear(t, scale, zero)"
    ),
    "mix types": network("y = BatchNormalization(x, half_pair, half_pair, bias, bias)", HALF),
    "Pow s: it squares in float16": network(VARIANCE.format("Pow(x, half_two)"), HALF),
    "Mul s: it squares in float16": network(VARIANCE.format("Mul(x, x)"), HALF),
    "stash_type": network("y = LayerNormalization<stash_type=10>(x, half_ones)", HALF),
    "QuantizeLinear q: it is uint8": network(pair(zero="unsigned_zero")),
    "DequantizeLinear y: it is uint8": network(pair(zero=None)),  # ONNX's default type
    "zero point is not 0": network(pair(zero="shifted")),
    "int32 bias": network("b = DequantizeLinear(whole_bias, scale) y = Conv(x, float_weights, b)"),
    "w: a scale is not a positive": network(convolution(scales="dead_scales")),
    "q: a scale is not a positive": network(pair(scale="nan_scale")),
    "scale or zero point is computed": network("s = ReduceMax<keepdims=0>(x) " + pair(scale="s")),
    "each channel of an activation": network(pair("scales", "zeros", "<axis=1>")),
    "no axis": network(convolution("")),
    "input channels of a Conv": network(convolution("<axis=1>")),
    "ends the graph": network("y = QuantizeLinear(x, scale, zero)"),
}


@pytest.mark.parametrize("case", ACCEPTED)
def test_what_tensorrt_reads_is_accepted(case):
    assert lint(ACCEPTED[case]) == []


@pytest.mark.parametrize("cause", REFUSED)
def test_what_tensorrt_rejects_or_misreads_is_refused_with_the_cause(cause):
    assert cause in "\n".join(lint(REFUSED[cause]))


def test_a_problem_that_repeats_takes_one_line():
    (line,) = lint(network("a = NonZero(x) b = NonZero(x) y = NonZero(x)"))
    assert line.startswith("NonZero a and 2 more:")


def test_every_shipped_network_is_clean():
    bundle = Bundle.open()
    networks = [graph for graph in bundle.manifest.graphs if graph.stage == "network"]
    assert networks
    for graph in networks:
        assert lint(onnx.load_from_string(bundle.files[graph.file])) == [], graph.name
