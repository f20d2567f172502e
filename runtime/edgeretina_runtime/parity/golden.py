"""Making a bundle's golden case, and checking a device against it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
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
from .budget import with_changes
from .compare import Verdict
from .host_checks import Check
from .replay import Recording, replay

SOURCE, DISEASED_SOURCE = "the golden photo", "the diseased golden photo"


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
            "checks": host_checks.output_checks(result.outputs.declared, tensors, budget),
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
        case["diseased"] = checks_of(diseased, ["diseases"])[0] | {"patch": _picture(PATCH, patch) | place}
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
    networks = {host_checks.checked_tensor(output): output.networks for output in manifest.outputs}
    drift = verdict.photos[0].drift

    def judge(source: str, photo: Mapping[str, Any], found: Tensors) -> None:
        expected = {check["tensor"]: np.array(check["expected"]) for check in photo["checks"]}
        checks: Sequence[Check] = host_checks.output_checks(manifest.outputs, expected, verdict.budget)
        for name, problem in host_checks.failures(checks, found):
            stage = drift.first_diverged(networks.get(name, []), verdict.budget)
            verdict.blame(f"{source}: {problem}", stage, drift.describe(stage))
        if verdict.passed and not changes:  # else the decisions may differ only because the logits do
            for _, problem in host_checks.failures(photo.get("decisions", []), found):
                verdict.blame(f"{source}: {problem}", "interpret", "interpret")

    # The comparison ran with the reference's settings, and the decisions are those of the bundle's own.
    own = {name: np.asarray(value, np.float32) for name, value in manifest.settings.items()}
    for _, problem in host_checks.failures(case.get("settings", []), own):
        changed = "Settings must be changed with `edgeretina calibrate`, and not by hand"
        verdict.blame(f"The setting {problem}. {changed}", "interpret", "interpret")
    judge(SOURCE, case, pipeline.run([manifest.graph(host_checks.DECIDING_GRAPH)], tensors | own))
    if "diseased" in case and verdict.passed:
        try:
            judge(DISEASED_SOURCE, case["diseased"], examine(pipeline, diseased_pixels(bundle), ["diseases"])[1])
        except PhotoError as error:
            verdict.blame(f"{DISEASED_SOURCE}: {error}".removesuffix("."), "network", "network")
    return verdict


def require_golden(bundle: Bundle, backend: Backend) -> None:
    verdict = check_golden(Pipeline(bundle, backend))
    if not verdict.passed:
        raise BackendError(
            f"The {backend.name} backend does not give the reference's answers here, so it must "
            f"not screen. {' '.join(verdict.problems[:3])} `edgeretina parity --out DIR` shows the rest."
        )


def _with_decisions(
    case: dict[str, Any], pipeline: Pipeline, settings: Mapping[str, Any], budget: Mapping[str, float]
) -> bytes:
    for photo in filter(None, [case, case.get("diseased")]):
        photo["decisions"] = host_checks.decision_checks(pipeline, photo["deciding_inputs"], settings, budget)
    return json.dumps(case | {"settings": host_checks.setting_checks(settings)}, indent=1).encode()


def _picture(file: str, pixels: NDArray[np.uint8]) -> dict[str, Any]:
    return {"file": file, "width": pixels.shape[1], "height": pixels.shape[0]}
