"""From the graphs' output tensors to a `Result`. Nothing is decided here; numbers only get their names."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from .backends import Tensors
from .bundle import Manifest
from .measurements.segment_table import SegmentTable
from .measurements.table import name_measurements
from .photo import Photo
from .placement import Placement
from .result import Disc, Disease, Quality, Result, Vessels


def name_outputs(
    tensors: Tensors,
    photo: Photo,
    tasks: Collection[str],
    manifest: Manifest,
    backend: str,
    bundle_sha256: str,
    is_turned: bool = False,
) -> Result:
    labels = manifest.labels
    place = Placement((photo.width, photo.height), is_turned)
    field_box = tensors["field_box"]
    reasons = [reason for reason, found in zip(labels["reasons"], tensors["faults"], strict=True) if found]

    found: dict[str, Any] = {}
    if "diseases" in tasks and "probabilities" in tensors:
        columns = (
            labels["diseases"],
            tensors["probabilities"].tolist(),
            tensors["flags"].tolist(),
            tensors["evidence"],
        )
        found["diseases"] = {
            name: Disease(probability, bool(flagged), place.map(evidence[None], field_box))
            for name, probability, flagged, evidence in zip(*columns, strict=True)
        }
    if "vessel_map" in tensors:
        found["vessels"] = Vessels(
            tensors["vessel_fraction"].item(), place.map(tensors["vessel_map"], field_box)
        )
    if tensors.get("disc_found"):
        found["disc"] = Disc(
            place.point(tensors["disc_center"]),
            tensors["disc_diameter_px"].item(),
            tensors["cup_to_disc_ratio"].item(),
            place.map(tensors["disc_map"], tensors["disc_box"]),
        )
    if "disc_found" in tensors and tensors["fovea_found"]:
        found["fovea"] = place.point(tensors["fovea"])
    if "measurements" in tasks:
        found["measurements"] = name_measurements(tensors, manifest)
    if "segment_classes" in tensors:
        found["segments"] = SegmentTable.from_tensors(tensors, place.points)

    return Result(
        source=photo.source,
        width=photo.width,
        height=photo.height,
        outcome=labels["outcomes"][tensors["outcome"]],
        quality=Quality(
            tensors["quality_score"].item(), reasons, [labels["advice"][reason] for reason in reasons]
        ),
        field_box=place.box(field_box),
        explanation=_explanation(tensors, labels),
        limited_to=_limited_to(tensors, labels["diseases"]) if "diseases" in tasks else None,
        backend=backend,
        bundle_sha256=bundle_sha256,
        pixels=photo.pixels,
        eye=labels["eyes"][tensors["eye"]],
        eye_seen=labels["eyes"][tensors["eye_seen"]],
        **found,
    )


def _explanation(tensors: Tensors, labels: dict[str, Any]) -> str | None:
    """The sentence of the rule that decided. A bundle of format 1 names no rule."""
    index, *numbers = tensors["rule"].tolist() if "rule" in tensors else [0]
    if not index:
        return None
    figure, threshold = (f"{number:.{0 if number >= 10 else 3}f}" for number in numbers)
    return (
        str(labels["explanations"][int(index)]).replace("{figure}", figure).replace("{threshold}", threshold)
    )


def _limited_to(tensors: Tensors, classes: list[str]) -> list[str] | None:
    referring = [name for name, refers in zip(classes, tensors["refers"], strict=True) if refers]
    return None if {*classes} - {*referring} == {"normal"} else referring
