"""Compares a device's answers with the reference's, and judges the differences by the budget."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from ..bundle.manifest import BundleManifest
from ..bundle.outputs import Output
from ..bundle.pipeline import Pipeline
from . import format1
from .answers import Answers
from .blame import INTERPRET, Problem, stages_to_blame
from .budget import DEFAULT_BUDGET
from .decisions import Flip, Rules
from .figures import Figure, figures_of, is_sure, measure_figures, score_gaps
from .measurements import WHOLLY_OFF, MeasurementGaps, measuring_output, summarize
from .stages import Drift

WORST_KEPT = 8
MIN_PHOTOS_FOR_MEDIAN = 10  # with fewer photos, the median is too close to the worst
MOST_ONE_SIDED = 0.25  # the share of photos on which only one side may have a measurement


@dataclass(frozen=True)
class Comparison:
    """How the two sides differ on one photo."""

    source: str
    outcomes: dict[str, str | None]  # by side
    figures: dict[str, float]
    measurements: MeasurementGaps
    flips: list[Flip]
    drift: Drift
    share_of_budget: float  # the most that any figure uses
    found: list[Problem]


Compared = tuple[Comparison, Answers, Answers]  # with the reference's answers, and the device's


@dataclass
class Verdict:
    budget: dict[str, float]
    outputs: list[Output] = field(default_factory=list, repr=False)
    found: list[Problem] = field(default_factory=list, repr=False)
    notes: list[str] = field(default_factory=list)  # worth knowing, but no failure
    photos: list[Comparison] = field(default_factory=list, repr=False)
    worst: list[Compared] = field(default_factory=list, repr=False)
    context: dict[str, Any] = field(default_factory=dict)  # where each side ran

    @property
    def passed(self) -> bool:
        return not self.found

    @property
    def blamed(self) -> list[tuple[Problem, str]]:
        """Each problem with its stage. That depends on the other problems, since one fault causes many."""
        return list(zip(self.found, stages_to_blame(self.found), strict=True))

    @property
    def problems(self) -> list[str]:
        return [
            ": ".join(filter(None, [problem.source, problem.sentence(stage)]))
            for problem, stage in self.blamed
        ]

    @property
    def stages(self) -> list[str]:
        """Those that are blamed, each once."""
        return list(dict.fromkeys(stages_to_blame(self.found)))

    @cached_property
    def known_figures(self) -> dict[str, Figure]:
        return figures_of(self.outputs)

    def figures(self) -> dict[str, dict[str, Any]]:
        """Each figure's worst and median over the photos that have it."""
        summary = {}
        for name, figure in self.known_figures.items():
            if values := [(each.figures[name], each.source) for each in self.photos if name in each.figures]:
                worst, source = min(values) if figure.is_overlap else max(values)
                summary[name] = {
                    "worst": worst,
                    "median": statistics.median(value for value, _ in values),
                    "budget": self.budget[figure.budget],
                    "photos": len(values),
                    "worst_photo": source,
                }
        return summary

    def measurements(self) -> dict[str, dict[str, Any]]:
        return summarize([photo.measurements for photo in self.photos], self.budget)

    def network_drift(self) -> dict[str, float]:
        """Each network's median over the photos."""
        drifts: dict[str, list[float]] = {}
        for photo in self.photos:
            for name, drift in photo.drift.networks.items():
                drifts.setdefault(name, []).append(drift)
        return {name: statistics.median(values) for name, values in drifts.items()}

    def to_dict(self, *, per_photo: bool = False) -> dict[str, Any]:
        flipped = [{flip.decision.split()[0] for flip in photo.flips} for photo in self.photos]
        return {
            "passed": self.passed,
            "photos": len(self.photos),
            "problems": self.problems,
            "notes": self.notes,
            "stages_diverged": self.stages,
            **self.context,
            "budget": self.budget,
            "figures": self.figures(),
            "measurements": self.measurements(),
            "network_drift": self.network_drift(),
            "photos_with_flips": {
                kind: sum(kind in each for each in flipped) for kind in ("outcome", "flag")
            },
        } | ({"per_photo": self.describe(self.photos)} if per_photo else {})

    def describe(self, photos: Iterable[Comparison]) -> list[dict[str, Any]]:
        """Each photo's figures and its problems in words, with the first stage that they blame."""
        stages = {id(problem): stage for problem, stage in self.blamed}
        return [
            {name: value for name, value in asdict(photo).items() if name != "found"}
            | {
                "first_diverged": next((stages[id(each)] for each in photo.found), None),
                "problems": [each.sentence(stages[id(each)]) for each in photo.found],
            }
            for photo in photos
        ]


