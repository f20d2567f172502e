"""The viewfinder: the time for a 640 x 480 frame on one thread, and how often it keeps the sharpest frame.

The sweeps are simulated from real photos. Their steps of blur are in `tests/sweeps.py`.
"""

import argparse
import itertools
import sys
from pathlib import Path

from harness import DATA, DEMO_PHOTO, alternate

import numpy as np
from numpy.typing import NDArray

from edgeretina import Screener, Viewfinder
from edgeretina_runtime.datasets.manifests import read_manifest
from edgeretina_runtime.photo import read_photo

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import sweeps

SETS = ("odir", "eyepacs", "idrid-grades", "hrf", "drive", "jsiec", "refuge", "hei-med", "chase")
EVERYTHING = {"noise": 5, "exposure": 0.3, "drift_px": 20, "blinks": 2}
CONDITIONS = {
    "Focus alone": {},
    "Noise of 5 levels": {"noise": 5},
    "Exposure within 30%": {"exposure": 0.3},
    "Drift within 20 px": {"drift_px": 20},
    "Two blinks": {"blinks": 2},
    "All four": EVERYTHING,
    "All four, grey": EVERYTHING | {"is_grey": True},
}


def frame_of(photo: Path) -> NDArray[np.uint8]:
    return sweeps.framed(read_photo(photo, sweeps.WIDTH).pixels)


def print_times(screener: Screener) -> None:
    viewfinder, colour = Viewfinder(screener), frame_of(DEMO_PHOTO)
    grey = sweeps.grey(colour)
    calls = {
        "A colour frame": lambda: viewfinder.feed(colour),
        "A grey frame": lambda: viewfinder.feed(grey),
        'A screening with `tasks=["quality"]`': lambda: screener.screen(colour, ["quality"]),
    }
    medians = alternate(calls, 40)
    print("| 640 x 480 | ms | R50 |\n| --- | --- | --- |")
    for name, seconds in medians.items():
        print(f"| {name} | {1000 * seconds:.1f} | {seconds / medians['R50']:.3f} |")


def print_sweeps(screener: Screener, split: str, count: int) -> None:
    random, frames = np.random.default_rng(0), []
    for name in SETS:
        photos = [row.photo for row in read_manifest(DATA / name / "manifest.csv") if row.split == split]
        frames += [frame_of(photos[at]) for at in random.permutation(len(photos))[:count]]

    print(f"\n| Sweeps of {len(frames)} {split} photos | The sharpest frame is kept |\n| --- | --- |")
    for name, condition in CONDITIONS.items():
        kept = 0
        for frame in frames:
            viewfinder, (sweep, sharpest) = (
                Viewfinder(screener),
                sweeps.focus_sweep(frame, random, **condition),
            )
            for each in sweep:
                viewfinder.feed(each)
            kept += np.array_equal(viewfinder.best, sweep[sharpest])
        print(f"| {name} | {kept / len(frames):.0%} |", flush=True)

    viewfinder = Viewfinder(screener)
    ready = [frame for frame in frames if viewfinder.feed(frame).ready]
    judged = sum(not screener.screen(frame, ["quality"]).quality.reasons for frame in ready)
    print(f"\n{len(ready)} photos are ready as they are, and a screening finds no fault in {judged} of them.")
    moves, right = list(itertools.product(ready, [(-180, 0), (180, 0), (0, -140), (0, 140)])), 0
    for frame, move_px in moves:
        aim = viewfinder.feed(sweeps.shifted(frame, *move_px)).aim
        if aim is not None:
            aim_px = np.multiply(aim, (sweeps.WIDTH, sweeps.HEIGHT))
            right += aim_px @ move_px > np.cos(np.pi / 6) * np.hypot(*aim_px) * np.hypot(*move_px)
    print(f"Moved by 0.3 of the frame, the aim is within 30 degrees of the move in {right / len(moves):.0%}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", default="test", help="the rows to sweep; tune only on train")
    parser.add_argument("--photos", type=int, default=10, help="from each of nine sets; 0 only times a frame")
    options = parser.parse_args()
    with Screener(backend="onnxruntime", threads=1) as one_thread:
        print_times(one_thread)
        if options.photos:
            print_sweeps(one_thread, options.split, options.photos)
