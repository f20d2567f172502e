"""Export's int8 steps against NNCF's and ONNX Runtime's. python benchmarks/quantizers.py [NETWORK...]

docs/export.md gives the method.
"""

import contextlib
import copy
import io
import logging
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from harness import DATA

import edgeretina_export  # noqa: F401  (it turns NNCF's telemetry off, so it comes first)

# isort: split
import nncf
import numpy as np
import onnx
import onnxruntime
import torch
from nncf.quantization.advanced_parameters import AdvancedQuantizationParameters, QuantizationParameters
from nncf.quantization.algorithms.pipeline import Pipeline
from nncf.quantization.algorithms.smooth_quant.algorithm import SmoothQuant
from nncf.quantization.range_estimator import RangeEstimatorParametersSet
from nncf.torch.quantization.extensions import QuantizedFunctionsCPULoader
from nncf.torch.quantization.layers import SymmetricQuantizer
from nncf.torch.quantization.reference import torch_executor
from numpy.typing import NDArray
from onnxruntime.quantization import quantize_static

from edgeretina import Screener
from edgeretina_export.compress.equalize import equalize
from edgeretina_export.compress.graph_editor import GraphEditor
from edgeretina_export.compress.quantize import make_signed, quantize
from edgeretina_export.compress.sensitivity import quantizing_only
from edgeretina_export.compress.tuning import qat_recipe
from edgeretina_export.specs.spec import Step
from edgeretina_export.specs.trace import trace
from edgeretina_runtime.backends.interface import Graph
from edgeretina_runtime.datasets.manifests import Row
from edgeretina_runtime.datasets.splits import in_turns, split_rows
from edgeretina_training.data.squares import SquareCache
from edgeretina_training.engine.batches import Part, load_batches
from edgeretina_training.engine.qat import disagreement
from edgeretina_training.engine.run import Run
from edgeretina_training.engine.trainer import Trainer
from edgeretina_training.recipes.recipe import Recipe

PRETRAINED = Path(__file__).parents[1] / "training" / "pretrained"
NETWORKS = ("disc", "survey")
SETS = ("odir", "eyepacs", "idrid-grades", "hrf", "drive", "drishti", "idrid-discs")
RANGE_PHOTOS, CHECKED_PHOTOS = 16, 24
Array = NDArray[np.float32]
Outputs = list[Array]  # each of a network's outputs, for all checked photos
Errors = list[Array]  # for each photo: in int8, then with only the weights in int8


@dataclass
class Case:
    """A shipped network, and its inputs from training photos and from validation photos."""

    run: Run
    graph: Graph
    ranges: Sequence[Array]
    checked: Sequence[Array]

    def traced(self, network: torch.nn.Module) -> onnx.ModelProto:
        return trace(Step(self.graph, network), self.feeds()[0])

    def feeds(self) -> list[dict[str, Array]]:
        return [{self.graph.inputs[0]: view} for view in self.ranges]

    def outputs(self, model: onnx.ModelProto) -> Outputs:
        """With float kernels, so that Q/DQ computes what the file says on any CPU."""
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.disable_quant_qdq", "1")
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        found = [session.run(None, {self.graph.inputs[0]: view}) for view in self.checked]
        return [np.concatenate(each) for each in zip(*found, strict=True)]

    def errors(self, quantized: onnx.ModelProto, exact: Outputs) -> Errors:
        forms = (quantized, quantizing_only(quantized, None))
        return [error(self.outputs(form), exact) for form in forms]


def cases(names: Sequence[str]) -> dict[str, Case]:
    screener = Screener(threads=1)
    graphs = {name: screener.bundle.manifest.graph(name) for name in names}
    splits = split_rows([DATA / name / "manifest.csv" for name in SETS])

    def views(rows: list[Row], count: int) -> dict[str, list[Array]]:
        traces = [screener.trace(row.photo)[1] for row in in_turns(rows)[:count]]
        return {name: [each[graph.inputs[0]] for each in traces] for name, graph in graphs.items()}

    ranges, checked = views(splits["train"], RANGE_PHOTOS), views(splits["val"], CHECKED_PHOTOS)
    return {
        name: Case(Run.open(PRETRAINED / name), graphs[name], ranges[name], checked[name]) for name in names
    }


def error(outputs: Outputs, exact: Outputs) -> Array:
    """For each photo, the root mean square error as a percentage of the exact outputs' deviation."""
    shares = [
        np.sqrt(np.square(found - wanted).reshape(len(wanted), -1).mean(1)) / wanted.std()
        for found, wanted in zip(outputs, exact, strict=True)
    ]
    return 100 * np.mean(shares, 0)


def by_nncf(model: Any, inputs: Sequence[Any], correction: str | None = None) -> Any:
    """With export's kind of ranges. The bias `correction` is "fast", "full" or none."""
    return nncf.quantize(
        copy.deepcopy(model),
        nncf.Dataset(inputs),
        subset_size=5 * len(inputs),  # the full correction reads only a fifth of this many
        preset=nncf.QuantizationPreset.PERFORMANCE,
        fast_bias_correction=correction != "full",
        advanced_parameters=AdvancedQuantizationParameters(
            overflow_fix=nncf.OverflowFix.DISABLE,
            disable_bias_correction=correction is None,
            activations_quantization_params=QuantizationParameters(per_channel=False),
            activations_range_estimator_params=RangeEstimatorParametersSet.MEAN_MINMAX,
        ),
    )


def signed(model: onnx.ModelProto) -> onnx.ModelProto:
    editor = GraphEditor(model)
    make_signed(editor)
    return editor.finished()


