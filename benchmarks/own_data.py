"""Trains on 150 photos from another camera, as docs/own-data.md does, and scores the set's other photos.

The photos are drawn from REFUGE's `train` rows, and their labels become one `Diagnosis` column.
"""

import argparse
import csv
import random
from collections.abc import Sequence
from pathlib import Path

from harness import run_command

from edgeretina_runtime.datasets.manifests import Row, read_manifest


def write_sheet(path: Path, rows: Sequence[Row]) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        cells = [(row.photo.resolve(), "Glaucoma" if row.number("glaucoma") else "Healthy") for row in rows]
        csv.writer(file).writerows([("Image", "Diagnosis"), *cells])
    return path


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path, help="REFUGE's")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--start-from", type=Path, required=True, help="a disease run that never saw REFUGE")
    parser.add_argument("--photos", type=int, default=150)
    parser.add_argument("--minutes", type=float, default=4)
    options = parser.parse_args()

    rows, out = read_manifest(options.manifest), options.out
    chosen = random.Random(0).sample([row for row in rows if row.split == "train"], options.photos)
    out.mkdir(parents=True, exist_ok=True)
    own = write_sheet(out / "labels.csv", chosen)
    others = write_sheet(out / "others.csv", [row for row in rows if row not in chosen])
    training = ["--start-from", options.start_from, "--max-minutes", options.minutes]
    run_command("train", "own-diseases", "--data", own, "--out", out / "run", *training)
    run_command("export", out / "run", "--out", out / "bundle")
    run_command("evaluate", "--data", others, "--bundle", out / "bundle", "--json", out / "figures.json")
