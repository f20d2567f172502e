"""What a manifest row says about its photo. A label that the row does not give is NaN, never 0."""

from __future__ import annotations

import contextlib
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..errors import ManifestError
from ..measurements.catalogue import LESION_KINDS
from ..measurements.mask_colours import too_dark, wrong_colours
from .diagnoses import CLASSES, Diagnosis, mentions_haze, read_diagnosis
from .manifests import Row
from .own_classes import means_healthy, phrase_classes, phrase_labels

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
_DIAGNOSIS_COLUMNS = ("keywords", "diagnostic_keywords", "diagnosis", "diagnoses", "dx")
# These are vaguer names, so they are read only in a manifest that has no other disease labels.
_VAGUE_COLUMNS = ("finding", "findings", "disease", "condition", "label", "labels", "class")
_QUALITY_COLUMNS = ("quality", "image_quality", "photo_quality")
_QUALITIES = {
    "good": "good|very good|excellent|high",
    "usable": "use?able|adequate|acceptable|fair|ok|medium|grade?able",
    "reject": "reject(ed)?|(very )?(bad|poor|low)|inadequate|insufficient"
    "|(un|not |non )(use?|accept|grade?)able",
}
_NO_LABELS = ("image", "patient", "id", "visit", "group", "hospital", "sex", "gender")

MOST_PHRASES = 60  # more are free text, and no list of classes
REFERABLE = "referable_dr"  # grade 2 or more, or macular oedema
ARTERY, VEIN, UNSURE = 1, 2, 3
LESION_COLUMNS = tuple(f"{kind}s" for kind in LESION_KINDS)
# The first of each pair is a kind of the second.
_KINDS_OF = (
    ("proliferative_dr", "severe_dr"),
    ("severe_dr", REFERABLE),
    ("epiretinal_membrane", "maculopathy"),
)


def eye_labels(row: Row, classes: Sequence[str]) -> NDArray[np.float32]:
    """One eye's 0/1 labels, from columns named after the classes, `dr_grade` or a diagnosis in words.

    An unknown phrase raises, unless the row has other labels. Then its words are left out. If a class is
    neither ours nor a column, the classes are the user's own phrases, and any phrase is a finding.
    """
    if (unclear := _unclear_phrases(row, classes)) and _needs_words(row, classes):
        raise row.error(_unclear(unclear))
    by_phrase, known = _by_phrase(row, classes) or {}, dict(_diagnosis(row).labels)
    known |= {name: True for name, is_present in by_phrase.items() if is_present}
    grade = dr_grade(row)
    if grade is not None:
        known["diabetic_retinopathy"] = grade >= 1
        has_edema = bool(row.number("edema_risk")) or (grade >= 1 and known.get("macular_edema", False))
        known[REFERABLE] = grade >= 2 or has_edema or known.get(REFERABLE, False)
        known["severe_dr"], known["proliferative_dr"] = grade >= 3, grade == 4
        if grade >= 1:
            known["normal"] = False
    if (edema_risk := row.number("edema_risk")) is not None:
        known["macular_edema"] = edema_risk == 2
    healthy_column = _healthy_column(row)
    if healthy_column:
        known["normal"] = bool(row.number(healthy_column))
    for name in CLASSES.intersection(row.cells).union(classes):
        if not np.isnan(stated := _zero_or_one(row, name)):
            known[name] = bool(stated)
    if known.get("normal") and not row.text("normal") and not healthy_column:
        known["normal"] = not any(known.get(name) for name in CLASSES - {"normal"})
    known = by_phrase | _implied(known) | known
    return np.array([known.get(name, np.nan) for name in classes], np.float32)


def _implied(known: dict[str, bool]) -> dict[str, bool]:
    """The labels of our own classes that follow from the `known` ones."""
    if known.get("normal"):
        return dict.fromkeys(CLASSES, False)
    implied = {"normal": False} if any(known.get(name) for name in CLASSES) else {}
    if known.get("diabetic_retinopathy") is False:
        implied |= dict.fromkeys((REFERABLE, "severe_dr", "proliferative_dr"), False)
    for kind, whole in _KINDS_OF:
        if known.get(kind):
            implied[whole] = True
        elif known.get(whole) is False:
            implied[kind] = False
    return implied


