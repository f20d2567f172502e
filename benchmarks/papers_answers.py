"""A run's float32 answers on photos that it did not learn from, by photo or by patient, for `papers.py`.

They are the network's own: no photo is a retake, and nothing is calibrated.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from edgeretina_runtime.datasets.labels import ARTERY, VEIN, eye_labels, patient_labels, read_av_mask
from edgeretina_runtime.datasets.manifests import Row
from edgeretina_runtime.datasets.splits import split_rows
from edgeretina_runtime.drawing.placement import PlacedMap
from edgeretina_runtime.evaluation.scoring import av_confusion
from edgeretina_training.data.squares import Square, SquareCache, to_tensor
from edgeretina_training.engine.run import Run
from edgeretina_training.graphs.field import WORKING_SIZE_PX
from edgeretina_training.graphs.pooling import class_logits
from edgeretina_training.graphs.resample import shrink
from edgeretina_training.graphs.segments import Segments, find_segments
from edgeretina_training.graphs.steps import conjunctiva
from edgeretina_training.graphs.steps.vessels import interpret_vessels
from edgeretina_training.graphs.views import disease_view, vessel_view
from edgeretina_training.tasks.conjunctiva import load_squares

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
Answers = dict[str, Any]  # lists with an entry for each photo or patient


@torch.no_grad()
def answers_of(run: Run, cache: SquareCache) -> dict[str, Answers]:
    """By set and split, such as "odir/test". A fold has only its held-out hospitals."""
    network = run.network().to(DEVICE)
    answer = {"diseases": _diseases, "vessels": _vessels, "conjunctiva": _conjunctiva}[run.recipe.task]
    if run.fold:
        return {f"{run.data[0].parent.name}/folds": answer(run, network, run.rows()[1], cache)}
    return {
        f"{manifest.parent.name}/{split}": answer(run, network, rows, cache)
        for manifest in run.data
        for split, rows in split_rows([manifest]).items()
        if rows and split != "train"
    }


def _outputs(network: Any, squares: Sequence[Square], view: Callable[[Tensor], Tensor]) -> Tensor:
    batches = (
        to_tensor([each.pixels for each in squares[at : at + 32]]) for at in range(0, len(squares), 32)
    )
    outputs = (network(view(batch.to(DEVICE))) for batch in batches)
    return torch.cat([(each[0] if isinstance(each, tuple) else each).cpu() for each in outputs])  # no lesions


def _diseases(run: Run, network: Any, rows: Sequence[Row], cache: SquareCache) -> Answers:
    """For each patient with both eyes: each disease's higher probability, and the lower `normal`."""
    settings: Any = run.task
    maps = _outputs(network, cache.load(rows, settings.size_px), disease_view)
    eyes = class_logits(maps, settings.classes, settings.single_label).sigmoid().double().numpy()
    photos = defaultdict(list)
    for index, row in enumerate(rows):
        photos[row.patient].append(index)
    pairs = {name: at for name, at in photos.items() if {"left", "right"} <= {rows[i].eye for i in at}}
    is_normal = np.equal(settings.classes, "normal")
    return {
        "ids": list(pairs),
        "labels": [patient_labels([rows[i] for i in at], settings.classes).tolist() for at in pairs.values()],
        "probabilities": [
            np.where(is_normal, eyes[at].min(0), eyes[at].max(0)).round(4).tolist() for at in pairs.values()
        ],
    }


def _vessels(run: Run, network: Any, rows: Sequence[Row], cache: SquareCache) -> Answers:
    """Each photo's `av_confusion` at the label's own size: with no vote, ours, and the paper's majority.

    "true majority" takes each segment's class from the label, which shows the errors that no vote can reach.
    """
    answers: Answers = defaultdict(list, ids=[row.photo.name for row in rows])
    for row, square in zip(rows, cache.load(rows, WORKING_SIZE_PX), strict=True):
        logits, label = _outputs(network, [square], vessel_view), read_av_mask(row.file("av"))
        coverage, voted = interpret_vessels(logits).vessel_map
        truly_vein = torch.from_numpy(
            square.label(label == VEIN).astype(np.float32) - square.label(label == ARTERY)
        )
        segments, is_vein = find_segments(logits[0, 0] > 0), logits[0, 1]
        sides = {
            "no vote": _as_side(is_vein),
            "vote": voted,
            "majority": _majority(segments, is_vein, voters=is_vein),
            "true majority": _majority(segments, is_vein, voters=truly_vein),
        }
        for name, side in sides.items():
            placed = PlacedMap(
                torch.stack([coverage, side]).numpy(), tuple(square.box.tolist()), square.photo_size
            )
            answers[name].append(av_confusion(label, placed.labels(label.shape[::-1])).tolist())
    return answers


def _as_side(is_vein: Tensor) -> Tensor:
    return (127.9 + 127 * torch.tanh(is_vein / 2)).byte()


def _majority(segments: Segments, is_vein: Tensor, voters: Tensor) -> Tensor:
    """Every pixel of a segment takes the class that most of its `voters` have. Junctions keep their own."""
    position, segment = segments.pixels.position.long(), segments.label[segments.anchor].long()
    own, votes = (each.flatten()[position].sign() for each in (is_vein, voters))
    voted = torch.where(segment > 0, torch.bincount(segment, votes)[segment].sign().float(), own)
    return _as_side(torch.zeros(is_vein.numel()).scatter(0, position, 8 * voted)).view(is_vein.shape)


def _conjunctiva(run: Run, network: Any, rows: Sequence[Row], cache: SquareCache) -> Answers:
    """`nearest` is how far a photo's colours are from the nearest training photo's, in grey levels."""
    settings: Any = run.task
    squares = load_squares(rows, cache)
    maps = _outputs(
        network,
        squares,
        lambda square: conjunctiva.view(shrink(square, settings.size_px), settings.colour_ratios),
    )
    learned = np.array([_colours(square.file) for square in load_squares(run.rows()[0], cache)])
    return {
        "ids": [row.photo.name for row in rows],
        "labels": [float(eye_labels(row, settings.classes)[0]) for row in rows],
        "logits": maps.mean((1, 2, 3)).tolist(),
        "nearest": [float(np.abs(learned - _colours(square.file)).mean(1).min()) for square in squares],
    }


@functools.cache
def _colours(square_file: Path) -> NDArray[np.float64]:
    """Each channel's deciles in the tissue, which hardly move if a photo is mirrored or cut out again."""
    pixels = cv2.resize(np.load(square_file), (112, 112), interpolation=cv2.INTER_AREA)
    tissue = cv2.erode((pixels.max(2) > 40).view(np.uint8), np.ones((3, 3), np.uint8)) > 0
    return np.percentile(pixels[tissue], np.arange(10, 100, 10), axis=0).ravel()
