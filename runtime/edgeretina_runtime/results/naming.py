"""From the graphs' output tensors to a `Result`. Nothing is decided here; numbers only get their names."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from ..backends.interface import Tensors
from ..bundle import Bundle
from ..drawing.placement import Placement
from ..measurements.segment_table import SegmentTable
from ..measurements.table import name_measurements
from ..photo import Photo
from .outputs import Outputs
from .result import Disease, Quality, Result


def name_outputs(
    tensors: Tensors,
    photo: Photo,
    tasks: Collection[str],
    bundle: Bundle,
    backend: str,
    is_turned: bool = False,
) -> Result:
    manifest, labels = bundle.manifest, bundle.manifest.labels
    place = Placement((photo.width, photo.height), is_turned)
    outputs = Outputs.read(manifest.outputs, tensors, tasks, place)
    reasons = [reason for reason, found in zip(labels["reasons"], tensors["faults"], strict=True) if found]
    return Result(
        source=photo.source,
        width=photo.width,
        height=photo.height,
        outcome=labels["outcomes"][tensors["outcome"]],
        quality=Quality(outputs["quality"], reasons, [labels["advice"][reason] for reason in reasons]),
        field_box=place.box(tensors["field_box"]),
        backend=backend,
        bundle_sha256=bundle.sha256,
        pixels=photo.pixels,
        explanation=_explanation(tensors, labels),
        limited_to=_limited_to(tensors, labels["diseases"]) if "diseases" in tasks else None,
        urgent=bool(tensors.get("urgent", False)),
        dr_grade=grade if (grade := int(tensors.get("dr_grade", -1))) >= 0 else None,
        outputs=outputs,
        diseases=_diseases(outputs["diseases"], tensors, place) if "diseases" in outputs else {},
        eye=labels["eyes"][tensors["eye"]],
        eye_seen=labels["eyes"][tensors["eye_seen"]],
        measurements=name_measurements(tensors, manifest) if "measurements" in tasks else {},
        segments=SegmentTable.from_tensors(tensors, place.points) if "segment_classes" in tensors else None,
    )


def _diseases(probabilities: dict[str, float], tensors: Tensors, place: Placement) -> dict[str, Disease]:
    """Pairs each probability with its flag and its evidence map. An imported classifier has no maps."""
    maps: list[Any] = [place.map(plane[None], tensors["field_box"]) for plane in tensors.get("evidence", ())]
    columns = zip(
        probabilities.items(), tensors["flags"].tolist(), maps or [None] * len(probabilities), strict=True
    )
    return {
        name: Disease(probability, bool(flag), evidence) for (name, probability), flag, evidence in columns
    }


def _explanation(tensors: Tensors, labels: dict[str, Any]) -> str | None:
    """Fills in the sentence for the rule that decided. A bundle of format 1 gives no rule, so None."""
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
