"""Rounds a network's large outputs to int8 too, so that its last layer and its shuffles stay on bytes."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper

from .graph_editor import GraphEditor, rounding_nodes, run_network

LEAST_VALUES = 100_000  # a smaller output costs no time in float, and keeps its precision
_RANGE_VIEWS = 12


def quantize_masks(
    model: onnx.ModelProto, views: Sequence[NDArray[Any]], keep_float: Collection[str]
) -> onnx.ModelProto:
    editor, peaks = GraphEditor(model), dict[str, float]()
    for outputs in run_network(model, views[:_RANGE_VIEWS]):
        large = {name: values for name, values in outputs.items() if values.size >= LEAST_VALUES}
        peaks |= {
            name: max(peaks.get(name, 1e-6), float(np.abs(values).max())) for name, values in large.items()
        }
    for name, peak in peaks.items():
        path = [editor.producer[name]]
        while path[-1].op_type in ("Reshape", "Transpose"):
            path.append(editor.producer[path[-1].input[0]])
        conv, source = path[-1], editor.producer.get(path[-1].input[0])
        reads_bytes = conv.op_type == "Conv" and source is not None and source.op_type == "DequantizeLinear"
        if not reads_bytes or any(node.name in keep_float for node in path):
            continue
        editor.constants |= {
            f"{name}:scale": np.array(peak / 127, np.float32),
            "signed_zero_point": np.zeros((), np.int8),
        }
        # Half a step is added before the rounding and taken off after it, so every logit keeps its sign.
        editor.constants[f"{name}:half_step"] = half_step = np.array(peak / 254, np.float32)
        editor.set_input(conv, 2, editor.constants[conv.input[2]] + half_step)
        path[0].output[0] = raised = f"{name}:raised"
        editor.insert_after(path[0], [helper.make_node("Sub", [raised, f"{name}:half_step"], [name], raised)])
        for node in path:
            rounded, node.output[0] = node.output[0], f"{node.output[0]}:exact"
            nodes = rounding_nodes(node.output[0], f"{name}:scale", "signed_zero_point")
            nodes[-1].output[0] = rounded
            editor.insert_after(node, nodes)
    return editor.finished()
