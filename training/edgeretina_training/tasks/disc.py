"""Disc and cup segmentation in a crop around the disc, with glaucoma as a further output."""

import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor, nn

from edgeretina_runtime.datasets.labels import eye_labels
from edgeretina_runtime.datasets.manifests import Row
from edgeretina_runtime.errors import ManifestError
from edgeretina_runtime.evaluation.scoring import auc, dice, ratio

from ..data.disc_crops import STORED_PX, augmented_crops, centred_crops, located_discs, outlined_discs
from ..data.photo_stack import PhotoStack
from ..data.presumed_labels import presumed_labels
from ..data.sources import draw_chances, prevalence_offsets, source_numbers
from ..data.squares import SquareCache
from ..graphs.landmarks import cup_to_disc_ratio
from ..graphs.views import disc_view
from ..networks.unet import SlimUNet
from . import Predict, Targets, Teacher

log = logging.getLogger(__name__)
LEAST_OF_EACH_LABEL = 10
GLAUCOMA_WEIGHT = 0.5
TAUGHT_OUTLINE_WEIGHT = 0.5
SHARPENING = 1.5  # of a teacher's outlines
BALANCING, SOURCE_OFFSETS = 0.4, 0.7
VALIDATION_BATCH = 32


@dataclass(frozen=True)
class Settings:
    backbone: str
    decoder_widths: list[int]
    glaucoma: bool = False
    located_share: float = 0.0  # of a batch: photos with no outline, whose disc a survey teacher finds

    learns_from = ("disc", "survey")

    def from_columns(self, rows: Sequence[Row]) -> dict[str, Any]:
        """A bundle adds the score to glaucoma's logit, so a score that learned nothing must not exist."""
        labels = np.array([presumed_labels(row, ["glaucoma"]) for row in rows])
        if self.glaucoma and min((labels > 0.5).sum(), (labels < 0.5).sum()) < LEAST_OF_EACH_LABEL:
            log.warning(
                "Too few rows are labelled with and without glaucoma, so only the outlines are learned."
            )
            return {"glaucoma": False}
        return {}

    def network(self, pretrained: bool) -> nn.Module:
        return SlimUNet(self.backbone, self.decoder_widths, 2, pretrained, scores=int(self.glaucoma))

    def task_data(self, train: Sequence[Row], val: Sequence[Row], cache: SquareCache) -> DiscData:
        return DiscData(self, train, val, cache)


class DiscData:
    def __init__(
        self, settings: Settings, train: Sequence[Row], val: Sequence[Row], cache: SquareCache
    ) -> None:
        self.settings, self.rows, self.cache, self.photos = settings, (train, val), cache, PhotoStack()
        self.teacher: Teacher | None = None
        self.discs, self.val = (outlined_discs(rows, cache, self.photos.device) for rows in self.rows)
        self.outlined = len(self.discs)
        if not any(disc.has_cup for disc in self.discs):
            raise ManifestError(
                "No training row has both outlines. Name their pictures in the columns `disc` and `cup`."
            )
        self._read_labels()

    def learn_from(self, teacher: Teacher) -> None:
        if teacher.task == "disc":
            self.teacher = teacher
            return
        for discs, rows in zip((self.discs, self.val), self.rows, strict=True):
            bare = [row for row in rows if not row.text("disc")]
            discs += located_discs(bare, self.cache.load(bare, STORED_PX), self.photos, teacher.predict)
        self._read_labels()

    def _read_labels(self) -> None:
        rows = [disc.row for disc in self.discs]
        self.labels = torch.from_numpy(np.array([presumed_labels(row, ["glaucoma"]) for row in rows]))
        sources = source_numbers(rows)
        located = draw_chances(self.labels, sources, self.labels[:, 0] == 1, BALANCING, BALANCING)
        located[: self.outlined] = 0
        outlined = draw_chances(self.labels, sources, sources, 0, BALANCING)
        outlined[self.outlined :] = 0
        share = self.settings.located_share if located.any() else 0
        self.chances = (1 - share) * outlined / outlined.sum() + share * located / max(located.sum(), 1e-12)
        self.offsets = SOURCE_OFFSETS * prevalence_offsets(self.labels, sources, self.chances)

    def batch(self, random: Generator, size: int, predict: Predict, done: float) -> tuple[Tensor, Targets]:
        chosen = random.choice(len(self.discs), size, p=self.chances)
        discs = [self.discs[index] for index in chosen]
        clean, pixels, label = augmented_crops(discs, self.photos)
        known = torch.tensor([[disc.label is not None, disc.has_cup] for disc in discs]).to(label)
        targets = {"glaucoma": self.labels[chosen], "offsets": self.offsets[chosen]}
        if self.teacher:
            outlines, *scores = self.teacher.predict(disc_view(clean))
            label = (SHARPENING * outlines).sigmoid().lerp(label, known[..., None, None])
            known = known.clamp(min=TAUGHT_OUTLINE_WEIGHT)
            if scores:
                targets["taught"] = scores[0].mean((2, 3)).sigmoid()
        return disc_view(pixels), targets | {"label": label, "known": known}

    def loss(self, outputs: list[Tensor], targets: Targets) -> Tensor:
        logits, label, known = outputs[0].contiguous(), targets["label"], targets["known"]
        pixel_wise = F.binary_cross_entropy_with_logits(logits, label, reduction="none").mean((2, 3))
        belief = logits.sigmoid()
        overlap = 2 * (belief * label).sum((2, 3)) / ((belief + label).sum((2, 3)) + 1)
        loss = ((4 * pixel_wise + 1 - overlap) * known).sum() / known.sum().clamp(min=1)
        if not self.settings.glaucoma:
            return loss
        score, glaucoma = outputs[1].mean((2, 3)), targets["glaucoma"]
        losses = F.binary_cross_entropy_with_logits(
            score + targets["offsets"], glaucoma.nan_to_num(), reduction="none"
        )
        losses = losses * ~glaucoma.isnan()
        if "taught" in targets:
            losses = losses / 2 + F.binary_cross_entropy_with_logits(
                score, targets["taught"], reduction="none"
            )
        return loss + GLAUCOMA_WEIGHT * losses.mean()

    def validate(self, predict: Predict) -> dict[str, float]:
        discs, cups, errors, scores = [], [], [], []
        for group in itertools.batched(self.val, VALIDATION_BATCH, strict=False):
            pixels, labels = centred_crops(group, self.photos)
            outlines, *glaucoma = predict(disc_view(pixels))
            scores += [score for each in glaucoma for score in each.mean((1, 2, 3)).tolist()]
            for disc, logits, label in zip(group, outlines, labels.cpu(), strict=True):
                overlaps = [dice(*pair) for pair in zip(logits.numpy() > 0, label.numpy() > 0.5, strict=True)]
                discs += overlaps[:1] * (disc.label is not None)
                if disc.has_cup:
                    cups.append(overlaps[1])
                    errors.append(abs(float(cup_to_disc_ratio(logits.sigmoid()) - cup_to_disc_ratio(label))))
        figures = {"disc_dice": discs, "cup_dice": cups, "cup_to_disc_error": errors}
        means = {name: ratio(sum(values), len(values)) for name, values in figures.items()}
        if not scores:
            return means
        labelled = np.concatenate([eye_labels(disc.row, ["glaucoma"]) for disc in self.val])
        return means | {"auc_glaucoma": auc(labelled, np.array(scores))}
