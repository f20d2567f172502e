"""The vessel network: arteries and veins, the vote on them, and the measurements."""

import numpy as np

from edgeretina_runtime.bundle.outputs import Output
from edgeretina_runtime.drawing.colours import COLOURS
from edgeretina_runtime.measurements.catalogue import FROM_THE_GRAPH, KINDS
from edgeretina_training.graphs.calibre import MEASUREMENT_REASONS
from edgeretina_training.graphs.field import WORKING_SIZE_PX
from edgeretina_training.graphs.steps import measurements, vessels
from edgeretina_training.tasks.vessels import Settings

from .lesions import with_lesions
from .spec import NetworkSpec, graph_step


def spec(settings: Settings) -> NetworkSpec:
    per_pixel = {name: [0] for name in vessels.VotedVessels._fields if name.startswith("skeleton_")}
    blank_masks = {"mask_planes": np.zeros((6, WORKING_SIZE_PX, WORKING_SIZE_PX), np.uint8)}
    mask = Output(
        "vessels",
        "mask",
        "vessel_mask",
        tasks=["vessels", "measurements"],
        networks=["vessels"],
        tolerance="dice",
        names=list(KINDS),
        summary="vessel_fraction",
        keys=["vessels"],
        box="field_box",
        planes="vessel_map",
        style="fill",
        colours=[list(COLOURS[kind]) for kind in KINDS],
        figures=[f"{kind}_dice" for kind in KINDS],
    )
    avr = Output(
        "avr",
        "value",
        "measurement_values",
        tasks=["measurements"],
        networks=["survey", "disc", "vessels"],
        tolerance="avr",
        unit="ratio",
        index=list(FROM_THE_GRAPH).index("avr"),
        unless="measurement_reasons",
        keys=["measurements", "avr", "value"],
        doubt="disc_belief",
    )
    network = NetworkSpec(
        "vessels",
        before=[graph_step(vessels.prepare_vessels)],
        sees="vessel_view",
        gives=["vessel_logits"],
        after=[
            graph_step(vessels.check_vessels),
            graph_step(vessels.interpret_vessels),
            graph_step(
                measurements.interpret_measurements, free_axes=per_pixel | {"skeleton_junctions": [1]}
            ),
        ],
        outputs=[mask, avr],
        on_request=[graph_step(measurements.interpret_masks, only_if=None, examples=blank_masks)],
        settings={"min_vessel_fraction": 0.01},
        labels={
            "measurements": [
                {"name": name, "unit": meaning.unit} for name, meaning in FROM_THE_GRAPH.items()
            ],
            "measurement_reasons": list(MEASUREMENT_REASONS),
        },
        margins={
            "vessel_margins": vessels.VESSEL_MARGINS,
            "measurement_margins": measurements.MEASUREMENT_MARGINS,
        },
    )
    return with_lesions(network) if settings.lesions else network
