"""The checks on the photo, which fundus and conjunctiva bundles share."""

from typing import Any

from edgeretina_runtime.bundle.outputs import Output
from edgeretina_training.graphs.checks import Checklist
from edgeretina_training.graphs.landmarks import EYES
from edgeretina_training.graphs.outcome import OUTCOMES
from edgeretina_training.graphs.steps.refusals import REFUSALS, check_pixels

from .spec import graph_step

ANY_SIZE = {"photo": [0, 1]}
CHECK_PIXELS = graph_step(check_pixels, only_if=None, free_axes=ANY_SIZE)


def quality_output(networks: list[str]) -> Output:
    return Output(
        "quality",
        "value",
        "quality_score",
        ["quality"],
        networks,
        tolerance="quality",
        keys=["quality", "score"],
    )


def photo_labels(checklist: Checklist) -> dict[str, Any]:
    return {
        "outcomes": list(OUTCOMES),
        "eyes": list(EYES),
        "reasons": list(checklist.faults),
        "advice": {name: fault.advice for name, fault in checklist.faults.items()},
        "refusals": [None, *REFUSALS.values()],
    }