def check_diagnoses(rows: Sequence[Row], classes: Sequence[str]) -> None:
    """Names the unknown phrases of all rows at once. It only warns if those rows have other labels."""
    unclear = [row for row in rows if _unclear_phrases(row, classes)]
    phrases = list(dict.fromkeys(phrase for row in unclear for phrase in _unclear_phrases(row, classes)))
    if needed := [row for row in unclear if _needs_words(row, classes)]:
        raise needed[0].error(_unclear(list(dict.fromkeys(_unclear_phrases(needed[0], classes) + phrases))))
    if unclear and CLASSES.intersection(classes):
        problem = f"{_unclear(phrases)} Until then, only the other labels of {len(unclear)} rows are used."
        warnings.warn(str(unclear[0].error(problem)), stacklevel=1)


def diagnosis_text(row: Row) -> str:
    """The row's diagnosis in words, from a column such as `keywords` or `Diagnosis`. Empty without one."""
    texts = [row.text(column) for column in _DIAGNOSIS_COLUMNS]
    if "dr_grade" not in row.cells and CLASSES.isdisjoint(row.cells):
        vague = (row.text(column) for column in _VAGUE_COLUMNS)
        texts += [text for text in vague if not re.fullmatch(r"(?i)[\d.]+|yes|no|true|false", text)]
    return next(filter(None, texts), "")


def quality_label(row: Row) -> str | None:
    """`good`, `usable` or `reject`, whichever word the row uses for it. None if the row does not say."""
    text = next(filter(None, map(row.text, _QUALITY_COLUMNS)), "")
    words = " ".join(word for word in re.findall(r"[^\W_]+", text.lower()) if word != "quality")
    label = next((label for label, names in _QUALITIES.items() if re.fullmatch(names, words)), None)
    if text and not label:
        raise row.error(f"quality is {text!r}. Give good, usable or reject, or leave it empty.")
    return label


def is_presumed_clear(row: Row) -> bool:
    """Whether the photo was graded with no remark on it or on the eye's media.

    Where a manifest grades quality, an empty cell is unknown, unless the photo was given a diagnosis.
    """
    text = diagnosis_text(row) or row.text("finding")
    is_graded = bool(text) or row.cells.keys().isdisjoint(_QUALITY_COLUMNS)
    return is_graded and not mentions_haze(text) and row.number("media_opacity") != 1


def age_years(row: Row) -> int | None:
    """From "54", "54.5", "54 years" or "90+". None for any other cell, since age only groups figures."""
    text = (row.text("age") or row.text("age_(years)") or row.text("age_years")).lower()
    if found := re.fullmatch(
        r"(\d{1,3})([.,]\d*)? ?(y|yo|yrs?|years?( old)?)?|>=? ?([7-9]\d)|([7-9]\d)\+", text
    ):
        years = int(found[1] or found[5] or found[6])
        return years if years <= 120 else None
    return None


def sex(row: Row) -> str:
    """`female`, `male`, or the cell in lower case."""
    text = (row.text("sex") or row.text("gender")).lower()
    return {"f": "female", "woman": "female", "m": "male", "man": "male"}.get(text, text)


def patient_labels(rows: Sequence[Row], classes: Sequence[str]) -> NDArray[np.float32]:
    """ODIR's `patient_*` columns where they exist; else a disease in any eye, and `normal` in all."""
    eyes = np.stack([eye_labels(row, classes) for row in rows])
    diseased = np.where(np.array(classes) == "normal", 1 - eyes, eyes)
    either = np.where((diseased == 1).any(0), 1, diseased.max(0))
    derived = np.where(np.array(classes) == "normal", 1 - either, either)
    stated = np.array([_zero_or_one(rows[0], f"patient_{ODIR_LETTERS.get(name, name)}") for name in classes])
    return np.where(np.isnan(stated), derived, stated).astype(np.float32)


