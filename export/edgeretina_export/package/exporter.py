"""`export`: from runs to a checked bundle."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeretina_runtime.atomic_write import atomic_write
from edgeretina_runtime.backends.interface import weights_file
from edgeretina_runtime.bundle.folder import SIGN_OFF, Bundle, check_destination
from edgeretina_runtime.errors import ExportError, PhotoError, UsageError
from edgeretina_runtime.evaluation.calibration import DEFAULT_SENSITIVITY
from edgeretina_runtime.evaluation.stated import stated_thresholds
from edgeretina_runtime.parity.budget import DEFAULT_BUDGET
from edgeretina_runtime.screening.screener import Screener
from edgeretina_training.engine.held_out import held_out_logits
from edgeretina_training.engine.run import Run

from ..compress.precision import PRECISIONS, Converted, conversions
from ..compress.tuning import Tuner
from ..lint import lint
from ..specs.examination import Examination
from ..validate.float_model import FloatModel
from ..validate.record import record_golden
from ..validate.samples import Samples
from ..validate.signoff import SignOff
from ..validate.thresholds import Fitting
from ..validate.trial import AS_LOADED
from ..validate.verdict import verdict_page
from .search import Search

_PROBLEMS_SHOWN = 8
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    precision: str | None = None  # by default int8, or float32 for a network over 2 GB
    prune: float = 0.0  # the share of channels to remove from each given run
    data: Sequence[Path] | None = None  # manifests and folders of photos; by default, the runs' manifests
    base: Path | None = None  # the bundle that supplies each network for which no run is given
    budget: Mapping[str, float] = field(default_factory=DEFAULT_BUDGET.copy)
    sensitivity: float = DEFAULT_SENSITIVITY
    thresholds: Sequence[str] = ()  # each "P" or "CLASS=P", in place of the fitted one
    max_checked: int = 200
    keep_float: int = 0  # for int8, the least number of sensitive tensors that each network keeps in float
    tune_steps: int | None = None  # 0 forbids quantization-aware tuning

    def __post_init__(self) -> None:
        if self.precision not in (None, *PRECISIONS):
            raise UsageError(
                f"There is no precision {self.precision!r}. Give one of: {', '.join(PRECISIONS)}."
            )
        if not 0 <= self.prune <= 0.9:
            raise UsageError(f"prune is {self.prune}. Give the share of channels to remove, from 0 to 0.9.")
        if self.max_checked < 1 or (self.tune_steps or 0) < 0 or (self.prune and self.tune_steps == 0):
            raise UsageError("Check at least one photo, and tune a pruned network for at least one step.")


def export(runs: Sequence[str | Path], out: str | Path, options: Options) -> Bundle:
    """Write a bundle to `out`, or raise `ExportError` and write none.

    Either way the verdict goes to `<out>-verdict.md`. New runs go to `<out>-runs`.
    """
    out = check_destination(out)
    examination = Examination.from_runs(runs, options.base)
    fitting = _fitting(examination, options)
    samples = _samples(examination, options)
    manifests = [path for path in options.data or () if not path.is_dir()]
    tuner = Tuner(out.with_name(f"{out.name}-runs"), manifests, options.tune_steps)
    given = FloatModel.trace(examination, samples, options.budget)
    precision = _precision(given, options)
    given = reference = given.screened(fitting)

    def with_runs(changed: Mapping[str, Run]) -> FloatModel:
        folders = [run.folder for run in (reference.examination.runs | dict(changed)).values()]
        traced = FloatModel.trace(Examination.from_runs(folders, options.base), samples, options.budget)
        return traced.screened(fitting, reference)

    if options.prune:
        views = _views(given)
        reference = with_runs(
            {name: tuner.pruned(run, options.prune, views[name]) for name, run in examination.runs.items()}
        )
    search = _search(reference, precision, options)
    failed = {name: reference.examination.runs[name] for name in search.out_of_conversions}
    can_tune = options.tune_steps != 0 and not any(run.is_imported for run in failed.values())
    if failed and precision == "int8" and can_tune:
        log.info("Over budget even with float layers, so tuning for int8: %s.", ", ".join(failed))
        reference = with_runs({name: tuner.quantization_aware(run) for name, run in failed.items()})
        search = _search(reference, precision, options)

    signed = SignOff.of(given, reference, search.finished_trial())
    unreadable = [
        f"TensorRT refuses {name}: {found}"
        for name, each in search.networks.items()
        for found in lint(each.model)
    ]
    problems = unreadable + signed.problems()
    bundle = signed.trial.bundle if problems else _signed_bundle(signed).save(out)
    out.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(verdict_file(out)) as draft:
        draft.write_text(verdict_page(out.name, signed, bundle, problems), "utf-8", "backslashreplace")
    if problems:
        more = [f"and {len(problems) - _PROBLEMS_SHOWN} more."] * (len(problems) > _PROBLEMS_SHOWN)
        raise ExportError(
            "\n  ".join(["Do not ship. No bundle was written, because:", *problems[:_PROBLEMS_SHOWN], *more])
            + f"\nTrain or tune for longer, or try another --precision. {verdict_file(out)} has the figures."
        )
    for name in signed.retrained:
        log.info(
            "To record a reference for %s, use the run %s.", name, reference.examination.runs[name].folder
        )
    return bundle


def verdict_file(out: Path) -> Path:
    return out.with_name(f"{out.name}-verdict.md")


def _fitting(examination: Examination, options: Options) -> Fitting:
    run = examination.runs.get("diseases")
    if options.thresholds and not run:
        raise UsageError(
            "--threshold is for a disease run. Change a bundle's own with `edgeretina calibrate`."
        )
    stated = stated_thresholds(options.thresholds, examination.draft.manifest)
    return Fitting(options.sensitivity, stated, held_out_logits(run) if run else {})


def _samples(examination: Examination, options: Options) -> Samples:
    data = options.data or list(dict.fromkeys(path for run in examination.runs.values() for path in run.data))
    if not data:
        raise UsageError(
            "An imported network has no photos of its own. Give a folder or a manifest of some with --data."
        )
    samples = Samples.from_data(data, options.max_checked)
    if "diseases" not in examination.runs:  # the flags cannot change
        return samples
    return samples.topped_up(examination.draft.manifest.labels["diseases"], options.max_checked)


def _precision(model: FloatModel, options: Options) -> str:
    if not any(weights_file(graph.file) in model.bundle.files for graph in model.bundle.graphs):
        return options.precision or "int8"
    if options.precision not in (None, "float32"):
        raise UsageError("A network over 2 GB exports only in float32. Leave out --precision.")
    log.info("The network is over 2 GB, so it stays in float32.")
    return "float32"


def _search(reference: FloatModel, precision: str, options: Options) -> Search:
    manifest = reference.bundle.manifest
    files = {
        **reference.bundle.files,
        **record_golden(reference.examination, manifest.settings, options.budget),
    }

    def bundle_of(networks: Mapping[str, Converted]) -> Bundle:
        training = {
            name: manifest.training[name] | {"precision": precision, "float_layers": each.float_layers}
            for name, each in networks.items()
        }
        converted = {f"{name}.onnx": each.model.SerializeToString() for name, each in networks.items()}
        return Bundle(
            replace(manifest, precision=precision, training=manifest.training | training), files | converted
        )

    views = _views(reference) if precision == "int8" else {}
    candidates = {
        name: conversions(reference.graphs[name], precision, views.get(name, []), options.keep_float)
        for name in reference.examination.runs
    }
    return Search(candidates, bundle_of, reference.run)


def _views(model: FloatModel) -> dict[str, list[NDArray[Any]]]:
    """What each given network sees of the photos that guide its pruning and set its int8 ranges."""
    screener = Screener(model.bundle, "onnxruntime")
    views: dict[str, list[NDArray[Any]]] = {name: [] for name in model.examination.runs}
    planned = screener.pipeline.plan(model.bundle.manifest.tasks)
    # Every view is wanted, even of a photo that a half-trained survey rejects as not a fundus.
    graphs = [
        replace(each, only_if=None) for each in planned if each.stage == "prepare" and each.name != "prepare"
    ]
    for row in model.run.samples.range_photos:
        try:
            tensors = screener.pipeline.run(graphs, screener.trace(row.photo, ["quality"])[1])
        except PhotoError as error:
            raise row.error(str(error)) from error
        for name, seen in views.items():
            seen.append(tensors[model.examination.specs[name].sees].astype(np.float16))
    return views


def _signed_bundle(signed: SignOff) -> Bundle:
    bundle, validation = signed.trial.bundle, signed.trial.runs[AS_LOADED].scores
    scores = bundle.manifest.scores | ({"validation": validation} if validation else {})
    files = {**bundle.files, SIGN_OFF: json.dumps(signed.record(), indent=1).encode() + b"\n"}
    return Bundle(replace(bundle.manifest, scores=scores), files)
