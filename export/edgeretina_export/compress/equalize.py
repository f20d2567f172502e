"""Evening out a float network's channels, so that one int8 scale fits them all. Its outputs do not change.

A channel that convolutions write and read, with only ReLUs, sums, gates and resizes between, can be
multiplied by any positive gain that the readers' weights are divided by (known as cross-layer equalization).
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto

from .graph_editor import GraphEditor, groups_of, run_network

SILENT = 1e-6
ACTIVATIONS_SHARE = 0.75  # over half, since weights can be rounded with care and activations cannot
MAX_GAIN = 4.0  # a channel that was almost silent in calibration may not be so on other photos
# The operators that a gain passes through, and how many of their inputs carry it.
_PASSING = {"Relu": 1, "Resize": 1, "MaxPool": 1, "Add": 2, "ReduceMean": 1, "Mul": 1}


def equalize(model: onnx.ModelProto, views: Sequence[NDArray[Any]]) -> onnx.ModelProto:
    editor = GraphEditor(model)
    streams = list(_streams(editor))
    # A gate may shut a loud channel, which has been rounded by then.
    read = [
        name
        for stream in streams
        for name in stream
        if {"Conv", "Mul"} & {user.op_type for user in editor.users[name]}
    ]
    peaks: dict[str, Any] = dict.fromkeys(read, SILENT)
    for tensors in run_network(model, views, read):
        for name in read:
            peaks[name] = np.maximum(peaks[name], np.abs(tensors[name]).max((0, 2, 3)))

    def scale(conv: NodeProto, index: int, factors: NDArray[Any]) -> None:
        editor.set_input(conv, index, (editor.constants[conv.input[index]] * factors).astype(np.float32))

    for stream in streams:
        readers = [conv for name in stream for conv in _convs(editor.users[name])]
        peak = np.max([peaks[name] for name in stream if name in peaks], 0)
        # A depthwise reader has a weight scale for each channel, so it bears any gain. Others share it.
        columns = [_column_sizes(editor.constants[each.input[1]]) for each in readers if groups_of(each) == 1]
        share = ACTIVATIONS_SHARE if columns else 1
        peak = np.maximum(peak, np.median(peak[peak > SILENT] if peak.max() > SILENT else peak) / MAX_GAIN)
        gain = np.max(columns or [np.ones(1)], 0) ** (1 - share) / peak**share
        gain = gain / np.median(gain)
        for writer in _convs([editor.maker[name] for name in stream]):
            scale(writer, 1, gain[:, None, None, None])
            if len(writer.input) > 2:
                scale(writer, 2, gain)
        for reader in readers:
            scale(reader, 1, 1 / gain.reshape((-1, 1, 1, 1) if groups_of(reader) > 1 else (1, -1, 1, 1)))
    return editor.finished()


def _column_sizes(weights: NDArray[Any]) -> NDArray[Any]:
    """For each input channel, how much of the output channels' ranges its weights take."""
    shares = np.abs(weights) / np.maximum(np.abs(weights).max((1, 2, 3), keepdims=True), 1e-12)
    sizes = shares.max((0, 2, 3))
    return np.maximum(sizes, 0.01)


def _streams(editor: GraphEditor) -> Iterator[list[str]]:
    """The sets of tensors that must share their gains, and that only convolutions write and read."""
    joined = {name: {name} for name in [*editor.maker, *editor.users]}
    for node in editor.of_type(*_PASSING):
        merged = set().union(
            *(joined[name] for name in [*node.input[: _PASSING[node.op_type]], node.output[0]])
        )
        joined.update(dict.fromkeys(merged, merged))
    outputs = {output.name for output in editor.model.graph.output}
    for stream in sorted({tuple(sorted(names)) for names in joined.values()}):
        if not set(stream) <= editor.maker.keys() - outputs:
            continue
        writers = [editor.maker[name] for name in stream]
        readers = [user for name in stream for user in editor.users[name]]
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
