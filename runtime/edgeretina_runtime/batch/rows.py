"""Screens one photo, saves its pictures, and builds its row of `results.jsonl`."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, TypeAlias

from ..bundle.manifest import BundleManifest
from ..datasets.manifests import Row
from ..errors import PhotoError, UsageError
from ..measurements.catalogue import scale_input
from ..photo import read_file, read_photo
from ..photo.video import is_video, video_frames
from ..report.outputs import describe_outputs
from ..screening.screener import Screener
from .best_frames import best_frame, save_frame
from .identity import DICOM, short_hash
from .inputs import Item

Record: TypeAlias = dict[str, Any]
_NAME_BYTES = 120  # leaves room in a file name's 255 for what follows


@dataclass(frozen=True)
class Options:
    """What changes a row, beside the photo and the bundle."""

    tasks: list[str] | None = None
    refer: list[str] | None = None
    eye: str | None = None
    orientation: str = "upright"
    microns_per_px: float | None = None
    masks: bool = True


def blank_row(item: Item, options: Options, bundle_sha256: str, folder_location: str) -> Record:
    """The part of a row that is known before the photo is read. The batch fills in the IDs."""
    row: Record = {"source": item.source, "photo_id": "", "photo_sha256": None}
    row |= {"location": item.location, "folder_location": folder_location}
    row |= {"bundle_sha256": bundle_sha256, "options": dict(vars(options)), "eye_stated": options.eye}
    if listing := item.listing:
        row |= {
            "manifest": listing.original,
            "manifest_id": None,
            "manifest_location": item.manifest_location,
        }
        row["eye_stated"] = listing.eye or options.eye
        row["options"]["microns_per_px"] = _scale(listing) or options.microns_per_px
        if listing.patient:
            row |= {"patient": listing.patient, "visit": listing.visit or None}
            row["paired_by"] = str(listing.manifest)
    return row


def photo_sha256(source: str) -> str | None:
    try:
        return hashlib.sha256(read_file(source)).hexdigest()
    except PhotoError:
        return None


def screen_row(screener_for: Callable[[list[str] | None], Screener], row: Record, out: Path) -> Record:
    """`row` is a `blank_row`. `screener_for` takes the row's `refer`. The hash is of the bytes screened."""
    from ..report.pictures import save_pictures

    if "error" in row:  # known before the file is read
        return error_row(row, row["error"])
    options = Options(**row["options"])
    screener = screener_for(options.refer)
    try:
        row = row | {"photo_sha256": None}
        content = read_file(row["source"])
        row["photo_sha256"] = hashlib.sha256(content).hexdigest()
        source, frame = row["source"], None
        if is_video(source):
            frame = best_frame(video_frames(source, content), screener, source, options.orientation)
        photo = read_photo(
            content if frame is None else frame, screener.bundle.manifest.working_size_px, source
        )
        result = screener.screen(
            photo,
            options.tasks,
            eye=row["eye_stated"],
            orientation=options.orientation,
            microns_per_px=options.microns_per_px,
        )
    except PhotoError as error:
        return error_row(row, str(error))
    row["eye_stated"] = row["eye_stated"] or photo.eye
    if photo.patient and "patient" not in row:
        row |= {"patient": photo.patient, "visit": None, "paired_by": DICOM}
    stem = _stem(row)
    files = save_pictures(result, out, stem, options.masks)
    if frame is not None:
        files["frame"] = save_frame(frame, out, stem)
    if options.masks and result.segments is not None:
        files["segments"] = f"segments/{stem}.csv"
        result.segments.save(out / files["segments"])
    row["output_types"] = describe_outputs(result.outputs.declared)
    row["thresholds"] = _thresholds(screener.bundle.manifest) if result.diseases else {}
    return result.to_dict() | row | {"screened_at": now(), "files": files}


def error_row(row: Record, message: str) -> Record:
    return {"source": row["source"], "error": message} | row | {"screened_at": now()}


def now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="milliseconds")


def _thresholds(manifest: BundleManifest) -> dict[str, float]:
    """The probability from which each disease is flagged, and from which `normal` clears."""
    thresholds = dict(zip(manifest.labels["diseases"], manifest.settings["thresholds"], strict=True))
    if thresholds.pop("normal", None) is not None and not manifest.has_format1_graphs:
        thresholds["normal"] = manifest.settings["min_normal"]
    return thresholds


def _scale(listing: Row) -> float | None:
    scale = listing.number("microns_per_px")
    try:
        return scale_input(scale) or None
    except UsageError as error:
        raise listing.error(str(error)) from None


def _stem(row: Record) -> str:
    """The photo's name, in characters that every system takes, and a tag that no other row has."""
    name = re.sub(r"[^\w-]+", "_", Path(row["source"]).stem).encode()[:_NAME_BYTES].decode(errors="ignore")
    made_from = (row.get(key) for key in ("photo_id", "photo_sha256", "bundle_sha256", "options", "manifest"))
    return f"{name}-{short_hash(*made_from)[:12]}"
