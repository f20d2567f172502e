"""The figures on which two answers for one photo are compared. An output's type decides its figures."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..bundle.outputs import Output
from .answers import Answers, frame_size
from .budget import OVERLAPS
from .measurements import measuring_output

# A landmark is its heat map's peak. With half of the belief elsewhere, rounding can pick another peak.
UNRIVALLED_MARGIN = 0.2  # over the least belief, which is 0.3


@dataclass(frozen=True)
class Figure:
    title: str
    budget: str  # its name in the budget
    output: Output | None = None

    @property
    def networks(self) -> list[str]:
        return self.output.networks if self.output else []

    @property
    def is_overlap(self) -> bool:
        """Whether it is an overlap such as Dice, where 1 is perfect. For every other figure, 0 is perfect."""
        return self.budget in OVERLAPS

    def share_of_budget(self, value: float, budget: Mapping[str, float]) -> float:
        """How much of its budget `value` uses. Over 1 means over budget."""
        gap, allowed = (
            (1 - value, 1 - budget[self.budget]) if self.is_overlap else (value, budget[self.budget])
        )
        return gap / max(allowed, 1e-9)


def figures_of(outputs: Sequence[Output]) -> dict[str, Figure]:
    figures = {"input_drift": Figure("the drift of the networks' input", "input_drift")}
    for output in outputs:
        for name in _figure_names(output):
            words = name.replace("_", " ").replace("dice", "Dice")
            title = words if output.tolerance in OVERLAPS else f"the {words} gap"
            figures[name] = Figure(title, output.tolerance, output)
    if measuring := measuring_output(outputs):
        figures["measurements"] = Figure("a measurement's gap over its tolerance", "measurements", measuring)
    return figures


def is_sure(output: Output, margins: Mapping[str, float]) -> bool:
    """Whether the reference has one place for the landmark that `output` rests on."""
    return not output.doubt or margins.get(output.doubt, 0) > UNRIVALLED_MARGIN


def digits(value: float) -> str:
    """A figure with enough decimals to show a gap of float rounding."""
    return f"{value:.1e}" if 0 < abs(value) < 1e-5 else f"{value:.6f}"


def measure_figures(
    outputs: Sequence[Output],
    reference: Answers,
    device: Answers,
    margins: Mapping[str, float],
    budget: Mapping[str, float],
) -> dict[str, float]:
    """Compares the outputs that both sides have. One that only one side has is judged as a decision."""
    figures: dict[str, float] = {}
    for output in outputs:
        if is_sure(output, margins) and reference.has(output) and device.has(output):
            figures.update(
                zip(_figure_names(output), _measure(output, reference, device, budget), strict=True)
            )
    # A figure that is not finite is replaced by its worst value.
    worst = {name: float(not each.is_overlap) for name, each in figures_of(outputs).items()}
    return {name: value if math.isfinite(value) else worst[name] for name, value in figures.items()}


def score_gaps(output: Output, reference: Answers, device: Answers) -> dict[str, float]:
    ours, theirs = reference.scores(output), device.scores(output)
    return {name: abs(score - theirs.get(name, math.nan)) for name, score in ours.items()}


def floored_dice(first: NDArray[np.bool_], second: NDArray[np.bool_], floor_px: float) -> float:
    """Dice, with masks under `floor_px` counted as that large, so that a few pixels cannot swing it."""
    if first.shape != second.shape:
        return 0.0
    total = max(float(np.count_nonzero(first) + np.count_nonzero(second)), 2 * floor_px, 1)
    return float(1 - np.count_nonzero(first != second) / total)


def _figure_names(output: Output) -> list[str]:
    if output.type != "mask":
        return output.figures or [output.name]
    compared = output.names[:1] if output.style == "outline" else output.names
    return output.figures or [f"{output.name}_{name}_dice" for name in compared]


def _measure(
    output: Output, reference: Answers, device: Answers, budget: Mapping[str, float]
) -> Iterator[float]:
    result: dict[str, Any] = reference.result
    ours, theirs, side_px = output.find_in(result), output.find_in(device.result), result["field_box"][2]
    if output.type == "scores":
        yield float(np.max(list(score_gaps(output, reference, device).values())))
    elif output.type == "point":
        yield math.dist(ours, theirs) / side_px
    elif output.type == "value":
        yield (
            1 - abs(ours - theirs) / max(abs(ours), 1e-9)
            if output.tolerance in OVERLAPS
            else abs(ours - theirs)
        )
    elif output.style == "outline":
        yield floored_dice(reference.mask(output.name) > 0, device.mask(output.name) > 0, 0)
    else:
        zoom = max(frame_size(result["width"], result["height"])) / max(result["width"], result["height"])
        first, second = reference.mask(output.name), device.mask(output.name)
        floor_px = output.floor_scale * budget["mask_floor"] * (side_px * zoom) ** 2
        for label in range(1, len(output.names) + 1):
            yield floored_dice(first == label, second == label, floor_px)
