"""Converts a float32 network to int8 or float16."""

import copy
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import onnx
from numpy.typing import NDArray
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

from .doubling import gather_doublings
from .equalize import equalize
from .graph_editor import run_network
from .quantize import quantize
from .sensitivity import damage, rank_by_damage
from .weight_rounding import input_moments

PRECISIONS = ("int8", "float16", "float32")
FLOAT_TENSOR_COUNTS = (1, 2, 4, 8, 16, 32, 64, 10_000)  # tried in turn; the last leaves only weights in int8
_RANKING_VIEWS, _CHOOSING_VIEWS = 4, 16


@dataclass(frozen=True)
class Converted:
    model: onnx.ModelProto
    float_layers: list[str] = field(default_factory=list)


def conversions(
    model: onnx.ModelProto, precision: str, views: Sequence[NDArray[Any]], least_float: int = 0
) -> Iterator[Converted]:
    """Candidates for export, fastest first. For int8, later ones keep more sensitive layers in float."""
    if precision != "int8":
        yield Converted(to_float16(model) if precision == "float16" else model)
        return
    equalized = equalize(model, views)
    moments = input_moments(equalized, views)
    exact = list(run_network(equalized, views[:_CHOOSING_VIEWS]))
    tried = {name: quantize(equalized, views, moments=moments, ranges=name) for name in ("mean", "histogram")}
    ranges = min(tried, key=lambda name: damage(exact, run_network(tried[name], views[:_CHOOSING_VIEWS])))
    quantized = tried[ranges]
    if not least_float:
        yield Converted(gather_doublings(quantized))
        yield Converted(gather_doublings(quantize(equalized, views, moments=moments, ranges="widest")))
    ranked = rank_by_damage(quantized, views[:_RANKING_VIEWS])
    for count in sorted({max(count, least_float) for count in FLOAT_TENSOR_COUNTS}):
        names = {name for readers in ranked[:count] for name in readers}
        if count >= FLOAT_TENSOR_COUNTS[-1]:  # NNCF would round again just after a reader such as a slice
            names |= {node.name for node in equalized.graph.node}
        float_layers = sorted(names)
        yield Converted(
            gather_doublings(quantize(equalized, views, float_layers, moments, ranges)), float_layers
        )


def to_float16(model: onnx.ModelProto) -> onnx.ModelProto:
    """Inputs and outputs stay float32, since React Native has no float16 array."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of each weight too small for float16
        half = OnnxModel(convert_float_to_float16(copy.deepcopy(model), keep_io_types=True))
    half.topological_sort()  # the converter puts its casts last
    return half.model
