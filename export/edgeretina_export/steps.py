"""The fundus examination as a list of steps, from which come both the graphs and the reference."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, get_type_hints

import torch
from torch import Tensor, nn

from edgeretina_runtime.bundle import Graph, Manifest
from edgeretina_runtime.measurements.catalogue import FROM_THE_GRAPH
from edgeretina_training.pipeline import graphs
from edgeretina_training.pipeline.calibre import MEASUREMENT_REASONS
from edgeretina_training.pipeline.checks import Checklist, Margin
from edgeretina_training.pipeline.field import WORKING_SIZE_PX
from edgeretina_training.pipeline.landmarks import EYES
from edgeretina_training.pipeline.outcome import OUTCOMES, explanations
from edgeretina_training.pipeline.quality import FUNDUS
from edgeretina_training.pipeline.refusals import REFUSALS, check_pixels
from edgeretina_training.tasks.diseases import Settings

# Each network's input and outputs. Its name is also its training task's.
NETWORKS = {
    "survey": ("survey_view", ["verdict_maps", "landmark_maps"]),
    "vessels": ("vessel_view", ["vessel_logits"]),
    "disc": ("disc_view", ["disc_logits"]),
    "diseases": ("disease_view", ["disease_maps"]),
}
_SURVEY = ["check_pixels", "prepare", "survey", "interpret_survey"]
_VESSELS = ["prepare_vessels", "vessels"]
_DISC = ["prepare_disc", "disc", "interpret_disc"]
TASKS = {
    "quality": _SURVEY,
    "diseases": [
        *_SURVEY,
        *_VESSELS,
        "check_vessels",
        "prepare_diseases",
        "diseases",
        "pool_diseases",
        "interpret_diseases",
    ],
    "vessels": [*_SURVEY, *_VESSELS, "interpret_vessels"],
    "landmarks": [*_SURVEY, *_DISC],
    "measurements": [*_SURVEY, *_VESSELS, "interpret_vessels", *_DISC, "interpret_measurements"],
}
PER_PHOTO = ("photo_outcomes", "photo_sides", "photo_eyes_seen", "photo_probabilities", "photo_flags")
NEVER = 2.0  # a threshold that no probability reaches
# Blur, haze, shadow and glare on healthy validation photos raise `cataract`, and hardly ever these. Nothing
# is known of a user's own classes, so they do not refer on a spoiled photo.
DISTINCT_FROM_FAULTS = (
    *(
        "diabetic_retinopathy",
        "referable_dr",
        "glaucoma",
        "amd",
        "hypertensive_retinopathy",
        "myopia",
        "other",
    ),
)


@dataclass(frozen=True)
class Step:
    graph: Graph
    function: Callable[..., Any] | None  # None for a network that comes ready-made from another bundle
    free_axes: dict[str, list[int]] = field(default_factory=dict)  # of inputs whose size varies
    identity: str | None = None  # equal for two steps that compute the same; a network has none


def fundus_steps(networks: Mapping[str, nn.Module], diseases: Settings) -> list[Step]:
    def network(name: str, only_if: str | None = "is_fundus") -> Step:
        return network_step(name, networks.get(name), only_if)

    classes = diseases.classes
    per_pixel = {name: [0] for name in graphs.VotedVessels._fields if name.startswith("skeleton_")}
    return [
        graph_step(check_pixels, only_if=None, free_axes={"photo": [0, 1]}),
        graph_step(graphs.prepare, only_if=None, free_axes={"photo": [0, 1]}),
        network("survey", only_if=None),
        graph_step(graphs.interpret_survey, only_if=None),
        graph_step(graphs.prepare_disc),
        network("disc"),
        graph_step(graphs.interpret_disc),
        graph_step(graphs.prepare_diseases, size_px=diseases.size_px),
        network("diseases"),
        graph_step(graphs.prepare_vessels),
        network("vessels"),
        graph_step(graphs.interpret_vessels),
        graph_step(graphs.interpret_measurements, free_axes=per_pixel | {"skeleton_junctions": [1]}),
        graph_step(graphs.pool_diseases, classes=classes, single_label=diseases.single_label),
        graph_step(graphs.check_vessels),
        graph_step(graphs.interpret_diseases, classes=classes, checklist=FUNDUS),
        graph_step(
            graphs.patient, only_if=None, free_axes={name: [0] for name in PER_PHOTO}, classes=classes
        ),
        graph_step(graphs.interpret_masks, only_if=None),
    ]


def fundus_manifest(steps: Sequence[Step], classes: Sequence[str]) -> Manifest:
    settings = {
        "min_quality": 0.4,  # no gradable EyePACS validation photo scores under 0.8
        "min_vessel_fraction": 0.01,
        **deciding_settings(classes),
    }
    labels = shared_labels(classes, FUNDUS) | {
        "margins": margin_labels(
            survey_margins=graphs.SURVEY_MARGINS,
            vessel_margins=graphs.VESSEL_MARGINS,
            disc_margins=graphs.DISC_MARGINS,
            measurement_margins=graphs.MEASUREMENT_MARGINS,
        ),
        "measurements": [{"name": name, "unit": meaning.unit} for name, meaning in FROM_THE_GRAPH.items()],
        "measurement_reasons": list(MEASUREMENT_REASONS),
    }
    return Manifest(
        "fundus", "float32", WORKING_SIZE_PX, [step.graph for step in steps], TASKS, settings, labels
    )


def deciding_settings(classes: Sequence[str]) -> dict[str, Any]:
    """Cautious, until calibration replaces them."""
    is_disease = [name != "normal" for name in classes]
    return {
        "calibration_scale": [1.0] * len(classes),
        "calibration_bias": [0.0] * len(classes),
        "thresholds": [0.05 if disease else NEVER for disease in is_disease],
        "refers": [float(disease) for disease in is_disease],
        "min_normal": 0.5,
        "confident": 0.5,
        "confident_if_spoiled": [0.7 if name in DISTINCT_FROM_FAULTS else NEVER for name in classes],
    }


def shared_labels(classes: Sequence[str], checklist: Checklist) -> dict[str, Any]:
    return {
        "outcomes": list(OUTCOMES),
        "eyes": list(EYES),
        "diseases": list(classes),
        "reasons": list(checklist.faults),
        "advice": {name: fault.advice for name, fault in checklist.faults.items()},
        "refusals": [None, *REFUSALS.values()],
        "explanations": [*checklist.explanations(), *explanations(classes)],
    }


def margin_labels(**groups: Mapping[str, Margin]) -> dict[str, Any]:
    return {
        tensor: {name: asdict(margin) for name, margin in group.items()} for tensor, group in groups.items()
    }


def network_step(name: str, network: nn.Module | None, only_if: str | None) -> Step:
    view, outputs = NETWORKS[name]
    return Step(Graph(name, f"{name}.onnx", "network", [view], outputs, only_if), network)


def graph_step(
    function: Callable[..., Any],
    only_if: str | None = "is_fundus",
    free_axes: dict[str, list[int]] | None = None,
    **constants: Any,
) -> Step:
    """The function's arguments name the graph's inputs, and its named tuple's fields the outputs."""
    name = function.__name__
    inputs = [argument for argument in inspect.signature(function).parameters if argument not in constants]
    outputs = list(get_type_hints(function)["return"]._fields)
    stage = "prepare" if name.startswith("prepare") else "interpret"
    graph = Graph(name, f"{name}.onnx", stage, inputs, outputs, only_if)

    def with_byte_flags(*tensors: Tensor) -> tuple[Tensor, ...]:
        """ONNX Runtime's Swift binding has no bool tensor, so none passes between graphs."""
        found = function(*tensors, **constants)
        return tuple(each.byte() if each.dtype == torch.bool else each for each in found)

    return Step(graph, with_byte_flags, free_axes or {}, f"{function.__module__}.{name}({constants})")
