"""Every measurement's name, unit and meaning, and the reasons why one can be empty."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..errors import UsageError
from ..photo.raster import MAX_MICRONS_PER_PX, MIN_MICRONS_PER_PX

LENGTH = "disc diameters"
LESION_KINDS = ("microaneurysm", "haemorrhage", "hard_exudate", "soft_exudate")  # 1 to 4 in a mask
KINDS = {"artery": "arteries", "vein": "veins"}
ZONES = {"zone_b": (2.0, 3.0), "zone_c": (2.0, 5.0)}  # in disc radii from the disc's centre
MIN_ZONE_COVERAGE = 0.5

REASONS = {
    "not_fundus": "This is not a photo of a retina.",
    "poor_photo": "The photo is too blurred, dark, washed out or small to measure.",
    "no_disc": "The optic disc is not in view.",
    "zone_outside_field": "More than half of the zone lies outside the field of view.",
    "too_few_arteries": "Too few arteries were found.",
    "too_few_veins": "Too few veins were found.",
    "kinds_confused": "Arteries and veins could not be told apart.",
    "no_bifurcations": "No bifurcation was found.",
    "no_crossings": "No artery was found crossing a vein wide and long enough to measure.",
    "no_cup": "The disc mask marks no cup.",
}


@dataclass(frozen=True)
class Definition:
    unit: str
    description: str
    zone: str | None = None  # None for the whole field outside the disc
    when_missing: str | None = None  # the reason, when the zone holds nothing to measure
    is_coverage: bool = False

    @property
    def needs_disc(self) -> bool:
        return bool(self.zone) or self.is_coverage or "disc diameter" in self.unit


def _for_both_kinds(
    name: str, unit: str, description: str, *zones: str, when_missing: str | None = None
) -> dict[str, Definition]:
    """Over the whole field, and again in each of `zones`."""
    return {
        "_".join(filter(None, (kind, name, zone))): Definition(
            unit,
            description.format(plural) + (f", in zone {zone[-1].upper()}." if zone else "."),
            zone,
            when_missing or f"too_few_{plural}",
        )
        for zone in (None, *zones)
        for kind, plural in KINDS.items()
    }


# In the order of the graph's `measurement_values`.
FROM_THE_GRAPH = {
    "crae": Definition(LENGTH, "Central retinal artery equivalent (Knudtson), in zone B.", "zone_b"),
    "crve": Definition(LENGTH, "Central retinal vein equivalent (Knudtson), in zone B.", "zone_b"),
    "avr": Definition("ratio", "Artery-to-vein ratio: CRAE over CRVE.", "zone_b"),
    "cup_to_disc_ratio": Definition("ratio", "The cup's height over the disc's."),
}
MEASUREMENTS = {
    **FROM_THE_GRAPH,
    **_for_both_kinds("calibre", LENGTH, "Mean width of the {}", "zone_b", "zone_c"),
    **_for_both_kinds("tortuosity", "ratio", "Arc length over chord of the {}", "zone_c"),
    **_for_both_kinds("curvature", "radians per disc diameter", "Mean curvature of the {}", "zone_c"),
    **_for_both_kinds(
        "tortuosity_density", "per disc diameter", "Tortuosity density (Grisan) of the {}", "zone_c"
    ),
    **_for_both_kinds(
        "fractal_dimension", "dimension", "Box-counting dimension of the centre lines of the {}"
    ),
    **_for_both_kinds("density", "fraction", "Share of the retina that the {} cover", "zone_c"),
    **_for_both_kinds("bifurcations", "count", "Number of bifurcations of the {}", "zone_c"),
    **_for_both_kinds(
        "bifurcation_angle",
        "degrees",
        "Mean angle between the branches of the {}",
        "zone_c",
        when_missing="no_bifurcations",
    ),
    "nicking_index": Definition(
        "fraction",
        "How much veins narrow where arteries cross them. Unvalidated.",
        when_missing="no_crossings",
    ),
    "beading_index": Definition(
        "fraction",
        "How much the width of the larger veins ripples. Unvalidated.",
        when_missing="too_few_veins",
    ),
    "artery_count_zone_b": Definition("count", "Number of arteries that cross zone B.", "zone_b"),
    "vein_count_zone_b": Definition("count", "Number of veins that cross zone B.", "zone_b"),
    "zone_b_coverage": Definition(
        "fraction", "Share of zone B that lies in the field of view.", is_coverage=True
    ),
    "zone_c_coverage": Definition(
        "fraction", "Share of zone C that lies in the field of view.", is_coverage=True
    ),
}


@dataclass(frozen=True)
class Tolerance:
    """How far parity lets a device's measurement differ from the reference's."""

    gap: float | str  # on one photo; or the name of a limit in the parity budget
    bias: float  # of the median signed gap over photos
    is_relative: bool = False  # both are shares of the reference's value, and not in its unit


# About twice what int8 was seen to do. docs/parity.md says how that was measured.
_TOLERANCES = {
    "crae": Tolerance(0.12, 0.025, is_relative=True),
    "crve": Tolerance(0.12, 0.025, is_relative=True),
    "avr": Tolerance("avr", 0.02),
    "cup_to_disc_ratio": Tolerance("cup_to_disc_ratio", 0.02),
    "calibre": Tolerance(0.2, 0.04, is_relative=True),
    "tortuosity": Tolerance(0.08, 0.005, is_relative=True),
    "curvature": Tolerance(0.22, 0.07, is_relative=True),
    "tortuosity_density": Tolerance(0.04, 0.01),
    "fractal_dimension": Tolerance(0.05, 0.02),
    "density": Tolerance(0.17, 0.03, is_relative=True),
    "bifurcations": Tolerance(10, 4),
    "bifurcation_angle": Tolerance(55, 8),
    "nicking_index": Tolerance(0.26, 0.06),
    "beading_index": Tolerance(0.09, 0.02),
    "count": Tolerance(2, 0.5),
    "coverage": Tolerance(0.03, 0.003),
}


def tolerance_of(name: str) -> Tolerance:
    """A measurement has the same tolerance for both kinds of vessel, and in every zone."""
    return _TOLERANCES[re.sub(r"^(artery|vein)_|_?zone_[bc]_?", "", name)]


@dataclass(frozen=True)
class Measurement:
    value: float | None
    unit: str
    reason: str | None = None  # why `value` is None; a key of the catalogue's REASONS
    microns: float | None = None  # a length again, when the photo's scale is known


def scale_input(microns_per_px: float | None) -> float:
    """Checks a scale, and gives it as the graphs take it: 0 where it is unknown."""
    if microns_per_px is None:
        return 0
    if not MIN_MICRONS_PER_PX <= microns_per_px <= MAX_MICRONS_PER_PX:
        is_small = 0 < microns_per_px < MIN_MICRONS_PER_PX
        cause = " It is probably in millimetres: multiply it by 1000." if is_small else ""
        raise UsageError(
            f"microns_per_px is {microns_per_px}, which cannot be a retina's scale.{cause} "
            f"Give a number from {MIN_MICRONS_PER_PX} to {MAX_MICRONS_PER_PX}, or leave it out."
        )
    return microns_per_px
