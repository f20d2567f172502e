"""Formats declared outputs, such as a user's own, by type, for the tables and the report."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ..bundle.outputs import Output
from .wording import amount, percent, title

_SHOWN_ELSEWHERE = frozenset({"quality", "diseases", "vessels", "disc", "fovea", "measurements", "urgent"})


@dataclass(frozen=True)
class OutputValue:
    """One number of an output: a column of `results.csv`, and a line of the sheet."""

    name: str
    keys: tuple[str | int, ...]  # into the row
    unit: str
    meaning: str
    title: str
    text: str


def describe_outputs(declared: Iterable[Output]) -> dict[str, dict[str, Any]]:
    """A row's `output_types`, with which its outputs can be shown without the bundle that made them."""
    return {
        each.name: {key: getattr(each, key) for key in ("type", "unit", "names", "colours")}
        | {"keys": each.keys or ["outputs", each.name]}
        for each in declared
        if (each.keys or [each.name])[0] not in _SHOWN_ELSEWHERE
    }


def output_values(row: Mapping[str, Any]) -> list[OutputValue]:
    found: dict[tuple[str | int, ...], OutputValue] = {}
    for name, described in row.get("output_types", {}).items():
        entry: Any = row
        for key in described["keys"]:
            entry = (entry or {}).get(key)
        for path, number in _numbers(entry):
            keys = (*described["keys"], *path)
            # A count may be part of a mask's entry, and also an output in its own right.
            if keys not in found or not path:
                found[keys] = _value(name, described, path, number)
    return list(found.values())


def output_colours(row: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """For the overlay's legend, a title and a CSS colour for each mark."""
    for name, described in row.get("output_types", {}).items():
        titles = [f"{title(name)}: {_words(part)}" for part in described["names"]] or [title(name)]
        for text, colour in zip(titles, described["colours"], strict=False):
            yield text, "#{:02x}{:02x}{:02x}".format(*colour)


def _numbers(entry: Any, path: tuple[str | int, ...] = ()) -> Iterator[tuple[tuple[str | int, ...], float]]:
    if isinstance(entry, dict | list):
        for key, inner in entry.items() if isinstance(entry, dict) else enumerate(entry):
            yield from _numbers(inner, (*path, key))
    elif isinstance(entry, int | float):
        yield path, entry


def _value(
    name: str, described: Mapping[str, Any], path: tuple[str | int, ...], number: float
) -> OutputValue:
    kind, unit = described["type"], described["unit"]
    parts = ["xy"[int(path[0])]] if kind == "point" else list(map(str, path))
    if kind == "scores":
        meaning, text = f"The probability of {parts[-1]}, by {name}.", percent(number)
    elif kind == "mask" and "counts" in parts:
        meaning, text, unit = f"How many of {parts[-1]} there are, by {name}.", f"{number:.0f} found", "count"
    elif kind == "mask":
        meaning = f"The share of the field's square that is {parts[-1]}, by {name}."
        text = f"{number:.2%} of the field's square"
    else:
        meaning = f"The {'point' if kind == 'point' else 'output'} {name}."
        text = f"{number:.0f}" if kind == "point" or number == round(number) else amount(number, unit)
        text = ("yes" if number else "no") if isinstance(number, bool) else f"{text} {unit}".strip()
    heading = f"{title(name)}: {_words(parts[-1])}" if parts else title(name)
    return OutputValue("_".join([name, *parts]), (*described["keys"], *path), unit, meaning, heading, text)


def _words(name: str) -> str:
    return name.replace("_", " ")
