"""HMT-Net's two stages, which learn from separate portions of the people."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
import timm
import torch
import torch.nn.functional as F
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn

from edgeretina_runtime.datasets.labels import eye_labels, zero_one_columns
from edgeretina_runtime.datasets.manifests import Row, column_name
from edgeretina_runtime.datasets.splits import person_of
from edgeretina_runtime.errors import ManifestError, UsageError
from edgeretina_runtime.evaluation.scoring import auc, ratio

from ..data.augment import apply_warp, log_uniform, random_warp, recolour
from ..data.conjunctival_signs import SIGNS, measure_signs, noise_outside_vessels
from ..data.squares import Pixels, Square, SquareCache, to_tensor
from ..graphs.steps import conjunctiva
from ..networks.encoder import make_encoder
from ..networks.hmt import FNets, HMTNet
from . import Predict, Targets, Weights, fitted_to

COMPUTED = "computed_"  # the prefix of a sub-question whose labels are computed from the pixels
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Settings:
    backbone: str
    size_px: int
    fusion_widths: list[int]
    target: str = ""
    sub_questions: list[str] = field(default_factory=list)
    branches: int = 4  # frozen ones; 0 gives the single-branch baseline, which learns from every row
    stage: int = 2
    first_portion: float = 0.4  # of the people, for stage I
    separate_portions: bool = True  # otherwise both stages learn from everyone
    colour_ratios: bool = False  # the network sees those, in place of the pixels
    recolouring: float = 0.15  # the strength of the colour augmentation
    backbone_stages: int = 0  # keep the backbone only down to a stride of 2 to this power; 0 keeps it whole
    backbone_options: dict[str, Any] = field(default_factory=dict)
    min_size_px: int = 48
    min_sharpness: float = 0.3
    min_contrast: float = 0.008
    min_redness: float = 0.03
    max_eyelid: float = 0.1  # the paper's

    @property
    def classes(self) -> list[str]:
        return [self.target]

    @property
    def quality_limits(self) -> list[float]:
        return [
            self.min_size_px,
            self.min_sharpness,
            self.min_contrast,
            self.min_redness,
            1 - self.max_eyelid,
        ]

    def from_columns(self, rows: Sequence[Row]) -> dict[str, Any]:
        columns = zero_one_columns(rows)
        asked = [column_name(name) for name in self.sub_questions]
        others = [name for name in columns if name not in asked]
        target = column_name(self.target) or (others[0] if len(others) == 1 else "")
        unknown = [name for name in (target, *asked) if name not in columns and not name.startswith(COMPUTED)]
        if unknown or target in asked:
            raise UsageError(
                "Give --target, and any --sub-questions, from the columns that hold both 0 and 1 and nothing "
                f"else. These do: {', '.join(columns) or 'none'}."
            )
        asked = asked or [name for name in others if name != target and self.branches]
        if len(asked) > self.branches:
            raise UsageError(f"Give at most {self.branches} of these as --sub-questions: {', '.join(asked)}.")
        computed = [COMPUTED + sign for sign in SIGNS if COMPUTED + sign not in asked][
            : self.branches - len(asked)
        ]
        if len(asked + computed) < self.branches:
            raise UsageError(f"{self.branches} branches take more --sub-questions.")
        log.warning("The target is %s. Sub-question columns: %s.", target, ", ".join(asked) or "none")
        if computed:
            log.warning("So these sub-questions are computed from the pixels: %s.", ", ".join(computed))
        return {"target": target, "sub_questions": asked + computed}

    def network(self, pretrained: bool) -> nn.Module:
        def branch() -> Any:
            if self.backbone_stages:
                return make_encoder(self.backbone, self.backbone_stages, pretrained, **self.backbone_options)
            return timm.create_model(
                self.backbone, pretrained, features_only=True, out_indices=(-1,), **self.backbone_options
            )

        return (
            FNets(branch, self.branches)
            if self.stage == 1
            else HMTNet(branch, self.branches, self.fusion_widths)
        )

    def inheriting(self, parent: Settings, weights: Weights, pretrained: bool) -> tuple[nn.Module, Weights]:
        """Copy the sub-questions' branches from stage I, without their last layers."""
        network = self.network(pretrained and parent.stage == 1)
        return network, fitted_to(network, weights)

    def task_data(self, train: Sequence[Row], val: Sequence[Row], cache: SquareCache) -> ConjunctivaData:
        return ConjunctivaData(self, train, val, cache)


