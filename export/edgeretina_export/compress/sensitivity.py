"""Measures which tensors cause the most error when they are quantized."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from .graph_editor import GraphEditor, run_network

type Outputs = Mapping[str, NDArray[Any]]
FREE_SIZE = 250_000  # up to this many values, a tensor takes well under a millisecond


def damage(exact: Iterable[Outputs], rounded: Iterable[Outputs]) -> float:
    """The outputs' squared error relative to their variance, summed over the views."""
    return sum(
        float(np.square(after[name] - output).mean() / (output.var() + 1e-6))
        for before, after in zip(exact, rounded, strict=True)
        for name, output in before.items()
    )


def rank_by_damage(quantized: onnx.ModelProto, views: Sequence[NDArray[Any]]) -> list[list[str]]:
    """Rank the quantized tensors, worst first, and give for each the names of the nodes that read it.

    A tensor's damage is the outputs' error when it alone is quantized. That is divided by its size, which
    stands for the time that keeping it in float costs.
    """
    editor = GraphEditor(quantized)
    exact = list(run_network(quantizing_only(quantized, None), views))
    inputs = {quantizer.input[0] for quantizer in editor.of_type("QuantizeLinear")}
    (inner,) = run_network(quantized, views[:1], sorted(inputs))
    ranked = []
    for quantizer in editor.of_type("QuantizeLinear"):
        rounded = run_network(quantizing_only(quantized, quantizer.output[0]), views)
        readers = [
            user.name
            for back in editor.consumers[quantizer.output[0]]
            for user in editor.consumers[back.output[0]]
        ]
        ranked.append((-damage(exact, rounded) / max(inner[quantizer.input[0]].size, FREE_SIZE), readers))
    return [readers for _, readers in sorted(ranked)]


def quantizing_only(quantized: onnx.ModelProto, kept: str | None) -> onnx.ModelProto:
    """The network with every activation in float, except the quantized tensor `kept`. Weights stay int8."""
    editor = GraphEditor(quantized)
    for quantizer in editor.of_type("QuantizeLinear"):
        if quantizer.output[0] != kept:
            for node in [quantizer, *editor.consumers[quantizer.output[0]]]:
                node.op_type = "Identity"
                del node.input[1:], node.attribute[:]
    return editor.finished()
