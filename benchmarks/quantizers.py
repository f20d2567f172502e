"""Export's int8 steps against NNCF's and ONNX Runtime's. python benchmarks/quantizers.py [NETWORK...]"""

import copy
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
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
from nncf.torch.quantization.layers import SymmetricQuantizer
from numpy.typing import NDArray
from onnxruntime.quantization import quantize_static

from edgeretina import Screener
from edgeretina_export.compress.equalize import equalize
from edgeretina_export.compress.graph_editor import GraphEditor
from edgeretina_export.compress.quantize import make_signed, quantize
from edgeretina_export.compress.tuning import qat_recipe
from edgeretina_export.specs.spec import Step
from edgeretina_export.specs.trace import trace
from edgeretina_runtime.backends.interface import Graph
from edgeretina_runtime.datasets.labels import eye_labels
from edgeretina_runtime.datasets.manifests import Row
from edgeretina_runtime.datasets.splits import in_turns, split_rows
from edgeretina_training.data.squares import SquareCache
from edgeretina_training.engine.batches import load_batches
from edgeretina_training.engine.qat import disagreement
from edgeretina_training.engine.run import Run
from edgeretina_training.engine.trainer import Trainer
from edgeretina_training.tasks import TaskData

PRETRAINED = Path(__file__).parents[1] / "training" / "pretrained"
SETS = ("odir", "eyepacs", "idrid-grades", "hrf", "drive", "drishti", "idrid-discs")
RANGE_PHOTOS, CHECKED_PHOTOS = 16, 24
TUNING_STEPS, TUNING_BATCH = 30, 4
Outputs = NDArray[np.float32]
Views = Sequence[NDArray[np.float32]]


@dataclass
class Case:
    """A shipped network, and its inputs for training photos and for validation photos."""

    run: Run
    graph: Graph
    ranges: Views
    checked: Views

    def traced(self, network: torch.nn.Module) -> onnx.ModelProto:
        return trace(Step(self.graph, network), {self.graph.inputs[0]: self.ranges[0]})

    def feeds(self) -> list[dict[str, NDArray[np.float32]]]:
        return [{self.graph.inputs[0]: view} for view in self.ranges]

    def outputs(self, model: onnx.ModelProto) -> NDArray[np.float32]:
        """Unoptimised, so that Q/DQ computes what the file says, whatever the CPU's int8 kernels do."""
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        return np.stack([session.run(None, {self.graph.inputs[0]: view})[0] for view in self.checked])


def cases(names: Sequence[str]) -> dict[str, Case]:
    screener = Screener(threads=1)
    graphs = {name: screener.bundle.manifest.graph(name) for name in names}
    splits = split_rows([DATA / name / "manifest.csv" for name in SETS])

    def views(rows: list[Row], count: int) -> dict[str, Views]:
        traces = [screener.trace(row.photo)[1] for row in in_turns(rows)[:count]]
        return {name: [each[graph.inputs[0]] for each in traces] for name, graph in graphs.items()}

    ranges, checked = views(splits["train"], RANGE_PHOTOS), views(splits["val"], CHECKED_PHOTOS)
    return {
        name: Case(Run.open(PRETRAINED / name), graphs[name], ranges[name], checked[name]) for name in names
    }


def errors(outputs: NDArray[np.float32], exact: NDArray[np.float32]) -> NDArray[np.float32]:
    """For each photo, the root mean square error as a percentage of the exact outputs' deviation."""
    return 100 * np.sqrt(np.square(outputs - exact).reshape(len(exact), -1).mean(1)) / exact.std()


