"""Artery/vein segmentation with the multiloss, and lesions as further outputs of the same network."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn

from edgeretina_runtime.datasets.labels import LESION_COLUMNS
from edgeretina_runtime.datasets.manifests import Row
from edgeretina_runtime.datasets.splits import in_turns
from edgeretina_runtime.errors import ManifestError
from edgeretina_runtime.evaluation.scoring import av_confusion, av_scores
from edgeretina_runtime.measurements.catalogue import LESION_KINDS

from ..data.label_enhancement import enhance
from ..data.photo_stack import PhotoStack
from ..data.presumed_labels import has_lesions
from ..data.segment_batches import SegmentBatches, view_of
from ..data.segment_examples import VESSEL_PLANES, Example, example_of, labels_of
from ..data.sources import draw_chances, source_numbers
from ..data.squares import Pixels, Square, SquareCache
from ..graphs.field import WORKING_SIZE_PX
from ..networks.segnet import SegNet
from ..networks.unet import BLOCK_PX, SlimUNet
from . import Predict, Targets, Teacher, Weights, fitted_to, multiloss
from .false_lesions import with_false_marks
from .lesion_loss import lesion_counts, lesion_loss, lesion_scores
from .vessel_model_labels import add_model_labels

log = logging.getLogger(__name__)
SOURCE_BALANCING = 0.5
GRADED_VALIDATION_PHOTOS = 240
SEARCHED_PHOTOS = 400  # for false marks, in each round
# int8 spreads its steps over a tensor's range, so logits are kept from growing past what is certain already.
CERTAIN_LOGIT = 9.0


@dataclass(frozen=True)
class Settings:
    backbone: str  # from timm, or "segnet"
    decoder_widths: list[int]
    crop_px: int
    balancing: float  # 0 for none, 1 for full median-frequency balancing
    class_emphasis: float
    segment_weight: float
    max_length_px: float
    search_radius_px: float
    enhanced_labels: bool = False
    camera_strength: float = 1.0
    model_labelled: int = 0  # how many photos a model labels; with a teacher, 0 stands for all
    model_labelled_share: float = 0.25  # of a batch
    lesions: bool = False
    lesion_share: float = 0.25  # of a batch: photos with a lesion's label picture
    mistaken_share: float = 0.0  # of a batch: places where the network marks an eye that has no lesions
    pasted_share: float = 0.0  # of the photos with no lesion label picture: those that get another's lesions
    rounds: int = 1  # with crops: each has new cameras, and its own part of the photos with no label picture

    learns_from = ("vessels",)

    def __post_init__(self) -> None:
        if self.lesions and self.backbone == "segnet":
            raise ValueError("the SegNet has no lesion outputs")

    def from_columns(self, rows: Sequence[Row]) -> dict[str, Any]:
        if self.lesions and not any(map(_is_marked, rows)):
            log.warning("No row has a lesion's label picture, so the network will find no lesions.")
            return {"lesions": False}
        return {}

    def network(self, pretrained: bool) -> nn.Module:
        if self.backbone == "segnet":
            return SegNet(self.decoder_widths[::-1], 2)
        kinds = len(LESION_KINDS) * self.lesions
        network = SlimUNet(self.backbone, self.decoder_widths, 2, pretrained, kinds)
        nn.init.constant_(network.head.bias[: BLOCK_PX**2], -2.0)  # type: ignore[index]
        if network.lesion_head:
            nn.init.constant_(network.lesion_head.bias, -5.0)  # type: ignore[arg-type]
        return network

    def inheriting(self, parent: Settings, weights: Weights, pretrained: bool) -> tuple[nn.Module, Weights]:
        """Lesion outputs that the parent lacks start anew, as wide as its decoder, which may be pruned."""
        network = self.network(pretrained=False)
        weights = dict(fitted_to(network, weights))
        if self.lesions and isinstance(network, SlimUNet):
            last_narrowing = f"decoder.narrow.{len(self.decoder_widths) - 1}.0"
            for head, beside in (("lesion_head", "head"), ("kind_head", last_narrowing)):
                width = weights[f"{beside}.weight"].shape[1]
                weights[f"{head}.weight"] = weights[f"{head}.weight"][:, :width]
        return network, weights

    def task_data(self, train: Sequence[Row], val: Sequence[Row], cache: SquareCache) -> VesselData:
        return VesselData(self, train, val, cache)


class _Rows(NamedTuple):
    outlined: list[Row]  # with an artery/vein label
    marked: list[Row]  # with a lesion's label picture
    bare: list[Row]  # with neither
    graded: list[Row]  # those of the bare whose diagnosis tells whether they have lesions

    @classmethod
    def of(cls, rows: Sequence[Row], lesions: bool) -> _Rows:
        others = in_turns([row for row in rows if not row.text("av")])
        bare = [row for row in others if not (lesions and _is_marked(row))]
        return cls(
            [row for row in rows if row.text("av")],
            [row for row in others if lesions and _is_marked(row)],
            bare,
            [row for row in bare if lesions and not np.isnan(has_lesions(row))],
        )


class _Pool(NamedTuple):
    examples: list[Example]
    weights: NDArray[np.float64]  # how often each is drawn
    share: float  # of a batch

    def part(self, number: int, count: int) -> _Pool:
        chosen = np.random.default_rng(0).permutation(len(self.examples))[number::count]
        if count == 1 or not len(chosen):
            return self
        return _Pool([self.examples[index] for index in chosen], self.weights[chosen], self.share)

    def draw(self, count: int, random: Generator) -> list[Example]:
        if not count:
            return []
        chosen = random.choice(len(self.examples), count, p=self.weights / self.weights.sum())
        return [self.examples[index] for index in chosen]


class VesselData:
    def __init__(
        self, settings: Settings, train: Sequence[Row], val: Sequence[Row], cache: SquareCache
    ) -> None:
        self.settings, self.cache, self.photos = settings, cache, PhotoStack()
        self.teacher: Teacher | None = None
        self.train, self.val = _Rows.of(train, settings.lesions), _Rows.of(val, settings.lesions)
        self.outlined = self._examples(self.train.outlined, settings.enhanced_labels)
        if not self.outlined:
            raise ManifestError(
                "No training row has an artery/vein label. Name each photo's in the column `av`."
            )
        self.weights = self._add_search_ranges()
        scored = self.val.outlined + self.val.marked + self.val.graded[:GRADED_VALIDATION_PHOTOS]
        self.val_examples = self._examples(scored)
        self.batches = SegmentBatches(settings, self.photos)
        self.pools: list[_Pool] = []
        self.round, self.round_pools = -1, self.pools

    def learn_from(self, teacher: Teacher) -> None:
        self.teacher = teacher

    def _examples(self, rows: Sequence[Row], enhanced: bool = False) -> list[Example]:
        def mend(label: Pixels, square: Square) -> Pixels:
            return enhance(label, square.pixels) if enhanced else label

        squares = self.cache.load(rows, WORKING_SIZE_PX)
        return [example_of(*pair, self.photos.device, mend) for pair in zip(rows, squares, strict=True)]

    def _add_search_ranges(self) -> Tensor:
        """Also returns the classes' weights."""
        settings, device, shares = self.settings, self.photos.device, []
        for example in self.outlined:
            label = labels_of([example], device)[0, :VESSEL_PLANES]
            vessels = (label.sum(0) > 0.4).cpu().numpy()
            ranges = multiloss.search_ranges(vessels, settings.max_length_px, settings.search_radius_px)
            example.ranges = torch.from_numpy(ranges).to(device)
            shares.append(label.mean((1, 2)))
        artery, vein, _ = torch.stack(shares).mean(0)
        return multiloss.class_weights(torch.stack([1 - artery - vein, artery, vein]), settings.balancing)

    def _make_pools(self, starting_weights: Predict) -> list[_Pool]:
        """The first pool fills the batch, and the second has the lesions that may be pasted."""
        settings, rows = self.settings, self.train
        has_classes = [bool(labels_of([each], self.photos.device)[0, :2].any()) for each in self.outlined]
        marked = self._examples(rows.marked)
        kinds = np.array([each.known[VESSEL_PLANES:].sum() for each in marked])
        bare = rows.bare[: settings.model_labelled or (None if self.teacher else 0)]
        model_labelled = self._examples(bare)
        if bare and not self.teacher:
            # Only the vessels, since the lesion outputs may be new.
            add_model_labels(
                marked + model_labelled, self.photos, lambda view: starting_weights(view)[:1], self.weights
            )
        # With no model's labels, the diagnoses must teach what is not a lesion.
        graded_share = 0 if bare else settings.model_labelled_share
        graded = rows.graded if graded_share else []
        return [
            _Pool(self.outlined, 1.0 + 3 * np.array(has_classes), 0),
            _Pool(marked, kinds**1.5, settings.lesion_share),
            _Pool(self._examples(graded), _by_source(graded), graded_share),
            _Pool(model_labelled, _by_source(bare), settings.model_labelled_share),
        ]

    def _begin_round(self, number: int, predict: Predict) -> list[_Pool]:
        settings = self.settings
        self.pools = self.pools or self._make_pools(predict)
        self.batches.begin_round(number)
        healthy = [row for row in self.train.graded if settings.mistaken_share and has_lesions(row) == 0]
        searched = self._examples(healthy[number :: settings.rounds][:SEARCHED_PHOTOS])
        mistaken = with_false_marks(searched, self.batches, predict)
        areas = np.array([len(each.false_marks) for each in mistaken if each.false_marks is not None])
        return [
            *self.pools[:2],
            *(pool.part(number, settings.rounds) for pool in self.pools[2:]),
            _Pool(mistaken, areas**0.35, settings.mistaken_share),
        ]

    def batch(self, random: Generator, size: int, predict: Predict, done: float) -> tuple[Tensor, Targets]:
        if (number := int(done * self.settings.rounds)) != self.round:
            self.round, self.round_pools = number, self._begin_round(number, predict)
        pools = self.round_pools
        counts = [int(size * pool.share + random.random()) * bool(pool.examples) for pool in pools]
        counts[0] = max(0, size - sum(counts))
        drawn = [each for pair in zip(pools, counts, strict=True) for each in _Pool.draw(*pair, random)]
        drawn, donors = drawn[:size], range(counts[0], min(counts[0] + counts[1], size))
        if self.teacher:
            add_model_labels(drawn, self.photos, self.teacher.predict, self.weights)
        return self.batches.draw(random, drawn, donors)

    def loss(self, outputs: list[Tensor], targets: Targets) -> Tensor:
        logits, label, known = outputs[0].contiguous(), targets["label"], targets["known"]
        losses = multiloss.cross_entropy(
            logits, label[:, :VESSEL_PLANES], self.weights, self.settings.class_emphasis
        )
        losses = losses * known[:, 0, None, None]
        mismatches = torch.zeros_like(losses)
        if count := len(targets["ranges"]):
            mismatches[:count] = multiloss.mismatch(
                logits[:count], label[:count, :VESSEL_PLANES], targets["ranges"]
            )
        loss = multiloss.multiloss(losses, mismatches, self.settings.segment_weight) / self.weights.median()
        if self.settings.lesions:
            lesions = label[:, VESSEL_PLANES:], known[:, VESSEL_PLANES:], targets["has_lesions"]
            loss = loss + lesion_loss(outputs[1], outputs[2], *lesions)
        return loss + 1e-3 * sum(
            F.relu(each[..., ::3, ::3].abs() - CERTAIN_LOGIT).square().mean() for each in outputs
        )

    def validate(self, predict: Predict) -> dict[str, float]:
        confusion, counts = np.zeros((3, 3), np.int64), []
        for example in self.val_examples:
            vessels, *lesions = predict(view_of(self.photos([example.square])))
            label = labels_of([example], self.photos.device)[0]
            if example.known[0]:
                is_vessel, is_vein = vessels[0].numpy() > 0
                truth = (label[:VESSEL_PLANES].argmax(0) + 1) * (label[:VESSEL_PLANES].sum(0) > 0.5)
                confusion += av_confusion(truth.byte().cpu().numpy(), is_vessel * (1 + is_vein))
            if lesions:
                found, kinds = (each.to(label.device) for each in lesions)
                counts.append(lesion_counts(found, kinds, label[VESSEL_PLANES:]).cpu())
        if not counts:
            return av_scores(confusion)
        known = torch.from_numpy(np.array([each.known[VESSEL_PLANES:] for each in self.val_examples]))
        graded = torch.tensor([each.has_lesions for each in self.val_examples])
        return av_scores(confusion) | lesion_scores(torch.stack(counts), known, graded, WORKING_SIZE_PX**2)


def _by_source(rows: Sequence[Row]) -> NDArray[np.float64]:
    """Small manifests are drawn more often, and so is the rarer side of each, with lesions or without."""
    if not rows:
        return np.zeros(0)
    sides = torch.tensor([has_lesions(row) for row in rows]).nan_to_num(2)
    return draw_chances(torch.zeros(len(rows), 1), source_numbers(rows), sides, 0, SOURCE_BALANCING)


def _is_marked(row: Row) -> bool:
    return any(map(row.text, LESION_COLUMNS))
