"""Manifests: tables with one photo per row, and that photo's labels."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import ManifestError
from .published import EYE_COLUMNS, each_eye, locate_photos
from .sheets import HEAD_ROWS, Sheet, read_sheets
from .visits import Visit, find_visits

# The names that each column goes by. Where a manifest has several, the first one here is used.
_IMAGE_NAMES = (
    *("image", "image_path", "photo_path", "img_path", "file_path", "path", "image_file", "image_filename"),
    *("file", "file_name", "image_name", "photo", "img", "picture", "image_id", "left_fundus"),
)
_COLUMN_NAMES = {
    "patient": ("patient", "patient_id", "subject", "subject_id", "participant", "participant_id"),
    "eye": ("eye", "laterality", "eye_side", "side"),
    "split": ("split", "data_split", "dataset_split", "partition", "subset", "set"),
}
_EYES = {
    **dict.fromkeys(("left", "l", "os", "le", "lefteye"), "left"),
    **dict.fromkeys(("right", "r", "od", "re", "righteye"), "right"),
}
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing", "holdout"), "test"),
}
_MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "unknown", "missing", "?"}
    | {".", "..", "...", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}"}
)
_TRUTHS = {
    **dict.fromkeys(("true", "yes", "y", "positive", "present"), 1.0),
    **dict.fromkeys(("false", "no", "n", "negative", "absent"), 0.0),
}
_NUMBER = re.compile(r"[-+]?(\d{1,30}([.,]\d*)?|[.,]\d+)(e[-+]?\d{1,2})?", re.IGNORECASE)
_DECIMAL = re.compile(r"-?\d+([.,])\d+")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|mean|average|count):?", re.IGNORECASE)
_ROUNDED_ID = re.compile(r"\d([.,]\d+)?e\+\d+", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Row:
    """One photo. `cells` maps each column's name, in lower case with underscores, to its text.

    It also has `image`, `patient`, `eye` and `split` under these names, whatever the manifest calls them.
    """

    manifest: Path
    line: int  # the row's number, as a spreadsheet shows it
    cells: dict[str, str]
    headers: Sequence[str] = ()
    written: Sequence[str] = ()
    decimal_mark: str = "."
    located: Path | None = None  # the photo, where `image` is not its path
    found_visit: Visit | None = None

    @property
    def original(self) -> dict[str, str]:
        """The headers and the cells as the manifest has them."""
        return dict(zip(self.headers, self.written, strict=True))

    @property
    def photo(self) -> Path:
        return self.located or self._path(self.cells["image"])

    @property
    def split(self) -> str:
        """`train`, `val`, `test`, or empty when the manifest does not say.

        Checked here and not on reading, because screening has no use for a cohort's own splits.
        """
        split = self.cells.get("split", "")
        if split and split not in _SPLITS:
            raise self.error(f"split is {split!r}. Give train, val or test.")
        return split

    @property
    def patient(self) -> str:
        patient = self.text("patient")
        # pandas writes 1001.0 once a column of whole numbers has a gap.
        return re.sub(r"^(\d+)\.0$", r"\1", patient) if patient.strip("-.") else ""

    @property
    def visit(self) -> str:
        """What tells one of a patient's visits from another: its name, its day or both.

        Empty when the manifest does not say. An ambiguous date raises here, since training needs no dates.
        """
        visit = self.found_visit or Visit()
        if visit.problem:
            raise self.error(visit.problem)
        return visit.name

    @property
    def eye(self) -> str | None:
        return self.text("eye") or None

    @property
    def is_one_of_a_pair(self) -> bool:
        """Whether the row comes from a table that has both eyes on one line, as ODIR's does."""
        return all(column in self.cells for column in EYE_COLUMNS)

    def text(self, column: str) -> str:
        """Empty when the column is absent, or the cell says NA in one of the usual ways."""
        text = self.cells.get(column, "").replace("\N{NO-BREAK SPACE}", " ")
        return "" if text.lower() in _MISSING else text

    def file(self, column: str) -> Path | None:
        return self._path(self.cells[column]) if self.text(column) else None

    def number(self, column: str) -> float | None:
        text = self.text(column)
        if not text or text.lower() in _TRUTHS:
            return _TRUTHS.get(text.lower())
        if not _NUMBER.fullmatch(text):
            raise self.error(f"{column} is {text!r}. Give a number, or leave it empty.")
        if (grouped := _MAYBE_THOUSANDS.fullmatch(text)) and grouped[1] != self.decimal_mark:
            raise self.error(
                f"{column} is {text!r}, where {grouped[1]!r} could mark thousands or decimals. "
                "Use one decimal mark throughout, and none for thousands."
            )
        return float(text.replace(",", "."))

    def error(self, problem: str) -> ManifestError:
        return ManifestError(f"{self.manifest}, row {self.line}: {problem}")

    def _path(self, text: str) -> Path:
        if os.name != "nt" and re.match(r"[A-Za-z]:[\\/]|\\\\", text):
            raise self.error(f"{text} is on a Windows drive. Give paths from the manifest's folder.")
        return self.manifest.parent / text.replace("\\", "/")


def read_manifest(path: str | os.PathLike[str]) -> list[Row]:
    """The rows of a CSV, TSV or xlsx file. Raises only `ManifestError`."""
    path = Path(path)
    sheets = read_sheets(path)
    is_named = any(_find_header(sheet.head, _IMAGE_NAMES) is not None for sheet in sheets)
    # RFMiD names its photos by their ID alone.
    image_names = _IMAGE_NAMES if is_named else ("id",)
    rows = _read_rows(path, *_find_table(path, sheets, image_names), image_names)
    located = locate_photos(path, {row.cells["image"] for row in rows})
    if not is_named and not located and not any(row.photo.is_file() for row in rows):
        raise _no_image_column(path)
    return [
        replace(row, located=located.get(row.cells["image"]), found_visit=visit)
        for row, visit in zip(rows, find_visits(rows), strict=True)
    ]


