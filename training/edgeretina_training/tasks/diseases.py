"""Multi-label disease classification, one eye at a time."""

import itertools
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn

from edgeretina_runtime.datasets.diagnoses import CLASSES, read_diagnosis
from edgeretina_runtime.datasets.labels import (
    ODIR_LETTERS,
    check_diagnoses,
    diagnosed_classes,
    diagnosis_text,
    eye_labels,
    zero_one_columns,
)
from edgeretina_runtime.datasets.manifests import Row
from edgeretina_runtime.datasets.own_classes import class_name, phrase_classes
from edgeretina_runtime.errors import ManifestError, RunError
from edgeretina_runtime.evaluation.calibration import MIN_DISEASED, count_diseased
from edgeretina_runtime.evaluation.scoring import auc, odir_score

from ..data.disease_batches import Augmentation, DiseaseBatches
from ..data.presumed_labels import presumed_labels
from ..data.sources import draw_chances, prevalence_offsets, source_numbers
from ..data.squares import Square, SquareCache
from ..graphs.pooling import class_logits
from ..graphs.views import disease_view
from ..networks.classifier import EvidenceNet
from ..networks.vit import TokenViT, is_vit
from . import Predict, Targets, Teacher, Weights, with_outputs

TWIN_WEIGHT = 2.0
LABEL_WEIGHT = 0.5  # beside a teacher's answers, whose weight is 1
VALIDATION_BATCH = 16
LEAST_OPTIONAL = 10
log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Settings(Augmentation):
    backbone: str
    size_px: int
    classes: list[str]  # if empty, ODIR's where there are keywords, else the 0/1 columns or the diagnoses
    helper_classes: list[str] = field(default_factory=list)  # learned, but not reported
    optional_classes: list[str] = field(default_factory=list)  # of `classes`; dropped if few rows have them
    drop_path: float = 0.0
    colour_weight: float = 1.0  # of the colours in the network's view, beside the local contrast
    normalise: bool = False  # the backbone's features before the head, as a vision transformer needs
    balancing: float = 0.0  # 0 draws photos evenly; 1 draws each class as often as any other
    source_balancing: float = 0.0  # the same, for the healthy and the diseased eyes of each manifest
    source_offsets: float = 0.0  # 1 takes all of each manifest's own prevalence out of what is learned
    presume_healthy: bool = False  # the controls of a set that was graded for one disease
    positive_weight: float = 0.0  # a positive label's weight is (negatives / positives) to this power
    single_label: bool = False  # a softmax over the classes, learned from the rows that have exactly one
    class_token: bool = False  # a ViT then answers from its class token, with `depth` blocks of `heads` heads
    depth: int = 4
    heads: int = 0  # 0 for the backbone's own
    patch_backbone: str = ""  # a CNN from timm that embeds such a ViT's patches
    backbone_options: dict[str, Any] = field(default_factory=dict)  # for timm, such as a ViT's img_size
    frozen: list[str] = field(default_factory=list)  # name prefixes of parameters that are not trained
    threshold_folds: int = 0  # also trained, if the validation rows are too few to fit the thresholds

    learns_from = ("diseases",)

    def __post_init__(self) -> None:
        if not isinstance(self.threshold_folds, int) or self.threshold_folds < 0 or self.threshold_folds == 1:
            raise ValueError("threshold_folds must be 0, or a whole number from 2")
        if self.single_label and self.helper_classes:
            raise ValueError("single_label takes no helper_classes")

    def from_columns(self, rows: Sequence[Row]) -> dict[str, Any]:
        found = list(ODIR_LETTERS) if any(row.text("keywords") for row in rows) else zero_one_columns(rows)
        classes = self._named(self.classes or found, rows) or diagnosed_classes(rows)
        if not classes or (classes == ["normal"] and not self.classes and not found):
            raise ManifestError(
                "No column holds both 0 and 1 and nothing else, and no diagnosis names a disease. "
                "Add a 0/1 column for each disease, or a Diagnosis column of words."
            )
        if not self.classes:
            _describe(classes, rows)
            if found and found != list(ODIR_LETTERS) and any(map(diagnosis_text, rows)):
                log.warning("They are the 0/1 columns. To learn the diagnoses instead, remove those columns.")
        counts = (_labels(rows, self.optional_classes) == 1).sum(0)
        if rare := list(itertools.compress(self.optional_classes, counts < LEAST_OPTIONAL)):
            log.warning("These classes are left out, since too few rows have them: %s.", ", ".join(rare))
        return {"classes": [name for name in classes if name not in rare]}

    @staticmethod
    def _named(given: Sequence[str], rows: Sequence[Row]) -> list[str]:
        """The classes' names in a bundle. One that is no column may be spelt as its diagnosis is."""
        columns = {column for row in rows for column in row.cells}
        names = [class_name(name) for name in given]
        spelt = ([] if name in columns else phrase_classes([name]) for name in names)
        return list(
            dict.fromkeys(
                each[0] if len(each) == 1 else name for name, each in zip(names, spelt, strict=True)
            )
        )

    def warn_of_unlearned(self, train: Sequence[Row]) -> None:
        """A rare phrase may be in the validation rows alone, which is no reason to refuse a spreadsheet."""
        counts = (_labels(train, self.classes) == 1).sum(0)
        if unlearned := list(itertools.compress(self.classes, counts == 0)):
            log.warning(
                "No training row has these classes, so they are not learned: %s.", ", ".join(unlearned)
            )

    def needs_folds(self, rows: Sequence[Row], val: Sequence[Row]) -> bool:
        """Whether `val` has too few diseased to fit the thresholds, and all the `rows` have enough."""
        held_out, in_all = count_diseased(val, self.classes), count_diseased(rows, self.classes)
        if held_out >= MIN_DISEASED:
            return False
        if in_all < MIN_DISEASED:
            log.warning(
                "Fitting thresholds takes %d diseased patients whom the starting weights never saw, and "
                "there are %d. Add some, or state the thresholds with `export --threshold`.",
                MIN_DISEASED,
                in_all,
            )
            return False
        log.warning(
            "The validation rows have only %d diseased, so %d folds are also trained, to fit the thresholds "
            "on all %d.",
            held_out,
            self.threshold_folds,
            in_all,
        )
        return True

    def network(self, pretrained: bool) -> nn.Module:
        options = {"drop_path_rate": self.drop_path} if self.drop_path else {}
        options |= self.backbone_options
        outputs = len(self.classes + self.helper_classes)
        network: nn.Module
        if self.class_token and is_vit(self.backbone):
            options |= {"img_size": self.size_px} | ({"num_heads": self.heads} if self.heads else {})
            network = TokenViT(self.backbone, outputs, pretrained, self.depth, self.patch_backbone, **options)
        else:
            network = EvidenceNet(self.backbone, outputs, pretrained, self.normalise, **options)
        for name, weight in network.named_parameters():
            weight.requires_grad = not name.startswith(tuple(self.frozen))
        return network

    def inheriting(self, parent: Settings, weights: Weights, pretrained: bool) -> tuple[nn.Module, Weights]:
        """A class that the parent knew keeps its weights, and so does a known phrase for one, such as `npdr`.

        A new one starts from zero weights.
        """
        known, names = parent.classes + parent.helper_classes, self.classes + self.helper_classes
        network = self.network(pretrained=False)
        return network, with_outputs(weights, "head", known, [_nearest(name, known) for name in names], -2)

    def task_data(self, train: Sequence[Row], val: Sequence[Row], cache: SquareCache) -> DiseaseData:
        return DiseaseData(self, train, val, cache)


