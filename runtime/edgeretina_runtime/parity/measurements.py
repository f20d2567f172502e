"""Compares every measurement, each by its tolerance in the catalogue."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..bundle.outputs import Output
from ..measurements.catalogue import KINDS, MEASUREMENTS, tolerance_of

# Where arteries or veins cover less of the retina, one segment can swing a measurement by half of its value.
MIN_DENSITY = 0.04
WHOLLY_OFF = 1000.0  # the gap of a value that is not a number, since JSON has no infinity


@dataclass(frozen=True)
class MeasurementGaps:
    """How one photo's measurements differ."""

    # The device's value less the reference's, as a share of that if the tolerance is relative.
    gaps: dict[str, float]
    one_sided: list[str]  # those that only one side measured
    is_judged: bool  # the photo shows enough vessels to be judged alone

    @classmethod
    def between(cls, reference: Mapping[str, Any], device: Mapping[str, Any]) -> MeasurementGaps:
        """Each argument is the `measurements` of a `Result.to_dict()`."""
        gaps, one_sided = {}, []
        densities = [reference.get(f"{kind}_density", {}).get("value") or 0 for kind in KINDS]
        is_judged = min(densities) >= MIN_DENSITY
        for name in (name for name in MEASUREMENTS if name in reference):
            ours, theirs = reference[name]["value"], device.get(name, {}).get("value")
            if ours is not None and theirs is not None:
                gap = (theirs - ours) / (max(abs(ours), 1e-9) if tolerance_of(name).is_relative else 1)
                gaps[name] = gap if math.isfinite(gap) else WHOLLY_OFF
            elif ours is not None or theirs is not None:
                one_sided.append(name)
                # Each other reason rests on one junction, or on a figure or a decision that is judged itself.
                reason = device.get(name, {}).get("reason") or ""
                if is_judged and reason.startswith("too_few") and not MEASUREMENTS[name].zone:
                    gaps[name] = WHOLLY_OFF
        return cls(gaps, one_sided, is_judged)

    def shares(self, budget: Mapping[str, float]) -> dict[str, float]:
        """Each gap over its tolerance. Empty if the photo is not judged alone."""
        judged = self.gaps.items() if self.is_judged else ()
        return {name: abs(gap) / max(gap_limit(name, budget), 1e-9) for name, gap in judged}


def measuring_output(outputs: Iterable[Output]) -> Output | None:
    """The declared output among the measurements. Its networks and its doubt hold for all of them."""
    return next((output for output in outputs if output.keys[:1] == ["measurements"]), None)


def gap_limit(name: str, budget: Mapping[str, float]) -> float:
    limit = tolerance_of(name).gap
    return budget[limit] if isinstance(limit, str) else limit


def summarize(photos: Sequence[MeasurementGaps], budget: Mapping[str, float]) -> dict[str, dict[str, Any]]:
    """Each measurement's worst gap on the photos that are judged alone, and its bias over all photos."""
    summary = {}
    for name in MEASUREMENTS:
        gaps = [photo.gaps[name] for photo in photos if name in photo.gaps]
        judged = [abs(photo.gaps[name]) for photo in photos if photo.is_judged and name in photo.gaps]
        one_sided = sum(name in photo.one_sided for photo in photos)
        if gaps or one_sided:
            summary[name] = {
                "unit": "share of the value" if tolerance_of(name).is_relative else MEASUREMENTS[name].unit,
                "photos": len(gaps),
                "one_sided": one_sided,
                "worst": max(judged, default=None),
                "gap_limit": budget["measurements"] * gap_limit(name, budget),
                "bias": statistics.median(gaps) if gaps else None,
                "bias_limit": budget["measurements"] * tolerance_of(name).bias,
            }
    return summary