def compare(
    pairs: Iterable[tuple[Answers, Answers]],
    pipeline: Pipeline,
    settings: Mapping[str, Any],
    budget: Mapping[str, float],
) -> Verdict:
    """Each pair is (reference, device), both run with `settings`. Only the worst pairs stay in memory."""
    rules = Rules(pipeline, settings, DEFAULT_BUDGET | dict(budget))
    return judge(((compare_photo(*pair, rules), *pair) for pair in pairs), rules)


def judge(photos: Iterable[Compared], rules: Rules) -> Verdict:
    """Gathers the photos' problems, and adds those that only a set of photos shows."""
    verdict = Verdict(dict(rules.budget), rules.pipeline.manifest.outputs)
    for photo, reference, device in photos:
        verdict.photos.append(photo)
        verdict.found += photo.found
        verdict.worst.append((photo, reference, device))
        verdict.worst.sort(key=lambda kept: (bool(kept[0].found), kept[0].share_of_budget), reverse=True)
        del verdict.worst[WORST_KEPT:]
    if verdict.photos:
        count = len(verdict.photos)
        where = verdict.photos[0].source if count == 1 else f"Over {count} photos"
        verdict.found += [replace(problem, source=where) for problem in _problems_of_the_set(verdict)]
    else:
        verdict.found.append(Problem("No photo was compared", "decode"))
    return verdict


def compare_photo(reference: Answers, device: Answers, rules: Rules) -> Comparison:
    budget, manifest, margins = rules.budget, rules.pipeline.manifest, rules.margins(reference)
    drift, known = Drift.between(reference.samples, device.samples), figures_of(manifest.outputs)
    figures = {"input_drift": max(drift.inputs.values())}
    figures |= measure_figures(manifest.outputs, reference, device, margins, budget)
    measuring = measuring_output(manifest.outputs)
    measured = reference.result["measurements"] if measuring and is_sure(measuring, margins) else {}
    if "margins" not in reference.gauges:
        measured = format1.comparable(measured, manifest.has_format1_graphs)
    measurements = MeasurementGaps.between(measured, device.result["measurements"])
    # A measurement that is a declared output has a figure of its own.
    used = {
        name: share
        for name, share in measurements.shares(budget).items()
        if name not in known or not _is_derived(known[name])
    }
    if used:
        figures["measurements"] = max(used.values())
    shares = {name: known[name].share_of_budget(value, budget) for name, value in figures.items()}

    found = []
    for name, figure in known.items():
        if shares.get(name, 0) <= 1:
            continue
        if name == "measurements":
            found.append(_in_measuring(_off(measurements, used, budget), figure.networks, drift, budget))
            continue
        title = figure.title
        if figure.output and figure.output.type == "scores":
            gaps = score_gaps(figure.output, reference, device)
            title += f" ({max(gaps, key=gaps.__getitem__)})"
        text = _over_budget(title, figures[name], figure.budget, budget)
        found.append(
            drift.problem(
                text, figure.networks, budget, is_derived=_is_derived(figure), is_sure=name == "input_drift"
            )
        )
    flips = rules.flips(reference, device)
    found += [_flipped(flip, drift, rules) for flip in flips if not flip.allowed]
    return Comparison(
        source=reference.source,
        outcomes={"reference": reference.result["outcome"], "device": device.result["outcome"]},
        figures=figures,
        measurements=measurements,
        flips=flips,
        drift=drift,
        share_of_budget=max(shares.values()),
        found=[replace(problem, source=reference.source) for problem in found],
    )


