"""Running a device as a reference was run, and comparing the two."""

from __future__ import annotations

import platform
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import onnxruntime
import PIL

from ..backends.interface import Tensors
from ..backends.onnx_cpu import OnnxRuntimeBackend
from ..bundle.pipeline import Pipeline
from ..errors import PhotoError
from ..photo import PhotoSource, read_photo
from ..results.examine import Stated, examine
from .answers import Answers
from .blame import Problem
from .budget import with_changes
from .compare import Verdict, compare


@dataclass(frozen=True)
class Recording:
    """How a reference's answers were made."""

    settings: dict[str, Any]
    classes: list[str]
    networks: dict[str, dict[str, Any]]  # each one's `weights_sha256`, and the backend that it was `run_by`
    machine: dict[str, Any]


def describe_machine(pipeline: Pipeline) -> dict[str, Any]:
    import cv2

    return {
        "backend": pipeline.backend.name,
        "system": platform.system(),
        "processor": platform.machine(),
        "python": platform.python_version(),
        "numpy": np.__version__,
        "opencv": cv2.__version__,
        "pillow": PIL.__version__,
        "onnxruntime": onnxruntime.__version__,
    }


def replay(
    pipeline: Pipeline,
    recording: Recording,
    cases: Iterable[tuple[Answers, PhotoSource]],
    changes: Iterable[str] = (),
    traced: Tensors | None = None,
) -> Verdict:
    """`cases` holds each recorded answer with its photo. `changes` are to the bundle's budget.

    `traced`, if given, receives the device's tensors.
    """
    manifest = pipeline.manifest
    budget = with_changes(manifest.parity_budget, changes)
    failures: list[Problem] = []
    # Run with the recorded settings, so that a reference stays valid after the bundle is recalibrated.
    settings = manifest.settings | recording.settings

    def pairs() -> Iterator[tuple[Answers, Answers]]:
        for reference, photo in cases:
            try:
                decoded = read_photo(photo, manifest.working_size_px, reference.source)
                result, tensors = examine(pipeline, decoded, stated=Stated(settings=settings))
                if traced is not None:
                    traced.update(tensors)
                yield reference, Answers.from_trace(result, tensors, manifest)
            except PhotoError as error:
                failures.append(unanswered(error, pipeline))

    unshared = sorted(recording.networks.keys() ^ manifest.training.keys())
    if recording.classes == manifest.labels.get("diseases") and not unshared:
        verdict = compare(pairs(), pipeline, settings, budget)
        verdict.found = failures if failures and not verdict.photos else verdict.found + failures
        verdict.notes += _differences(recording, manifest.settings, manifest.training)
    else:
        verdict = Verdict(budget)
        network = unshared[0] if unshared else "diseases"
        problem = (
            f"The reference has the networks {sorted(recording.networks)} and the classes "
            f"{recording.classes}, and the bundle has {sorted(manifest.training)} and "
            f"{manifest.labels.get('diseases')}. "
            "Record from the runs that the bundle was exported from"
        )
        verdict.found.append(Problem(problem, network, networks=[network]))
    device = {"bundle_sha256": pipeline.bundle.sha256, "precision": manifest.precision}
    verdict.context = {"reference": asdict(recording), "device": describe_machine(pipeline) | device}
    return verdict


def unanswered(error: PhotoError, pipeline: Pipeline) -> Problem:
    """A photo that has no result here. Unless a network failed, its pixels were unreadable or refused."""
    named = [name for name in pipeline.manifest.training if f"the {name} network gave" in str(error)]
    text = f"The reference has an answer, but here {error}".removesuffix(".")
    return Problem(text, named[0] if named else "decode", networks=named)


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
        if network["run_by"] == OnnxRuntimeBackend.name:
            notes.append(f"The reference's {name} network came from a bundle, and was not run by PyTorch.")
    return notes
