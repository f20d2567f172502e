"""Spreadsheet files as rows of text: CSV with any usual separator, and xlsx."""

from __future__ import annotations

import codecs
import csv
import datetime
import functools
import io
import itertools
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import ManifestError

HEAD_ROWS = 50
MAX_FILE_BYTES = 500_000_000
_SEPARATORS = ",;\t|"
_SAVE_AS = "Save it as CSV UTF-8 or as xlsx."
_FORMAT_PART = re.compile(r'0|"[^"]*"|\\.|[- /]')
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+)(\d+):[A-Z]+(\d+)""")


@dataclass(frozen=True)
class Sheet:
    name: str
    head: list[list[str]]  # the first rows, to look for a header in
    rows: Callable[[], Iterator[list[str]]]
    decimal_mark: str = "."


def read_sheets(path: Path) -> list[Sheet]:
    """A workbook's visible sheets, or a text file split by each separator in turn."""
    if path.suffix.lower() in (".xls", ".xlsb", ".ods", ".numbers"):
        raise ManifestError(f"{path} is an {path.suffix} file, which cannot be read. {_SAVE_AS}")
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ManifestError(
                f"{path} is over {MAX_FILE_BYTES // 10**6} MB. Split it into several manifests."
            )
        data = path.read_bytes()
    except OSError as error:
        raise ManifestError(f"{path} cannot be opened ({error.strerror}). Give a manifest's file.") from None
    return _read_workbook(path, data) if path.suffix.lower() in (".xlsx", ".xlsm") else _read_text(path, data)


def _read_text(path: Path, data: bytes) -> list[Sheet]:
    try:
        # UTF-16 is what Excel's "Unicode Text" saves.
        text = data.decode(
            "utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"
        )
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ManifestError(f"{path}, row {line}: the text is not UTF-8. {_SAVE_AS}") from None

    def rows(separator: str, strict: bool = True) -> Iterator[list[str]]:
        lines = io.StringIO(text, newline="")
        count = 0
        try:
            for texts in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict):
                count += 1
                yield texts
        except csv.Error as error:
            if strict:
                raise ManifestError(
                    f"{path}, row {count + 1}: its cells are unclear ({error}). Look for a stray quote."
                ) from None

    return [
        Sheet(
            "",
            list(itertools.islice(rows(separator, strict=False), HEAD_ROWS)),
            functools.partial(rows, separator),
            # Spreadsheets separate with semicolons where the comma marks decimals.
            "," if separator == ";" else ".",
        )
        for separator in _SEPARATORS
    ]


def _read_workbook(path: Path, data: bytes) -> list[Sheet]:
    try:
        tables = _cell_values(data, results=False)
        formulas = [
            (name, line, place)
            for name, rows in tables.items()
            for line, values in enumerate(rows)
            for place, value in enumerate(values)
            if (isinstance(value, str) and value.startswith("=")) or hasattr(value, "ref")
        ]
        tables = _cell_values(data, results=True) if formulas else tables
    except Exception as error:  # zipfile, the XML parser and openpyxl each have classes of their own
        raise ManifestError(f"{path} is damaged or has a password ({error}). {_SAVE_AS}") from error
    if formulas and all(tables[name][line][place] is None for name, line, place in formulas):
        raise ManifestError(
            f"{path}, row {formulas[0][1] + 1}: a formula has no saved result. "
            "Open the file in a spreadsheet, and save it."
        )
    sheets = []
    for name, rows in tables.items():
        texts = [[_cell_text(value) for value in values] for values in rows]
        # Formatting alone makes cells, as far as the sheet's last column.
        width = max((place for row in texts for place, text in enumerate(row, start=1) if text), default=0)
        padded = [(row + [""] * width)[:width] if any(row) else [] for row in texts]
        sheets.append(Sheet(name, padded[:HEAD_ROWS], padded.__iter__))
    return sheets


def _cell_values(data: bytes, results: bool) -> dict[str, list[list[object]]]:
    import openpyxl

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which are of no use here
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=results)
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        for sheet in sheets:
            sheet.reset_dimensions()  # some writers state too few rows, and the rest would be lost
        return {sheet.title: _sheet_values(sheet) for sheet in sheets}


def _sheet_values(sheet: Any) -> list[list[object]]:
    """A cell that is merged over several rows gives its value to each of them."""
    from openpyxl.utils import column_index_from_string

    rows = [[_value(cell) for cell in cells] for cells in sheet.iter_rows()]
    is_used = [any(value is not None for value in values) for values in rows]
    # openpyxl lists merged cells only outside its read-only mode, which takes many times the memory.
    with sheet._get_source() as source:
        merged = _MERGED.findall(source.read())
    for letters, first, last in merged:
        place, top = column_index_from_string(letters.decode()) - 1, int(first) - 1
        for line in range(top + 1, min(int(last), len(rows))):
            if is_used[line] and place < len(rows[top]):
                rows[line] += [None] * (place + 1 - len(rows[line]))
                rows[line][place] = rows[top][place]
    return rows


def _value(cell: Any) -> object:
    """An ID as its cell shows it: 7 in the format 0000 is "0007", and in the format "P"000 it is "P007"."""
    if type(cell.value) not in (int, float) or cell.value < 0 or cell.value % 1:
        return cell.value
    form = re.sub(r"\[[^]]*]|;.*", "", cell.number_format)
    parts = _FORMAT_PART.findall(form)
    if "".join(parts) != form or parts.count("0") < 2:
        return cell.value
    digits = str(int(cell.value)).zfill(parts.count("0"))
    extra = len(digits) - parts.count("0")
    filling = iter([digits[: extra + 1], *digits[extra + 1 :]])
    return "".join(next(filling) if part == "0" else part.strip('"').removeprefix("\\") for part in parts)


def _cell_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)
