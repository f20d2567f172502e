"""Decides when a later run may replace a row. `matching.py` finds the rows that belong to a photo.

- A row is replaced only by a row of the same photo, and a result never by an error.
- A later screening does at least the earlier one's tasks, and a referral stays, as does its urgency.
- Only a manifest changes whose photo it is. A run that names no patient for it keeps the row's.
- A row that its manifest has dropped is `unlisted`: it can still refer its patient, but never clear them.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence

from ..report.wording import is_urgent
from .identity import Identity
from .matching import Match
from .rows import Record

_LISTING_FIELDS = ("manifest", "manifest_id", "manifest_location", "patient", "visit", "paired_by")


def rows_to_unlist(matches: Sequence[Match], rows: Iterable[Identity]) -> Iterator[Identity]:
    """The rows of this run's patients and photos for which their manifest no longer vouches.

    Other patients' rows are left alone, since a clinic may write each day's list over the last.
    """
    listed = [each for each in matches if each.photo.manifest_id]
    if not listed:
        return
    now = {row.photo_id: each.photo for each in listed for row in each.rows}
    # A file is known by its bytes, or by its place if it has gone.
    files = {(each.photo.manifest_id, each.photo.sha256 or each.photo.location) for each in listed}
    # These include the visit that loses a photo to another, even if the manifest no longer names it.
    visits = {one.visit_key for each in listed if each.photo.patient for one in (each.photo, *each.rows)}
    for row in rows:
        if row.is_unlisted or not row.listed_patient:
            continue
        if photo := now.get(row.photo_id):
            # If it is listed in another way, it must not clear anyone until it has been screened again.
            if photo.manifest_id == row.manifest_id and photo.listing != row.listing and not row.is_error:
                yield row
        elif (
            row.visit_key in visits
            or {(row.manifest_id, row.sha256), (row.manifest_id, row.location)} & files
        ):
            yield row


def continue_row(earlier: Record, blank: Record, known_tasks: Collection[str]) -> Record:
    """The blank row with which to screen a photo again, so that nothing of the earlier row is lost."""
    options, before = dict(blank["options"]), earlier["options"]
    row = blank | {"photo_id": earlier["photo_id"], "options": options}
    loses_manifest = "manifest" in earlier and "manifest" not in blank
    if loses_manifest or (Identity.of(earlier).listed_patient and "patient" not in blank):
        row |= {key: earlier[key] for key in (*_LISTING_FIELDS, "eye_stated", "unlisted") if key in earlier}
        options["eye"] = before["eye"]
        options["microns_per_px"] = before["microns_per_px"] or options["microns_per_px"]
    if options["tasks"] and "error" not in earlier:  # None stands for all tasks
        if "diseases" not in options["tasks"]:
            options["refer"] = before["refer"]
        both = before["tasks"] and dict.fromkeys([*before["tasks"], *options["tasks"]])
        options["tasks"] = both and [task for task in both if task in known_tasks]
    return row


def is_up_to_date(earlier: Record, blank: Record) -> bool:
    """Whether screening the photo again would add nothing. An error is always tried again."""
    masks = {"masks": earlier["options"]["masks"] or blank["options"]["masks"]}
    return (
        "error" not in earlier
        and earlier["options"] == blank["options"] | masks
        and all(earlier.get(key) == blank.get(key) for key in ("photo_sha256", "bundle_sha256", "manifest"))
        and Identity.of(earlier).listing == Identity.of(blank).listing
    )


def relocated(earlier: Record, blank: Record) -> Record:
    """The earlier row, with where its files are now. It is equal to `earlier` if nothing has moved."""
    row = dict(earlier)
    if (blank["location"], blank["folder_location"]) != (row["location"], row["folder_location"]):
        row |= {key: blank[key] for key in ("source", "location", "folder_location")}
    if blank.get("manifest_location") != row.get("manifest_location"):
        row |= {key: blank[key] for key in ("manifest_location", "paired_by") if key in blank}
    if "unlisted" not in blank and Identity.of(earlier).listing == Identity.of(blank).listing:
        row.pop("unlisted", None)
    return row


def successor(earlier: Record, row: Record) -> Record | None:
    """What takes the place of `earlier`, now that its photo has given `row`. None if `earlier` stays."""
    if "error" in row:
        is_news = "error" in earlier and earlier | {"screened_at": row["screened_at"]} != row
        return row if is_news else None
    if earlier.get("outcome") != "refer" or (
        row["outcome"] == "refer" and is_urgent(row) >= is_urgent(earlier)
    ):
        return row
    referral = earlier.get("earlier_referral") or {
        key: earlier.get(key) for key in ("screened_at", "bundle_sha256", "explanation")
    }
    since = "a referral that can wait" if row["outcome"] == "refer" else row["outcome"] or "no outcome"
    sentences = (
        f"This photo was referred on {referral['screened_at'][:10]}, and a referral stays.",
        referral["explanation"],
        f"With another bundle or other options, it has since given {since}.",
    )
    kept = {
        "outcome": "refer",
        "explanation": " ".join(filter(None, sentences)),
        "earlier_referral": referral,
    }
    return row | kept | ({"urgent": True} if is_urgent(earlier) else {})
