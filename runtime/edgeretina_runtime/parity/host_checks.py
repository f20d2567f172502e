"""The golden case's plain checks. Every host can make them, since each compares one tensor with numbers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..backends.interface import Tensors
from ..bundle.manifest import BundleManifest
from ..bundle.outputs import Output
from ..bundle.pipeline import Pipeline
from ..measurements.catalogue import FROM_THE_GRAPH, tolerance_of
from .budget import OVERLAPS
from .measurements import gap_limit, measuring_output

Check = dict[str, Any]  # `tensor`, `expected`, and a `tolerance` for each element or one for all
FIELD_TOLERANCE_PX = 1.0
LOGITS_PER_PROBABILITY = 8  # a probability of 0.15 moves by an eighth of its logit's step
ROUNDING = 1e-5
DECIDING_GRAPH, LOGITS = "interpret_diseases", "disease_logits"
DECISIONS = ("flags", "outcome", "urgent", "dr_grade")


def checked_tensor(output: Output) -> str | None:
    """The tensor that stands for an output in the golden case. It is small."""
    return output.summary or (None if output.type == "mask" else output.tensor)


def output_checks(
    manifest: BundleManifest, outputs: Iterable[Output], reference: Tensors, budget: Mapping[str, float]
) -> list[Check]:
    """A check on each output's tensor that no threshold changes, with the budget in that tensor's unit."""
    decided = manifest.graph(DECIDING_GRAPH).outputs
    tolerances: dict[str, Any] = {"field_box": FIELD_TOLERANCE_PX}
    for output in outputs:
        if (name := checked_tensor(output)) and name in reference and name not in decided:
            values, limit = np.ravel(reference[name]), budget[output.tolerance]
            if output.index is not None:
                is_measured = measuring_output([output]) is not None
                others = _measurement_limits(values, budget) if is_measured else [limit] * len(values)
                if output.tolerance in OVERLAPS:
                    limit = (1 - limit) * abs(values[output.index])
                tolerances.setdefault(name, others)[output.index] = limit
            elif output.tolerance in OVERLAPS:
                tolerances[name] = (1 - limit) * max(*values, output.floor_scale * budget["mask_floor"])
            elif output.type == "point":
                tolerances[name] = limit * reference["field_box"][2]
            else:
                tolerances[name] = limit * (LOGITS_PER_PROBABILITY if output.summary else 1)
    return [_check(name, reference[name], tolerance) for name, tolerance in tolerances.items()]


def setting_checks(settings: Mapping[str, Any]) -> list[Check]:
    return [_check(name, value, ROUNDING) for name, value in settings.items()]


def deciding_inputs(pipeline: Pipeline, reference: Tensors) -> dict[str, Any]:
    """What the deciding graph needs besides the settings, so that `calibrate` can decide the photo anew."""
    graph, settings = pipeline.manifest.graph(DECIDING_GRAPH), pipeline.manifest.settings
    names = [name for name in (*graph.inputs, graph.only_if) if name and name not in settings]
    return {
        name: [reference[name].dtype.name, reference[name].tolist()] for name in names if name in reference
    }


def decision_checks(
    pipeline: Pipeline, photo: Mapping[str, Any], settings: Mapping[str, Any], budget: Mapping[str, float]
) -> list[Check]:
    """Checks on DECISIONS and the outputs that the deciding graph gives for a photo of the case.

    Each may be anything that logits within their tolerance would give or, where the logits are not checked,
    probabilities within the budget. So a flag or an outcome must be exact unless it is a close call.
    """
    if LOGITS not in photo["deciding_inputs"]:  # the reference stopped at `not_fundus`
        return []
    given = {name: np.asarray(value, np.float32) for name, value in settings.items()}
    given |= {name: np.asarray(value, kind) for name, (kind, value) in photo["deciding_inputs"].items()}

    def decide(**changed: ArrayLike) -> Tensors:
        arrays = {name: np.asarray(value, np.float32) for name, value in changed.items()}
        return pipeline.run([pipeline.manifest.graph(DECIDING_GRAPH)], given | arrays)

    exact = decide()
    sicker = budget["probability"] * np.where(np.equal(pipeline.manifest.labels["diseases"], "normal"), -1, 1)
    if checks_logits(photo):
        extremes = [
            decide(disease_logits=given[LOGITS] + LOGITS_PER_PROBABILITY * step) for step in (sicker, -sicker)
        ]
    else:
        moved = [(exact["probabilities"] + step).clip(1e-9, 1 - 1e-9) for step in (sicker, -sicker)]
        as_they_are = {"calibration_scale": np.ones_like(sicker), "calibration_bias": np.zeros_like(sicker)}
        extremes = [decide(disease_logits=np.log(each / (1 - each)), **as_they_are) for each in moved]
    least = dict.fromkeys(DECISIONS, ROUNDING) | {
        output.tensor: ROUNDING if output.summary else budget[output.tolerance]
        for output in pipeline.manifest.outputs
    }
    checks, decided = [], pipeline.manifest.graph(DECIDING_GRAPH).outputs
    for name in (each for each in least if each in decided):
        gaps = [np.abs(np.ravel(each[name]).astype(float) - np.ravel(exact[name])) for each in extremes]
        # The outcomes are not in an order, so a close one is not checked at all.
        if name != "outcome" or not np.any(gaps):
            checks.append(_check(name, exact[name], np.max(gaps, 0) + least[name]))
    return checks


def checks_logits(photo: Mapping[str, Any]) -> bool:
    return any(check["tensor"] == LOGITS for check in photo["checks"])


def failures(checks: Sequence[Check], tensors: Tensors) -> Iterator[tuple[str, str]]:
    """The name of each tensor that fails its check, and the problem in words."""
    for check in checks:
        name, expected = check["tensor"], check["expected"]
        if name not in tensors or np.size(tensors[name]) != len(expected):
            yield name, f"{name} is missing, or has another size than the reference's"
            continue
        gaps = np.abs(np.ravel(tensors[name]).astype(float) - expected)
        tolerances = np.broadcast_to(check["tolerance"], gaps.shape)
        if not (gaps <= tolerances).all():
            worst = np.argmax(gaps - tolerances)
            yield name, f"{name} is off by {gaps[worst]:.4g}, against a tolerance of {tolerances[worst]:.4g}"


def _measurement_limits(values: Iterable[float], budget: Mapping[str, float]) -> list[float]:
    return [
        budget["measurements"]
        * gap_limit(name, budget)
        * (abs(value) if tolerance_of(name).is_relative else 1)
        for name, value in zip(FROM_THE_GRAPH, values, strict=True)
    ]


def _check(name: str, expected: ArrayLike, tolerance: ArrayLike) -> Check:
    return {
        "tensor": name,
        "expected": np.ravel(expected).astype(float).tolist(),
        "tolerance": np.asarray(tolerance, float).tolist(),
    }