class ConjunctivaData:
    can_prefetch = True

    def __init__(
        self, settings: Settings, train: Sequence[Row], val: Sequence[Row], cache: SquareCache
    ) -> None:
        self.settings, self.cache = settings, cache
        self.names = settings.sub_questions if settings.stage == 1 else settings.classes
        is_shared = not (settings.branches and settings.separate_portions)
        portion = [row for row in train if is_shared or stage_of(row, settings) == settings.stage]
        (self.photos, labels), (self.val_photos, val_labels) = self._usable(portion), self._usable(val)
        for index, name in enumerate(self.names):
            if name.startswith(COMPUTED) and len(labels):
                middle = np.median(labels[:, index])
                labels[:, index], val_labels[:, index] = (
                    labels[:, index] > middle,
                    val_labels[:, index] > middle,
                )
            elif not {0, 1} <= set(labels[:, index]):
                raise ManifestError(
                    f"Of the {len(portion)} photos for stage {settings.stage}, the {len(labels)} good "
                    f"ones do not hold both a 0 and a 1 for {name}. Add photos, or lower the quality limits."
                )
        self.labels, self.val_labels = torch.from_numpy(labels), val_labels

    def _usable(self, rows: Sequence[Row]) -> tuple[list[Pixels], NDArray[np.float32]]:
        """The shrunk pixels and the labels of the photos that a bundle would not ask to retake."""
        limits, kept, labels = torch.tensor(self.settings.quality_limits), [], []
        for row, square in zip(rows, load_squares(rows, self.cache), strict=True):
            pixels = square.pixels
            if (conjunctiva.measure_gauges(to_tensor([pixels]), torch.tensor(square.box[2])) >= limits).all():
                kept.append(self._shrunk(pixels))
                signs = zip(SIGNS, measure_signs(kept[-1]), strict=True)
                known = dict(zip(self.names, eye_labels(row, self.names), strict=True))
                known |= {COMPUTED + sign: value for sign, value in signs}
                labels.append([known[name] for name in self.names])
        if len(kept) < len(rows):
            log.warning("%d of %d photos are left out as too poor.", len(rows) - len(kept), len(rows))
        return kept, np.array(labels, np.float32).reshape(-1, len(self.names))

    def _shrunk(self, pixels: Pixels) -> Pixels:
        return np.asarray(
            cv2.resize(pixels, (self.settings.size_px,) * 2, interpolation=cv2.INTER_AREA), np.uint8
        )

    def batch(self, random: Generator, size: int, predict: Predict, done: float) -> tuple[Tensor, Targets]:
        chosen, side, varied = random.choice(len(self.photos), size), self.settings.size_px, []
        for index in chosen:
            warp = random_warp(
                random, side * random.uniform(0.46, 0.54, 2), log_uniform(random, 0.85, 1.15), side, 30
            )
            pixels = recolour(random, apply_warp(self.photos[index], warp, side), self.settings.recolouring)
            varied.append(
                noise_outside_vessels(random, pixels, random.uniform(0, 6))
                if random.random() < 0.5
                else pixels
            )
        return conjunctiva.view(to_tensor(varied), self.settings.colour_ratios), {
            "labels": self.labels[chosen]
        }

    def loss(self, outputs: list[Tensor], targets: Targets) -> Tensor:
        """A sigmoid of one logit is the paper's softmax of two."""
        labels = targets["labels"]
        losses = F.binary_cross_entropy_with_logits(
            outputs[0].mean((2, 3)), labels.nan_to_num(), reduction="none"
        )
        return (losses * ~labels.isnan()).sum(1).mean()

    def validate(self, predict: Predict) -> dict[str, float]:
        if not self.val_photos:
            return {}
        views = conjunctiva.view(to_tensor(self.val_photos), self.settings.colour_ratios)
        logits = torch.cat([predict(some)[0] for some in views.split(8)]).mean((2, 3)).numpy()
        if self.settings.stage == 1:
            return {
                f"auc_{name}": auc(self.val_labels[:, at], logits[:, at])
                for at, name in enumerate(self.names)
            }
        ill, well = logits[self.val_labels == 1] > 0, logits[self.val_labels == 0] <= 0
        return {
            "auc": auc(self.val_labels, logits),
            "sensitivity": ratio(ill.sum(), len(ill)),
            "specificity": ratio(well.sum(), len(well)),
            "accuracy": ratio(ill.sum() + well.sum(), len(ill) + len(well)),
        }


def load_squares(rows: Sequence[Row], cache: SquareCache) -> list[Square]:
    size_px = conjunctiva.WORKING_SIZE_PX
    return cache.load(rows, size_px, conjunctiva.prepare_square, working_size_px=size_px)


def stage_of(row: Row, settings: Settings) -> int:
    """The stage that learns from this row's person. A `group` holds crops of one photo."""
    person = row.patient or row.text("group") or person_of(row)
    return 1 if hashlib.sha256(person.encode()).digest()[0] < 256 * settings.first_portion else 2
