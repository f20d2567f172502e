"""A user's own network. It stands beside ours, or takes the disease network's place."""

import itertools

from edgeretina_runtime.bundle.outputs import Output
from edgeretina_runtime.drawing.colours import SPARE_COLOURS
from edgeretina_training.graphs.steps import imported
from edgeretina_training.tasks.imported import Settings

from .diseases import deciding
from .spec import NetworkSpec, graph_step


def spec(settings: Settings) -> NetworkSpec:
    name, classes = settings.name, settings.classes
    renamed = {part: f"{name}_{part}" for part in ("view", "logits", "scores", "mask", "map", "shares")}
    renamed |= {"prepare": f"prepare_{name}"} | dict.fromkeys(
        ("interpret_scores", "interpret_mask"), f"interpret_{name}"
    )
    prepare = graph_step(
        imported.prepare, renamed=renamed, size_px=settings.size_px, mean=settings.mean, std=settings.std
    )
    outputs = []
    if name == "diseases":
        interpret = graph_step(imported.pool_diseases, renamed=renamed, single_label=settings.single_label)
    elif settings.output == "scores":
        interpret = graph_step(imported.interpret_scores, renamed=renamed, single_label=settings.single_label)
        outputs = [Output(name, "scores", renamed["scores"], [name], [name], "probability", classes)]
    else:
        interpret = graph_step(imported.interpret_mask, renamed=renamed, has_background=settings.single_label)
        mask = Output(
            name,
            "mask",
            renamed["mask"],
            tasks=[name],
            networks=[name],
            tolerance="dice",
            names=classes,
            summary=renamed["shares"],
            floor_scale=0.025,  # its classes may be lesions
            box="field_box",
            planes=renamed["map"],
            colours=[
                list(colour) for colour in itertools.islice(itertools.cycle(SPARE_COLOURS), len(classes))
            ],
        )
        outputs = [mask]
    network = NetworkSpec(name, [prepare], renamed["view"], [renamed["logits"]], [interpret], outputs)
    return deciding(network, classes) if name == "diseases" else network
