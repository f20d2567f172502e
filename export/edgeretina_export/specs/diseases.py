"""The disease network, and the deciding steps that it shares with any network that replaces it."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from edgeretina_runtime.bundle.outputs import Output
from edgeretina_runtime.datasets.diagnoses import CLASSES
from edgeretina_training.graphs.checks import Checklist
from edgeretina_training.graphs.outcome import NEVER, URGENT, explanations
from edgeretina_training.graphs.patient import PATIENT_RULES, PatientRule
from edgeretina_training.graphs.quality import FUNDUS
from edgeretina_training.graphs.steps import diseases
from edgeretina_training.tasks.diseases import Settings

from .spec import NetworkSpec, Step, graph_step

# Blur, haze, shadow and glare on healthy photos raise our `cataract` and `other`, and hardly ever these.
DISTINCT_FROM_FAULTS = sorted(CLASSES - {"normal", "cataract", "media_opacity", "other"})
# Haze can pass for a pale disc, and an urgent disease is worth a few more false alarms.
CONFIDENT_IF_SPOILED = {"glaucoma": 0.85} | dict.fromkeys(URGENT, 0.5)


def spec(settings: Settings, others: Sequence[NetworkSpec] = ()) -> NetworkSpec:
    """It weighs the signs of `others`, which are the bundle's networks in their running order."""
    classes = settings.classes
    signs = {
        tensor: group
        for other in others
        for tensor, group in other.signs.items()
        if any({*each.diseases} & {*classes} for each in group)
    }
    view = graph_step(
        diseases.prepare_diseases, size_px=settings.size_px, colour_weight=settings.colour_weight
    )
    pool = graph_step(
        diseases.pool_diseases,
        renamed={"disease_logits": "network_logits"} if signs else None,
        classes=classes,
        single_label=settings.single_label,
    )
    network = NetworkSpec("diseases", [view], "disease_view", ["disease_maps"], [pool], outputs=[])
    if signs:
        listed = [asdict(sign) for group in signs.values() for sign in group]
        network = replace(
            network,
            after=[pool, graph_step(diseases.weigh_signs, more_inputs=list(signs))],
            settings={"sign_weights": [[0.0] * len(listed) for _ in classes]},  # until `calibrate` fits them
            labels={"signs": listed},
        )
    behind = {
        name
        for other in others
        if signs.keys() & other.signs.keys()
        for each in other.outputs
        for name in each.networks
    }
    informing = [other.name for other in others if other.name in behind]
    return deciding(network, classes, distinct_from_faults=DISTINCT_FROM_FAULTS, informing=informing)


def deciding(
    network: NetworkSpec,
    classes: Sequence[str],
    checklist: Checklist = FUNDUS,
    patient: Callable[..., Any] = diseases.patient,
    patient_rules: Sequence[PatientRule] = PATIENT_RULES,
    distinct_from_faults: Sequence[str] = (),
    informing: Sequence[str] = (),
) -> NetworkSpec:
    """Adds the steps that decide the outcome to `network`, whose last step must give `disease_logits`.

    On a photo whose fault can mimic disease, only the classes in `distinct_from_faults` can refer.
    `informing` names the other networks that the logits depend on.
    """
    decide = graph_step(
        diseases.interpret_diseases, only_if=network.only_if, classes=classes, checklist=checklist
    )
    scores = Output(
        "diseases",
        "scores",
        "probabilities",
        tasks=["diseases"],
        networks=[*informing, "diseases"],
        tolerance="probability",
        names=list(classes),
        summary="disease_logits",
        keys=["diseases"],
        figures=["probability"],
    )
    # Cautious defaults, used until `calibrate` fits them.
    settings = {
        "calibration_scale": [1.0] * len(classes),
        "calibration_bias": [0.0] * len(classes),
        "thresholds": [NEVER if name == "normal" else 0.05 for name in classes],
        "refers": [float(name != "normal") for name in classes],
        "min_normal": 0.5,
        "confident": 0.5,
        "confident_if_spoiled": [
            CONFIDENT_IF_SPOILED.get(name, 0.7) if name in distinct_from_faults else NEVER for name in classes
        ],
    }
    labels = {
        "diseases": list(classes),
        "explanations": [*checklist.explanations(), *explanations(classes)],
        "patient_explanations": [rule.explanation for rule in patient_rules],
    }
    return replace(
        network,
        after=[*network.after, decide],
        outputs=[*network.outputs, scores],
        on_request=[_patient_step(patient, classes)],
        settings=network.settings | settings,
        labels=network.labels | labels,
    )


def _patient_step(patient: Callable[..., Any], classes: Sequence[str]) -> Step:
    two_photos: dict[str, Any] = {
        **dict.fromkeys(("photo_outcomes", "photo_sides", "photo_eyes_seen"), np.array([1, 2], np.int32)),
        **dict.fromkeys(("photo_probabilities", "photo_flags"), np.zeros((2, len(classes)), np.float32)),
    }
    any_count = {name: [0] for name in two_photos}
    return graph_step(patient, only_if=None, free_axes=any_count, examples=two_photos, classes=classes)
