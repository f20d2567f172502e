"""Quality checks. Each compares one figure with one limit, and a photo that fails it has a fault."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor


@dataclass(frozen=True)
class Fault:
    """A reason for a retake."""

    advice: str  # for the operator
    can_mimic_disease: bool = True  # false where the camera was only badly aimed
    bars_measuring: bool = True
    bars_referring: bool = False  # then the networks' answers mean nothing, so no disease refers


@dataclass(frozen=True)
class Check:
    fault: str
    figure: str  # in words, for the explanation


class Reading(NamedTuple):
    """One check on one photo. It passes when `figure` is at least `limit`, so a NaN fails it."""

    figure: Tensor
    limit: Tensor | float
    applies: Tensor | bool = True

    @property
    def margin(self) -> Tensor:
        return self.figure - self.limit

    @property
    def passes(self) -> Tensor:
        return self.figure >= self.limit


@dataclass(frozen=True)
class Margin:
    """Describes a margin, which is a figure less its limit. Graphs give margins, and parity reads them."""

    tolerance: str | float  # a budget's name, or an amount. Only within it may a device decide otherwise.
    decides: tuple[str, ...]  # prefixes of the names of the parity decisions that it affects
    doubts: tuple[str, ...] = ()  # the margins of the landmarks whose places its figure rests on


@dataclass(frozen=True)
class Checklist:
    """All the checks on one kind of photo. The first one that fails explains a retake."""

    faults: Mapping[str, Fault]  # in the order of the `faults` tensor
    checks: Mapping[str, Check]

    def judge(self, readings: Mapping[str, Reading]) -> tuple[Tensor, Tensor]:
        """Returns a bool for each fault, and the first failed check's rule, which is zeros if none failed.

        A rule is (3,): an index into the manifest's explanations, the figure and its limit.
        """
        names = [name for name in self.checks if name in readings]
        together = _stacked([readings[name] for name in names])
        failed = (~together.passes & together.applies).float()
        causes = torch.tensor(
            [[float(self.checks[name].fault == fault) for fault in self.faults] for name in names]
        )
        indices = torch.tensor([1.0 + list(self.checks).index(name) for name in names])
        rules = torch.stack([indices, together.figure, torch.as_tensor(together.limit)], 1)
        return failed @ causes > 0, torch.where(failed.max() > 0, pick(rules, failed), 0.0)

    def any_with(self, faults: Tensor, trait: str) -> Tensor:
        """Whether one of a photo's `faults` has this trait of `Fault`."""
        has_trait = torch.tensor([float(getattr(fault, trait)) for fault in self.faults.values()])
        return (faults.float() * has_trait).sum() > 0

    def margin(self, check: str, tolerance: str | float, *more: str) -> Margin:
        """Describes a check's margin. It decides the fault, the outcome, perhaps the AVR, and `more`."""
        fault = self.checks[check].fault
        measuring = ["avr"] if self.faults[fault].bars_measuring else []
        return Margin(tolerance, (f"reason {fault}", "outcome", *measuring, *more))

    def explanations(self) -> list[str | None]:
        return [
            None,
            *(
                f"The photo cannot be judged: {check.figure} is {{figure}}, under the limit of {{threshold}}."
                for check in self.checks.values()
            ),
        ]


def rule(index: Tensor | int, figure: Tensor, threshold: Tensor | float) -> Tensor:
    return torch.stack([torch.as_tensor(part, dtype=torch.float32) for part in (index, figure, threshold)])


def pick(rows: Tensor, scores: Tensor) -> Tensor:
    """The first of `rows` that has the highest score."""
    return rows.index_select(0, scores.argmax()[None])[0]


def margins(readings: Mapping[str, Reading], names: Mapping[str, Margin]) -> Tensor:
    """How far each figure is from its limit. With these, parity can tell a close call from a wrong one."""
    return _stacked([readings[name] for name in names]).margin


def _stacked(readings: Sequence[Reading]) -> Reading:
    """Many readings as one, since a graph pays for each operator however small."""
    kinds = (torch.float32, torch.float32, torch.bool)
    return Reading(
        *(
            torch.stack([torch.as_tensor(each[at], dtype=kind) for each in readings])
            for at, kind in enumerate(kinds)
        )
    )
