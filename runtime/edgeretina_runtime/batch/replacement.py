"""What a later run may do to a row. `identity.py` says which rows are a photo's.

- A row is replaced only by a row of the same photo, and a result never by an error.
- A later screening does at least the earlier one's tasks, and a photo that was referred stays referred.
- Only a manifest changes whose photo it is. A run that names the file alone keeps the row's patient.
- A row that its manifest has dropped is `unlisted`: it can still refer its patient, but never clear them.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence

from .identity import Identity, Match
from .rows import Record

_LISTING_FIELDS = ("manifest", "manifest_id", "manifest_location", "patient", "visit", "paired_by")


def rows_to_unlist(matches: Sequence[Match], rows: Iterable[Identity]) -> Iterator[Identity]:
    """The rows of this run's patients and photos for which their manifest no longer vouches.

    Other patients' rows are left alone, since a clinic may write each day's list over the last.
    """
    listed = [each for each in matches if each.photo.manifest_id]
    visits = {each.photo.visit_key for each in listed if each.photo.patient}
    photos = {(each.photo.manifest_id, each.photo.sha256) for each in listed if each.photo.sha256}
    now = {row.photo_id: each.photo for each in listed for row in each.rows}
    # A patient who loses a photo to another is touched too, even if the manifest no longer names them.
    visits |= {
        row.visit_key for each in listed for row in each.rows if row.listed_patient and each.photo.patient
    }
    for row in rows if listed else ():
        if row.is_unlisted or not row.listed_patient:
            continue
        if photo := now.get(row.photo_id):
            # If it is listed in another way, it must not clear anyone until it has been screened again.
            if photo.manifest_id == row.manifest_id and photo.listing != row.listing and not row.is_error:
                yield row
        elif row.visit_key in visits or (row.manifest_id, row.sha256) in photos:
            yield row


def continue_row(earlier: Record, blank: Record, known_tasks: Collection[str]) -> Record:
    """The blank row with which to screen a photo again, so that nothing of the earlier row is lost."""
    options, before = dict(blank["options"]), earlier["options"]
    row = blank | {"photo_id": earlier["photo_id"], "options": options}
    is_relisted = "patient" in blank or blank.get("manifest_id") == earlier.get("manifest_id")
    if "manifest" in earlier and not is_relisted and ("patient" in earlier or "manifest" not in blank):
        row |= {key: earlier[key] for key in (*_LISTING_FIELDS, "eye_stated", "unlisted") if key in earlier}
        options["eye"] = before["eye"]
        options["microns_per_px"] = before["microns_per_px"] or options["microns_per_px"]
    if options["tasks"] and "error" not in earlier:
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
    if earlier.get("outcome") != "refer" or row["outcome"] == "refer":
        return row
    referral = earlier.get("earlier_referral") or {
        key: earlier.get(key) for key in ("screened_at", "bundle_sha256", "explanation")
    }
    explanation = (
        f"This photo was referred on {referral['screened_at'][:10]}, and a referral stays. "
        f"{referral['explanation'] or ''} With another bundle or other options, it has since given "
        f"{row['outcome'] or 'no outcome'}."
    )
    return row | {
        "outcome": "refer",
        "explanation": " ".join(explanation.split()),
        "earlier_referral": referral,
    }
