"""Tells a patient's visits apart, by the columns that name or date them.

Splitting one visit in two costs a retake. Merging two could let an old photo clear an eye, so doubt splits.
"""

from __future__ import annotations

import datetime
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

_NAME_COLUMN = re.compile(
    r"(study|screening)?(visit|encounter|session|round|wave|timepoint)(id|no|nr|num|number|name|code|label)?"
)
_EXAM = (
    "exam|examination|examined|visit|study|photo|photograph|image|imaging|fundus|capture|captured|taken"
    "|acquisition|acquired|screening|screened|scan|appointment|encounter|session|service|seen"
)
_WHEN = "date|datetime|dateandtime|timestamp|dt|datum|fecha"
_DATE_COLUMN = re.compile(
    rf"({_EXAM})*({_WHEN})(of)?({_EXAM})*|({_EXAM})+(on|at)|taken|captured|acquired|datetimeoriginal"
)
# Used only where no column is plainly the photo's date.
_OTHER_DATE_COLUMN = re.compile(
    rf".*(?<!candi)(?<!vali)date.*|({_EXAM})*(year|month|day|time)(of)?({_EXAM})*"
)
_NOT_OF_THE_PHOTO = re.compile(
    "birth|born|dob|bday|(^|_)b_|death|diagnos|onset|surg|operat|treat|inject|laser|grad|review|report|refer"
    "|next|last|prev|due|consent|enrol|regist|export|upload|modif|updat|entry|entered|hba1c"
)
_TIME = re.compile(r"t?(?<![\d:])\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([ap]\.?m\.?)?(\s*(z|[-+]\d\d:?\d\d)$)?")
_WHOLE_DATE = re.compile(r"\d{1,4}([-/. ])(\d\d?|[a-z]{3,9})\1\d{1,4}")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_EXCEL_EPOCH = datetime.date(1899, 12, 30)


class _Row(Protocol):
    @property
    def cells(self) -> dict[str, str]: ...
    @property
    def patient(self) -> str: ...
    def text(self, column: str) -> str: ...


@dataclass(frozen=True, slots=True)
class Visit:
    name: str = ""
    problem: str = ""  # why the row's date cannot be used


def find_visits(rows: Sequence[_Row]) -> list[Visit]:
    """Each row's visit: its name and its day, as far as the manifest gives them."""
    names, dates = _columns(rows[0].cells)
    columns = [_names(rows, column) for column in names]
    columns += [_days(rows, column) for column in dates or _differing_dates(rows)]
    visits = [
        Visit(
            " ".join(dict.fromkeys(each.name for each in found if each.name)),
            next((each.problem for each in found if each.problem), ""),
        )
        for _, *found in zip(rows, *columns, strict=True)
    ]
    if not any(visit.name for visit in visits):
        return visits

    by_patient = defaultdict(list)
    for index, row in enumerate(rows):
        if row.patient:
            by_patient[row.patient].append(index)
    for own in by_patient.values():
        eyes = [rows[index].text("eye") for index in own]
        # Rows with no visit may be of several, unless they are the patient's only photo of each eye.
        if any(visits[index].name for index in own) or len(own) > 2 or eyes[:1] == eyes[1:] != [""]:
            for index in own:
                if not visits[index].name:
                    visits[index] = Visit(f"unknown ({rows[index].cells['image']})")
    return visits


def _columns(columns: Iterable[str]) -> tuple[list[str], list[str]]:
    """Those that name a visit, and those that date it."""
    # A header may end in a format, as in "Exam date (dd/mm/yyyy)".
    letters = {
        column: re.sub(r"[(\[].*|(dd|mm|yy)[\W_]?(dd|mm|yy).*|[\W_]", "", column) for column in columns
    }

    def matching(pattern: re.Pattern[str]) -> list[str]:
        found = (column for column, name in letters.items() if pattern.fullmatch(name))
        return [column for column in found if not _NOT_OF_THE_PHOTO.search(column)]

    return matching(_NAME_COLUMN), matching(_DATE_COLUMN) or matching(_OTHER_DATE_COLUMN)


def _differing_dates(rows: Sequence[_Row]) -> list[str]:
    """The columns, under any header, that give one patient several dates."""
    found = []
    for column in rows[0].cells:
        texts = [(row.patient, text) for row in rows if row.patient and (text := row.text(column))]
        if any(_is_date(text) for _, text in texts[:20]) and not _NOT_OF_THE_PHOTO.search(column):
            dated = {(patient, _without_time(text)) for patient, text in texts if _is_date(text)}
            found += [column] * (len(dated) > len(dict(dated)))
    return found


