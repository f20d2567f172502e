"""What a screening gives. Coordinates and masks are in the pixels of the photo as it is displayed."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..drawing.placement import PlacedMap
from ..measurements.catalogue import Measurement
from ..measurements.segment_table import SegmentTable
from .outputs import Mask, Outputs

if TYPE_CHECKING:
    from ..drawing.overlay import Scene


@dataclass(frozen=True)
class Quality:
    score: float  # 0 to 1, higher is better
    reasons: list[str]  # why the photo cannot be judged; empty when it can
    advice: list[str]  # for the operator, one sentence for each reason


@dataclass(frozen=True)
class Disease:
    probability: float
    flagged: bool  # at or above the bundle's screening threshold; never true for `normal`
    evidence: PlacedMap | None = field(default=None, repr=False, compare=False)

    @property
    def activation_map(self) -> NDArray[np.float32] | None:
        """(height, width), 0 to 1: where the network saw this disease. A patient's diseases have none."""
        return np.divide(self.evidence.plane(0), 255, dtype=np.float32) if self.evidence else None

    def to_dict(self) -> dict[str, Any]:
        return {"probability": self.probability, "flagged": self.flagged}


@dataclass(frozen=True)
class Vessels:
    fraction: float  # the share of the field's square that is vessel
    found: Mask = field(repr=False, compare=False)

    @property
    def mask(self) -> NDArray[np.uint8]:
        """(height, width): 0 background, 1 artery, 2 vein."""
        return self.found.labels

    def to_dict(self) -> dict[str, Any]:
        return {"fraction": self.fraction}


@dataclass(frozen=True)
class Lesions:
    counts: dict[str, int]  # by kind
    found: Mask = field(repr=False, compare=False)

    @property
    def mask(self) -> NDArray[np.uint8]:
        """(height, width): 0 none, 1 microaneurysm, 2 haemorrhage, 3 hard exudate, 4 soft exudate."""
        return self.found.labels

    def to_dict(self) -> dict[str, Any]:
        return {"counts": dict(self.counts)}


@dataclass(frozen=True)
class Disc:
    center: tuple[float, float]
    diameter_px: float  # of the circle with the disc's area
    cup_to_disc_ratio: float  # vertical
    found: Mask = field(repr=False, compare=False)

    @property
    def mask(self) -> NDArray[np.uint8]:
        """(height, width): 0 background, 1 rim, 2 cup."""
        return self.found.labels

    def to_dict(self) -> dict[str, Any]:
        return {
            "center": list(self.center),
            "diameter_px": self.diameter_px,
            "cup_to_disc_ratio": self.cup_to_disc_ratio,
        }


@dataclass(frozen=True, eq=False)
class Result:
    """One photo's screening. What was not asked for, or is not in the photo, is None or empty."""

    source: str
    width: int
    height: int
    outcome: str | None  # "refer", "no_finding", "retake" or "not_fundus"
    quality: Quality
    field_box: tuple[float, float, float]  # the field of view's left, top and side
    backend: str
    bundle_sha256: str
    pixels: NDArray[np.uint8] = field(repr=False)  # the photo as decoded, perhaps shrunk
    explanation: str | None = None  # one sentence: the rule that decided, with its figure and threshold
    limited_to: list[str] | None = None  # the diseases looked for, if `no_finding` covers only those
    urgent: bool = False  # the referral should not wait: an occlusion, a detachment or new vessels
    dr_grade: int | None = None  # 0 to 4, on the international scale
    outputs: Outputs = field(default_factory=Outputs, repr=False)  # every output that the bundle declares
    diseases: dict[str, Disease] = field(default_factory=dict)
    eye: str | None = None  # as stated by the caller or the file, else as seen
    eye_seen: str | None = None  # judged by the side of the fovea on which the disc lies
    measurements: dict[str, Measurement] = field(default_factory=dict)
    segments: SegmentTable | None = field(default=None, repr=False)

    @property
    def vessels(self) -> Vessels | None:
        found = self.outputs.found.get("vessels")
        return found and Vessels(found.shares[0], found)

    @property
    def lesions(self) -> Lesions | None:
        if any(each.name == "lesions" and not each.keys for each in self.outputs.declared):
            return None  # a user's own network has that name, and its own classes
        found = self.outputs.found.get("lesions")
        return found and Lesions(found.counts, found)

    @property
    def disc(self) -> Disc | None:
        found = self.outputs.found
        if "disc" not in found:
            return None
        return Disc(found["disc_center"], found["disc_diameter"], found["cup_to_disc_ratio"], found["disc"])

    @property
    def fovea(self) -> tuple[float, float] | None:
        return self.outputs.get("fovea")

    def to_dict(self) -> dict[str, Any]:
        """Every field but the masks, maps and segments, ready for JSON."""
        return {
            "source": self.source,
            "width": self.width,
            "height": self.height,
            "outcome": self.outcome,
            "explanation": self.explanation,
            "limited_to": self.limited_to,
            "urgent": self.urgent,
            "dr_grade": self.dr_grade,
            "quality": asdict(self.quality),
            "diseases": {name: disease.to_dict() for name, disease in self.diseases.items()},
            "vessels": self.vessels and self.vessels.to_dict(),
            "lesions": self.lesions and self.lesions.to_dict(),
            "disc": self.disc and self.disc.to_dict(),
            "fovea": self.fovea and list(self.fovea),
            "eye": self.eye,
            "eye_seen": self.eye_seen,
            "measurements": {name: dict(vars(measured)) for name, measured in self.measurements.items()},
            "outputs": self.outputs.to_dict(),
            "field_box": list(self.field_box),
            "backend": self.backend,
            "bundle_sha256": self.bundle_sha256,
        }

    def overlay(self, max_side_px: int | None = None, style: str = "photo") -> NDArray[np.uint8]:
        """The photo as RGB, with arteries red, veins blue, and the disc, cup, zones and fovea marked.

        The style "multiloss" is that paper's: the vessels alone, on yellow.
        """
        from ..drawing.overlay import draw_overlay

        return draw_overlay(self.scene(), max_side_px, style)

    def scene(self) -> Scene:
        from ..drawing.overlay import Scene  # imported late, because it loads OpenCV, which is slow

        return Scene(
            self.pixels,
            (self.width, self.height),
            self.field_box[2],
            [(output, mask.map) for output, mask in self.outputs.of_type("mask")],
            self.outputs.of_type("point"),
            (self.disc.center, self.disc.diameter_px) if self.disc else None,
            self.vessels.found.map if self.vessels else None,
        )


@dataclass(frozen=True, eq=False)
class PatientResult:
    outcome: str
    diseases: dict[str, Disease]  # each disease's highest probability in any photo; the lowest for `normal`
    left: Result | None  # the photo that decided this eye
    right: Result | None
    photos: list[Result]  # all of them, the left eye's first
    explanation: str | None = None  # one sentence: the rule that decided

    @property
    def limited_to(self) -> list[str] | None:
        """The only diseases that `no_finding` speaks of, or None where it speaks of all."""
        return next((photo.limited_to for photo in self.photos if photo.limited_to), None)

    @property
    def urgent(self) -> bool:
        return any(photo.urgent for photo in self.photos)

    def to_dict(self) -> dict[str, Any]:
        return {
            "outcome": self.outcome,
            "explanation": self.explanation,
            "limited_to": self.limited_to,
            "urgent": self.urgent,
            "diseases": {name: disease.to_dict() for name, disease in self.diseases.items()},
            "left": self.left and self.left.to_dict(),
            "right": self.right and self.right.to_dict(),
        }
