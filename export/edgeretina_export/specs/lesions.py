"""Lesions, which are further outputs of the vessel network."""

from dataclasses import replace

from edgeretina_runtime.bundle.outputs import Output
from edgeretina_runtime.drawing.colours import COLOURS
from edgeretina_runtime.measurements.catalogue import LESION_KINDS
from edgeretina_training.graphs.steps.lesions import interpret_lesions

from .spec import NetworkSpec, Sign, graph_step

RETINOPATHY = ["diabetic_retinopathy", "referable_dr", "severe_dr"]
SIGNS = [
    Sign("microaneurysm_area", RETINOPATHY),
    Sign("haemorrhage_area", [*RETINOPATHY, "proliferative_dr", "vascular_occlusion"]),
    Sign("hard_exudate_area", [*RETINOPATHY, "macular_edema"]),
    Sign("soft_exudate_area", [*RETINOPATHY, "hypertensive_retinopathy"]),
    Sign("macular_exudate_area", ["macular_edema"]),
    Sign("lesion_peak", RETINOPATHY),
]


def with_lesions(network: NetworkSpec) -> NetworkSpec:
    mask = Output(
        "lesions",
        "mask",
        "lesion_mask",
        tasks=["lesions"],
        networks=[network.name],
        tolerance="dice",
        names=list(LESION_KINDS),
        summary="lesion_shares",
        counts="lesion_counts",
        keys=["lesions"],
        box="field_box",
        planes="lesion_map",
        style="fill",
        colours=[list(COLOURS[kind]) for kind in LESION_KINDS],
        figures=[f"{kind}_dice" for kind in LESION_KINDS],
        floor_scale=0.15,
    )
    return replace(
        network,
        gives=[*network.gives, "lesion_logits", "lesion_kind_logits"],
        after=[*network.after, graph_step(interpret_lesions)],
        outputs=[*network.outputs, mask],
        signs={"lesion_signs": SIGNS},
    )
