"""Traces a step's PyTorch code to a float32 ONNX graph."""

import ast
import math
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import onnx
import onnx_ir
import onnxruntime
import onnxscript
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

from edgeretina_runtime.backends.interface import Tensors, weights_file
from edgeretina_runtime.photo import PhotoSource
from edgeretina_runtime.screening.screener import Screener

from .spec import Step

MOST_INLINE_BYTES = 2_000_000_000
OPSET = 18  # the first with a scatter that takes the maximum; ONNX Runtime 1.23 and TensorRT 10.3 read it
# The graphs around the networks take half a minute to trace, and an export may need them more than once.
_traced: dict[tuple[object, ...], onnx.ModelProto] = {}


class _AsModule(nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: Tensor) -> Any:
        return self.function(*inputs)


def trace_all(steps: Sequence[Step], reference: Screener, photo: PhotoSource) -> dict[str, onnx.ModelProto]:
    """The graph of each step that has code, traced on the tensors of `photo`."""
    examples = reference.trace(photo, ["quality"])[1]
    models = {}
    for step in steps:
        examples |= step.examples
        if step.function is not None:
            models[step.graph.name] = trace(step, examples)
        examples |= reference.pipeline.run([replace(step.graph, only_if=None)], examples)
    return models


def trace(step: Step, examples: Tensors) -> onnx.ModelProto:
    """`examples` holds a real value for each of the step's inputs."""
    if step.identity is None:
        return _export(step, examples)
    key = (step.identity, *(examples[name].shape for name in step.graph.inputs if name not in step.free_axes))
    if key not in _traced:
        _traced[key] = _folded(_export(step, examples))
    return _traced[key]


def _export(step: Step, examples: Tensors) -> onnx.ModelProto:
    assert step.function is not None
    free_axes = tuple(
        dict.fromkeys(step.free_axes.get(name, ()), torch.export.Dim.DYNAMIC) for name in step.graph.inputs
    )
    with torch.no_grad():
        program = torch.onnx.export(
            _AsModule(step.function).eval(),
            tuple(torch.tensor(examples[name]) for name in step.graph.inputs),
            input_names=step.graph.inputs,
            output_names=step.graph.outputs,
            dynamic_shapes=(free_axes,),
            opset_version=OPSET,
            custom_translation_table={
                torch.ops.aten.gather.default: _gather,
                torch.ops.aten.masked_select.default: _masked_select,
            },
            verbose=False,
        )
    assert program
    name_by_layer(program.model.graph)
    # Each node's notes hold a stack trace, and with it the paths of this machine.
    ClearMetadataAndDocStringPass()(program.model)
    return program.model_proto


def name_by_layer(graph: onnx_ir.Graph) -> None:
    """Names each node by its layer, such as /head/Conv. The exporter's own names can clash with inputs."""
    seen = Counter[str]()
    for node in graph:
        scopes = ast.literal_eval(node.metadata_props.get("pkg.torch.onnx.name_scopes", "[]"))
        layer = scopes[-2].removeprefix("function") if len(scopes) > 1 else ""
        name = f"/{layer.strip('.').replace('.', '/')}/{node.op_type}".replace("//", "/")
        node.name = f"{name}_{seen[name]}" if seen[name] else name
        seen[name] += 1
        for index, value in enumerate(node.outputs):
            if value.name and not value.is_graph_output():
                value.name = f"{node.name}_output_{index}"


def _gather(values: Any, axis: int, entries: Any, sparse_grad: bool = False) -> Any:
    """The exporter's own translation first casts int32 entries to int64, which is slow in ONNX Runtime."""
    return onnxscript.opset18.GatherElements(values, entries, axis=axis)


def _masked_select(values: Any, flags: Any) -> Any:
    """For two tensors of one shape. The exporter's own translation goes through NonZero, which is slow."""
    return onnxscript.opset18.Compress(values, flags)


def _folded(traced: onnx.ModelProto) -> onnx.ModelProto:
    """Folds the graph's constants now, so that a device need not do it each time that it loads."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.log_severity_level = 3
    with tempfile.TemporaryDirectory() as scratch:
        options.optimized_model_filepath = str(Path(scratch, "folded.onnx"))
        onnxruntime.InferenceSession(traced.SerializeToString(), options, ["CPUExecutionProvider"])
        model = onnx.load(options.optimized_model_filepath)
    del model.opset_import[:], model.graph.value_info[:]
    model.opset_import.add(domain="", version=OPSET)
    return model


def move_weights_out(model: onnx.ModelProto, file: str) -> dict[str, bytes]:
    """Protobuf stops at 2 GB, so a larger graph's weights go, in place, to ONNX external data."""
    weights = [tensor for tensor in model.graph.initializer if len(tensor.dims) > 1]
    if 4 * sum(math.prod(tensor.dims) for tensor in weights) <= MOST_INLINE_BYTES:
        return {}
    parts, offset = [], 0
    for tensor in weights:
        parts.append(tensor.raw_data)
        onnx.external_data_helper.set_external_data(tensor, weights_file(file), offset, len(parts[-1]))
        tensor.ClearField("raw_data")
        offset += len(parts[-1])
    return {weights_file(file): b"".join(parts)}