class DiseaseData:
    def __init__(
        self, settings: Settings, train: Sequence[Row], val: Sequence[Row], cache: SquareCache
    ) -> None:
        self.settings = settings
        self.teacher: Teacher | None = None
        self.names = settings.classes + settings.helper_classes
        check_diagnoses([*train, *val], self.names)
        rows, labels = self._labelled(train, presumed_labels if settings.presume_healthy else eye_labels)
        self.val_rows, self.val_labels = self._labelled(val, eye_labels)
        # A rare class may have all its photos in the fold that is left out.
        counted = torch.cat([labels, self.val_labels]) if settings.threshold_folds and rows else labels
        unseen = [name for index, name in enumerate(settings.classes) if not (counted[:, index] == 1).any()]
        if unseen:
            raise ManifestError(
                f"No training row is labelled with {', '.join(unseen)}, so the network could never find it. "
                "Add a 0/1 column of that name, or take the class out of the recipe."
            )
        sources, reported = source_numbers(rows), labels[:, : len(settings.classes)]
        is_healthy = (labels[:, np.equal(self.names, "normal")] > 0.5).any(1)
        chances = draw_chances(reported, sources, is_healthy, settings.balancing, settings.source_balancing)
        self.offsets = settings.source_offsets * prevalence_offsets(labels, sources, chances)
        squares = cache.load(rows, settings.size_px)
        self.batches = DiseaseBatches(settings, squares, labels, self.names, chances)
        odds = (labels < 0.5).sum(0).clamp(min=1) / (labels > 0.5).sum(0).clamp(min=1)
        self.positive_weights = (odds**settings.positive_weight).to(self.batches.photos.device)
        self.val_squares = cache.load(self.val_rows, settings.size_px)

    def _labelled(self, rows: Sequence[Row], read: Callable[..., Any]) -> tuple[list[Row], Tensor]:
        labels = _labels(rows, self.names, read)
        known = np.asarray(~np.isnan(labels).all(1))
        if self.settings.single_label:
            known = (labels == 1).sum(1) == 1
        return list(itertools.compress(rows, known)), torch.from_numpy(labels[known])

    def learn_from(self, teacher: Teacher) -> None:
        taught = teacher.settings.classes + teacher.settings.helper_classes
        if unknown := [name for name in self.names if name not in taught]:
            raise RunError(f"The teacher does not know {', '.join(unknown)}. Give it the same classes.")
        self.teacher, self.taught = teacher, taught
        self.taught_order = torch.tensor([taught.index(name) for name in self.names]).to(
            self.positive_weights.device
        )

    def batch(self, random: Generator, size: int, predict: Predict, done: float) -> tuple[Tensor, Targets]:
        drawn = self.batches.draw(random, size, done)
        targets = {"labels": drawn.labels, "offsets": self.offsets[drawn.chosen]}
        if self.teacher:
            targets["taught"] = self._teachers_answers(self.teacher, drawn.clean)
        twins = size - len(drawn.chosen)
        targets = {name: torch.cat([target, target[:twins]]) for name, target in targets.items()}
        return _view(drawn.pixels, self.settings), targets

    def _teachers_answers(self, teacher: Teacher, pixels: Tensor) -> Tensor:
        """It sees each photo as it was taken, so the student learns to see past the simulated camera."""
        if teacher.settings.size_px != self.settings.size_px:
            pixels = F.interpolate(pixels, teacher.settings.size_px, mode="bilinear", antialias=True)
        (maps,) = teacher.predict(_view(pixels, teacher.settings))
        return class_logits(maps, self.taught, teacher.settings.single_label)[:, self.taught_order].sigmoid()

    def loss(self, outputs: list[Tensor], targets: Targets) -> Tensor:
        """Cross-entropy on the known labels and a teacher's answers, and the divergence between twins."""
        labels, single_label = targets["labels"], self.settings.single_label
        logits = class_logits(outputs[0], self.names, single_label)
        losses = F.binary_cross_entropy_with_logits(
            logits + targets["offsets"],
            labels.nan_to_num(),
            reduction="none",
            pos_weight=self.positive_weights,
        )
        loss = (losses * (labels == 1 if single_label else ~labels.isnan())).sum(1).mean()
        if "taught" in targets:
            taught = F.binary_cross_entropy_with_logits(logits, targets["taught"], reduction="none")
            loss = LABEL_WEIGHT * loss + taught.sum(1).mean()
        if twins := min(self.settings.twins, len(labels) // 2):
            first, second = logits[:twins], logits[-twins:]
            # Over the whole batch. A mean over the few twins would drown the labels' gradient.
            divergence = ((first.sigmoid() - second.sigmoid()) * (first - second)).sum() / len(labels)
            loss = loss + TWIN_WEIGHT * divergence
        return loss

    def logits(self, predict: Predict, squares: Sequence[Square]) -> Tensor:
        """(photos, classes), with the helper classes."""
        groups = itertools.batched(squares, VALIDATION_BATCH, strict=False)
        maps = torch.cat([predict(_view(self.batches.photos(group), self.settings))[0] for group in groups])
        return class_logits(maps, self.names, self.settings.single_label)

    def validate(self, predict: Predict) -> dict[str, float]:
        if not self.val_squares:
            return {}
        classes = self.settings.classes
        probabilities = self.logits(predict, self.val_squares).sigmoid().numpy()
        labels = self.val_labels.numpy()
        scores = {
            f"auc_{name}": auc(labels[:, index], probabilities[:, index])
            for index, name in enumerate(classes)
        }
        scored = [index for index, name in enumerate(classes) if name in ODIR_LETTERS or name not in CLASSES]
        whole = ~np.isnan(labels[:, scored]).any(1)
        if scored and whole.any():
            scores["eye_score"] = odir_score(labels[whole][:, scored], probabilities[whole][:, scored])[
                "score"
            ]
        return scores


def _labels(
    rows: Sequence[Row], classes: Sequence[str], read: Callable[..., Any] = eye_labels
) -> NDArray[np.float32]:
    """(rows, classes), even if there are none of either."""
    return np.array([read(row, classes) for row in rows], np.float32).reshape(len(rows), len(classes))


def _describe(classes: Sequence[str], rows: Sequence[Row]) -> None:
    check_diagnoses(rows, classes)
    labels = _labels(rows, classes)
    counts = dict(zip(classes, (labels == 1).sum(0), strict=True))
    log.warning("The classes are: %s.", ", ".join(classes))
    log.warning("Their photos: %s.", ", ".join(f"{name} {count}" for name, count in counts.items()))
    if "normal" in classes:
        log.warning("`normal` is the healthy class. Every other class is a disease, and refers.")
    elif not (labels == 0).all(1).any():
        log.warning("No photo is free of every class, and each refers. Write Healthy for the healthy eyes.")
    if rare := [name for name, count in counts.items() if count < LEAST_OPTIONAL]:
        log.warning(
            "Under %d photos are too few to learn or score a class: %s.", LEAST_OPTIONAL, ", ".join(rare)
        )


def _nearest(name: str, known: Sequence[str]) -> str:
    """The first of the `known` classes that the name means, as `npdr` means retinopathy, or else the name."""
    meant = set() if name in known or name in CLASSES else read_diagnosis(name).findings
    return next((each for each in known if each in meant), name)


def _view(pixels: Tensor, settings: Settings) -> Tensor:
    with pixels.device:
        return disease_view(pixels, colour_weight=settings.colour_weight)
