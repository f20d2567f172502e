"""Learning curves as a picture."""

from pathlib import Path

from matplotlib.figure import Figure


def draw_curves(history: list[dict[str, float]], path: Path) -> None:
    figure = Figure(figsize=(10, 3.6), dpi=80, layout="constrained")
    training, validation = figure.subplots(1, 2)
    for name in dict.fromkeys(name for entry in history for name in entry if name != "step"):
        steps, values = zip(
            *((entry["step"], entry[name]) for entry in history if name in entry), strict=True
        )
        axes = training if name == "loss" else validation
        axes.plot(steps, values, marker=".", label=name)
        axes.legend(fontsize="small")
    training.set(title="Training", xlabel="step")
    validation.set(title="Validation", xlabel="step")
    figure.savefig(path)
