"""Measures which tensors cause the most error when they are quantized."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from .graph_editor import GraphEditor, run_network, shapes_of
from .mask_outputs import LEAST_VALUES

type Outputs = Mapping[str, NDArray[Any]]
FREE_SIZE = 500_000  # up to this many values take well under a millisecond
DOUBTFUL_LOGIT, FEW_PIXELS = 1.0, 2000


def damage(exact: Iterable[Outputs], rounded: Iterable[Outputs]) -> float:
    """The outputs' squared error, summed over the views."""
    return sum(
        _error(output, after[name])
        for before, after in zip(exact, rounded, strict=True)
        for name, output in before.items()
    )


def _error(exact: NDArray[Any], rounded: NDArray[Any]) -> float:
    """A mask's error counts where it may flip a pixel. Any other output's is relative to its variance."""
    squares = np.square(rounded - exact)
    if exact.size < LEAST_VALUES:
        return float(squares.mean() / (exact.var() + 1e-6))
    doubtful = squares[np.abs(exact) < DOUBTFUL_LOGIT]
    return float(doubtful.sum() / (doubtful.size + FEW_PIXELS))


def rank_by_damage(quantized: onnx.ModelProto, views: Sequence[NDArray[Any]]) -> list[list[str]]:
    """Rank the quantized tensors, worst first, and give for each the names of the nodes that read it.

    A tensor's damage is the outputs' error when it alone is quantized. That is divided by what keeping it in
    float costs.
    """
    editor = GraphEditor(quantized)
    exact = list(run_network(quantizing_only(quantized, None), views))
    sizes = {name: math.prod(shape) for name, shape in shapes_of(quantized).items()}
    ranked = []
    for quantizer in editor.of_type("QuantizeLinear"):
        rounded = run_network(quantizing_only(quantized, quantizer.output[0]), views)
        readers = [
            user
            for back in editor.consumers[quantizer.output[0]]
            for user in editor.consumers[back.output[0]]
        ]
        writer = editor.producer.get(quantizer.input[0])
        if writer and writer.op_type == "Relu":
            writer = editor.producer.get(writer.input[0])
        # The layer that writes the tensor computes in float too, and so every tensor around it is converted.
        around = {name for node in [writer, *readers] if node for name in [*node.input, *node.output]}
        cost = max(sum(sizes.get(name, 0) for name in around), FREE_SIZE)
        ranked.append((-damage(exact, rounded) / cost, [user.name for user in readers]))
    return [readers for _, readers in sorted(ranked) if readers]


def quantizing_only(quantized: onnx.ModelProto, kept: str | None) -> onnx.ModelProto:
    """The network with every activation in float, except the quantized tensor `kept`. Weights stay int8."""
    editor = GraphEditor(quantized)
    for quantizer in editor.of_type("QuantizeLinear"):
        if quantizer.output[0] != kept:
            for node in [quantizer, *editor.consumers[quantizer.output[0]]]:
                node.op_type = "Identity"
                del node.input[1:], node.attribute[:]
    return editor.finished()
