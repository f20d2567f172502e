"""Bundles side by side: size, latency and test scores. python benchmarks/shrinking.py BUNDLE..."""

import sys
from collections.abc import Callable
from pathlib import Path

from harness import DATA, alternate

from edgeretina import Screener
from edgeretina_runtime.evaluation.evaluate import evaluate

PHOTO = DATA / "cameras" / "odir_1885_left.jpg"
SETS = ("odir", "drive", "hrf")


def networks_alone(screener: Screener) -> Callable[[], object]:
    tensors = screener.trace(PHOTO)[1]
    graphs = [graph for graph in screener.bundle.manifest.graphs if graph.stage == "network"]
    return lambda: screener.pipeline.run(graphs, tensors)


def main(folders: list[str]) -> None:
    screeners = {Path(folder).name: Screener(folder, "onnxruntime", threads=1) for folder in folders}
    calls = {f"{name} networks": networks_alone(screener) for name, screener in screeners.items()}
    calls |= {name: lambda screener=screener: screener.screen(PHOTO) for name, screener in screeners.items()}
    seconds = alternate(calls, 21)

    print("| Bundle | MB | Networks, R50 | Whole, R50 | ODIR | DRIVE Dice | HRF Dice | Class AUCs |")
    print("| --- " * 8 + "|")
    for name, screener in screeners.items():
        odir, *vessels = evaluate(screener, [DATA / each / "manifest.csv" for each in SETS], "test").values()
        cells = [
            f"{sum(map(len, screener.bundle.files.values())) / 1e6:.1f}",
            *(f"{seconds[key] / seconds['R50']:.2f}" for key in (f"{name} networks", name)),
            f"{odir['by_patient']['odir']['score']:.4f}",
            *("{artery_dice:.4f} / {vein_dice:.4f}".format(**each["vessels"]) for each in vessels),
            " ".join(f"{each['auc']:.3f}" for each in odir["by_patient"]["classes"].values()),
        ]
        print("", name, *cells, "", sep=" | ", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
