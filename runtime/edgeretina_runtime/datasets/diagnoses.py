"""Reads a diagnosis in words. A phrase is matched whole, never by a part of it, or else it is unknown."""

from __future__ import annotations

import functools
import re
import unicodedata
from dataclasses import dataclass, field

from .phrases import CLASS_NAMES, DR_GRADES, MEANINGS

CLASSES = frozenset({*CLASS_NAMES, "normal", "other", "severe_dr", "proliferative_dr"})
# Any finding outside these is also `other`, as in ODIR.
_NAMED = {"diabetic_retinopathy", "glaucoma", "cataract", "amd", "hypertensive_retinopathy", "myopia"}
# Often part of another diagnosis and not written down, so only a normal eye is taken to lack them.
_OFTEN_UNSAID = {"referable_dr", "severe_dr", "proliferative_dr", "maculopathy", "macular_edema"}
_SPELLINGS = {"oedema": "edema", "haem": "hem", "fibre": "fiber", "disk": "disc", "colour": "color"}
_QUALIFIED = re.compile(
    r"(?:suspected|suspicious|suspect|possible|probable|old|early|intermediate|late|advanced|mild|moderate"
    r"|severe|very|bilateral) (.+)|(.+) (?:suspect|suspected|present|positive|mild|moderate|severe)"
)
NEGATED = re.compile(
    r"(?:no (?:signs? of |evidence of |apparent )?|non[ -]?|not |negative for )(.+?)(?: seen| detected)?"
    r"|(.+) (?:absent|negative|ruled out)"
)


@dataclass
class Diagnosis:
    labels: dict[str, bool] = field(default_factory=dict)  # only the classes that the words decide
    dr_grade: int | None = None
    unclear: list[str] = field(default_factory=list)  # phrases; if there is any, nothing else is filled

    @property
    def findings(self) -> set[str]:
        return {name for name, is_present in self.labels.items() if is_present} - {"normal"}


@functools.lru_cache(maxsize=4096)
def read_diagnosis(text: str) -> Diagnosis:
    """A list of findings is taken as complete, so a disease that it does not name is absent.

    "No glaucoma" alone says nothing of other diseases, and "no wet AMD" leaves AMD unknown. A suspected
    disease counts as present.
    """
    present: set[str] = set()
    absent: set[str] = set()
    in_doubt: set[str] = set()
    grades, unclear = [], []
    for phrase in split_phrases(text):
        if found := _findings(phrase):
            for classes, grade in found:
                present |= classes | ({"other"} if classes - {"normal"} and not classes & _NAMED else set())
                grades.append(grade)
        elif denied := _denied(phrase):
            absent |= {_CLASS_BY_NAME[key] for key in denied if key in _CLASS_BY_NAME}
            in_doubt |= {name for key in denied for name in _KNOWN[key][0] & _NAMED}
        else:
            unclear.append(phrase)
    if unclear or present & absent:
        return Diagnosis(unclear=unclear or [text])

    findings = present - {"normal"}
    decided = CLASSES - _OFTEN_UNSAID - in_doubt if findings else CLASSES if present else frozenset()
    labels = dict.fromkeys(decided | absent, False) | dict.fromkeys(findings or present, True)
    is_free = labels.get("diabetic_retinopathy") is False
    return Diagnosis(labels, 0 if is_free else max(filter(None, grades), default=None))


def mentions_haze(text: str) -> bool:
    """Whether a phrase may speak of a hazy photo. This gives no label, so part of a phrase is enough."""
    stated = (phrase for phrase in split_phrases(text) if not _denied(phrase))
    return any(re.search("cataract|opacity|dust|quality|ungrad|not grad|focus", phrase) for phrase in stated)


def split_phrases(text: str) -> list[str]:
    text = unicodedata.normalize("NFKC", text).lower().replace(" without ", ", no ")
    # A dash that stands alone, as in "DR (-)", may mean "no". It is kept, which makes the phrase unknown.
    text = re.sub(r"(?<=\w)[\u2010-\u2015](?=\w)", "-", re.sub(r"[_():?!]", " ", text))
    # A degree after a comma, as in "DR, mild", belongs to the phrase before it.
    text = re.sub(r",(\s*(?:mild|moderate|severe|suspect|suspected))(?=\s*(?:[,;|.]|$))", r" \1", text)
    phrases = (" ".join(phrase.split()) for phrase in re.split(r"[,;|\n\u3001\u3002]|\.(?:\s|$)", text))
    return [phrase for phrase in phrases if phrase]


def _key(phrase: str) -> str:
    for spelling, usual in _SPELLINGS.items():
        phrase = phrase.replace(spelling, usual)
    return re.sub(r"\s|\.|(?<=\w)-(?=\w)", "", phrase)


_Finding = tuple[frozenset[str], int | None]  # its classes, and its retinopathy grade
_CLASS_BY_NAME = {_key(phrase): name for name, text in CLASS_NAMES.items() for phrase in text.split(",")}
_KNOWN: dict[str, _Finding] = {
    **{key: (frozenset({name}), None) for key, name in _CLASS_BY_NAME.items()},
    **{_key(each): (frozenset(names), None) for names, text in MEANINGS.items() for each in text.split(",")},
    **{
        _key(phrase): (frozenset({"diabetic_retinopathy"}), grade)
        for grade, text in DR_GRADES.items()
        for phrase in text.split(",")
    },
}


def _finding(phrase: str) -> _Finding | None:
    for _ in range(4):
        if _key(phrase) in _KNOWN or not (qualified := _QUALIFIED.fullmatch(phrase)):
            break
        phrase = qualified[1] or qualified[2]
    return _KNOWN.get(_key(phrase))


def _findings(phrase: str) -> list[_Finding]:
    """One finding, or several joined as in "cataract and glaucoma". Empty unless all are known."""
    parts = [phrase] if _finding(phrase) else re.split(r" and | with | ?[+&/] ?", phrase)
    found = [finding for part in parts if (finding := _finding(part))]
    return found if len(found) == len(parts) else []


def _denied(phrase: str) -> list[str]:
    """The keys of what "no glaucoma or cataract" denies. Empty unless all are known."""
    if not (negated := NEGATED.fullmatch(phrase)):
        return []
    keys = [_key(part) for part in re.split(" n?or ", negated[1] or negated[2])]
    # Before one kind of a disease, as in "non-severe DR", "non" says that another kind is present.
    known = _CLASS_BY_NAME if phrase.startswith("non") else _KNOWN
    return keys if all(key in known and _KNOWN[key][0] - {"normal"} for key in keys) else []
