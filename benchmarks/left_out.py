"""Estimates what is lost on a disease or a camera that training never saw, by short runs without it.

python benchmarks/left_out.py diseases --start-from RUN --out DIR   RUN must never have seen JSIEC
python benchmarks/left_out.py cameras --out DIR
"""

import argparse
import csv
from collections.abc import Iterable
from pathlib import Path

from harness import DATA, run_command

from edgeretina_runtime.datasets.manifests import Row, read_manifest

# No class but `other` stands for these findings of JSIEC's.
UNTAUGHT = {
    "Chorioretinal atrophy-coloboma",
    "Disc swelling and elevation",
    "Dragged Disc",
    "Fibrosis",
    "Optic atrophy",
    "Retinitis pigmentosa",
    "Silicon oil in eye",
    "Vitreous particles",
    "Yellow-white spots-flecks",
}
SHORT = "earlier_stages=[] validations=1 rounding_noise=0"
DISEASE_RUN = f"{SHORT} steps=600 learning_rate=0.0006 backbone_options={{}}"
VESSEL_RUN = f"{SHORT} steps=1500 batch_size=4 crop_px=256 learning_rate=0.004 model_labelled=0 rounds=1"


def manifests(names: str) -> list[Path]:
    return [DATA / name / "manifest.csv" for name in names.split()]


def write_manifest(path: Path, rows: Iterable[Row], **changes: str) -> Path:
    cells = [{**row.cells, "image": str(row.photo.resolve()), **changes} for row in rows]
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(cells[0]))
        writer.writeheader()
        writer.writerows(cells)
    return path


def without_diseases(out: Path, start: Path, training: list[object]) -> None:
    """Scores every photo of the untaught findings, and the `test` photos of the others."""
    rows = read_manifest(DATA / "jsiec" / "manifest.csv")
    untaught = [row for row in rows if row.text("finding") in UNTAUGHT]
    taught = write_manifest(out / "taught.csv", (row for row in rows if row not in untaught))
    fitting = [*manifests("odir idrid-grades"), taught]
    data = [*fitting, *manifests("eyepacs vietai refuge airogs")]
    training += ["--start-from", start, "--set", *DISEASE_RUN.split()]
    run_command("train", "diseases", "--data", *data, "--out", out / "run", *training)
    exporting = ["--precision", "float32", "--max-checked", 16, "--sensitivity", 0.85]
    run_command("export", out / "run", "--data", *fitting, "--out", out / "bundle", *exporting)
    scored = [write_manifest(out / "untaught.csv", untaught, split="test"), taught]
    run_command("evaluate", "--data", *scored, "--bundle", out / "bundle")


def without_cameras(out: Path, training: list[object]) -> None:
    """Trains on one set at a time, and scores both."""
    for name in ("drive", "hrf"):
        trained, bundle = out / f"{name}-run", out / f"{name}-bundle"
        changes = ["--set", *VESSEL_RUN.split()]
        run_command("train", "vessels", "--data", *manifests(name), "--out", trained, *training, *changes)
        run_command("export", trained, "--out", bundle, "--precision", "float32", "--max-checked", 3)
        run_command("evaluate", "--data", *manifests("drive hrf"), "--bundle", bundle)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=("diseases", "cameras"))
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--start-from", type=Path, metavar="RUN")
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    cache = ["--cache", options.cache or options.out / "cache"]
    if options.kind == "cameras":
        without_cameras(options.out, cache)
    elif options.start_from:
        without_diseases(options.out, options.start_from, cache)
    else:
        parser.error("diseases needs --start-from")
