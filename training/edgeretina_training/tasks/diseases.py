"""Multi-label disease classification, one eye at a time."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor, nn

from edgeretina_runtime.datasets.labels import (
    ODIR_LETTERS,
    REFERABLE,
    check_diagnoses,
    diagnosed_classes,
    eye_labels,
    zero_one_columns,
)
from edgeretina_runtime.datasets.manifests import Row, column_name
from edgeretina_runtime.errors import ManifestError
from edgeretina_runtime.evaluation.scoring import auc, odir_score

from ..data.augment import (
    another_camera,
    another_file,
    another_mask,
    apply_warp,
    log_uniform,
    random_warp,
    recolour,
)
from ..data.squares import Pixels, Square, SquareCache, to_tensor
from ..data.synthetic_lesions import draw_lesions
from ..graphs.pooling import class_logits
from ..graphs.views import disease_view
from ..networks.classifier import EvidenceNet
from ..networks.vit import TokenViT, is_vit
from . import Predict, Targets, Weights, with_outputs

TWIN_WEIGHT = 2.0
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Settings:
    backbone: str
    size_px: int
    classes: list[str]  # if empty, ODIR's where there are keywords, else the 0/1 columns or the diagnoses
    helper_classes: list[str] = field(default_factory=list)  # learned, but not reported
    drop_path: float = 0.0
    calm_after: float = 1.0  # from this share of the steps on, some photos are only lightly augmented
    calm_share: float = 0.7  # the share of those photos
    balancing: float = 0.0  # 0 draws photos evenly; 1 draws each class as often as any other
    drawn_lesions: float = 0.0  # the share of healthy eyes that get synthetic retinopathy lesions
    twins: int = 0  # photos in a batch that appear again with other file artefacts, and must score alike
    positive_weight: float = 0.0  # a positive label's weight is (negatives / positives) to this power
    single_label: bool = False  # a softmax over the classes, learned from the rows that have exactly one
    class_token: bool = False  # a ViT then answers from its class token, with `depth` blocks of `heads` heads
    depth: int = 4
    heads: int = 0  # 0 for the backbone's own
    backbone_options: dict[str, Any] = field(default_factory=dict)  # for timm, such as a ViT's img_size
    frozen: list[str] = field(default_factory=list)  # name prefixes of parameters that are not trained

    def __post_init__(self) -> None:
        if self.single_label and self.helper_classes:
            raise ValueError("single_label takes no helper_classes")

    def from_columns(self, rows: Sequence[Row]) -> dict[str, Any]:
        found = list(ODIR_LETTERS) if any(row.text("keywords") for row in rows) else zero_one_columns(rows)
        classes = [column_name(name) for name in self.classes] or found or diagnosed_classes(rows)
        if not classes:
            raise ManifestError("No column holds both 0 and 1 and nothing else. Add one for each disease.")
        if not self.classes:
            log.warning("The classes are: %s.", ", ".join(classes))
        return {"classes": classes}

    def network(self, pretrained: bool) -> nn.Module:
        options = {"drop_path_rate": self.drop_path} if self.drop_path else {}
        options |= self.backbone_options
        outputs = len(self.classes + self.helper_classes)
        network: nn.Module
        if self.class_token and is_vit(self.backbone):
            options |= {"img_size": self.size_px} | ({"num_heads": self.heads} if self.heads else {})
            network = TokenViT(self.backbone, outputs, pretrained, self.depth, **options)
        else:
            network = EvidenceNet(self.backbone, outputs, pretrained, **options)
        for name, weight in network.named_parameters():
            weight.requires_grad = not name.startswith(tuple(self.frozen))
        return network

    def inheriting(self, parent: Settings, weights: Weights, pretrained: bool) -> tuple[nn.Module, Weights]:
        """A class that the parent knew keeps its weights, and a new one starts from zero weights."""
        known, names = parent.classes + parent.helper_classes, self.classes + self.helper_classes
        return self.network(pretrained=False), with_outputs(weights, "head", known, names, new_bias=-2)

    def task_data(self, train: Sequence[Row], val: Sequence[Row], cache: SquareCache) -> DiseaseData:
        return DiseaseData(self, train, val, cache)


class DiseaseData:
    can_prefetch = True

    def __init__(
        self, settings: Settings, train: Sequence[Row], val: Sequence[Row], cache: SquareCache
    ) -> None:
        self.settings = settings
        self.names = settings.classes + settings.helper_classes
        check_diagnoses([*train, *val], self.names)
        self.squares, self.labels = self._labelled(train, cache)
        rarity = (self.labels == 1).sum(0).clamp(min=20).double() ** -settings.balancing
        chances = torch.where(self.labels == 1, rarity, rarity.min())[:, : len(settings.classes)].amax(1)
        self.chances = (chances / chances.sum()).numpy() if settings.balancing else None
        odds = (self.labels == 0).sum(0).clamp(min=1) / (self.labels == 1).sum(0).clamp(min=1)
        self.positive_weights = odds**settings.positive_weight
        self.val_squares, self.val_labels = self._labelled(val, cache)
        unseen = [
            name for index, name in enumerate(settings.classes) if not (self.labels[:, index] == 1).any()
        ]
        if unseen:
            raise ManifestError(
                f"No training row is labelled with {', '.join(unseen)}, so the network could never find it. "
                "Add a 0/1 column of that name, or take the class out of the recipe."
            )

    def _labelled(self, rows: Sequence[Row], cache: SquareCache) -> tuple[list[Square], Tensor]:
        labels = np.array([eye_labels(row, self.names) for row in rows], np.float32).reshape(
            -1, len(self.names)
        )
        known = np.asarray(~np.isnan(labels).all(1))
        if self.settings.single_label:
            known = (labels == 1).sum(1) == 1
        kept = [row for row, is_known in zip(rows, known, strict=True) if is_known]
        return cache.load(kept, self.settings.size_px), torch.from_numpy(labels[known])

    def batch(self, random: Generator, size: int, predict: Predict, done: float) -> tuple[Tensor, Targets]:
        twins = min(self.settings.twins, size // 2)
        chosen = random.choice(len(self.squares), size - twins, p=self.chances)
        calm = (
            random.random(size) < self.settings.calm_share
            if done > self.settings.calm_after
            else [False] * size
        )
        labels, augmented = self.labels[chosen], []
        for index, label, gently in zip(chosen, labels, calm, strict=False):
            pixels = self._add_synthetic_lesions(random, self.squares[index].pixels, label)
            augmented.append(self._augment(random, pixels, gently))
        augmented += [another_file(random, pixels) for pixels in augmented[:twins]]
        views = [disease_view(to_tensor([pixels])) for pixels in augmented]
        return torch.cat(views), {"labels": torch.cat([labels, labels[:twins]])}

    def _add_synthetic_lesions(self, random: Generator, pixels: Pixels, label: Tensor) -> Pixels:
        """Now and then, draw retinopathy on a healthy eye, and change its `label` in place."""
        known = dict(zip(self.names, label, strict=True))
        share = self.settings.drawn_lesions
        if not share or known.get("normal") != 1 or random.random() > share:
            return pixels
        referable = random.random() < 0.6
        for name, value in {"normal": 0, "diabetic_retinopathy": 1, "referable_dr": referable}.items():
            if name in known:
                known[name].fill_(value)
        return draw_lesions(random, pixels, referable)

    def _augment(self, random: Generator, pixels: Pixels, gently: bool) -> Pixels:
        size = len(pixels)
        centre = size * (0.5 + random.uniform(-0.015, 0.015, 2))
        if gently:
            warp = random_warp(random, centre, log_uniform(random, 0.98, 1.05), size, max_turn_deg=15)
            return recolour(random, apply_warp(pixels, warp, size, cv2.INTER_CUBIC), 0.25)
        warp = random_warp(random, centre, log_uniform(random, 0.93, 1.15), size)
        turned = apply_warp(pixels, warp, size, cv2.INTER_CUBIC)
        return another_mask(random, another_camera(random, turned, strength=0.8))

    def loss(self, outputs: list[Tensor], targets: Targets) -> Tensor:
        """Binary cross-entropy on the labels that are known, and the divergence between twins."""
        labels, single_label = targets["labels"], self.settings.single_label
        logits = class_logits(outputs[0], self.names, single_label)
        weights = self.positive_weights.to(labels.device)
        losses = F.binary_cross_entropy_with_logits(
            logits, labels.nan_to_num(), reduction="none", pos_weight=weights
        )
        loss = (losses * (labels == 1 if single_label else ~labels.isnan())).sum(1).mean()
        if twins := min(self.settings.twins, len(labels) // 2):
            first, second = logits[:twins], logits[-twins:]
            loss = (
                loss + TWIN_WEIGHT * ((first.sigmoid() - second.sigmoid()) * (first - second)).sum(1).mean()
            )
        return loss

    def validate(self, predict: Predict) -> dict[str, float]:
        if not self.val_squares:
            return {}
        classes = self.settings.classes
        maps = torch.cat(
            [predict(disease_view(to_tensor([square.pixels])))[0] for square in self.val_squares]
        )
        probabilities = class_logits(maps, classes, self.settings.single_label).sigmoid().numpy()
        labels = self.val_labels[:, : len(classes)].numpy()
        scored = np.not_equal(classes, REFERABLE)
        whole = ~np.isnan(labels[:, scored]).any(1)
        scores = {
            f"auc_{name}": auc(labels[:, index], probabilities[:, index])
            for index, name in enumerate(classes)
        }
        if whole.any():
            scores["eye_score"] = odir_score(labels[whole][:, scored], probabilities[whole][:, scored])[
                "score"
            ]
        return scores
