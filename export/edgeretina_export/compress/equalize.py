"""Cross-layer equalization: rescales a float network's channels so that one int8 scale suits them all.

If only ReLUs, sums, gates and resizes lie between two convolutions, the first can multiply a channel by any
positive gain and the second divide by it. The network's outputs do not change.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto

from .graph_editor import GraphEditor, groups_of, run_network

SILENT = 1e-6
ACTIVATIONS_SHARE = 0.75  # over half, because the weights' rounding error can be compensated afterwards
MAX_GAIN = 4.0  # a channel that was almost silent in calibration may not be so on other photos
# The operators that a gain passes through, and how many of their inputs carry it.
_PASSING = {"Relu": 1, "Resize": 1, "MaxPool": 1, "Add": 2, "ReduceMean": 1, "Mul": 1}


def equalize(model: onnx.ModelProto, views: Sequence[NDArray[Any]]) -> onnx.ModelProto:
    editor = GraphEditor(model)
    streams = list(_streams(editor))
    # A gate's input counts too: a channel with large values is quantized before the gate can zero it.
    read = [
        name
        for stream in streams
        for name in stream
        if {"Conv", "Mul"} & {user.op_type for user in editor.consumers[name]}
    ]
    peaks: dict[str, Any] = dict.fromkeys(read, SILENT)
    for tensors in run_network(model, views, read):
        for name in read:
            peaks[name] = np.maximum(peaks[name], np.abs(tensors[name]).max((0, 2, 3)))

    def scale(conv: NodeProto, index: int, factors: NDArray[Any]) -> None:
        editor.set_input(conv, index, (editor.constants[conv.input[index]] * factors).astype(np.float32))

    for stream in streams:
        readers = [conv for name in stream for conv in _convs(editor.consumers[name])]
        # A residual stream grows from block to block, and its last tensor must not set the gains of all.
        is_residual = any(editor.producer[name].op_type == "Add" for name in stream)
        own = [peaks[name] for name in stream if name in peaks]
        peak = np.max([each / each.max() for each in own] if is_residual else own, 0)
        # A depthwise reader has a weight scale for each channel, so any gain is harmless to it.
        # For other readers, the gain balances the activations' ranges against the weights'.
        columns = [_column_sizes(editor.constants[each.input[1]]) for each in readers if groups_of(each) == 1]
        share = ACTIVATIONS_SHARE if columns else 1
        peak = np.maximum(peak, np.median(peak[peak > SILENT] if peak.max() > SILENT else peak) / MAX_GAIN)
        gain = np.max(columns or [np.ones(1)], 0) ** (1 - share) / peak**share
        gain = gain / np.median(gain)
        for writer in _convs([editor.producer[name] for name in stream]):
            scale(writer, 1, gain[:, None, None, None])
            if len(writer.input) > 2:
                scale(writer, 2, gain)
        for reader in readers:
            scale(reader, 1, 1 / gain.reshape((-1, 1, 1, 1) if groups_of(reader) > 1 else (1, -1, 1, 1)))
    return editor.finished()


def _column_sizes(weights: NDArray[Any]) -> NDArray[Any]:
    """For each input channel, its largest weight as a share of that output channel's largest."""
    shares = np.abs(weights) / np.maximum(np.abs(weights).max((1, 2, 3), keepdims=True), 1e-12)
    sizes = shares.max((0, 2, 3))
    return np.maximum(sizes, 0.01)


def _streams(editor: GraphEditor) -> Iterator[list[str]]:
    """The sets of tensors that must share their gains, and that only convolutions write and read."""
    joined = {name: {name} for name in [*editor.producer, *editor.consumers]}
    for node in editor.of_type(*_PASSING):
        merged = set().union(
            *(joined[name] for name in [*node.input[: _PASSING[node.op_type]], node.output[0]])
        )
        joined.update(dict.fromkeys(merged, merged))
    outputs = {output.name for output in editor.model.graph.output}
    for stream in sorted({tuple(sorted(names)) for names in joined.values()}):
        if not set(stream) <= editor.producer.keys() - outputs:
            continue
        writers = [editor.producer[name] for name in stream]
        readers = [user for name in stream for user in editor.consumers[name]]
        ends = [node for node in writers + readers if node.op_type not in _PASSING]
        # Of a product's two factors, only the first carries the gain.
        ends += [node for node in readers if node.op_type == "Mul" and node.input[1] in stream]
        if _convs(readers) and all(_takes_gain(editor, node) for node in ends):
            yield list(stream)


def _takes_gain(editor: GraphEditor, node: NodeProto) -> bool:
    if node.op_type != "Conv" or not set(node.input[1:]) <= editor.constants.keys():
        return False
    return groups_of(node) == 1 or editor.constants[node.input[1]].shape[:2] == (groups_of(node), 1)


def _convs(nodes: Sequence[NodeProto]) -> list[NodeProto]:
    return [node for node in nodes if node.op_type == "Conv"]
