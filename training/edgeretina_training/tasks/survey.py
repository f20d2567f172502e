"""Photo quality and landmarks, learned from a few labels, simulated faults and the network's guesses."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn

from edgeretina_runtime.datasets.labels import is_presumed_clear, point, quality_label, read_region_mask
from edgeretina_runtime.datasets.manifests import Row
from edgeretina_runtime.datasets.splits import in_turns
from edgeretina_runtime.errors import ManifestError
from edgeretina_runtime.evaluation.scoring import auc, ratio

from ..data.faults import faintness
from ..data.framing import DISC_RADIUS
from ..data.non_fundus import non_fundus_picture
from ..data.squares import Pixels, Square, SquareCache, to_tensor
from ..data.survey_examples import Example, vary
from ..data.wrong_kinds import wrong_kind
from ..graphs.landmarks import cell_centres, locate
from ..graphs.quality import OUT_OF_VIEW, RETINA_HIDDEN, VERDICTS
from ..graphs.views import SURVEY_VIEW_PX, survey_view
from ..networks.survey import SurveyNet
from . import Predict, Targets, Weights, with_outputs

STORED_PX = 448
UNGRADABLE = {"good": 0.0, "usable": 0.3, "reject": 1.0}
DISC_TO_FOVEA = (0.22, 0.52)  # as shares of the field's width
HIDDEN_WEIGHT = 2.0  # in the loss, since other faults count twice: as a cause, and as `ungradable`
MADE_UP = ("impostors", "wrong_kinds")


@dataclass(frozen=True)
class Settings:
    backbone: str
    decoder_widths: list[int]
    # Of a batch: photos with `landmarks`, a `quality` label, or neither (`unlabelled`, or `faint` ones among
    # those, whose quality is then guessed from the pixels); `impostors`, which show no retina; and
    # `wrong_kinds`, such as red-free photos and montages.
    shares: dict[str, float]
    verdicts: list[str] = field(default_factory=lambda: list(VERDICTS))
    max_photos: int | None = None  # to train on; the largest manifests give up rows first
    # Model-label each photo's landmarks only once, for a stage that starts from a trained network. It saves a
    # fifth of the time, but a resumed run guesses anew, and so ends with slightly different weights.
    keep_guesses: bool = False

    def __post_init__(self) -> None:
        if self.verdicts not in (list(VERDICTS), [*VERDICTS, RETINA_HIDDEN]):
            raise ValueError(f"verdicts must be {', '.join(VERDICTS)}, and then perhaps {RETINA_HIDDEN}")

    def network(self, pretrained: bool) -> nn.Module:
        return SurveyNet(self.backbone, self.decoder_widths, len(self.verdicts), pretrained)

    def inheriting(self, parent: Settings, weights: Weights, pretrained: bool) -> tuple[nn.Module, Weights]:
        """A verdict that the parent knew keeps its weights, and a new one starts as unlikely."""
        weights = with_outputs(weights, "verdict_head", parent.verdicts, self.verdicts, new_bias=-1)
        return self.network(pretrained=False), weights

    def task_data(self, train: Sequence[Row], val: Sequence[Row], cache: SquareCache) -> SurveyData:
        return SurveyData(self, train, val, cache)


@dataclass(frozen=True, eq=False)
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
        self.verdicts, self.keep_guesses = settings.verdicts, settings.keep_guesses
        self.guesses: dict[_Photo, NDArray[np.float32]] = {}
        photos = _describe(in_turns(train)[: settings.max_photos], cache)
        self.val = _describe(val, cache)
        if settings.shares.get("faint"):
            photos = [replace(photo, faintness=faintness(photo.square.pixels)) for photo in photos]
        self.by_kind = {kind: [photo for photo in photos if photo.kind == kind] for kind in settings.shares}
        if not self.by_kind.get("landmarks"):
            raise ManifestError(
                "No training row has a landmark. Add the columns disc_x, disc_y, fovea_x and fovea_y."
            )
        self.shares = {
            kind: share for kind, share in settings.shares.items() if self.by_kind[kind] or kind in MADE_UP
        }
        # In a photo with no detail, one could not tell what kind of picture was made of it.
        self.clear = [photo for photo in photos if photo.faintness < 0.3 and photo.ungradable != 1] or photos

    def batch(self, random: Generator, size: int, predict: Predict, done: float) -> tuple[Tensor, Targets]:
        shares = np.array(list(self.shares.values()))
        kinds = random.choice(list(self.shares), size, p=shares / shares.sum())
        photos = [
            self.by_kind[kind][random.integers(len(self.by_kind[kind]))]
            for kind in kinds
            if kind not in MADE_UP
        ]
        examples = [
            vary(random, photo.square.pixels, points, _ungradable(photo))
            for photo, points in zip(photos, self._landmarks(photos, predict), strict=True)
        ]
        examples += [self._made_up(random, kind) for kind in kinds if kind in MADE_UP]
        verdicts = [[each.verdicts.get(name, np.nan) for name in self.verdicts] for each in examples]
        targets = {"points": np.stack([each.points for each in examples]), "verdicts": np.array(verdicts)}
        canvases = [each.pixels for each in examples]
        # From the canvas's size, linear weights are close to those by area, and several times faster.
        view = _view(canvases, cv2.INTER_LINEAR)
        return view, {name: torch.from_numpy(target).float() for name, target in targets.items()}

    def _landmarks(self, photos: list[_Photo], predict: Predict) -> list[NDArray[np.float32]]:
        if not self.keep_guesses:
            return _complete(photos, predict)
        if not self.guesses:
            for group in itertools.batched(itertools.chain(*self.by_kind.values()), 16, strict=False):
                self.guesses.update(zip(group, _complete(list(group), predict), strict=True))
        return [self.guesses[photo] for photo in photos]

    def _made_up(self, random: Generator, kind: str) -> Example:
        if kind == "impostors":
            verdicts = dict.fromkeys(("not_fundus", "ungradable", *VERDICTS[OUT_OF_VIEW]), 1.0)
            return Example(non_fundus_picture(random, SURVEY_VIEW_PX), verdicts)
        pixels = wrong_kind(random, lambda: self.clear[random.integers(len(self.clear))].square.pixels)
        return Example(pixels, {"not_fundus": 1})

    def loss(self, outputs: list[Tensor], targets: Targets) -> Tensor:
        verdict_maps, heat_maps = outputs
        verdicts, points = targets["verdicts"], targets["points"]
        judging = F.binary_cross_entropy_with_logits(
            verdict_maps.mean((2, 3)), verdicts.nan_to_num(), reduction="none"
        )
        judging = torch.cat([judging[:, : len(VERDICTS)], HIDDEN_WEIGHT * judging[:, len(VERDICTS) :]], 1)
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
            "is_fundus": float((verdicts[:, 0] < 0.5).mean()),
            "not_hidden": float((verdicts[:, len(VERDICTS) :] < 0.5).all(1).mean()),
        }


def _describe(rows: Sequence[Row], cache: SquareCache) -> list[_Photo]:
    photos = []
    for row, square in zip(rows, cache.load(rows, STORED_PX), strict=True):
        points = square.point(np.stack([point(row, "disc"), point(row, "fovea")]))
        if outline := row.file("disc"):
            points[0] = (
                np.argwhere(square.label(read_region_mask(outline)) > 127).mean(0)[::-1] + 0.5
            ) / STORED_PX
        ungradable = UNGRADABLE[quality] if (quality := quality_label(row)) else np.nan
        photos.append(_Photo(square, points, ungradable, row.eye, is_presumed_clear(row)))
    return photos


def _ungradable(photo: _Photo) -> float:
    """The photo's label, else a guess from its detail if it is faint or presumed clear, else NaN."""
    guessable = photo.presumed_clear or photo.kind in ("landmarks", "faint")
    guess = photo.faintness**2 if photo.presumed_clear else photo.faintness
    return max(0.03, guess) if np.isnan(photo.ungradable) and guessable else photo.ungradable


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


def _view(pictures: Sequence[Pixels], method: int = cv2.INTER_AREA) -> Tensor:
    size = (SURVEY_VIEW_PX, SURVEY_VIEW_PX)
    small = [np.asarray(cv2.resize(picture, size, interpolation=method), np.uint8) for picture in pictures]
    return survey_view(to_tensor(small))
