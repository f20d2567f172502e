"""How far the AVR moves when a photo is scaled or mirrored, and its error against the labelled masks' AVR.

python benchmarks/avr.py [SPLIT]; by default, the test rows.
"""

import sys

from harness import DATA

import numpy as np
from PIL import Image, ImageOps

from edgeretina import Screener, measure
from edgeretina_runtime.datasets.labels import read_av_mask
from edgeretina_runtime.datasets.manifests import read_manifest

CHANGES = {
    "scaled by 0.6": lambda photo: ImageOps.scale(photo, 0.6, Image.Resampling.LANCZOS),
    "scaled by 2": lambda photo: ImageOps.scale(photo, 2, Image.Resampling.LANCZOS),
    "mirrored": ImageOps.mirror,
}


def main(split: str = "test") -> None:
    screener = Screener(backend="onnxruntime", threads=1)
    print("| Set | Against | Photos with both | Median gap | 90th percentile | Mean signed | Correlation |")
    print("| --- " * 7 + "|")
    for name in ("drive", "hrf"):
        pairs: dict[str, list[tuple[float | None, float | None]]] = {}
        for row in read_manifest(DATA / name / "manifest.csv"):
            if row.split == split:
                photo = Image.open(row.photo).convert("RGB")
                result = screener.screen(photo, ["measurements"])
                others = {
                    title: screener.screen(change(photo), ["measurements"]).measurements
                    for title, change in CHANGES.items()
                }
                # The labels have no disc, so both sides use the one that was found.
                disc, field = result.disc and result.disc.mask, np.asarray(photo).max(2) > 25
                others["the labelled mask"] = measure(read_av_mask(row.file("av")), disc, field_mask=field)
                for title, other in others.items():
                    pairs.setdefault(title, []).append((result.measurements["avr"].value, other["avr"].value))
        for title, found in pairs.items():
            ours, theirs = np.array([pair for pair in found if None not in pair]).T
            median, high = np.quantile(np.abs(ours - theirs), [0.5, 0.9])
            print(
                f"| {name} | {title} | {len(ours)} of {len(found)} | {median:.3f} | {high:.3f} "
                f"| {np.mean(ours - theirs):+.3f} | {np.corrcoef(ours, theirs)[0, 1]:.2f} |"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
