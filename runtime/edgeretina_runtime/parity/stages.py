"""Samples each stage's tensors, and compares two such samples to find the stage that first diverged."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..backends.interface import Tensors
from ..bundle.manifest import BundleManifest
from .blame import INTERPRET, Problem

SAMPLE_SIZE = 512
_STRIDE = 2_654_435_761  # a prime above any tensor's size, so that no place is taken twice
FLAT_SHARE = 1 / 3  # a flat output's error is measured against this share of its level
ROUNDING_DRIFT = 1e-3  # float32 on two runtimes stays far under this


@dataclass(frozen=True, eq=False)
class Sample:
    """Values picked from one tensor. They are not averaged, since that would hide a different resize."""

    stage: str  # "decode", or a graph's name
    is_network: bool
    shape: tuple[int, ...]
    values: NDArray[np.float32]


def sample_stages(tensors: Tensors, manifest: BundleManifest) -> dict[str, Sample]:
    """Samples, in running order, the pixels, what is prepared from them alone, and each network's output."""
    samples = {"photo": _sample(tensors["photo"], "decode", False)}
    from_pixels = {"photo", "photo_size"}
    for graph in manifest.graphs_for(manifest.tasks):
        # A crop that a network places, such as the disc's, moves with that network's rounding.
        if graph.stage == "prepare" and from_pixels.issuperset(graph.inputs):
            from_pixels.update(graph.outputs)
        elif graph.stage != "network":
            continue
        for name in graph.outputs:
            if name in tensors and tensors[name].size > 1:
                samples[name] = _sample(tensors[name], graph.name, graph.stage == "network")
    return samples


@dataclass(frozen=True)
class Drift:
    """Each stage's error, in running order: its root mean square over the reference's spread, at most 1."""

    inputs: dict[str, float]
    networks: dict[str, float]

    @classmethod
    def between(cls, reference: Mapping[str, Sample], device: Mapping[str, Sample]) -> Drift:
        drift = cls({}, {})
        for name, sample in reference.items():
            if name in device:  # else one side stopped at `not_fundus`, which the outcome shows
                stages = drift.networks if sample.is_network else drift.inputs
                stages[sample.stage] = max(stages.get(sample.stage, 0.0), _drift(sample, device[name]))
        return drift

    def first_diverged(self, networks: Sequence[str], budget: Mapping[str, float]) -> str:
        """The stage to blame for a figure that `networks` feed."""
        if max(self.inputs.values()) > budget["input_drift"]:
            # Local contrast magnifies a small fault, so its source may itself be under the budget.
            floor = min(ROUNDING_DRIFT, budget["input_drift"])
            return next(stage for stage, drift in self.inputs.items() if drift > floor)
        feeding = {stage: drift for stage, drift in self.networks.items() if stage in networks}
        worst = max(feeding, key=lambda stage: min(feeding[stage], budget["network_drift"]), default=None)
        return worst if worst and feeding[worst] > ROUNDING_DRIFT else INTERPRET

    def problem(
        self, text: str, networks: Sequence[str], budget: Mapping[str, float], **more: Any
    ) -> Problem:
        """A problem with something that `networks` feed, on the photo that has this drift."""
        drifted = [stage for stage, drift in self.inputs.items() if drift > ROUNDING_DRIFT]
        return Problem(text, self.first_diverged(networks, budget), drifted, networks, **more)


def _sample(tensor: NDArray[Any], stage: str, is_network: bool) -> Sample:
    places = np.arange(min(SAMPLE_SIZE, tensor.size), dtype=np.int64) * _STRIDE % tensor.size
    return Sample(stage, is_network, tensor.shape, tensor.flat[places].astype(np.float32))


def _drift(reference: Sample, device: Sample) -> float:
    if reference.shape != device.shape:
        return 1.0
    error = np.sqrt(np.mean(np.square(device.values - reference.values, dtype=np.float64)))
    # A blank photo has no spread, and its rounding is no drift.
    spread = max(float(reference.values.std()), 0.01 * float(np.abs(reference.values).max()), 0.01)
    if reference.is_network:  # nor has a healthy eye's lesion map, which is flat and far below its cut-off
        spread = max(spread, FLAT_SHARE * abs(float(reference.values.mean())))
    return float(np.fmin(error / spread, 1.0))
