"""Running a device as a reference was run, and comparing the two."""

from __future__ import annotations

import platform
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import onnxruntime
import PIL

from ..backends import Runner
from ..bundle import Graph
from ..errors import PhotoError
from ..photo import Photo, PhotoSource, read_photo
from ..pipeline import Pipeline
from ..screener import Screener
from .answers import Answers, capture
from .budget import with_changes
from .compare import Verdict, compare


@dataclass(frozen=True)
class Recording:
    """How a reference's answers were made."""

    settings: dict[str, Any]
    classes: list[str]
    networks: dict[str, dict[str, Any]]  # each one's `weights_sha256`, and the backend that it was `run_by`
    machine: dict[str, Any]


def describe_machine(screener: Screener) -> dict[str, Any]:
    import cv2

    return {
        "backend": screener.backend,
        "system": platform.system(),
        "processor": platform.machine(),
        "python": platform.python_version(),
        "numpy": np.__version__,
        "opencv": cv2.__version__,
        "pillow": PIL.__version__,
        "onnxruntime": onnxruntime.__version__,
    }


def replay(
    screener: Screener,
    recording: Recording,
    cases: Iterable[tuple[Answers, PhotoSource]],
    changes: Iterable[str] = (),
    answer: Callable[[Screener, Photo], Answers] = capture,
) -> Verdict:
    """`cases` holds each recorded answer with its photo. `changes` are to the bundle's budget."""
    manifest = screener.bundle.manifest
    budget = with_changes(manifest.parity_budget, changes)
    failures = []
    # The recorded settings, so that recalibrating a bundle voids no reference.
    settings = manifest.settings | recording.settings

    def pairs() -> Iterator[tuple[Answers, Answers]]:
        bundle = replace(screener.bundle, manifest=replace(manifest, settings=settings))
        device = Screener(bundle, _SameRunners(screener.pipeline))
        for reference, photo in cases:
            stage = "decode"
            try:
                decoded = read_photo(photo, manifest.working_size_px, reference.source)
                stage = "network"
                yield reference, answer(device, decoded)
            except PhotoError as error:
                failures.append((f"The reference has an answer, but here {error}".removesuffix("."), stage))

    if recording.classes == manifest.labels.get("diseases"):
        verdict = compare(pairs(), screener.pipeline, settings, budget)
        for problem, stage in failures:
            verdict.blame(problem, stage, stage)
        verdict.notes += _differences(recording, manifest.settings, manifest.training)
    else:
        verdict = Verdict(budget)
        problem = (
            f"The reference has the classes {recording.classes}, and the bundle "
            f"{manifest.labels.get('diseases')}. Record from the runs that the bundle was exported from"
        )
        verdict.blame(problem, "diseases", "the diseases network")
    device = {"bundle_sha256": screener.bundle.sha256, "precision": manifest.precision}
    verdict.context = {"reference": asdict(recording), "device": describe_machine(screener) | device}
    return verdict


def _differences(recording: Recording, settings: Mapping[str, Any], training: Mapping[str, Any]) -> list[str]:
    notes = []
    if changed := [name for name, value in settings.items() if recording.settings.get(name, value) != value]:
        notes.append(
            f"The bundle's settings differ from the reference's: {', '.join(changed)}. Both sides were run "
            "with the reference's, so this checks the device and the networks, but not those settings."
        )
    for name, network in recording.networks.items():
        if network["weights_sha256"] != training.get(name, {}).get("weights_sha256"):
            notes.append(f"The reference's {name} weights are not those that the bundle was exported from.")
        if not network["run_by"].startswith("pytorch"):
            notes.append(f"The reference's {name} network came from a bundle, and was not run by PyTorch.")
    return notes


class _SameRunners:
    """A backend that lends a pipeline's runners, so that what is checked is what will screen."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self.name = pipeline.backend.name

    def load(self, graph: Graph) -> Runner:
        return self.pipeline.runner(graph)

    def close(self) -> None:
        """The runners stay their owner's."""
