"""A user's own classes, from diagnoses in words. Each distinct phrase is a class, and health is `normal`."""

from __future__ import annotations

import functools
import re
import unicodedata
from collections.abc import Collection, Iterable

from .diagnoses import NEGATED, read_diagnosis, split_phrases
from .manifests import column_name

_SIDE = re.compile(r"(?:left|right|both)(?: eyes?)?|bilateral|o[dsu]|[lr]e")


@functools.lru_cache(maxsize=4096)
def means_healthy(name: str) -> bool:
    """Whether a phrase, a column or a class is a word for health, such as "Healthy" or "WNL"."""
    return bool(read_diagnosis(name).labels.get("normal"))


def class_name(given: str) -> str:
    """The name in a bundle of a column, or of a class that the user names."""
    return "normal" if means_healthy(given) else column_name(given)


def phrase_classes(texts: Iterable[str]) -> list[str]:
    """The classes that these diagnoses name, with `normal` first."""
    phrases = {phrase for text in texts for phrase in split_phrases(text)}
    names = {name for phrase in phrases if (name := _class_of(phrase))}
    names -= {_class_of(phrase) for phrase in phrases if _denied(phrase) in names}
    return sorted(names, key=lambda name: (name != "normal", name))


def phrase_labels(text: str, classes: Collection[str]) -> dict[str, bool] | None:
    """The labels that a diagnosis gives to `classes`. None if it is a code, a sign or a contradiction.

    The list is taken as complete if each finding in it is a class. A finding that is none may be another
    word for one, so it shows only that the eye is not healthy.
    """
    present: set[str] = set()
    absent: set[str] = set()
    is_complete = True
    for phrase in split_phrases(text):
        known, name = read_diagnosis(phrase), _class_of(phrase)
        if name not in classes and (denied := _denied(phrase)) in classes:
            absent.add(denied)
        elif name:
            present |= {name} | known.findings
            is_complete &= name in classes or name == "normal"
        elif known.unclear:
            return None
        else:
            absent |= known.labels.keys()
    if present & absent:
        return None
    findings = present - {"normal"}
    labels = dict.fromkeys({*classes} - {"normal"} if is_complete and present | absent else absent, False)
    return labels | dict.fromkeys(findings, True) | ({"normal": not findings} if present else {})


def _class_of(phrase: str) -> str:
    """Empty for a remark on the photo, a known denial, a number, a side, and a dash that may mean "no"."""
    known = read_diagnosis(phrase)
    if means_healthy(phrase):
        return "normal"
    if (not known.unclear and not known.findings) or _SIDE.fullmatch(phrase):
        return ""
    is_signed = re.search(r"^[-\u2010-\u2015\u2212]|[-\u2010-\u2015\u2212]$", phrase)
    name = _as_name(phrase)
    return name if any(map(str.isalpha, name)) and not is_signed and name != "normal" else ""


def _denied(phrase: str) -> str:
    """What "no toxoplasmosis" denies. It counts only if that is a class: "non-perfusion" is a finding."""
    negated = NEGATED.fullmatch(phrase)
    name = _as_name(negated[1] or negated[2]) if negated and not read_diagnosis(phrase).findings else ""
    return "" if name == "normal" else name


def _as_name(phrase: str) -> str:
    letters = (each if unicodedata.category(each)[0] in "LMN" else " " for each in phrase)
    return "_".join("".join(letters).split())