def dr_grade(row: Row) -> int | None:
    """The retinopathy grade, 0 to 4, from the `dr_grade` column or the diagnosis."""
    text = row.text("dr_grade")
    if not text:
        return _diagnosis(row).dr_grade
    if number := re.fullmatch(r"(?:grade ?)?0?([0-4])([.,]0+)?", text.lower()):
        return int(number[1])
    # "Moderate", "no DR" or "PDR". "Ungradable" is known, and gives no grade.
    for words in map(read_diagnosis, (text, f"{text} DR")):
        is_grade = words.dr_grade or (words.dr_grade == 0 and not words.findings)
        if is_grade or words == Diagnosis():
            return words.dr_grade
    raise row.error(f"dr_grade is {text}. Give a grade from 0 to 4.")


def zero_one_columns(rows: Sequence[Row]) -> list[str]:
    """The columns that hold both 0 and 1, and nothing else but empty cells."""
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


def diagnosed_classes(rows: Sequence[Row]) -> list[str]:
    """A class for each distinct phrase in the rows' diagnoses. Every word for health is `normal`."""
    classes = phrase_classes(map(diagnosis_text, rows))
    if len(classes) > MOST_PHRASES:
        raise ManifestError(
            f"The diagnoses hold {len(classes)} different phrases, and each would be a class. "
            f"Reword them to at most {MOST_PHRASES}, with one spelling for each disease."
        )
    check_diagnoses(rows, ["normal", *classes])
    return classes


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
    picture = _read_label(path, "RGB")
    red, green, blue = np.moveaxis(picture > 127, -1, 0)
    marks_vessels_only = np.array_equal(red, green) and np.array_equal(red, blue) and red.mean() < 0.5
    problem = "" if marks_vessels_only else wrong_colours(picture)
    if problem := problem or too_dark(picture):
        raise ManifestError(f"The label picture {path} {problem}. Give red arteries and blue veins on black.")
    return np.select([green | (red & blue), red, blue], [UNSURE, ARTERY, VEIN]).astype(np.uint8)


def read_region_mask(path: Path) -> NDArray[np.bool_]:
    """A disc or cup. Where grey levels count agreeing experts, three of four make the truth."""
    levels = _read_label(path, "L")
    return levels > 0.6 * np.max(levels)


def read_lesion_masks(row: Row) -> dict[int, NDArray[np.bool_]]:
    """The row's lesion label pictures, by their index in `LESION_KINDS`."""
    files = {kind: row.file(column) for kind, column in enumerate(LESION_COLUMNS)}
    levels = {kind: _read_label(file, "L") for kind, file in files.items() if file}
    return {kind: each > (0 if np.max(each) == 1 else 127) for kind, each in levels.items()}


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


def _diagnosis(row: Row) -> Diagnosis:
    return read_diagnosis(diagnosis_text(row))


def _by_phrase(row: Row, classes: Sequence[str]) -> dict[str, bool] | None:
    """What the diagnosis says of the user's own phrases. None if no class is one, or it cannot be read."""
    if all(name in CLASSES or name in row.cells for name in classes):
        return None
    labels = phrase_labels(diagnosis_text(row), classes)
    # An empty cell in a class's own column stays unknown.
    return labels and {name: label for name, label in labels.items() if name not in row.cells}


def _unclear_phrases(row: Row, classes: Sequence[str]) -> list[str]:
    unclear = _diagnosis(row).unclear
    return unclear if unclear and _by_phrase(row, classes) is None else []


def _healthy_column(row: Row) -> str:
    """A column such as `Healthy`, in which the row has 0 or 1. It stands for `normal`."""
    for column in filter(means_healthy, row.cells):
        with contextlib.suppress(ManifestError):
            if column != "normal" and row.number(column) in (0, 1):
                return column
    return ""


def _needs_words(row: Row, classes: Sequence[str]) -> bool:
    has_other_labels = any(map(row.text, ("dr_grade", "av", "disc"))) or row.cells.keys() & set(classes)
    return not has_other_labels and not CLASSES.isdisjoint(classes)


def _unclear(phrases: Sequence[str]) -> str:
    named = ", ".join(repr(phrase[:80]) for phrase in phrases[:20])
    more = f" and {len(phrases) - 20} more" if len(phrases) > 20 else ""
    return (
        f"these diagnoses are unknown or contradict themselves: {named}{more}. Reword each as a known one, "
        "such as normal, glaucoma, moderate NPDR or other; or give a 0/1 column for each disease, "
        "and grades in dr_grade."
    )
