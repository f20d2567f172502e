"""The disc network: the outlines of the disc and the cup, in a crop that the survey places."""

from dataclasses import replace
from functools import partial

from edgeretina_runtime.bundle.outputs import Output
from edgeretina_runtime.drawing.colours import COLOURS
from edgeretina_training.graphs.steps import disc
from edgeretina_training.tasks.disc import Settings

from .spec import NetworkSpec, Sign, graph_step

TASKS = ["landmarks", "measurements"]


def spec(settings: Settings) -> NetworkSpec:
    output = partial(
        Output, tasks=TASKS, networks=["survey", "disc"], only_if="disc_found", doubt="disc_belief"
    )
    network = NetworkSpec(
        "disc",
        before=[graph_step(disc.prepare_disc)],
        sees="disc_view",
        gives=["disc_logits"],
        after=[graph_step(disc.interpret_disc)],
        outputs=[
            output(
                "disc",
                "mask",
                "disc_mask",
                tolerance="disc_dice",
                names=["disc", "cup"],
                keys=["disc"],
                box="disc_box",
                planes="disc_map",
                style="outline",
                colours=[list(COLOURS[name]) for name in ("disc", "cup")],
                figures=["disc_dice"],
            ),
            output(
                "disc_center",
                "point",
                "disc_center",
                tolerance="fovea",
                unit="pixels",
                keys=["disc", "center"],
            ),
            output(
                "disc_diameter",
                "value",
                "disc_diameter_px",
                tolerance="disc_dice",
                unit="pixels",
                keys=["disc", "diameter_px"],
            ),
            output(
                "cup_to_disc_ratio",
                "value",
                "cup_to_disc_ratio",
                tolerance="cup_to_disc_ratio",
                unit="ratio",
                keys=["disc", "cup_to_disc_ratio"],
            ),
        ],
        margins={"disc_margins": disc.DISC_MARGINS},
    )
    if not settings.glaucoma:
        return network
    return replace(
        network,
        gives=[*network.gives, "glaucoma_maps"],
        after=[*network.after, graph_step(disc.read_disc_signs)],
        signs={"disc_signs": [Sign("disc_glaucoma", ["glaucoma"]), Sign("cup_to_disc_ratio", ["glaucoma"])]},
    )
