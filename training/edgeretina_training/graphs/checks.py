"""Quality checks. Each compares one figure with one limit, and a photo that fails it has a fault."""

from collections.abc import Mapping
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
        failed = torch.stack([~readings[name].passes & readings[name].applies for name in names]).float()
        causes = torch.tensor(
            [[float(self.checks[name].fault == fault) for fault in self.faults] for name in names]
        )
        rules = [rule(1 + list(self.checks).index(name), *readings[name][:2]) for name in names]
        return failed @ causes > 0, torch.where(failed.max() > 0, pick(torch.stack(rules), failed), 0.0)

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
    return torch.stack([readings[name].margin for name in names])
