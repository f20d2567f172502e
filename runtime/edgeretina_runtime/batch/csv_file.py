"""CSV files that Excel opens safely, and that are cheap to bring up to date."""

from __future__ import annotations

import codecs
import contextlib
import csv
import io
import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any

from ..atomic_write import atomic_write

_FORMULA = re.compile(r"(?!-?\d+([.,]\d+)?\Z)\s*[=+\-@\t\r]")


class NumberedCsv:
    """A table whose first column counts the rows. A row that the file has is copied, not made again."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._written: tuple[bytes, int, int] | None = None  # the header, and the file's time and size
        self._spans: dict[Hashable, tuple[int, int]] = {}  # each row's start and length, after its number

    def update(
        self, header: Sequence[str], keys: Iterable[Hashable], cells: Callable[[Any], Iterable[Any]]
    ) -> None:
        """A row's key changes whenever its cells do. `cells` gives them for a key, without the number."""
        head, spans = _head(header), {}
        with contextlib.ExitStack() as stack:
            file = stack.enter_context(stack.enter_context(atomic_write(self.path)).open("wb"))
            is_ours = self.path.exists() and self._written == self._state(head)
            old = stack.enter_context(self.path.open("rb")) if is_ours else None
            end = file.write(head)
            for number, key in enumerate(keys, 1):
                if old and key in self._spans:
                    start, length = self._spans[key]
                    old.seek(start)
                    text = old.read(length)
                else:
                    text = _line(cells(key))
                end += file.write(b"%d," % number)
                spans[key] = end, len(text)
                end += file.write(text)
        self._written, self._spans = self._state(head), spans

    def _state(self, head: bytes) -> tuple[bytes, int, int]:
        status = self.path.stat()
        return head, status.st_mtime_ns, status.st_size


def write_csv(path: Path, header: Sequence[str], lines: Iterable[Iterable[Any]]) -> None:
    with atomic_write(path) as draft:
        draft.write_bytes(_head(header) + b"".join(map(_line, lines)))


def _head(header: Sequence[str]) -> bytes:
    # Without the byte-order mark, Excel garbles every script but Latin.
    return codecs.BOM_UTF8 + _line(header)


def _line(cells: Iterable[Any]) -> bytes:
    text = io.StringIO()
    # Text is quoted, or a program that also splits at semicolons could find a formula after one.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerow(map(_as_cell, cells))
    return text.getvalue().encode(errors="backslashreplace")


def _as_cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    return (
        float(f"{value:.6g}") if isinstance(value, float) else int(value) if value in (True, False) else value
    )
