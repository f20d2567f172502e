"""Compares survey runs, in float32, on validation rows as they are and on spoiled copies of healthy ones.

Usage: survey.py RUN... --data MANIFEST... --cache FOLDER
"""

import argparse
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps
from survey_forms import FORMS, Eye

from edgeretina_runtime.datasets.labels import point
from edgeretina_runtime.datasets.manifests import Row
from edgeretina_runtime.datasets.splits import in_turns, split_rows
from edgeretina_training.data.squares import Pixels, SquareCache, to_pixels, to_tensor
from edgeretina_training.engine.run import Run
from edgeretina_training.graphs.field import prepare
from edgeretina_training.graphs.landmarks import locate
from edgeretina_training.graphs.quality import MIN_LANDMARK_BELIEF, OUT_OF_VIEW, VERDICTS
from edgeretina_training.graphs.resample import shrink
from edgeretina_training.graphs.views import SURVEY_VIEW_PX, survey_view

HEALTHY_PHOTOS = 80
CUT_OFFS = (0.3, 0.4, 0.5, 0.6)


class Survey:
    """One run's answers for a list of views."""

    def __init__(self, network: torch.nn.Module, views: Sequence[Pixels]) -> None:
        outputs = [
            network(survey_view(to_tensor(part))) for part in itertools.batched(views, 4, strict=False)
        ]
        self.verdicts = torch.cat([maps.mean((2, 3)) for maps, _ in outputs]).sigmoid().numpy()
        self.points, self.belief = (each.numpy() for each in locate(torch.cat([m for _, m in outputs])))
        self.score = (1 - self.verdicts[:, 0]) * (1 - self.verdicts[:, 1])
        self.not_fundus = self.verdicts[:, 0] >= 0.5
        self.hidden = (self.verdicts[:, len(VERDICTS) :] > 0.5).any(1)
        self.aimed = ((self.verdicts[:, OUT_OF_VIEW] < 0.5) & (self.belief > MIN_LANDMARK_BELIEF)).all(1)

    def passes(self, min_quality: float) -> NDArray[np.bool_]:
        return (self.score >= min_quality) & ~self.not_fundus & ~self.hidden & self.aimed

    def __str__(self) -> str:
        shares = [*map(self.passes, CUT_OFFS), self.not_fundus, self.hidden, ~self.aimed]
        return "".join(f"{100 * share.mean():6.1f}" for share in shares)


def group_of(row: Row) -> str:
    hazy = row.text("media_opacity") == "1" or any(w in row.text("keywords") for w in ("cataract", "opacity"))
    return f"{row.manifest.parent.name} {'hazy' if hazy else row.text('quality')}"


def is_healthy(row: Row) -> bool:
    signs = {"keywords": "normal fundus", "finding": "Normal", "group": "healthy", "dr_grade": "0"}
    healthy = any(row.text(column) == value for column, value in signs.items())
    healthy |= row.manifest.parent.name == "refuge" and row.text("glaucoma") == "0"
    return healthy and row.text("quality") in ("", "good")


def view_of(picture: Image.Image) -> tuple[Pixels, NDArray]:
    square, box = prepare(torch.tensor(np.asarray(picture)))
    return to_pixels(shrink(square, SURVEY_VIEW_PX)), box.numpy()


def healthy_eyes(rows: Sequence[Row], network: torch.nn.Module) -> Iterator[Eye]:
    """Those that `network` passes, with the landmarks that it finds."""
    for index, row in enumerate(in_turns([row for row in rows if is_healthy(row)])):
        photo = Image.open(row.photo).convert("RGB")
        photo = ImageOps.contain(photo, (900, 900)) if max(photo.size) > 900 else photo
        view, box = view_of(photo)
        if (survey := Survey(network, [view])).passes(0.4)[0]:
            disc, fovea = box[:2] + survey.points[0] * box[2]
            yield Eye(photo, box[:2] + box[2] / 2, float(box[2]), disc, fovea, np.random.default_rng(index))


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, help="the first one picks the healthy photos")
    parser.add_argument("--data", nargs="+", type=Path, required=True)
    parser.add_argument(
        "--cache", type=Path, required=True, help="delete it after changing a form or the data"
    )
    options = parser.parse_args()
    networks = [Run.open(run).network() for run in options.runs]
    rows = split_rows(options.data)["val"]
    squares = SquareCache(options.cache).load(rows, SURVEY_VIEW_PX)

    groups: dict[str, list[Pixels]] = defaultdict(list)
    for row, square in zip(rows, squares, strict=True):
        groups[group_of(row)].append(square.pixels)
    if not (file := options.cache / "forms.npy").exists():
        eyes = itertools.islice(healthy_eyes(rows, networks[0]), HEALTHY_PHOTOS)
        np.save(file, np.stack([[view_of(form(eye))[0] for form in FORMS.values()] for eye in eyes], 1))
    groups |= dict(zip(FORMS, map(list, np.load(file)), strict=True))

    print(f"For each run, % that pass at a min_quality of {CUT_OFFS}; % not_fundus, hidden and badly aimed")
    for name, views in groups.items():
        print(f"{name:38}{len(views):4}", *(Survey(network, views) for network in networks), sep=" |")

    labels = np.stack(
        [s.point(np.stack([point(r, "disc"), point(r, "fovea")])) for r, s in zip(rows, squares, strict=True)]
    )
    labelled = np.flatnonzero(np.isfinite(labels).all((1, 2)))
    for run, network in zip(options.runs, networks, strict=True):
        found = Survey(network, [squares[index].pixels for index in labelled]).points
        errors = 100 * np.linalg.norm(found - labels[labelled], axis=2)
        print(f"{run}: disc and fovea error in % of the field's width, on {len(labelled)} photos:", end=" ")
        print(f"mean {errors.mean(0).round(2)}, worst {errors.max(0).round(2)}")


if __name__ == "__main__":
    main()
