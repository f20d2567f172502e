"""Artery/vein segmentation, trained on rotated crops with the multiloss."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn

from edgeretina_runtime.datasets.labels import ARTERY, UNSURE, VEIN, read_av_mask
from edgeretina_runtime.datasets.manifests import Row
from edgeretina_runtime.datasets.splits import in_turns
from edgeretina_runtime.errors import ManifestError
from edgeretina_runtime.evaluation.scoring import av_confusion, av_scores

from ..data.augment import another_camera, apply_warp, log_uniform, random_warp
from ..data.label_enhancement import enhance
from ..data.squares import Pixels, Square, SquareCache, to_pixels, to_tensor
from ..graphs.field import WORKING_SIZE_PX
from ..graphs.views import VIEW_LIMIT, vessel_view
from ..networks.segnet import SegNet
from ..networks.unet import SlimUNet
from . import Predict, Targets, multiloss
from .vessel_model_labels import label_vessels

# The network's input is normalised over the whole photo, which is too slow to redo for each crop.
# So about this many inputs are made at the start, each photo through several simulated cameras.
STORED_VIEWS = 400
_LEVELS_PER_UNIT = 127.5 / VIEW_LIMIT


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
    model_labelled: int = 0  # how many photos with no `av` label to add, labelled by the starting weights
    model_labelled_share: float = 0.25  # of a batch

    def network(self, pretrained: bool) -> nn.Module:
        if self.backbone == "segnet":
            return SegNet(self.decoder_widths[::-1], 2)
        network = SlimUNet(self.backbone, self.decoder_widths, 2, pretrained)
        nn.init.constant_(network.head.bias[:4], -2.0)  # type: ignore[index]
        return network

    def task_data(self, train: Sequence[Row], val: Sequence[Row], cache: SquareCache) -> VesselData:
        return VesselData(self, train, val, cache)


@dataclass(frozen=True)
class _Example:
    views: list[Pixels]
    label: Pixels  # artery, vein and unsure coverage
    ranges: NDArray[np.float32] | None  # a model's label is too rough for the segment-wise loss


class VesselData:
    def __init__(
        self, settings: Settings, train: Sequence[Row], val: Sequence[Row], cache: SquareCache
    ) -> None:
        self.settings = settings
        labelled, self.val = _labelled(train, cache), _labelled(val, cache)
        if not labelled:
            raise ManifestError(
                "No training row has an artery/vein label. Name each photo's in the column `av`."
            )
        if settings.enhanced_labels:
            labelled = [(square, enhance(label, square.pixels)) for square, label in labelled]
        random = np.random.default_rng(0)
        cameras = int(np.clip(STORED_VIEWS // len(labelled), 1, 8))
        self.examples = [self._example(random, square, label, cameras) for square, label in labelled]
        unlabelled = in_turns([row for row in train if not row.text("av")])[: settings.model_labelled]
        self.unlabelled = cache.load(unlabelled, WORKING_SIZE_PX)
        self.can_prefetch = not self.unlabelled  # the first batch labels them, with `predict`
        self.model_labelled: list[_Example] = []
        artery, vein, _ = np.mean([label.mean((0, 1)) for _, label in labelled], 0) / 255
        frequencies = torch.tensor([1 - artery - vein, artery, vein], dtype=torch.float32)
        self.weights = multiloss.class_weights(frequencies, settings.balancing)

    def _example(self, random: Generator, square: Square, label: Pixels, cameras: int) -> _Example:
        ranges = multiloss.search_ranges(
            label.sum(2) > 100, self.settings.max_length_px, self.settings.search_radius_px
        )
        return _Example(_views(random, square, cameras), label, ranges.astype(np.float32))

    def batch(self, random: Generator, size: int, predict: Predict, done: float) -> tuple[Tensor, Targets]:
        crop = self.settings.crop_px
        for square in self.unlabelled[len(self.model_labelled) :]:
            cameras = _views(np.random.default_rng(len(self.model_labelled)), square, 2)
            self.model_labelled.append(_Example(cameras, label_vessels(square.pixels, predict), None))
        from_model = round(size * self.settings.model_labelled_share) if self.model_labelled else 0
        views, labels, ranges = [], [], []
        for pool in [self.examples] * (size - from_model) + [self.model_labelled] * from_model:
            example = pool[random.integers(len(pool))]
            centre = WORKING_SIZE_PX * random.uniform(0.17, 0.83, 2)
            warp = random_warp(random, centre, log_uniform(random, 0.82, 1.3), crop)
            view = example.views[random.integers(len(example.views))]
            views.append(
                apply_warp(view, warp, crop, cv2.INTER_CUBIC if random.random() < 0.7 else cv2.INTER_LINEAR)
            )
            labels.append(apply_warp(example.label, warp, crop))
            ranges.append(
                np.zeros((crop, crop), np.float32)
                if example.ranges is None
                else apply_warp(example.ranges, warp, crop, cv2.INTER_NEAREST)
            )
        gains = np.exp(random.uniform(-0.3, 0.25, (size, 1, 1, 1)) + random.normal(0, 0.1, (size, 3, 1, 1)))
        batch = (to_tensor(views) / _LEVELS_PER_UNIT - VIEW_LIMIT) * torch.from_numpy(gains).float()
        targets = {"label": to_tensor(labels) / 255, "ranges": torch.from_numpy(np.stack(ranges)).long()}
        return batch.clamp(-VIEW_LIMIT, VIEW_LIMIT), targets

    def loss(self, outputs: list[Tensor], targets: Targets) -> Tensor:
        logits, label = outputs[0].contiguous(), targets["label"]
        losses = multiloss.cross_entropy(
            logits, label, self.weights.to(label.device), self.settings.class_emphasis
        )
        mismatches = multiloss.mismatch(logits, label, targets["ranges"])
        return multiloss.multiloss(losses, mismatches, self.settings.segment_weight) / self.weights.median()

    def validate(self, predict: Predict) -> dict[str, float]:
        confusion = np.zeros((3, 3), np.int64)
        for square, label in self.val:
            is_vessel, is_vein = predict(vessel_view(to_tensor([square.pixels])))[0][0].numpy() > 0
            truth = (label.argmax(2) + 1) * (label.sum(2) > 127)
            confusion += av_confusion(truth.astype(np.uint8), is_vessel * (1 + is_vein))
        return av_scores(confusion)


def _views(random: Generator, square: Square, cameras: int) -> list[Pixels]:
    photos = [square.pixels] + [another_camera(random, square.pixels, 1.2) for _ in range(cameras - 1)]
    return [to_pixels((vessel_view(to_tensor([photo])) + VIEW_LIMIT) * _LEVELS_PER_UNIT) for photo in photos]


def _labelled(rows: Sequence[Row], cache: SquareCache) -> list[tuple[Square, Pixels]]:
    files = [(row, file) for row in rows if (file := row.file("av"))]
    squares = cache.load([row for row, _ in files], WORKING_SIZE_PX)
    masks = (read_av_mask(file) for _, file in files)
    return [
        (square, np.dstack([square.label(mask == kind) for kind in (ARTERY, VEIN, UNSURE)]))
        for square, mask in zip(squares, masks, strict=True)
    ]
