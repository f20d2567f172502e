"""Pads the input of a quantized network's first convolution to four channels. Its outputs do not change.

ONNX Runtime's quick int8 kernels take channels in fours. With three, this one layer is a third of the time.
"""

import numpy as np
import onnx
from onnx import helper

from .graph_editor import GraphEditor, groups_of


def widen_stem(model: onnx.ModelProto) -> onnx.ModelProto:
    """A network that starts in any other way is left as it is."""
    editor, view = GraphEditor(model), model.graph.input[0].name
    chain, name = [], view
    for kind in ("QuantizeLinear", "DequantizeLinear", "Conv"):
        if [user.op_type for user in editor.consumers[name]] != [kind]:
            return model
        chain += editor.consumers[name]
        name = chain[-1].output[0]
    quantizer, _, stem = chain
    weights = editor.producer.get(stem.input[1])
    if groups_of(stem) > 1 or weights is None or weights.input[0] not in editor.constants:
        return model

    kernels = editor.constants[weights.input[0]]
    missing = -kernels.shape[1] % 4
    editor.set_input(weights, 0, np.pad(kernels, ((0, 0), (0, missing), (0, 0), (0, 0))))
    editor.constants["stem_padding"] = np.array([0, 0, 0, 0, 0, missing, 0, 0])
    quantizer.input[0] = f"{view}:widened"
    widen = helper.make_node("Pad", [view, "stem_padding"], quantizer.input[:1], "widen")
    editor.model.graph.node.insert(0, widen)
    return editor.finished()