def by_nncf(model: Any, inputs: Sequence[Any], correction: str | None = None, bits: int = 8) -> Any:
    """With export's kind of ranges. The bias `correction` is "fast", "full" or none."""
    return nncf.quantize(
        copy.deepcopy(model),
        nncf.Dataset(inputs),
        subset_size=5 * len(inputs),  # the full correction reads only a fifth of this many
        preset=nncf.QuantizationPreset.PERFORMANCE,
        fast_bias_correction=correction != "full",
        advanced_parameters=AdvancedQuantizationParameters(
            overflow_fix=nncf.OverflowFix.DISABLE if bits == 8 else nncf.OverflowFix.ENABLE,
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


def smoothed(model: onnx.ModelProto, case: Case, alpha: float) -> onnx.ModelProto:
    """NNCF's SmoothQuant alone. `nncf.quantize` offers it only for transformers."""
    step = SmoothQuant(len(case.ranges), alpha_map={"convolution": alpha, "matmul": alpha})
    return Pipeline([[step]]).run(copy.deepcopy(model), nncf.Dataset(case.feeds()))


def post_training(case: Case, model: onnx.ModelProto) -> Iterator[tuple[str, onnx.ModelProto]]:
    even = equalize(model, case.ranges)
    yield "Ours | Ours", quantize(even, case.ranges)
    yield "Ours | NNCF", signed(by_nncf(even, case.feeds()))
    for correction in ("fast", "full"):
        yield f"Ours | NNCF, {correction} bias correction", signed(by_nncf(even, case.feeds(), correction))
    yield "Ours | ONNX Runtime", by_onnxruntime(even, case)
    yield "None | Ours", quantize(model, case.ranges)
    yield "NNCF's SmoothQuant | Ours", quantize(smoothed(model, case, 0.5), case.ranges)
    yield "None | NNCF, full bias correction", signed(by_nncf(model, case.feeds(), "full"))
    yield "None | ONNX Runtime", by_onnxruntime(model, case)


def tuning_data(run: Run, cache: Path) -> TaskData:
    """A few labelled training photos: for diseases, some of each class."""
    rows, settings = in_turns(run.rows()[0]), run.recipe.settings
    if classes := settings.get("classes"):
        positives = [[row for row in rows if eye_labels(row, [name])[0] == 1] for name in classes]
        rows = [row for each in positives for row in each[:4]]
    else:
        rows = [row for row in rows if row.text("av" if run.recipe.task == "vessels" else "disc")][:16]
    return run.task.task_data(rows, [], SquareCache(cache))


def quantization_aware(case: Case, task_data: TaskData) -> Iterator[tuple[str, Outputs, Outputs]]:
    """Each way's int8 outputs and its float32 reference's, after the same batches at export's rate."""
    recipe = replace(qat_recipe(case.run, TUNING_STEPS), batch_size=TUNING_BATCH)
    original = case.run.network()
    trainer = Trainer(case.run.network(), recipe)
    trainer.mixed_precision = False
    batches = list(load_batches(task_data, recipe, 0, trainer.predict))
    for step, parts in enumerate(batches):
        trainer.learn(task_data, step, parts)
    tuned = case.traced(trainer.average.to(memory_format=torch.contiguous_format))
    yield (
        "Our QAT | Ours",
        case.outputs(quantize(equalize(tuned, case.ranges), case.ranges)),
        case.outputs(tuned),
    )

    @torch.no_grad()
    def outputs(network: torch.nn.Module) -> Outputs:
        return np.stack([network(torch.tensor(view)).numpy() for view in case.checked])

    network, exact = by_nncf(original, [torch.tensor(view) for view in case.ranges]), outputs(original)
    for layer in network.modules():
        if isinstance(layer, SymmetricQuantizer):
            layer.signed = True  # as TensorRT needs
    yield "NNCF in PyTorch, untuned", outputs(network), exact
    optimiser = torch.optim.AdamW(network.parameters(), recipe.learning_rate, weight_decay=0)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, TUNING_STEPS)
    for (part,) in batches:
        found = [network(part.view)]
        with torch.no_grad():
            wanted = [original(part.view)]
        (task_data.loss(found, part.targets) + disagreement(found, wanted)).backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    yield "NNCF's QAT", outputs(network), exact