def by_onnxruntime(model: onnx.ModelProto, case: Case) -> onnx.ModelProto:
    feeds = iter(case.feeds())
    with tempfile.TemporaryDirectory() as scratch:
        quantize_static(
            copy.deepcopy(model),
            file := Path(scratch, "int8.onnx"),
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            per_channel=True,
            extra_options={"ActivationSymmetric": True, "QuantizeBias": False, "CalibMovingAverage": True},
        )
        return onnx.load(file)


def smoothed(model: onnx.ModelProto, case: Case) -> onnx.ModelProto:
    """NNCF's SmoothQuant alone. `nncf.quantize` offers it only for transformers."""
    step = SmoothQuant(len(case.ranges), alpha_map={"convolution": 0.5, "matmul": 0.5})
    return Pipeline([[step]]).run(copy.deepcopy(model), nncf.Dataset(case.feeds()))


def post_training(case: Case) -> Iterator[tuple[str, Errors]]:
    """Each row's name gives its equalization, its rounding and its tuning."""
    model = case.traced(case.run.network())
    equalized, exact, feeds = equalize(model, case.ranges), case.outputs(model), case.feeds()
    ways = {
        "Ours | Ours": lambda: quantize(equalized, case.ranges),
        "Ours | NNCF": lambda: signed(by_nncf(equalized, feeds)),
        "Ours | NNCF, fast bias correction": lambda: signed(by_nncf(equalized, feeds, "fast")),
        "Ours | ONNX Runtime": lambda: by_onnxruntime(equalized, case),
        "None | Ours": lambda: quantize(model, case.ranges),
        "NNCF's SmoothQuant | Ours": lambda: quantize(smoothed(model, case), case.ranges),
        "None | NNCF": lambda: signed(by_nncf(model, feeds)),
        "None | NNCF, fast bias correction": lambda: signed(by_nncf(model, feeds, "fast")),
        "None | ONNX Runtime": lambda: by_onnxruntime(model, case),
    }
    if case.graph.name != "survey":  # on which NNCF 3.5's full correction builds an invalid graph
        ways["Ours | NNCF, full bias correction"] = lambda: signed(by_nncf(equalized, feeds, "full"))
    for name, way in ways.items():
        yield f"{name} | None", case.errors(way(), exact)


def quantization_aware(case: Case) -> Iterator[tuple[str, Errors]]:
    """Both kinds of tuning see the same batches, for export's steps and at its learning rate."""
    recipe = qat_recipe(case.run, None)
    trainer = Trainer(case.run.network(), recipe)
    with tempfile.TemporaryDirectory() as cache:
        task_data = case.run.task.task_data(in_turns(case.run.rows()[0])[:48], [], SquareCache(Path(cache)))
        batches = list(load_batches(task_data, recipe, 0, trainer.predict))
    yield from tuned_by_nncf(case, recipe, batches)
    for step, parts in enumerate(batches):
        trainer.learn(task_data, step, parts)
    tuned = case.traced(trainer.average.cpu().to(memory_format=torch.contiguous_format))
    quantized = quantize(equalize(tuned, case.ranges), case.ranges)
    yield "Ours | Ours | Ours", case.errors(quantized, exact := case.outputs(tuned))
    yield "None | NNCF | Ours", case.errors(signed(by_nncf(tuned, case.feeds())), exact)
    untuned = case.outputs(case.traced(case.run.network()))
    yield "Ours | Ours | Ours, against the untuned network", [error(case.outputs(quantized), untuned)]


def tuned_by_nncf(
    case: Case, recipe: Recipe, batches: list[tuple[Part, ...]]
) -> Iterator[tuple[str, Errors]]:
    """NNCF's quantizers and the weights learn to give the float network's outputs."""

    @torch.no_grad()
    def outputs(network: torch.nn.Module) -> Outputs:
        return [np.concatenate([network(torch.tensor(view)).numpy() for view in case.checked])]

    # NNCF's own torch kernels, in place of the C++ ones that it would take minutes to compile.
    QuantizedFunctionsCPULoader.load = lambda _: SimpleNamespace(
        Quantize_forward=torch_executor.forward, Quantize_backward=torch_executor.backward
    )
    original = case.run.network()
    network, exact = by_nncf(original, [torch.tensor(view) for view in case.ranges]), outputs(original)
    for layer in network.modules():
        if isinstance(layer, SymmetricQuantizer):
            layer.signed = True  # as TensorRT needs
    yield "None | NNCF, in PyTorch | None", [error(outputs(network), exact)]
    optimiser = torch.optim.AdamW(network.parameters(), recipe.learning_rate, weight_decay=0)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, recipe.steps)
    for (part,) in batches:
        with torch.no_grad():
            wanted = original(part.view)
        disagreement([network(part.view)], [wanted]).backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    yield "None | NNCF, in PyTorch | NNCF", [error(outputs(network), exact)]


def against(errors: Array, ours: Array) -> str:
    """The ratio of the mean errors, and its 95% interval from resampling the photos in pairs."""
    drawn = np.random.default_rng(0).integers(len(ours), size=(2000, len(ours)))
    low, high = np.percentile(errors[drawn].mean(1) / ours[drawn].mean(1), [2.5, 97.5])
    return f"{errors.mean():.2f}%: {errors.mean() / ours.mean():.2f} ({low:.2f} to {high:.2f})"


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    print("| Network | Equalization | Rounding | Tuning | int8 | Weights only |\n" + "| --- " * 6 + "|")
    with contextlib.redirect_stdout(io.StringIO()):  # NNCF's progress bars
        for name, case in cases(sys.argv[1:] or NETWORKS).items():
            ours: Errors = []
            for rows in [post_training(case)] + [quantization_aware(case)] * (name == "disc"):
                for way, errors in rows:
                    ours = ours or errors
                    cells = " | ".join(map(against, errors, ours, strict=False))
                    print(f"| {name} | {way} | {cells} |", file=sys.__stdout__, flush=True)
