"""An HMT-Net bundle's steps. Its one network is named `diseases`, so that every command takes it as it is."""

import cv2
import numpy as np
from numpy.typing import NDArray
from torch import nn

from edgeretina_runtime.bundle import Manifest
from edgeretina_training.pipeline import conjunctiva, graphs
from edgeretina_training.pipeline.refusals import check_pixels
from edgeretina_training.tasks.conjunctiva import Settings

from .steps import PER_PHOTO, Step, deciding_settings, graph_step, margin_labels, network_step, shared_labels

_QUALITY = ["check_pixels", "prepare", "interpret_quality"]
TASKS = {"quality": _QUALITY, "diseases": [*_QUALITY, "diseases", "pool_diseases", "interpret_diseases"]}


def conjunctiva_steps(network: nn.Module, settings: Settings) -> list[Step]:
    per_photo = {name: [0] for name in PER_PHOTO if name != "photo_eyes_seen"}
    return [
        graph_step(check_pixels, None, {"photo": [0, 1]}),
        graph_step(conjunctiva.prepare, None, {"photo": [0, 1]}, size_px=settings.size_px),
        graph_step(conjunctiva.interpret_quality, None),
        network_step("diseases", network, None),
        graph_step(conjunctiva.pool_diseases, None),
        graph_step(
            graphs.interpret_diseases, None, classes=settings.classes, checklist=conjunctiva.CONJUNCTIVA
        ),
        graph_step(conjunctiva.patient, None, per_photo),
    ]


def conjunctiva_manifest(steps: list[Step], settings: Settings) -> Manifest:
    return Manifest(
        "conjunctiva",
        "float32",
        conjunctiva.WORKING_SIZE_PX,
        [step.graph for step in steps],
        TASKS,
        {"quality_limits": settings.quality_limits, **deciding_settings(settings.classes)},
        shared_labels(settings.classes, conjunctiva.CONJUNCTIVA)
        | {"margins": margin_labels(quality_margins=conjunctiva.QUALITY_MARGINS)},
    )


def drawn_conjunctiva(seed: int = 0) -> NDArray[np.uint8]:
    """A pink crescent with vessels, on black. It is the golden photo, which must be nobody's."""
    random = np.random.default_rng(seed)
    tones = random.normal([215, 135, 135], 10, (3, 5, 3)).astype(np.uint8)
    pixels = cv2.resize(tones, (320, 130))
    for _ in range(50):
        path = random.uniform([0, 30], [320, 110]) + random.normal([0, 4], 3, (8, 2)).cumsum(0)
        cv2.polylines(pixels, [path.astype(np.int32)], False, (185, 85, 95), 1, cv2.LINE_AA)
    crescent = cv2.ellipse(np.zeros_like(pixels), (160, 0), (158, 125), 0, 0, 180, (1, 1, 1), -1)
    cv2.ellipse(crescent, (160, 0), (158, 75), 0, 0, 180, (0, 0, 0), -1)
    return np.asarray(pixels * crescent, np.uint8)
