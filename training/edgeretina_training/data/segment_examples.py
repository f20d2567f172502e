"""Photos with their vessel and lesion labels, which come from label pictures, diagnoses or a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from edgeretina_runtime.datasets.labels import ARTERY, UNSURE, VEIN, read_av_mask, read_lesion_masks
from edgeretina_runtime.datasets.manifests import Row
from edgeretina_runtime.measurements.catalogue import LESION_KINDS

from .presumed_labels import has_lesions
from .squares import Pixels, Square

VESSEL_PLANES = 3  # artery, vein and unsure; each kind of lesion follows
PLANES = VESSEL_PLANES + len(LESION_KINDS)
FAINTEST = 6  # of 255; a fainter pixel of a model's label is dropped


@dataclass
class Example:
    """The label has a plane for each class, with each pixel's coverage. Only pixels above 0 are kept."""

    square: Square
    known: NDArray[np.bool_]  # for each plane
    has_lesions: float  # by the diagnosis; NaN if unknown
    places: Tensor = field(default_factory=lambda: torch.zeros(0, dtype=torch.int32))
    levels: Tensor = field(default_factory=lambda: torch.zeros(0, dtype=torch.uint8))
    ranges: Tensor | None = None  # for the segment-wise loss, for which a model's label is too rough
    is_model_labelled: bool = False
    is_well_labelled: bool = False  # pictures of the vessels, or of most kinds of lesion
    camera: int | None = None  # the simulated camera that its crops come from; by default any
    false_marks: Tensor | None = None  # the pixels that a network took for lesions, through that camera

    def add(self, planes: Tensor, known: NDArray[np.bool_]) -> None:
        """Takes those of the uint8 (PLANES, S, S) `planes` that are `known` and were not known before."""
        is_new = torch.from_numpy(known & ~self.known).to(planes.device)
        levels = (planes * is_new[:, None, None]).flatten()
        places = levels.nonzero()[:, 0]
        self.places = torch.cat([self.places.to(planes.device), places.int()])
        self.levels = torch.cat([self.levels.to(planes.device), levels[places]])
        self.known = self.known | known


def example_of(
    row: Row, square: Square, device: torch.device, mend: Callable[[Pixels, Square], Pixels]
) -> Example:
    """`mend` may change the artery/vein label."""
    example = Example(square, np.zeros(PLANES, bool), has_lesions(row))
    planes: dict[int, Pixels] = {}
    if file := row.file("av"):
        mask = read_av_mask(file)
        label = mend(np.dstack([square.label(mask == kind) for kind in (ARTERY, VEIN, UNSURE)]), square)
        planes |= dict(enumerate(np.moveaxis(label, -1, 0)))
    planes |= {VESSEL_PLANES + kind: square.label(mask) for kind, mask in read_lesion_masks(row).items()}
    example.is_well_labelled = len(planes) >= VESSEL_PLANES
    if planes:
        stacked = np.stack([planes.get(at, np.zeros((square.size,) * 2, np.uint8)) for at in range(PLANES)])
        example.add(torch.from_numpy(stacked).to(device), np.isin(range(PLANES), list(planes)))
    example.known[VESSEL_PLANES:] |= example.has_lesions == 0
    return example


def labels_of(examples: Sequence[Example], device: torch.device, count: int = PLANES) -> Tensor:
    """The first `count` planes, as float (B, count, S, S), from 0 to 1."""
    side = examples[0].square.size
    planes = torch.zeros(len(examples), PLANES * side * side, dtype=torch.uint8, device=device)
    for plane, example in zip(planes, examples, strict=True):
        if len(example.places):
            plane[example.places] = example.levels
    return planes.view(-1, PLANES, side, side)[:, :count] / 255


def as_planes(shares: Tensor) -> Tensor:
    levels = (shares * 255).round().byte()
    return levels * (levels >= FAINTEST)
