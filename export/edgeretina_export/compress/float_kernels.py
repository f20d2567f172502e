"""Speeds up the convolutions that a partly quantized network computes in float."""

import onnx

from .graph_editor import GraphEditor

MOST_WEIGHTS = 32_768


def restore_float_kernels(model: onnx.ModelProto) -> onnx.ModelProto:
    """Dequantize the weights of small float convolutions, other than 1 x 1. Their values do not change.

    ONNX Runtime uses its fast float kernels only for constant weights, and a DequantizeLinear hides them.
    """
    editor = GraphEditor(model)
    for conv in editor.of_type("Conv"):
        weights = editor.producer.get(conv.input[1])
        steps = editor.constants.get(weights.input[0]) if weights else None
        if weights is None or steps is None or steps.ndim != 4 or steps.shape[2] == 1:
            continue
        if steps.size <= MOST_WEIGHTS and not _is_quantized(editor, conv):
            editor.set_input(conv, 1, steps * editor.constants[weights.input[1]].reshape(-1, 1, 1, 1))
            editor.model.graph.node.remove(weights)
    return editor.finished()


def _is_quantized(editor: GraphEditor, conv: onnx.NodeProto) -> bool:
    source, readers = editor.producer.get(conv.input[0]), editor.consumers[conv.output[0]]
    if [reader.op_type for reader in readers] == ["Relu"]:
        readers = editor.consumers[readers[0].output[0]]
    reads_bytes = source is not None and source.op_type == "DequantizeLinear"
    return reads_bytes and {reader.op_type for reader in readers} == {"QuantizeLinear"}
