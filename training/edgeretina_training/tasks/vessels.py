"""Artery/vein segmentation with the multiloss, and lesions as further outputs of the same network."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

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
from ..data.segment_batches import draw_batch, view_of
from ..data.segment_examples import PLANES, VESSEL_PLANES, Example, as_planes, example_of, labels_of
from ..data.sources import draw_chances, source_numbers
from ..data.squares import Pixels, Square, SquareCache
from ..graphs.field import WORKING_SIZE_PX
from ..networks.block_unet import BlockUNet
from ..networks.segnet import SegNet
from ..networks.unet import SlimUNet
from . import Predict, Targets, Teacher, multiloss
from .lesion_loss import kind_shares, lesion_counts, lesion_loss, lesion_scores

SHARPENING = 1.5  # of a model's labels; without it, a student would learn its teacher's doubts
LABELLING_BATCH = 8
SOURCE_BALANCING = 0.5
GRADED_VALIDATION_PHOTOS = 240
# int8 spreads its steps over a tensor's range, so logits are kept from growing past what is certain already.
CERTAIN_LOGIT = 9.0


@dataclass(frozen=True)
class Settings:
    backbone: str  # from timm, or "blocks" or "segnet"
    decoder_widths: list[int]
    crop_px: int
    balancing: float  # 0 for none, 1 for full median-frequency balancing
    class_emphasis: float
    segment_weight: float
    max_length_px: float
    search_radius_px: float
    enhanced_labels: bool = False
    camera_strength: float = 1.0
    model_labelled: int = 0  # how many photos to add with labels from the teacher, or the starting weights
    model_labelled_share: float = 0.25  # of a batch
    lesions: bool = False
    lesion_share: float = 0.25  # of a batch: photos with a lesion's label picture
    graded_share: float = 0.0  # of a batch: photos whose diagnosis tells whether they have lesions
    pasted_share: float = 0.0  # of the photos with no lesion label picture: those that get another's lesions

    def __post_init__(self) -> None:
        if self.lesions and self.backbone == "segnet":
            raise ValueError("the SegNet has no lesion outputs")

    def network(self, pretrained: bool) -> nn.Module:
        if self.backbone == "segnet":
            return SegNet(self.decoder_widths[::-1], 2)
        kinds = len(LESION_KINDS) * self.lesions
        network = (
            BlockUNet(self.decoder_widths, 2, kinds)
            if self.backbone == "blocks"
            else SlimUNet(self.backbone, self.decoder_widths, 2, pretrained, kinds)
        )
        nn.init.constant_(network.head.bias[: network.block_px**2], -2.0)  # type: ignore[index]
        if network.lesion_head:
            nn.init.constant_(network.lesion_head.bias, -5.0)  # type: ignore[arg-type]
        return network

    def task_data(self, train: Sequence[Row], val: Sequence[Row], cache: SquareCache) -> VesselData:
        return VesselData(self, train, val, cache)


class VesselData:
    learns_from = ("vessels",)

    def __init__(
        self, settings: Settings, train: Sequence[Row], val: Sequence[Row], cache: SquareCache
    ) -> None:
        self.settings, self.cache, self.photos = settings, cache, PhotoStack()
        self.teacher: Teacher | None = None
        self.is_labelled = False
        self.outlined = self._examples([row for row in train if row.text("av")], settings.enhanced_labels)
        if not self.outlined:
            raise ManifestError(
                "No training row has an artery/vein label. Name each photo's in the column `av`."
            )
        self.weights = self._add_search_ranges()
        marked, graded, rest = self._by_label(train)
        if settings.lesions and not marked:
            raise ManifestError(
                "No training row has a lesion label. Name their pictures in the columns "
                f"{', '.join(LESION_COLUMNS)}, or give --set lesions=false."
            )
        self.marked = self._examples(marked)
        self.graded = self._examples(graded if settings.graded_share else [])
        self.model_labelled = self._examples(rest[: settings.model_labelled])
        # The first pool fills the batch. A photo counts for each kind of lesion that it has a picture of.
        self.pools = [
            (pool, chances / chances.sum(), share)
            for pool, chances, share in (
                (self.outlined, np.array([2.0 - self._has_no_classes(each) for each in self.outlined]), 0.0),
                (
                    self.marked,
                    np.array([each.known[VESSEL_PLANES:].sum() ** 1.5 for each in self.marked]),
                    settings.lesion_share,
                ),
                (self.graded, _by_source(graded[: len(self.graded)]), settings.graded_share),
                (
                    self.model_labelled,
                    _by_source(rest[: settings.model_labelled]),
                    settings.model_labelled_share,
                ),
            )
            if pool
        ]
        marked, graded, _ = self._by_label(val)
        self.val = self._examples(
            [row for row in val if row.text("av")] + marked + graded[:GRADED_VALIDATION_PHOTOS]
        )

    def _by_label(self, rows: Sequence[Row]) -> tuple[list[Row], list[Row], list[Row]]:
        """Of the rows with no `av`: those with a lesion's picture, the graded others, and all the others."""
        rows = in_turns([row for row in rows if not row.text("av")])
        if not self.settings.lesions:
            return [], [], rows
        rest = [row for row in rows if not any(map(row.text, LESION_COLUMNS))]
        marked = [row for row in rows if any(map(row.text, LESION_COLUMNS))]
        return marked, [row for row in rest if not np.isnan(has_lesions(row))], rest

    def _examples(self, rows: Sequence[Row], enhanced: bool = False) -> list[Example]:
        def mend(label: Pixels, square: Square) -> Pixels:
            return enhance(label, square.pixels) if enhanced else label

        squares = self.cache.load(rows, WORKING_SIZE_PX)
        return [example_of(*pair, self.photos.device, mend) for pair in zip(rows, squares, strict=True)]

    def _has_no_classes(self, example: Example) -> bool:
        return not bool(labels_of([example], self.photos.device)[0, :2].any())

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

    def learn_from(self, teacher: Teacher) -> None:
        self.teacher = teacher

    def batch(self, random: Generator, size: int, predict: Predict, done: float) -> tuple[Tensor, Targets]:
        if not self.is_labelled:
            everything = self.outlined + self.marked + self.graded if self.teacher else []
            self._label(everything + self.model_labelled, self.teacher.predict if self.teacher else predict)
        # A photo is costly to augment, so it gives several crops where they are small.
        crops = math.gcd(size, max(1, WORKING_SIZE_PX // self.settings.crop_px))
        counts = [int(size // crops * share + random.random()) for *_, share in self.pools[1:]]
        counts.insert(0, max(0, size // crops - sum(counts)))
        drawn = [
            pool[index]
            for (pool, chances, _), count in zip(self.pools, counts, strict=True)
            for index in random.choice(len(pool), count, p=chances)
        ][: size // crops]
        donors = range(counts[0], min(counts[0] + counts[1], len(drawn))) if self.marked else range(0)
        return draw_batch(random, drawn, self.photos, self.settings, crops, donors)

    @torch.no_grad()
    def _label(self, examples: list[Example], predict: Predict) -> None:
        """Fills in each unknown plane with a network's mean answer for the photo and its mirror image."""
        for group in itertools.batched(examples, LABELLING_BATCH, strict=False):
            view = view_of(self.photos([each.square for each in group]))
            answers = zip(predict(view), predict(view.mT), strict=True)
            vessels, *lesions = ((one + other.mT).to(view.device) / 2 for one, other in answers)
            # The class weights widened these vessels once, and would do so again.
            coverage = (SHARPENING * (vessels[:, :1] - self.weights[1:].mean().log())).sigmoid()
            vein = coverage * (SHARPENING * vessels[:, 1:]).sigmoid()
            shares = torch.zeros(len(group), PLANES, *view.shape[2:], device=view.device)
            shares[:, :2] = torch.cat([coverage - vein, vein], 1)
            if lesions:
                shares[:, VESSEL_PLANES:] = kind_shares(SHARPENING * lesions[0], SHARPENING * lesions[1])
            for example, planes in zip(group, as_planes(shares), strict=True):
                example.add(planes, np.arange(PLANES) < (PLANES if lesions else VESSEL_PLANES))
        self.is_labelled = True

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
        for example in self.val:
            vessels, *lesions = predict(view_of(self.photos([example.square])))
            label = labels_of([example], self.photos.device)[0]
            if example.known[0]:
                is_vessel, is_vein = vessels[0].numpy() > 0
                truth = (label[:VESSEL_PLANES].argmax(0) + 1) * (label[:VESSEL_PLANES].sum(0) > 0.5)
                confusion += av_confusion(truth.byte().cpu().numpy(), is_vessel * (1 + is_vein))
            if lesions:
                counts.append(
                    lesion_counts(*(each.to(label.device) for each in lesions), label[VESSEL_PLANES:]).cpu()
                )
        if not counts:
            return av_scores(confusion)
        known = torch.from_numpy(np.array([each.known[VESSEL_PLANES:] for each in self.val]))
        graded = torch.tensor([each.has_lesions for each in self.val])
        return av_scores(confusion) | lesion_scores(torch.stack(counts), known, graded, WORKING_SIZE_PX**2)


def _by_source(rows: Sequence[Row]) -> NDArray[np.float64]:
    """Small manifests are drawn more often, and so is the rarer side of each, with lesions or without."""
    if not rows:
        return np.zeros(0)
    sides = torch.tensor([has_lesions(row) for row in rows]).nan_to_num(2)
    return draw_chances(torch.zeros(len(rows), 1), source_numbers(rows), sides, 0, SOURCE_BALANCING)