def _is_date(text: str) -> bool:
    return bool(_WHOLE_DATE.fullmatch(_without_time(text)) and _readings(text))


def _without_time(text: str) -> str:
    return " ".join(_TIME.sub(" ", text.lower()).split())


def _names(rows: Sequence[_Row], column: str) -> list[Visit]:
    """Each row's visit name, in the letter case of its first use. It may itself be a date with a time."""
    texts = [re.sub(r"^(\d+)\.0$", r"\1", row.text(column)) for row in rows]
    first = {text.casefold(): text for text in reversed(texts)}
    return [
        day if _is_date(text) else Visit(first[text.casefold()])
        for text, day in zip(texts, _days(rows, column), strict=True)
    ]


def _days(rows: Sequence[_Row], column: str) -> list[Visit]:
    """Each row's day. The header or the column's other cells show whether 01/02/2026 is day first."""
    texts = [row.text(column) for row in rows]
    readings = {text: _readings(text) for text in set(texts)}
    orders = {order for each in readings.values() if len(each) == 1 for order in each} - {""}
    if stated := re.search(r"(dd)\W?mm|(?<!yy)(?<!yy[\W_])(mm)\W?dd", column.replace("_", "")):
        orders.add("day first" if stated[1] else "month first")

    def candidates(text: str) -> set[str]:
        usual = orders or ({"day first"} if re.match(r"\d+\.\d+\.", text) else set())
        found = readings[text]
        return {found[order] for order in usual} if len(found) > 1 and usual else set(found.values())

    days = [candidates(text) for text in texts]
    certain = {(row.patient, *day) for row, day in zip(rows, days, strict=True) if len(day) == 1}
    visits = []
    for row, text, day in zip(rows, texts, days, strict=True):
        if len(day) < 2:
            visits.append(Visit(min(day) if day else _as_written(text)))
        elif row.patient and (orders or any((row.patient, each) in certain for each in day)):
            problem = f"{column} is {text!r}, which could be {' or '.join(sorted(day))}."
            visits.append(Visit(text, f"{problem} Write the column's dates in one way, such as 2026-01-31."))
        else:  # Either order tells the same visits apart.
            year, second, first = readings[text]["day first"].split("-")
            visits.append(Visit(f"{first}/{second}/{year}"))
    return visits


def _as_written(text: str) -> str:
    """A date in no known form, such as "spring 2026". Empty for a placeholder such as "TBD" or 0000-00-00."""
    text = _without_time(text)
    is_dated = re.search("[1-9]", text) or text[:3] in _MONTHS
    return text if is_dated and not re.search("1899|1900|9999", text) else ""


def _readings(text: str) -> dict[str, str]:
    """The ISO days that `text` could be, by the order that each takes. "" is for a form with one order."""
    text = _without_time(text)
    if serial := re.fullmatch(r"([2-6]\d{4})([.,]\d+)?", text):  # a spreadsheet's date, shown as a number
        return {"": str(_EXCEL_EPOCH + datetime.timedelta(int(serial[1])))}
    compact = re.fullmatch(r"(\d{4})(\d\d)(\d\d)([t_ -]?\d{4,6})?(\.\d+|z)?", text)
    numbers = compact.groups()[:3] if compact else re.findall(r"\d+", text)
    months = [_MONTHS.index(word[:3]) + 1 for word in re.findall("[a-z]+", text) if word[:3] in _MONTHS]
    if len(numbers) == 2 and len(months) == 1:
        year, day = numbers if len(numbers[0]) == 4 else numbers[::-1]
        forms = {"": (year, str(months[0]), day)}
    elif len(numbers) >= 3 and len(numbers[0]) == 4:
        forms = {"": (numbers[0], numbers[1], numbers[2])}
    elif len(numbers) >= 3:
        first, second, year = numbers[:3]
        forms = {"day first": (year, second, first), "month first": (year, first, second)}
    else:
        return {}
    return {order: found for order, parts in forms.items() if (found := _iso(*parts))}


def _iso(year: str, month: str, day: str) -> str:
    try:
        date = datetime.datetime.strptime(
            f"{year} {month} {day}", "%y %m %d" if len(year) == 2 else "%Y %m %d"
        )
    except ValueError:
        return ""
    return str(date.date()) if 1900 < date.year < 9999 else ""
