"""HMT-Net, which makes a bundle of its own. It is named `diseases`, so that every command takes it."""

import cv2
import numpy as np
from numpy.typing import NDArray

from edgeretina_training.graphs.steps import conjunctiva
from edgeretina_training.tasks.conjunctiva import Settings

from .diseases import deciding
from .photo import ANY_SIZE, CHECK_PIXELS, photo_labels, quality_output
from .spec import NetworkSpec, graph_step


def spec(settings: Settings) -> NetworkSpec:
    network = NetworkSpec(
        "diseases",
        before=[
            CHECK_PIXELS,
            graph_step(
                conjunctiva.prepare,
                only_if=None,
                free_axes=ANY_SIZE,
                size_px=settings.size_px,
                colour_ratios=settings.colour_ratios,
            ),
            graph_step(conjunctiva.interpret_quality, only_if=None),
        ],
        sees="disease_view",
        gives=["disease_maps"],
        after=[graph_step(conjunctiva.pool_diseases, only_if=None)],
        outputs=[quality_output([])],
        only_if=None,
        settings={"quality_limits": settings.quality_limits},
        labels=photo_labels(conjunctiva.CONJUNCTIVA),
        margins={"quality_margins": conjunctiva.QUALITY_MARGINS},
    )
    return deciding(network, settings.classes, conjunctiva.CONJUNCTIVA, conjunctiva.patient)


def drawn_conjunctiva(seed: int = 0) -> NDArray[np.uint8]:
    """A pink crescent with vessels, on black. It is the golden photo, so no patient's is needed."""
    random = np.random.default_rng(seed)
    tones = random.normal([215, 135, 135], 10, (3, 5, 3)).astype(np.uint8)
    pixels = cv2.resize(tones, (320, 130))
    for _ in range(50):
        path = random.uniform([0, 30], [320, 110]) + random.normal([0, 4], 3, (8, 2)).cumsum(0)
        cv2.polylines(pixels, [path.astype(np.int32)], False, (185, 85, 95), 1, cv2.LINE_AA)
    crescent = cv2.ellipse(np.zeros_like(pixels), (160, 0), (158, 125), 0, 0, 180, (1, 1, 1), -1)
    cv2.ellipse(crescent, (160, 0), (158, 75), 0, 0, 180, (0, 0, 0), -1)
    return np.asarray(pixels * crescent, np.uint8)
