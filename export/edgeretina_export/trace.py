"""From a step's PyTorch code to a float32 ONNX graph."""

from __future__ import annotations

import math
import tempfile
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor, nn

from edgeretina_runtime.backends import Tensors
from edgeretina_runtime.bundle import weights_file
from edgeretina_runtime.photo import PhotoSource
from edgeretina_runtime.screener import Screener

from .steps import Step

MOST_INLINE_BYTES = 2_000_000_000
OPSET = 18  # the first with a scatter that takes the maximum; ONNX Runtime 1.23 and TensorRT 10.3 read it


class _AsModule(nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.function(*inputs))


def trace_all(steps: Sequence[Step], reference: Screener, photo: PhotoSource) -> dict[str, onnx.ModelProto]:
    """The graph of each step that has code, traced on the tensors of `photo`."""
    classes = len(reference.bundle.manifest.labels["diseases"])
    two_photos = {
        name: np.array([1, 2], np.int32) for name in ("photo_outcomes", "photo_sides", "photo_eyes_seen")
    }
    two_photos |= {
        name: np.zeros((2, classes), np.float32) for name in ("photo_probabilities", "photo_flags")
    }
    examples = reference.trace(photo, ["quality"])[1] | two_photos
    side = reference.bundle.manifest.working_size_px
    examples["mask_planes"] = np.zeros((6, side, side), np.uint8)
    models = {}
    for step in steps:
        if step.function is not None:
            models[step.graph.name] = trace(step, examples)
        examples |= reference.pipeline.run([replace(step.graph, only_if=None)], examples)
    return models


def trace(step: Step, examples: Tensors) -> onnx.ModelProto:
    """`examples` holds a real value for each of the step's inputs."""
    assert step.function is not None
    module = step.function if isinstance(step.function, nn.Module) else _AsModule(step.function)
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(), torch.no_grad():
        file = Path(scratch, "traced.onnx")  # a network over 2 GB cannot be written to memory
        # The tracer warns of every constant, and that a newer exporter exists.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module,
            tuple(torch.tensor(examples[name]) for name in step.graph.inputs),
            str(file),
            input_names=step.graph.inputs,
            output_names=step.graph.outputs,
            dynamic_axes={
                name: {axis: f"{name}_{axis}" for axis in axes} for name, axes in step.free_axes.items()
            },
            opset_version=OPSET,
            dynamo=False,
        )
        return onnx.load(file) if step.graph.stage == "network" else _folded(file)


def _folded(file: Path) -> onnx.ModelProto:
    """With its constants worked out now, and not each time that a device loads it."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(file.with_name("folded.onnx"))
    options.log_severity_level = 3
    onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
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
