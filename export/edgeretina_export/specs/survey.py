"""The survey network, which always runs: the photo's quality, and where its disc and fovea are."""

from edgeretina_runtime.bundle.outputs import Output
from edgeretina_runtime.drawing.colours import COLOURS
from edgeretina_training.graphs.quality import FUNDUS
from edgeretina_training.graphs.steps import survey, viewfinder
from edgeretina_training.tasks.survey import Settings

from .disc import TASKS as LANDMARK_TASKS
from .photo import ANY_SIZE, CHECK_PIXELS, photo_labels, quality_output
from .spec import NetworkSpec, graph_step


def spec(settings: Settings) -> NetworkSpec:
    fovea = Output(
        "fovea",
        "point",
        "fovea",
        tasks=LANDMARK_TASKS,
        networks=["survey"],
        tolerance="fovea",
        unit="pixels",
        only_if="fovea_found",
        keys=["fovea"],
        colours=[list(COLOURS["fovea"])],
        doubt="fovea_belief",
    )
    return NetworkSpec(
        "survey",
        before=[CHECK_PIXELS, graph_step(survey.prepare, only_if=None, free_axes=ANY_SIZE)],
        sees="survey_view",
        gives=["verdict_maps", "landmark_maps"],
        after=[graph_step(survey.interpret_survey, only_if=None)],
        outputs=[quality_output(["survey"]), fovea],
        only_if=None,
        on_request=[
            graph_step(viewfinder.prepare_frame, only_if=None, free_axes=ANY_SIZE),
            graph_step(viewfinder.tint_frame, only_if="frame_is_grey"),
            graph_step(viewfinder.interpret_frame, only_if=None),
        ],
        settings={"min_quality": 0.4},  # no gradable EyePACS validation photo scores under 0.8
        labels=photo_labels(FUNDUS) | {"frame_advice": list(viewfinder.ADVICE.values())},
        margins={"survey_margins": survey.SURVEY_MARGINS},
    )
