"""Photo quality and landmarks, learned from a few labels, simulated faults and the network's guesses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn

from edgeretina_runtime.datasets.labels import point, read_region_mask
from edgeretina_runtime.datasets.manifests import Row
from edgeretina_runtime.errors import ManifestError
from edgeretina_runtime.evaluation.scoring import auc, ratio

from ..data.augment import another_camera, another_mask, apply_warp, log_uniform, random_warp
from ..data.faults import FAULTS, faintness
from ..data.non_fundus import non_fundus_picture
from ..data.squares import Pixels, Square, SquareCache, to_tensor
from ..graphs.landmarks import cell_centres, locate
from ..graphs.quality import VERDICTS
from ..graphs.views import SURVEY_VIEW_PX, survey_view
from ..networks.survey import SurveyNet
from . import Predict, Targets

CAUSES, OUT_OF_VIEW = slice(2, 6), slice(6, 8)  # of VERDICTS
STORED_PX = 448
CANVAS_PX = 320
UNGRADABLE = {"good": 0.0, "usable": 0.3, "reject": 1.0}
# Lengths below are shares of the field's width, of which a disc's radius is about 0.075.
DISC_RADIUS = 0.075
DISC_TO_FOVEA = (0.22, 0.52)
# How far inside the rim the disc and the fovea must lie to be in view, and below what they are not.
IN_VIEW_MARGIN = np.array([0.02, 0.1])
OUT_OF_VIEW_MARGIN = np.array([-0.01, 0.05])


@dataclass(frozen=True)
class Settings:
    backbone: str
    decoder_widths: list[int]
    # Of a batch: photos with `landmarks`, a `quality` label, or neither (`unlabelled`, or `faint` ones among
    # those, whose quality is then guessed from the pixels); and `impostors`.
    shares: dict[str, float]

    def network(self, pretrained: bool) -> nn.Module:
        return SurveyNet(self.backbone, self.decoder_widths, len(VERDICTS), pretrained)

    def task_data(self, train: Sequence[Row], val: Sequence[Row], cache: SquareCache) -> SurveyData:
        return SurveyData(self, train, val, cache)


@dataclass(frozen=True)
class _Photo:
    square: Square
    points: NDArray[np.float32]  # (2, 2) disc and fovea as shares of the square; NaN where unlabelled
    ungradable: float  # NaN where unlabelled
    eye: str | None
    presumed_clear: bool  # graded without a remark on the photo or the eye's media
    faintness: float = 0.0

    @property
    def kind(self) -> str:
        if not np.isnan(self.points).all():
            return "landmarks"
        if not np.isnan(self.ungradable):
            return "quality"
        return "faint" if self.faintness > 0.3 else "unlabelled"


class SurveyData:
    def __init__(
        self, settings: Settings, train: Sequence[Row], val: Sequence[Row], cache: SquareCache
    ) -> None:
        photos, self.val = _describe(train, cache), _describe(val, cache)
        if settings.shares.get("faint"):
            photos = [replace(photo, faintness=faintness(photo.square.pixels)) for photo in photos]
        self.by_kind = {kind: [photo for photo in photos if photo.kind == kind] for kind in settings.shares}
        if not self.by_kind.get("landmarks"):
            raise ManifestError(
                "No training row has a landmark. Add the columns disc_x, disc_y, fovea_x and fovea_y."
            )
        self.shares = {
            kind: share
            for kind, share in settings.shares.items()
            if self.by_kind[kind] or kind == "impostors"
        }

    def batch(self, random: Generator, size: int, predict: Predict, done: float) -> tuple[Tensor, Targets]:
        shares = np.array(list(self.shares.values()))
        kinds = random.choice(list(self.shares), size, p=shares / shares.sum())
        photos = [
            self.by_kind[kind][random.integers(len(self.by_kind[kind]))]
            for kind in kinds
            if kind != "impostors"
        ]
        examples = [
            _vary(random, *labelled) for labelled in zip(photos, _complete(photos, predict), strict=True)
        ]
        examples += [_non_fundus(random) for _ in range(size - len(photos))]
        canvases, points, verdicts = zip(*examples, strict=True)
        targets = {"points": np.stack(points), "verdicts": np.stack(verdicts)}
        return _view(canvases), {name: torch.from_numpy(target).float() for name, target in targets.items()}

    def loss(self, outputs: list[Tensor], targets: Targets) -> Tensor:
        verdict_maps, heat_maps = outputs
        verdicts, points = targets["verdicts"], targets["points"]
        judging = F.binary_cross_entropy_with_logits(
            verdict_maps.mean((2, 3)), verdicts.nan_to_num(), reduction="none"
        )
        size = heat_maps.shape[-1]
        distances = (cell_centres(size).to(points.device) - points.nan_to_num()[:, :, None]).square().sum(-1)
        wanted = (-distances * size**2 / (2 * 0.7**2)).softmax(-1)
        locating = F.kl_div(heat_maps.flatten(2).log_softmax(-1), wanted, reduction="none").sum(-1)
        return (judging * ~verdicts.isnan()).sum(1).mean() + 0.5 * (locating * ~points[..., 0].isnan()).sum(
            1
        ).mean()

    def validate(self, predict: Predict) -> dict[str, float]:
        if not self.val:
            return {}
        outputs = [predict(_view([photo.square.pixels])) for photo in self.val]
        verdicts = torch.cat([maps.mean((2, 3)) for maps, _ in outputs]).sigmoid().numpy()
        found = locate(torch.cat([maps for _, maps in outputs]))[0].numpy()
        errors = np.linalg.norm(found - np.stack([photo.points for photo in self.val]), axis=2)
        sided = [
            _side(points) == photo.eye for points, photo in zip(found, self.val, strict=True) if photo.eye
        ]
        return {
            "quality_auc": auc(np.floor([photo.ungradable for photo in self.val]), verdicts[:, 1]),
            "disc_found": ratio((errors[:, 0] < DISC_RADIUS).sum(), np.isfinite(errors[:, 0]).sum()),
            "fovea_found": ratio((errors[:, 1] < DISC_RADIUS).sum(), np.isfinite(errors[:, 1]).sum()),
            "eye_accuracy": ratio(sum(sided), len(sided)),
            "in_view": float((verdicts[:, OUT_OF_VIEW].max(1) < 0.5).mean()),
        }


def _describe(rows: Sequence[Row], cache: SquareCache) -> list[_Photo]:
    photos = []
    for row, square in zip(rows, cache.load(rows, STORED_PX), strict=True):
        points = square.point(np.stack([point(row, "disc"), point(row, "fovea")]))
        if outline := row.file("disc"):
            points[0] = (
                np.argwhere(square.label(read_region_mask(outline)) > 127).mean(0)[::-1] + 0.5
            ) / STORED_PX
        quality = row.text("quality").lower()
        if quality and quality not in UNGRADABLE:
            raise row.error(f"quality is {quality!r}. Give one of: {', '.join(UNGRADABLE)}.")
        keywords = row.text("keywords").lower()
        clear = bool(keywords) and not any(
            word in keywords for word in ("cataract", "opacity", "dust", "quality")
        )
        photos.append(_Photo(square, points, UNGRADABLE.get(quality, np.nan), row.eye, clear))
    return photos


def _complete(photos: list[_Photo], predict: Predict) -> list[NDArray[np.float32]]:
    """Each photo's landmarks: its labels, else the averaged network's guess if sure and plausible."""
    completed = [photo.points for photo in photos]
    wanting = [index for index, points in enumerate(completed) if np.isnan(points).any()]
    if not wanting:
        return completed
    # A fixed batch size, because oneDNN builds and keeps new kernels for every size that it meets.
    padded = np.resize(wanting, -(-len(wanting) // 8) * 8)
    found, confidence = locate(predict(_view([photos[index].square.pixels for index in padded]))[1])
    for index, points, sure in zip(wanting, found.numpy(), confidence.numpy() > 0.7, strict=False):
        plausible = DISC_TO_FOVEA[0] < np.linalg.norm(points[0] - points[1]) < DISC_TO_FOVEA[1]
        if sure.all() and plausible and photos[index].eye in (None, _side(points)):
            completed[index] = np.where(np.isnan(completed[index]), points, completed[index])
    return completed


def _side(points: NDArray[np.float32]) -> str:
    return "right" if points[0, 0] > points[1, 0] else "left"


def _vary(random: Generator, photo: _Photo, points: NDArray[np.float32]) -> tuple[Pixels, NDArray, NDArray]:
    located = not np.isnan(points).all()
    narrow = located and random.random() < 0.35
    canvas, points, out_of_view = _reframe(random, photo.square.pixels, points, narrow)
    verdicts = np.full(len(VERDICTS), np.nan)
    verdicts[0], verdicts[OUT_OF_VIEW] = 0, out_of_view
    # A crop may leave out what was wrong with the photo, and enlarging it blurs it.
    presumed_good = (
        np.isnan(photo.ungradable) and located and (photo.presumed_clear or photo.kind == "landmarks")
    )
    ungradable = photo.ungradable
    if np.isnan(ungradable) and (presumed_good or photo.kind == "faint"):
        ungradable = max(0.05, photo.faintness)
    verdicts[1] = np.nan if narrow and ungradable > 0.05 else ungradable
    if verdicts[1] < 0.1:
        verdicts[CAUSES] = 0

    canvas = another_camera(random, canvas, strength=0.9)
    chance = random.random()
    if chance < 0.45:
        cause, spoil = FAULTS[random.integers(len(FAULTS))]
        severe = chance < 0.2
        canvas = spoil(random, canvas, severe)
        if severe:
            verdicts[1], verdicts[VERDICTS.index(cause)], verdicts[OUT_OF_VIEW] = 1, 1, np.nan
            points = np.full((2, 2), np.nan)
    return canvas, points, verdicts


def _reframe(
    random: Generator, pixels: Pixels, points: NDArray, narrow: bool
) -> tuple[Pixels, NDArray, NDArray]:
    """Aim a camera anew. Returns the picture, the landmarks in view, and 1 for each that is out of it."""
    zoom = log_uniform(random, 1.15, 3) if narrow else random.uniform(0.98, 1.15)
    angle, reach = random.uniform(0, 2 * np.pi), abs(0.5 - 0.5 / zoom) + 0.06 * narrow
    centre = 0.5 + reach * random.random() ** 0.4 * np.array([np.cos(angle), np.sin(angle)])
    turn = float(random.choice([20, 180], p=[0.7, 0.3]))
    warp = random_warp(random, centre * STORED_PX - 0.5, zoom * CANVAS_PX / STORED_PX, CANVAS_PX, turn)
    canvas = apply_warp(pixels, warp, CANVAS_PX)
    points = ((points * STORED_PX - 0.5) @ warp[:, :2].T + warp[:, 2] + 0.5) / CANVAS_PX

    half_height = random.choice([0.5, random.uniform(0.33, 0.5)], p=[0.65, 0.35])
    radius = random.choice([0.5, random.uniform(0.5, 0.72)], p=[0.7, 0.3])
    outside = cv2.circle(
        np.ones(canvas.shape[:2], np.uint8), (CANVAS_PX // 2,) * 2, int(radius * CANVAS_PX), (0,), -1
    )
    canvas[outside > 0] = 255 if random.random() < 0.02 else 0
    bar = int((0.5 - half_height) * CANVAS_PX)
    canvas[:bar] = canvas[CANVAS_PX - bar :] = 0
    offsets = np.abs(points - 0.5)
    margins = (
        np.minimum(radius - np.linalg.norm(offsets, axis=1), ([0.5, half_height] - offsets).min(1)) / zoom
    )
    out_of_view = np.select([margins > IN_VIEW_MARGIN, margins < OUT_OF_VIEW_MARGIN], [0, 1], np.nan)
    return (
        another_mask(random, canvas, max_clip=0),
        np.where(margins[:, None] > 0, points, np.nan),
        out_of_view,
    )


def _non_fundus(random: Generator) -> tuple[Pixels, NDArray, NDArray]:
    verdicts = np.full(len(VERDICTS), np.nan)
    verdicts[:2] = verdicts[OUT_OF_VIEW] = 1
    return non_fundus_picture(random, SURVEY_VIEW_PX), np.full((2, 2), np.nan), verdicts


def _view(pictures: Sequence[Pixels]) -> Tensor:
    size = (SURVEY_VIEW_PX, SURVEY_VIEW_PX)
    small = [
        np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_AREA), np.uint8) for picture in pictures
    ]
    return survey_view(to_tensor(small))