def _problems_of_the_set(verdict: Verdict) -> Iterator[Problem]:
    budget, photos = verdict.budget, verdict.photos
    inputs = {
        stage: statistics.median(photo.drift.inputs.get(stage, 0.0) for photo in photos)
        for stage in dict.fromkeys(stage for photo in photos for stage in photo.drift.inputs)
    }
    drift = Drift(inputs, verdict.network_drift())
    for network, value in drift.networks.items():
        if value > budget["network_drift"]:
            # A network's input may be placed by another, as the disc's crop is by the survey.
            placing = next(
                (each.networks for each in verdict.outputs if each.networks[-1:] == [network]), [network]
            )
            text = _over_budget(f"the {network} network's drift", value, "network_drift", budget)
            yield drift.problem(text, placing, budget, is_sure=True)
    for name, gaps in verdict.figures().items():
        figure = verdict.known_figures[name]
        has_median = figure.budget == "probability" and gaps["photos"] >= MIN_PHOTOS_FOR_MEDIAN
        if has_median and gaps["median"] > budget["median_probability"]:
            text = _over_budget(f"the median {name} gap", gaps["median"], "median_probability", budget)
            yield drift.problem(text, figure.networks, budget)
    for name, each in verdict.measurements().items():
        networks, count = verdict.known_figures["measurements"].networks, each["photos"] + each["one_sided"]
        if each["photos"] >= MIN_PHOTOS_FOR_MEDIAN and abs(each["bias"]) > each["bias_limit"]:
            text = f"{name} is off by a median of {_against(each['bias'], each['bias_limit'], each['unit'])}"
            yield _in_measuring(text, networks, drift, budget)
        if count >= MIN_PHOTOS_FOR_MEDIAN and each["one_sided"] > MOST_ONE_SIDED * count:
            text = f"only one side has {name} on {each['one_sided']} of {count} photos"
            yield _in_measuring(text, networks, drift, budget)


def _off(measurements: MeasurementGaps, shares: Mapping[str, float], budget: Mapping[str, float]) -> str:
    """Describes the measurement that is furthest over its tolerance, and counts the others."""
    name, *others = sorted(
        (name for name in shares if shares[name] > budget["measurements"]), key=lambda name: -shares[name]
    )
    gap, row = measurements.gaps[name], summarize([measurements], budget)[name]
    text = f"is off by {_against(gap, row['gap_limit'], row['unit'])}" if gap != WHOLLY_OFF else "is missing"
    return f"{name} {text}" + (f", and {len(others)} more measurements are over theirs" if others else "")


def _in_measuring(text: str, networks: Sequence[str], drift: Drift, budget: Mapping[str, float]) -> Problem:
    """Rounding stays well inside a measurement's tolerance, so the suspect is the code that measures."""
    return replace(drift.problem(text, networks, budget, is_derived=True), suspect=INTERPRET)


def _flipped(flip: Flip, drift: Drift, rules: Rules) -> Problem:
    made, manifest = f"only the {flip.made_by} has {flip.decision}", rules.pipeline.manifest
    why = "the reference is not within the budget of that cut-off"
    problem = drift.problem(f"{made}, and {why}", _networks_behind(flip.decision, manifest), rules.budget)
    if flip.follows_figures:
        return replace(problem, is_derived=True)
    text = f"{made}, and the device's own figures say otherwise"
    return replace(problem, text=text, suspect=INTERPRET, is_sure=True)


def _is_derived(figure: Figure) -> bool:
    return figure.output is not None and measuring_output([figure.output]) is not None


def _networks_behind(decision: str, manifest: BundleManifest) -> list[str]:
    kind = decision.split()[0].replace("grade", "dr_grade")
    by_kind = {output.name: output.networks for output in manifest.outputs}
    if kind == "flag":
        return by_kind["quality"] + by_kind["diseases"]
    return by_kind.get(kind) or manifest.networks_behind(["faults" if kind == "reason" else kind])


def _over_budget(title: str, value: float, name: str, budget: Mapping[str, float]) -> str:
    return f"{title} is {_apart(value, budget[name])}, against a budget of {name}={budget[name]:g}"


def _against(gap: float, limit: float, unit: str) -> str:
    return f"{_apart(gap, limit)} ({unit}), against a tolerance of {limit:g}"


def _apart(value: float, limit: float) -> str:
    """`value` with three decimals, or as many more as it takes to tell it from `limit`."""
    places = next((each for each in range(3, 12) if round(abs(value), each) != round(limit, each)), 12)
    return f"{value:.{places}f}"
