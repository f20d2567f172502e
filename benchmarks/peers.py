"""The shipped bundle beside its float32 forms and the papers' networks.

python benchmarks/peers.py [BUNDLE...] also times each BUNDLE's networks. The papers' networks are
untrained, which costs the same.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import DATA, alternate, print_table

import numpy as np
import torch

from edgeretina import Screener
from edgeretina_export.specs.examination import Examination
from edgeretina_export.specs.spec import Step
from edgeretina_export.specs.trace import move_weights_out, trace, trace_all
from edgeretina_runtime.backends.interface import Graph
from edgeretina_runtime.backends.onnx_cpu import load_model
from edgeretina_runtime.bundle.folder import Bundle
from edgeretina_training.recipes.recipe import read_recipe, with_changes
from edgeretina_training.tasks import task_for

PHOTO = DATA / "cameras" / "odir_1885_left.jpg"
RUNS = sorted(Path(__file__).parents[1].glob("training/pretrained/*/"))
PAPERS = {
    "retinal-vit": (224, []),
    "multiloss-segnet": (768, ["decoder_widths=[256, 128, 64]"]),
    "hmt-net": (224, []),
}


def papers_network(recipe: str, side_px: int, changes: list[str]) -> Callable[[], object]:
    network = task_for(with_changes(read_recipe(recipe), changes)).network(pretrained=False).eval()
    feed = {"disease_view": np.random.default_rng(0).normal(size=(1, 3, side_px, side_px)).astype(np.float32)}
    print(f"{recipe}: {4 * sum(weight.numel() for weight in network.parameters()) / 1e6:.1f} MB in float32")
    model = trace(Step(Graph("network", "", "network", list(feed), ["maps"]), network), feed)
    del network
    weights = next(iter(move_weights_out(model, "network").values()), None)
    return partial(load_model(model.SerializeToString(), "network", 1, weights), feed)


def networks_of(folder: str | None) -> dict[str, Callable[[], object]]:
    screener = Screener(folder, "onnxruntime", threads=1)
    manifest, tensors = screener.bundle.manifest, screener.trace(PHOTO)[1]
    return {
        f"{Path(folder or 'shipped').name}: {graph.name}": partial(screener.pipeline.run, [graph], tensors)
        for graph in manifest.graphs
        if graph.stage == "network" and graph.name in ("vessels", "diseases")
    }


def main(folders: list[str]) -> None:
    torch.set_num_threads(1)
    examination = Examination.from_runs(RUNS)
    reference = examination.reference()
    models = trace_all(examination.steps, reference, examination.photo)
    files = {f"{name}.onnx": model.SerializeToString() for name, model in models.items()}
    screeners = {
        "Whole: PyTorch float32": reference,
        "Whole: ONNX float32": Screener(Bundle(examination.draft.manifest, files), "onnxruntime", threads=1),
        "Whole: shipped": Screener(backend="onnxruntime", threads=1),
    }
    calls = {name: partial(screener.screen, PHOTO) for name, screener in screeners.items()}
    for folder in (None, *folders):
        calls |= networks_of(folder)
    calls |= {f"{name}, full size": papers_network(name, *shape) for name, shape in PAPERS.items()}
    print_table(alternate(calls, 5))


if __name__ == "__main__":
    main(sys.argv[1:])
