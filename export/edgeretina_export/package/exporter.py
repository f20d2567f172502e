"""`export`: from runs to a checked bundle."""

import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from edgeretina_runtime.bundle.folder import SIGN_OFF, Bundle, check_destination
from edgeretina_runtime.errors import ExportError, UsageError
from edgeretina_runtime.evaluation.calibration import DEFAULT_SENSITIVITY, TooFewLabels, calibrate
from edgeretina_runtime.parity.budget import DEFAULT_BUDGET
from edgeretina_runtime.parity.compare import Verdict
from edgeretina_runtime.parity.golden import check_golden, make_golden
from edgeretina_runtime.screening.screener import Screener

from ..compress.precision import PRECISIONS, conversions
from ..compress.tuning import Tuner
from ..lint import lint
from ..specs.examination import Examination
from ..specs.trace import move_weights_out, trace_all
from ..validate.evaluation_run import EvaluationRun
from ..validate.record import describe_recording
from ..validate.samples import Samples
from ..validate.signoff import gate_problems, label_gates, sign_off

TRIAL_PHOTOS = 48
_PROBLEMS_SHOWN = 8
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    precision: str | None = None  # by default int8, or float32 for a network over 2 GB
    prune: float = 0.0  # the share of channels to remove from each given run
    data: Sequence[Path] | None = None  # by default, what the runs recorded
    base: Path | None = None  # the bundle that supplies each network for which no run is given
    budget: Mapping[str, float] = field(default_factory=DEFAULT_BUDGET.copy)
    sensitivity: float = DEFAULT_SENSITIVITY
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
    """Write a bundle to `out`, or raise `ExportError` and write none. New runs go to `<out>-runs`."""
    out = check_destination(out)
    examination = Examination.from_runs(runs, options.base)
    given = examination.runs
    manifests = options.data or list(dict.fromkeys(path for run in given.values() for path in run.data))
    if not manifests:
        raise UsageError("An imported network has no photos of its own. Give a manifest of some with --data.")
    samples = Samples.from_manifests(manifests, options.max_checked)
    tuner = Tuner(out.with_name(f"{out.name}-runs"), options.data, options.tune_steps)

    def with_runs(changed: dict[str, Any]) -> Examination:
        return Examination.from_runs(
            [run.folder for run in (examination.runs | changed).values()], options.base
        )

    if options.prune:
        examination = with_runs({name: tuner.pruned(run, options.prune) for name, run in given.items()})
    attempt = _Attempt(examination, samples, options)
    failed = attempt.out_of_conversions
    can_tune = options.tune_steps != 0 and not any(examination.runs[name].is_imported for name in failed)
    if failed and attempt.precision == "int8" and can_tune:
        log.info("Over budget even with float layers, so tuning for int8: %s.", ", ".join(failed))
        examination = with_runs({name: tuner.quantization_aware(examination.runs[name]) for name in failed})
        attempt = _Attempt(examination, samples, options)
    bundle = attempt.checked().save(out)
    for name, run in examination.runs.items():
        if run.folder != given[name].folder:
            log.info("The reference for %s is now the run %s.", name, run.folder)
    return bundle


