"""A whole screening on one thread, from the file to `to_dict()`, for each camera file and each interface."""

import statistics
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from harness import DATA, alternate, print_table

import numpy as np
from PIL import Image

from edgeretina import Screener
from edgeretina_runtime.latency.cold_start import time_cold_start

SOURCE = DATA / "cameras" / "odir_683_right.jpg"
SIZES = {"1 MP": (1228, 814), "12 MP": (4256, 2820)}


def main() -> None:
    screener = Screener(backend="onnxruntime", threads=1)

    def screen(photo: Any, tasks: list[str] | None = None) -> object:
        return screener.screen(photo, tasks).to_dict()

    print("| Camera file | MP | ms | R50 |\n| --- | --- | --- | --- |")
    ratios = []
    for photo in sorted((DATA / "cameras").iterdir()):
        medians, result = alternate({"ours": partial(screen, photo)}, 7), screener.screen(photo)
        assert result.vessels, f"{photo} stopped early"
        ratios.append(medians["ours"] / medians["R50"])
        megapixels = result.width * result.height / 1e6
        print(f"| {photo.name} | {megapixels:.1f} | {1000 * medians['ours']:.1f} | {ratios[-1]:.2f} |")
    print(f"Median {statistics.median(ratios):.2f} R50, from {min(ratios):.2f} to {max(ratios):.2f}\n")

    with tempfile.TemporaryDirectory() as scratch:
        calls = {}
        for name, size in SIZES.items():
            path = Path(scratch, f"{name}.jpg")
            Image.open(SOURCE).resize(size, Image.Resampling.LANCZOS).save(path, quality=90)
            pixels = np.asarray(Image.open(path))
            calls |= {
                f"{name}, path": partial(screen, path),
                f"{name}, bytes": partial(screen, path.read_bytes()),
                f"{name}, array": partial(screen, pixels),
                f"{name}, array to vessel mask": partial(vessel_mask, screener, pixels),
                f"{name}, array, quality alone": partial(screen, pixels, ["quality"]),
            }
        print_table(alternate(calls, 21))
        tasks = list(screener.bundle.manifest.tasks)
        start = partial(
            time_cold_start, str(Path(scratch, "1 MP.jpg")), tasks, backend="onnxruntime", threads=1
        )
        print_table(alternate({"a new process, to its first result and its exit": start}, 7))


def vessel_mask(screener: Screener, pixels: Any) -> object:
    vessels = screener.screen(pixels, ["vessels"]).vessels
    return vessels and vessels.mask


if __name__ == "__main__":
    main()
