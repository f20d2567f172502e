"""Keeping a partly quantized network quick."""

import onnx

from .graph_editor import GraphEditor

MOST_WEIGHTS = 32_768


def restore_float_kernels(model: onnx.ModelProto) -> onnx.ModelProto:
    """Store as floats the spatial kernels that compute in float. Their values do not change.

    ONNX Runtime gives its quick float layout only to constant weights, and a DequantizeLinear hides them.
    """
    editor = GraphEditor(model)
    for conv in editor.of_type("Conv"):
        weights = editor.maker.get(conv.input[1])
        steps = editor.constants.get(weights.input[0]) if weights else None
        if weights is None or steps is None or steps.ndim != 4 or steps.shape[2] == 1:
            continue
        if steps.size <= MOST_WEIGHTS and not _is_quantized(editor, conv):
            editor.set_input(conv, 1, steps * editor.constants[weights.input[1]].reshape(-1, 1, 1, 1))
            editor.model.graph.node.remove(weights)
    return editor.finished()


def _is_quantized(editor: GraphEditor, conv: onnx.NodeProto) -> bool:
    source, readers = editor.maker.get(conv.input[0]), editor.users[conv.output[0]]
    if [reader.op_type for reader in readers] == ["Relu"]:
        readers = editor.users[readers[0].output[0]]
    reads_bytes = source is not None and source.op_type == "DequantizeLinear"
    return reads_bytes and {reader.op_type for reader in readers} == {"QuantizeLinear"}
