"""How far int8 moves the AVR and the disc from float32's, on training photos from twelve sets.

python benchmarks/rounding.py FLOAT32_BUNDLE [--bundle FOLDER] [--photos N], where N is for each set.
"""

import argparse
import math
import random
from collections import defaultdict

from harness import DATA

import numpy as np

from edgeretina import Screener
from edgeretina_runtime.datasets.manifests import read_manifest

SETS = (
    "odir",
    "drive",
    "hrf",
    "drishti",
    "idrid-grades",
    "eyepacs",
    "jsiec",
    "refuge",
    "hei-med",
    "chase",
    "airogs",
    "vietai",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("float32_bundle")
    parser.add_argument("--bundle", help="by default, the one that ships")
    parser.add_argument("--photos", type=int, default=30)
    options = parser.parse_args()
    screeners = [Screener(bundle, "onnxruntime", 1) for bundle in (options.float32_bundle, options.bundle)]
    gaps: dict[str, list[float]] = defaultdict(list)
    for name in SETS:
        rows = [row for row in read_manifest(DATA / name / "manifest.csv") if row.split == "train"]
        random.Random(0).shuffle(rows)
        for row in rows[: options.photos]:
            exact, rounded = (screener.screen(row.photo, ["measurements"]) for screener in screeners)
            for measurement in ("avr", "cup_to_disc_ratio"):
                one, other = (result.measurements[measurement].value for result in (exact, rounded))
                if one is not None and other is not None:
                    gaps[measurement].append(abs(one - other))
            if exact.disc and rounded.disc:
                diameter = exact.disc.diameter_px
                gaps["the disc's diameter, as a share"].append(abs(rounded.disc.diameter_px / diameter - 1))
                gaps["its centre, in diameters"].append(
                    math.dist(exact.disc.center, rounded.disc.center) / diameter
                )
    print("| Gap in | Photos | Median | 90th percentile | 99th | Largest |\n" + "| --- " * 6 + "|")
    for title, found in gaps.items():
        print(
            f"| {title} | {len(found)} |",
            *(f"{gap:.3f} |" for gap in np.quantile(found, [0.5, 0.9, 0.99, 1])),
        )


if __name__ == "__main__":
    main()