def _read_rows(path: Path, sheet: Sheet, start: int, image_names: Sequence[str]) -> list[Row]:
    header = Row(path, start + 1, {})
    lines = list(sheet.rows())
    width = _width(lines[start])
    # Past the last header, a column counts only if something is written in it.
    used = max([width, *(_width(texts) for texts in lines[start:] if any(texts[width:]))])
    headers = [text.strip() or f"column_{place}" for place, text in enumerate(lines[start][:used], start=1)]
    names = [column_name(text) for text in headers]
    if len(set(names)) < len(names):
        twice = next(name for place, name in enumerate(names) if name in names[:place])
        raise header.error(f"two columns are named {twice!r}. Rename or remove one.")
    places = _find_columns(lines[start], image_names)
    decimal_mark = _decimal_mark(lines[start + 1 :], sheet.decimal_mark)

    rows: list[Row] = []
    for line, written in enumerate(lines[start + 1 :], start=start + 2):
        texts = [text.strip() for text in written]
        if not any(texts) or written == lines[start]:  # joined files repeat their header
            continue
        if len(texts) < width or any(texts[len(names) :]):
            raise Row(path, line, {}).error(
                f"the header has {len(lines[start])} cells and this row has {len(texts)}. "
                "Give each column a cell, and put quotes around one that holds the separator."
            )
        blanks = [""] * (len(names) - len(texts))
        cells = dict(zip(names, texts + blanks, strict=False))
        cells |= {column: texts[place] for column, place in places.items()}
        row = Row(path, line, cells, headers, (written + blanks)[: len(names)], decimal_mark)
        rows += map(
            _tidy, [replace(row, cells=eye) for eye in each_eye(cells)] if row.is_one_of_a_pair else [row]
        )
    if not rows:
        raise header.error("no row follows the header. Add one for each photo.")
    return rows


def _find_table(path: Path, sheets: Sequence[Sheet], image_names: Sequence[str]) -> tuple[Sheet, int]:
    """The sheet that lists photos, and its header's index."""
    tables = [
        (sheet, start) for sheet in sheets if (start := _find_header(sheet.head, image_names)) is not None
    ]
    if not tables:
        raise _no_image_column(path)
    if len({sheet.name for sheet, _ in tables}) > 1:
        raise ManifestError(
            f"{path} lists photos on several sheets: {', '.join(sheet.name for sheet, _ in tables)}. "
            "Put them on one sheet, or each sheet in a file of its own."
        )
    return max(tables, key=lambda table: len(table[0].head[table[1]]))


def _no_image_column(path: Path) -> ManifestError:
    return ManifestError(
        f"{path} has no column named image in its first {HEAD_ROWS} rows. "
        "Add a header row, with `image` above the photos' paths."
    )


def _find_header(head: Sequence[Sequence[str]], image_names: Sequence[str]) -> int | None:
    columns = [_find_columns(texts, image_names) for texts in head]
    found = [index for index, places in enumerate(columns) if "image" in places]
    # A title, such as "Photo" or "File, cohort 2", is narrower than the header under it.
    return max(found, key=lambda index: (len(columns[index]), _width(head[index])), default=None)


def _width(texts: Sequence[str]) -> int:
    return max((place for place, text in enumerate(texts, start=1) if text.strip()), default=0)


def _find_columns(headers: Sequence[str], image_names: Sequence[str]) -> dict[str, int]:
    places = {_letters(text): place for place, text in reversed(list(enumerate(headers)))}
    return {
        column: places[_letters(name)]
        for column, names in {"image": image_names, **_COLUMN_NAMES}.items()
        for name in reversed(names)
        if _letters(name) in places
    }


def column_name(header: str) -> str:
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", header).strip().lower())


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", column_name(text))


def _decimal_mark(lines: Iterable[Sequence[str]], usual: str) -> str:
    """The decimal mark of the manifest's unambiguous numbers. Empty if they use both "." and ","."""
    marks = {
        found[1]
        for texts in lines
        for text in texts
        if (found := _DECIMAL.fullmatch(text.strip())) and not _MAYBE_THOUSANDS.fullmatch(found[0])
    }
    return "" if len(marks) > 1 else marks.pop() if marks else usual


def _tidy(row: Row) -> Row:
    cells = row.cells
    if not row.text("image"):
        raise row.error("image is empty. Give the photo's path, or remove the row.")
    if re.search(r"[\0\r\n]", cells["image"]):
        raise row.error("image runs over several lines or is damaged. Look for a stray quote.")
    if _SUMMARY.fullmatch(cells["image"]):
        raise row.error(f"image is {cells['image']!r}, so this row sums up the others. Remove it.")
    if _ROUNDED_ID.fullmatch(row.patient):
        raise row.error(
            f"patient is {row.patient}, a long ID that a spreadsheet has rounded, so patients would merge. "
            "Format the column as text, and enter the IDs again."
        )
    if eye := _letters(row.text("eye")):
        if eye not in _EYES:
            raise row.error(
                f"eye is {cells['eye']!r}. Give left or right (L, R, OS or OD), or leave it empty."
            )
        cells["eye"] = _EYES[eye]
    elif "eye" in cells:
        cells["eye"] = ""
    if "split" in cells:
        cells["split"] = _SPLITS.get(_letters(cells["split"]), cells["split"])
    return row