class _Attempt:
    """One set of weights, converted network by network."""

    def __init__(self, examination: Examination, samples: Samples, options: Options) -> None:
        self.samples, self.options = samples, options
        models = trace_all(examination.steps, examination.reference(), examination.photo)
        files: dict[str, bytes] = {}
        for name, run in examination.runs.items():
            if run.is_imported:
                models[name] = onnx.load_from_string(examination.draft.files[f"{name}.onnx"])
            files |= move_weights_out(models[name], f"{name}.onnx")
        self.precision = options.precision or ("float32" if files else "int8")
        if files:
            if self.precision != "float32":
                raise UsageError("A network over 2 GB exports only in float32. Leave out --precision.")
            log.info("The network is over 2 GB, so it stays in float32.")
        files |= {f"{name}.onnx": model.SerializeToString() for name, model in models.items()}
        manifest = replace(examination.draft.manifest, parity_budget=dict(options.budget))
        self.exact = Bundle(manifest, {**examination.draft.files, **files})
        if "diseases" in examination.runs:
            try:
                self.exact = calibrate(
                    Screener(self.exact, "onnxruntime"), samples.validation, options.sensitivity
                )
            except TooFewLabels as error:
                log.warning(
                    "%s Until `edgeretina calibrate` is run, the thresholds are cautious defaults.", error
                )
        reference = examination.reference(self.exact.manifest.settings)
        self.reference = EvaluationRun.of(reference, samples.checking, "reference")
        self.golden = make_golden(
            reference.pipeline, describe_recording(reference), examination.photo, options.budget
        )
        views = self._views({name: examination.specs[name].sees for name in examination.runs})
        self._conversions = {
            name: conversions(models[name], self.precision, views[name], options.keep_float) for name in views
        }
        self.networks = {name: next(each) for name, each in self._conversions.items()}
        self.out_of_conversions: list[str] = []
        self._settle()

    def _settle(self) -> None:
        """Give each network at fault its next conversion. The photos that failed are tried before all are."""
        everything = list(range(len(self.samples.checking)))
        trial = everything[:TRIAL_PHOTOS]
        while True:
            self.converted, self.verdict = self._try(self.networks, trial)
            failed = [at for at, photo in zip(trial, self.verdict.photos, strict=True) if photo.problems]
            # The median of the worst photos says nothing of the whole set's.
            is_fair = trial == everything[: len(trial)]
            blamed = self._at_fault(failed) if failed else self._named(self.verdict.stages if is_fair else [])
            if not blamed and trial == everything:
                blamed = self._at_fault_in_the_end()
            causes = ", ".join(blamed) or "no network"
            log.info("Over budget on %d of %d photos. At fault: %s.", len(failed), len(trial), causes)
            following = {name: next(self._conversions[name], None) for name in blamed}
            self.out_of_conversions = [name for name, each in following.items() if each is None]
            if blamed and not self.out_of_conversions:
                self.networks |= {name: each for name, each in following.items() if each}
                trial = failed or trial
            elif trial == everything or self.out_of_conversions:
                return
            else:
                trial = everything

    def _try(self, names: Iterable[str], photos: Sequence[int]) -> tuple[EvaluationRun, Verdict]:
        """Checks `photos` with only the named networks converted, and the others in float32."""
        screener = Screener(Bundle(self.exact.manifest, self._files(names)), "onnxruntime")
        converted = EvaluationRun.of(screener, [self.samples.checking[at] for at in photos], "check")
        reference = replace(self.reference, answers=[self.reference.answers[at] for at in photos])
        return converted, converted.against(reference, self.options.budget)

    def _at_fault(self, failed: Sequence[int]) -> list[str]:
        """Finds the networks at fault by converting each alone, as one's error can show up in another."""
        if len(self.networks) == 1:
            return list(self.networks)
        verdicts = {name: self._try([name], failed[:TRIAL_PHOTOS])[1] for name in self.networks}
        alone = [name for name, verdict in verdicts.items() if any(each.problems for each in verdict.photos)]
        return alone or self._named([each.first_diverged for each in self.verdict.photos])

    def _at_fault_in_the_end(self) -> list[str]:
        """Finds the networks that fail the golden case or the label gates, once all photos are in budget."""
        converted = Screener(Bundle(self.exact.manifest, self._files(self.networks)), "onnxruntime")
        gates = label_gates(self.reference.photos(), self.converted.photos(), self.options.budget)
        return self._named(
            check_golden(converted.pipeline).stages + ["diseases"] * bool(gate_problems(gates))
        )

    def _named(self, stages: Sequence[str | None]) -> list[str]:
        return [name for name in self.networks if name in stages]

    def checked(self) -> Bundle:
        budget, converted, verdict, bundle = self.options.budget, self.converted, self.verdict, self._bundle()
        _refuse(verdict.problems, "the budget")
        gates = label_gates(self.reference.photos(), converted.photos(), budget)
        golden = check_golden(Screener(bundle, "onnxruntime").pipeline)
        _refuse(gate_problems(gates) + golden.problems, "the budget")

        signed = sign_off(
            bundle, verdict, gates, {name: len(card.cases) for name, card in converted.cards.items()}
        )
        scores = bundle.manifest.scores
        if len(self.samples.checking) <= len(self.samples.validation):  # else training rows are among them
            scores = scores | {"validation": converted.scores()}
            signed["reference_scores"] = self.reference.scores()
        files = {**bundle.files, SIGN_OFF: json.dumps(signed, indent=1).encode() + b"\n"}
        return Bundle(replace(bundle.manifest, scores=scores), files)

    def _bundle(self) -> Bundle:
        manifest = self.exact.manifest
        training = {
            name: manifest.training[name] | {"precision": self.precision, "float_layers": each.float_layers}
            for name, each in self.networks.items()
        }
        manifest = replace(manifest, precision=self.precision, training=manifest.training | training)
        _refuse(
            [f"{name}: {found}" for name, each in self.networks.items() for found in lint(each.model)],
            "TensorRT",
        )
        return Bundle(manifest, self._files(self.networks))

    def _views(self, names: Mapping[str, str]) -> dict[str, list[NDArray[Any]]]:
        """What each network sees of the photos that set its int8 ranges. `names` has each one's input."""
        screener = Screener(self.exact, "onnxruntime")
        views: dict[str, list[NDArray[Any]]] = {name: [] for name in names}
        planned = screener.pipeline.plan(self.exact.manifest.tasks)
        preparing = [graph for graph in planned if graph.stage == "prepare" and graph.name != "prepare"]
        for row in self.samples.range_photos if self.precision == "int8" else []:
            # Every view is wanted, even of a photo that a half-trained survey rejects as not a fundus.
            graphs = [replace(graph, only_if=None) for graph in preparing]
            tensors = screener.pipeline.run(graphs, screener.trace(row.photo, ["quality"])[1])
            for name, view in names.items():
                views[name].append(tensors[view].astype(np.float16))
        return views

    def _files(self, names: Iterable[str]) -> dict[str, bytes]:
        converted = {f"{name}.onnx": self.networks[name].model.SerializeToString() for name in names}
        return {**self.exact.files, **self.golden, **converted}


def _refuse(problems: Sequence[str], judge: str) -> None:
    if problems:
        more = [f"and {len(problems) - _PROBLEMS_SHOWN} more."] if len(problems) > _PROBLEMS_SHOWN else []
        raise ExportError(
            "\n  ".join(
                [f"No bundle was written, because {judge} refuses it:", *problems[:_PROBLEMS_SHOWN], *more]
            )
            + "\nTrain for longer, or try another --precision."
        )
