"""Figures as lines for a terminal."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any


def lines(figures: Mapping[str, Any], indent: str = "") -> Iterator[str]:
    for name, value in figures.items():
        title = indent + name
        if name == "intervals":
            continue
        value = figures.get("intervals", {}).get(name, value)
        if name == "outcome_by_label":
            yield f"{title:36}" + "".join(f"{outcome:>12}" for outcome in next(iter(value.values())))
            for label, counts in value.items():
                yield f"{indent + '  ' + label:36}" + "".join(f"{count:12}" for count in counts.values())
        elif name == "limited_to":
            yield f"{title:36}{', '.join(value)} (only these refer, and count as diseased)"
        elif isinstance(value, list):
            yield from (f"{title}: {text}" for text in value)
        elif isinstance(value, dict) and "interval" not in value:
            yield title
            yield from lines(value, indent + "  ")
        else:
            yield f"{title:36}{_cell(value)}"


def _cell(value: Any) -> str:
    if isinstance(value, dict):
        low, high = value["interval"]
        if "value" in value:
            return f"{value['value']:.4f} (95% interval {low:.4f} to {high:.4f})"
        return "{share:.1%} ({count} of {total}; 95% interval {:.1%} to {:.1%})".format(low, high, **value)
    return f"{value:.4f}" if isinstance(value, float) else str(value)
