"""Making a bundle's golden case, and checking a device against it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict

import numpy as np
from numpy.typing import NDArray

from ..backends.interface import Backend, Tensors
from ..bundle import Bundle
from ..bundle.golden import ANSWERS, CASE, PIXELS, golden_case, golden_pixels
from ..bundle.outputs import Output
from ..bundle.pipeline import Pipeline
from ..errors import BackendError
from ..results.examine import examine
from .answers import Answers
from .budget import OVERLAPS, with_changes
from .compare import Verdict
from .replay import Recording, replay

SOURCE = "the golden photo"
FIELD_TOLERANCE_PX = 1.0
LOGITS_PER_PROBABILITY = 8  # a probability of 0.15 moves by an eighth of its logit's step


def make_golden(
    reference: Pipeline, recording: Recording, pixels: NDArray[np.uint8], budget: Mapping[str, float]
) -> dict[str, bytes]:
    """The golden case's files, by their names in a bundle."""
    result, tensors = examine(reference, pixels)
    shown = result.outputs.declared
    checked = ["field_box", *filter(None, map(_checked_tensor, shown))]
    expected = {name: tensors[name].ravel().tolist() for name in checked}
    tolerances = {"field_box": FIELD_TOLERANCE_PX} | _tolerances(shown, expected, with_changes(budget, []))
    case = {
        "photo": {"file": PIXELS, "width": result.width, "height": result.height},
        "checks": [
            {"tensor": name, "expected": values, "tolerance": tolerances[name]}
            for name, values in expected.items()
        ],
        "recording": asdict(recording),
    }
    answers = Answers.from_trace(result, tensors, reference.manifest).named(SOURCE)
    return {CASE: json.dumps(case, indent=1).encode(), PIXELS: pixels.tobytes(), ANSWERS: answers.to_bytes()}


def check_golden(pipeline: Pipeline, changes: Iterable[str] = ()) -> Verdict:
    """Runs the full comparison, then the checks that other hosts make. `changes` alter the budget."""
    bundle, outputs, tensors = pipeline.bundle, pipeline.manifest.outputs, Tensors()
    case = golden_case(bundle)
    recorded = Answers.from_bytes(bundle.files[ANSWERS]), golden_pixels(bundle)
    verdict = replay(pipeline, Recording(**case["recording"]), [recorded], changes, tensors)
    if not verdict.photos:
        return verdict
    expected = {check["tensor"]: check["expected"] for check in case["checks"]}
    tolerances, drift = _tolerances(outputs, expected, verdict.budget), verdict.photos[0].drift
    networks = {_checked_tensor(output): output.networks for output in outputs}
    for check in case["checks"]:
        name = check["tensor"]
        if name in tensors:  # if it is missing, the comparison above has already failed on the outcome
            gap = np.abs(tensors[name].ravel() - expected[name]).max()
            if not gap <= (tolerance := tolerances.get(name, check["tolerance"])):
                stage = drift.first_diverged(
                    networks.get(name, pipeline.manifest.networks_behind([name])), verdict.budget
                )
                problem = f"{SOURCE}: {name} is off by {gap:.3g}, against a tolerance of {tolerance:.3g}"
                verdict.blame(problem, stage, drift.describe(stage))
    return verdict


def require_golden(bundle: Bundle, backend: Backend) -> None:
    verdict = check_golden(Pipeline(bundle, backend))
    if not verdict.passed:
        raise BackendError(
            f"The {backend.name} backend does not give the reference's answers here, so it must "
            f"not screen. {' '.join(verdict.problems[:3])} `edgeretina parity --out DIR` shows the rest."
        )


def _checked_tensor(output: Output) -> str | None:
    """The tensor that every host's self-test checks for an output. It is small, and no setting changes it."""
    return output.summary or (None if output.type == "mask" else output.tensor)


def _tolerances(
    outputs: Iterable[Output], expected: Mapping[str, list[float]], budget: Mapping[str, float]
) -> dict[str, float]:
    """The budget, in each checked tensor's own unit."""
    tolerances = {}
    for output in outputs:
        if (name := _checked_tensor(output)) and name in expected:
            limit = budget[output.tolerance]
            if output.tolerance in OVERLAPS:
                limit = (1 - limit) * max(*expected[name], output.floor_scale * budget["mask_floor"])
            elif output.type == "point":
                limit *= expected["field_box"][2]
            elif output.summary:
                limit *= LOGITS_PER_PROBABILITY
            tolerances[name] = limit
    return tolerances
