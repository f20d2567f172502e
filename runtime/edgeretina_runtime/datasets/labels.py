"""What a manifest row says about its photo. A label that the row does not give is NaN, never 0."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..errors import ManifestError
from .manifests import Row

ODIR_LETTERS = {
    "normal": "n",
    "diabetic_retinopathy": "d",
    "glaucoma": "g",
    "cataract": "c",
    "amd": "a",
    "hypertensive_retinopathy": "h",
    "myopia": "m",
    "other": "o",
}
_KEYWORD_PATTERNS = {
    "diabetic_retinopathy": r"diabetic|proliferative",
    "glaucoma": r"glaucoma",
    "cataract": r"cataract",
    "amd": r"age-related macular",
    "hypertensive_retinopathy": r"hypertensive",
    "myopia": r"myopi",
}
# Finer findings. They are not reported, but a network that must also name them learns faster.
_FINDING_PATTERNS = {
    "epiretinal_membrane": r"epiretinal|epimacular",
    "drusen": r"drusen|dry age-related",
    "myelinated_fibres": r"myelinated",
    "media_opacity": r"vitreous|media opacity",
}
_PHOTO_REMARKS = (
    r"lens dust|low image quality|photographically invisible|image offset|no fundus image|anterior segment"
)
_NO_LABELS = ("image", "patient", "id", "visit", "group", "hospital", "sex", "gender")
_DR_GRADE_WORDS = {"mild": 1, "moderate": 2, "severe non": 3, "proliferative diabetic": 4}

REFERABLE = "referable_dr"  # grade 2 or more, or macular oedema
ARTERY, VEIN, UNSURE = 1, 2, 3


def eye_labels(row: Row, classes: Sequence[str]) -> NDArray[np.float32]:
    """One eye's 0/1 labels, from columns named after the classes, `dr_grade` or ODIR's `keywords`."""
    known = _from_keywords(row.text("keywords"))
    grade = dr_grade(row)
    if grade is not None:
        known["diabetic_retinopathy"] = grade >= 1
        known[REFERABLE] = grade >= 2 or bool(row.number("edema_risk"))
        known["severe_dr"] = grade >= 3
        if grade >= 1:
            known["normal"] = False
    stated = [_zero_or_one(row, name) for name in classes]
    return np.array(
        [
            known.get(name, np.nan) if np.isnan(value) else value
            for name, value in zip(classes, stated, strict=True)
        ],
        np.float32,
    )


def patient_labels(rows: Sequence[Row], classes: Sequence[str]) -> NDArray[np.float32]:
    """ODIR's `patient_*` columns where they exist; else a disease in any eye, and `normal` in all."""
    eyes = np.stack([eye_labels(row, classes) for row in rows])
    diseased = np.where(np.array(classes) == "normal", 1 - eyes, eyes)
    either = np.where((diseased == 1).any(0), 1, diseased.max(0))
    derived = np.where(np.array(classes) == "normal", 1 - either, either)
    stated = np.array([_zero_or_one(rows[0], f"patient_{ODIR_LETTERS.get(name, name)}") for name in classes])
    return np.where(np.isnan(stated), derived, stated).astype(np.float32)


def dr_grade(row: Row) -> int | None:
    """The retinopathy grade, 0 to 4, from the `dr_grade` column or the keywords."""
    grade = row.number("dr_grade")
    if grade is not None:
        if grade not in range(5):
            raise row.error(f"dr_grade is {row.text('dr_grade')}. Give a grade from 0 to 4.")
        return int(grade)
    known = _from_keywords(row.text("keywords"))
    if not known.get("diabetic_retinopathy"):
        return 0 if known else None
    keywords = row.text("keywords").lower()
    return next((grade for word, grade in _DR_GRADE_WORDS.items() if word in keywords), None)


def zero_one_columns(rows: Sequence[Row]) -> list[str]:
    """The columns that hold both 0 and 1, and else only empty cells."""
    found: dict[str, set[float | None]] = {}
    for row in rows:
        for column in row.cells:
            try:
                found.setdefault(column, set()).add(row.number(column))
            except ManifestError:
                found[column].add(np.inf)
    return [
        column for column, values in found.items() if values - {None} == {0, 1} and column not in _NO_LABELS
    ]


def point(row: Row, name: str) -> NDArray[np.float32]:
    """The (x, y) in the columns `<name>_x` and `<name>_y`."""
    return np.array([row.number(f"{name}_x"), row.number(f"{name}_y")], np.float32)


def expert_cup_to_disc_ratio(row: Row) -> float | None:
    """The mean of the columns `cdr`, or `cdr_1`, `cdr_2` and so on."""
    given = [row.number(column) for column in row.cells if re.fullmatch(r"cdr(_\d+)?", column)]
    ratios = [ratio for ratio in given if ratio is not None]
    return sum(ratios) / len(ratios) if ratios else None


def read_av_mask(path: Path) -> NDArray[np.uint8]:
    """0 background, ARTERY (red), VEIN (blue) or UNSURE (green crossings and white)."""
    red, green, blue = np.moveaxis(_read_label(path, "RGB") > 127, -1, 0)
    return np.select([green | (red & blue), red, blue], [UNSURE, ARTERY, VEIN]).astype(np.uint8)


def read_region_mask(path: Path) -> NDArray[np.bool_]:
    """A disc or cup. Where grey levels count agreeing experts, three of four make the truth."""
    levels = _read_label(path, "L")
    return levels > 0.6 * np.max(levels)


def _read_label(path: Path, mode: str) -> NDArray[np.uint8]:
    try:
        return np.asarray(Image.open(path).convert(mode))
    except OSError as error:
        raise ManifestError(f"The label picture {path} cannot be read: {error}.") from error


def _zero_or_one(row: Row, column: str) -> float:
    value = row.number(column)
    if value not in (None, 0, 1):
        raise row.error(f"{column} is {row.text(column)}. Give 0 or 1, or leave it empty.")
    return np.nan if value is None else value


def _from_keywords(text: str) -> dict[str, bool]:
    keywords = [word.strip() for word in re.split("[,\uff0c]", text.lower())]
    diagnoses = [word for word in keywords if word and not re.search(_PHOTO_REMARKS, word)]
    if not diagnoses:
        return {}
    findings = [word for word in diagnoses if word != "normal fundus"]
    known = {
        name: any(re.search(pattern, word) for word in findings)
        for name, pattern in (_KEYWORD_PATTERNS | _FINDING_PATTERNS).items()
    }
    known["other"] = any(not re.search("|".join(_KEYWORD_PATTERNS.values()), word) for word in findings)
    known["normal"] = not findings
    return known
