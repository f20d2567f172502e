"""Compares a device's answers with the reference's, and judges the differences by the budget."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from ..bundle.manifest import BundleManifest
from ..bundle.outputs import Output
from ..bundle.pipeline import Pipeline
from .answers import Answers
from .budget import DEFAULT_BUDGET
from .decisions import Flip, Rules
from .figures import Figure, figures_of, measure_figures, score_gaps
from .stages import Drift

WORST_KEPT = 8
MIN_PHOTOS_FOR_MEDIAN = 10  # with fewer photos, the median is too close to the worst


@dataclass(frozen=True)
class Comparison:
    """How the two sides differ on one photo."""

    source: str
    outcomes: dict[str, str | None]  # by side
    figures: dict[str, float]
    flips: list[Flip]
    drift: Drift
    share_of_budget: float  # the most that any figure uses
    first_diverged: str | None  # the stage to blame, or None if there is no problem
    problems: list[str]


@dataclass
class Verdict:
    budget: dict[str, float]
    outputs: list[Output] = field(default_factory=list, repr=False)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # worth knowing, but no failure
    stages: list[str] = field(default_factory=list)  # those that `problems` blame, each once
    photos: list[Comparison] = field(default_factory=list, repr=False)
    worst: list[tuple[Comparison, Answers, Answers]] = field(default_factory=list, repr=False)
    context: dict[str, Any] = field(default_factory=dict)  # where each side ran

    @property
    def passed(self) -> bool:
        return not self.problems

    @cached_property
    def known_figures(self) -> dict[str, Figure]:
        return figures_of(self.outputs)

    def blame(self, problem: str, stage: str, described: str) -> None:
        self.problems.append(_sentence(problem, described))
        self.stages = list(dict.fromkeys([*self.stages, stage]))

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
            "network_drift": self.network_drift(),
            "photos_with_flips": {
                kind: sum(kind in each for each in flipped) for kind in ("outcome", "flag")
            },
        } | ({"per_photo": [asdict(photo) for photo in self.photos]} if per_photo else {})


def compare(
    pairs: Iterable[tuple[Answers, Answers]],
    pipeline: Pipeline,
    settings: Mapping[str, Any],
    budget: Mapping[str, float],
) -> Verdict:
    """Each pair is (reference, device), both run with `settings`. Only the worst pairs stay in memory."""
    verdict = Verdict(DEFAULT_BUDGET | dict(budget), pipeline.manifest.outputs)
    rules = Rules(pipeline, settings, verdict.budget)
    for reference, device in pairs:
        photo = _compare_photo(reference, device, rules, verdict.known_figures)
        verdict.photos.append(photo)
        verdict.problems += [f"{photo.source}: {problem}" for problem in photo.problems]
        if photo.first_diverged and photo.first_diverged not in verdict.stages:
            verdict.stages.append(photo.first_diverged)
        verdict.worst.append((photo, reference, device))
        verdict.worst.sort(key=lambda kept: (bool(kept[0].problems), kept[0].share_of_budget), reverse=True)
        del verdict.worst[WORST_KEPT:]
    if verdict.photos:
        _judge_the_set(verdict, pipeline.manifest)
    else:
        verdict.problems.append("No photo was compared.")
    return verdict


def _compare_photo(
    reference: Answers, device: Answers, rules: Rules, known: Mapping[str, Figure]
) -> Comparison:
    drift, budget, manifest = (
        Drift.between(reference.samples, device.samples),
        rules.budget,
        rules.pipeline.manifest,
    )
    figures = {"input_drift": max(drift.inputs.values())}
    figures |= measure_figures(manifest.outputs, reference, device, rules.margins(reference), budget)
    shares = {name: known[name].share_of_budget(value, budget) for name, value in figures.items()}
    found: list[tuple[str, str]] = []  # each problem, and its stage
    for name, figure in known.items():
        if shares.get(name, 0) > 1:
            title = figure.title
            if figure.output and figure.output.type == "scores":
                gaps = score_gaps(figure.output, reference, device)
                title += f" ({max(gaps, key=gaps.__getitem__)})"
            problem = _over_budget(title, figures[name], figure.budget, budget)
            found.append((problem, drift.first_diverged(figure.networks, budget)))

    flips = rules.flips(reference, device)
    for flip in flips:
        if not flip.allowed:
            why = "the reference is not within the budget of that cut-off"
            stage = drift.first_diverged(_networks_behind(flip.decision, manifest), budget)
            if not flip.follows_figures:
                why, stage = "the device's own figures say otherwise", "interpret"
            found.append((f"only the {flip.made_by} has {flip.decision}, and {why}", stage))

    order = [*drift.inputs, *drift.networks, "interpret"]
    return Comparison(
        source=reference.source,
        outcomes={"reference": reference.result["outcome"], "device": device.result["outcome"]},
        figures=figures,
        flips=flips,
        drift=drift,
        share_of_budget=max(shares.values()),
        first_diverged=min((stage for _, stage in found), key=order.index, default=None),
        problems=[_sentence(problem, drift.describe(stage)) for problem, stage in found],
    )


def _judge_the_set(verdict: Verdict, manifest: BundleManifest) -> None:
    budget, photos = verdict.budget, verdict.photos
    inputs = {
        stage: statistics.median(photo.drift.inputs.get(stage, 0.0) for photo in photos)
        for stage in dict.fromkeys(stage for photo in photos for stage in photo.drift.inputs)
    }
    drift = Drift(inputs, verdict.network_drift())
    where = photos[0].source if len(photos) == 1 else f"Over {len(photos)} photos"

    def check(title: str, value: float, name: str, networks: Sequence[str]) -> None:
        if value > budget[name]:
            stage = drift.first_diverged(networks, budget)
            verdict.blame(
                f"{where}: {_over_budget(title, value, name, budget)}", stage, drift.describe(stage)
            )

    for network, value in drift.networks.items():
        # A network's input may be placed by another, as the disc's crop is by the survey.
        placing = next(
            (each.networks for each in manifest.outputs if each.networks[-1:] == [network]), [network]
        )
        check(f"the {network} network's drift", value, "network_drift", placing)
    for name, gaps in verdict.figures().items():
        figure = verdict.known_figures[name]
        if figure.budget == "probability" and gaps["photos"] >= MIN_PHOTOS_FOR_MEDIAN:
            check(f"the median {name} gap", gaps["median"], "median_probability", figure.networks)


def _networks_behind(decision: str, manifest: BundleManifest) -> list[str]:
    kind = decision.split()[0]
    by_kind = {output.name: output.networks for output in manifest.outputs}
    if kind == "flag":
        return by_kind["quality"] + by_kind["diseases"]
    return by_kind.get(kind) or manifest.networks_behind(["faults" if kind == "reason" else kind])


def _over_budget(title: str, value: float, name: str, budget: Mapping[str, float]) -> str:
    return f"{title} is {value:.3f}, against a budget of {name}={budget[name]:g}"


def _sentence(problem: str, stage: str) -> str:
    return f"{problem}. First stage that diverged: {stage}."
