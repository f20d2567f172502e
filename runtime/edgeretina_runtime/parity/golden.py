"""Making a bundle's golden case, and checking a device against it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..backends.interface import Backend, Tensors
from ..bundle import Bundle
from ..bundle.golden import ANSWERS, CASE, PATCH, PIXELS, diseased_pixels, golden_case, golden_pixels
from ..bundle.pipeline import Pipeline
from ..errors import BackendError, PhotoError
from ..results.examine import examine
from . import host_checks
from .answers import Answers
from .blame import INTERPRET, Problem
from .budget import with_changes
from .compare import Verdict
from .replay import Recording, replay, unanswered

SOURCE, DISEASED_SOURCE = "the golden photo", "the diseased golden photo"
ANATOMY_TASKS = ("vessels", "landmarks", "measurements")  # the diseased photo would only repeat their checks


def make_golden(
    reference: Pipeline,
    recording: Recording,
    pixels: NDArray[np.uint8],
    diseased: NDArray[np.uint8] | None,
    budget: Mapping[str, float],
) -> dict[str, bytes]:
    """The golden case's files, by their names in a bundle. `diseased` is `pixels` with a disease drawn on."""
    budget = with_changes(budget, [])

    def checks_of(photo: NDArray[np.uint8], tasks: list[str] | None) -> tuple[dict[str, Any], Answers]:
        result, tensors = examine(reference, photo, tasks)
        checks = {
            "checks": host_checks.output_checks(reference.manifest, result.outputs.declared, tensors, budget),
            "deciding_inputs": host_checks.deciding_inputs(reference, tensors),
        }
        return checks, Answers.from_trace(result, tensors, reference.manifest)

    case, answers = checks_of(pixels, None)
    case |= {"photo": _picture(PIXELS, pixels), "recording": asdict(recording)}
    files = {PIXELS: pixels.tobytes(), ANSWERS: answers.named(SOURCE).to_bytes()}
    if diseased is not None:
        rows, columns = np.nonzero((diseased != pixels).any(2))
        patch = diseased[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
        place = {"left": int(columns.min()), "top": int(rows.min())}
        tasks = [task for task in reference.manifest.tasks if task not in ANATOMY_TASKS]
        case["diseased"] = {"patch": _picture(PATCH, patch) | place, "tasks": tasks}
        case["diseased"] |= checks_of(diseased, tasks)[0]
        # Its logits are extreme, where int8 moves them far and their probabilities hardly at all.
        case["diseased"]["checks"] = [
            each for each in case["diseased"]["checks"] if each["tensor"] != host_checks.LOGITS
        ]
        files[PATCH] = patch.tobytes()
    return files | {CASE: _with_decisions(case, reference, reference.manifest.settings, budget)}


def with_settings(pipeline: Pipeline, settings: dict[str, Any]) -> Bundle:
    """The pipeline's bundle, unsaved, with other `settings` and a golden case that expects them."""
    manifest, files = replace(pipeline.manifest, settings=settings), dict(pipeline.bundle.files)
    # A case of format 1 holds no decisions, and an export has no case yet when it fits the thresholds.
    if CASE in files and "settings" in (case := golden_case(pipeline.bundle)):
        files[CASE] = _with_decisions(case, pipeline, settings, with_changes(manifest.parity_budget, []))
    return Bundle(manifest, files)


def check_golden(pipeline: Pipeline, changes: Iterable[str] = ()) -> Verdict:
    """Runs the full comparison, then the checks that other hosts make. `changes` alter the budget."""
    bundle, manifest, tensors = pipeline.bundle, pipeline.manifest, Tensors()
    case = golden_case(bundle)
    recorded = Answers.from_bytes(bundle.files[ANSWERS]), golden_pixels(bundle)
    verdict = replay(pipeline, Recording(**case["recording"]), [recorded], changes, tensors)
    if not verdict.photos:
        return verdict
    # The comparison ran with the reference's settings, and the decisions are those of the bundle's own.
    own = {name: np.asarray(value, np.float32) for name, value in manifest.settings.items()}
    if "decisions" in case:
        tensors = pipeline.run([manifest.graph(host_checks.DECIDING_GRAPH)], tensors | own)
    for _, text in host_checks.failures(case.get("settings", []), own):
        advice = "Change settings with `edgeretina calibrate`, and not by hand"
        verdict.found.append(Problem(f"The setting {text}. {advice}", INTERPRET, is_sure=True))
    verdict.found += _plain_problems(SOURCE, case, tensors, pipeline, verdict)
    if (diseased := case.get("diseased")) and verdict.passed:
        try:
            tensors = examine(pipeline, diseased_pixels(bundle), diseased["tasks"])[1]
            verdict.found += _plain_problems(DISEASED_SOURCE, diseased, tensors, pipeline, verdict)
        except PhotoError as error:
            verdict.found.append(replace(unanswered(error, pipeline), source=DISEASED_SOURCE))
    return verdict


def require_golden(bundle: Bundle, backend: Backend) -> None:
    require_golden_of(Pipeline(bundle, backend))


def require_golden_of(pipeline: Pipeline) -> None:
    verdict = check_golden(pipeline)
    if not verdict.passed:
        raise BackendError(
            f"The {pipeline.backend.name} backend does not give the reference's answers here, so it must "
            f"not screen. {' '.join(verdict.problems[:3])} `edgeretina parity --out DIR` shows the rest."
        )


def _plain_problems(
    source: str, photo: Mapping[str, Any], tensors: Tensors, pipeline: Pipeline, verdict: Verdict
) -> Iterator[Problem]:
    """Makes the checks that every host makes on one of the case's photos, but by the verdict's budget."""
    manifest, budget, drift = pipeline.manifest, verdict.budget, verdict.photos[0].drift
    stored = {check["tensor"]: check for check in photo["checks"]}
    expected = {name: np.array(check["expected"]) for name, check in stored.items()}
    anew = host_checks.output_checks(manifest, manifest.outputs, expected, budget)
    checks = list((stored | {check["tensor"]: check for check in anew}).values())
    outputs = {host_checks.checked_tensor(output): output for output in manifest.outputs}
    wrong = dict(host_checks.failures(checks, tensors))
    for name, text in wrong.items():
        problem = drift.problem(
            text, outputs[name].networks if name in outputs else [], budget, source=source
        )
        # Any network before it may have stopped it from running.
        yield replace(
            problem, networks=manifest.networks_behind([name]), is_derived=name == "measurement_values"
        )
    if not wrong:
        wrong = dict(host_checks.failures(_decisions(photo, pipeline, budget), tensors))
        in_network = "probabilities" in wrong and not host_checks.checks_logits(photo)
        for name, text in wrong.items():
            problem = drift.problem(
                text, manifest.networks_behind([name]), budget, is_derived=True, source=source
            )
            yield replace(problem, suspect="diseases" if in_network else INTERPRET)


def _decisions(
    photo: Mapping[str, Any], pipeline: Pipeline, budget: Mapping[str, float]
) -> list[host_checks.Check]:
    """The stored checks on a photo's decisions. A wider budget than the bundle's makes more calls close."""
    manifest, stored = pipeline.manifest, photo.get("decisions", [])
    if not stored or budget["probability"] <= with_changes(manifest.parity_budget, [])["probability"]:
        return stored
    anew = host_checks.decision_checks(pipeline, photo, manifest.settings, budget)
    wider = {check["tensor"]: check["tolerance"] for check in anew}
    return [check | {"tolerance": wider[check["tensor"]]} for check in stored if check["tensor"] in wider]


def _with_decisions(
    case: dict[str, Any], pipeline: Pipeline, settings: Mapping[str, Any], budget: Mapping[str, float]
) -> bytes:
    for photo in filter(None, [case, case.get("diseased")]):
        photo["decisions"] = host_checks.decision_checks(pipeline, photo, settings, budget)
    return json.dumps(case | {"settings": host_checks.setting_checks(settings)}, indent=1).encode()


def _picture(file: str, pixels: NDArray[np.uint8]) -> dict[str, Any]:
    return {"file": file, "width": pixels.shape[1], "height": pixels.shape[0]}
