"""Timing a screener, stage by stage, from a photo's file to `to_dict()`."""

from __future__ import annotations

import math
from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from .. import hardware
from ..photo import read_photo
from ..screening.screener import Screener

DECODE, FINISH, TOTAL = "decode", "finish", "total"
PERCENTILES = (50, 95, 99)
WINDOWS = 10


@dataclass
class Timings:
    # Compact arrays, so that hours of runs add little to the peak memory that is being measured.
    seconds: dict[str, array[float]] = field(default_factory=lambda: defaultdict(lambda: array("d")))
    elapsed_s: float = 0.0
    windows: list[dict[str, Any]] = field(default_factory=list)


class _GraphSeconds(dict[str, float]):
    """Also notes when the graphs began and ended, since their times overlap if they run side by side."""

    began, ended = math.inf, 0.0

    def __setitem__(self, name: str, seconds: float) -> None:
        super().__setitem__(name, seconds)
        self.ended = perf_counter()
        self.began = min(self.began, self.ended - seconds)


def time_photo(screener: Screener, photo: Path, tasks: Sequence[str]) -> dict[str, float]:
    """Seconds in each stage. A backend returns only when its GPU has finished, so that wait is counted."""
    graphs = _GraphSeconds()
    start = perf_counter()
    decoded = read_photo(photo, screener.bundle.manifest.working_size_px)
    decode = perf_counter() - start
    screener.trace(decoded, tasks, graphs)[0].to_dict()
    end = perf_counter()
    in_graphs = min(sum(graphs.values()), max(graphs.ended - graphs.began, 0))
    return {DECODE: decode, **graphs, FINISH: end - start - decode - in_graphs, TOTAL: end - start}


def time_photos(
    screener: Screener,
    photos: Sequence[Path],
    tasks: Sequence[str],
    runs: int,
    sustain_s: float | None = None,
) -> Timings:
    """At least `runs` screenings, or else `sustain_s` seconds of them, reported in windows.

    Photos differ in cost, so the whole and each window are made of whole passes through them.
    """
    timings, start = Timings(), perf_counter()
    totals = timings.seconds[TOTAL]

    def one_pass() -> None:
        for photo in photos:
            for stage, seconds in time_photo(screener, photo, tasks).items():
                timings.seconds[stage].append(seconds)
        timings.elapsed_s = perf_counter() - start

    if sustain_s is None:
        for _ in range(math.ceil(runs / len(photos))):
            one_pass()
        return timings
    while timings.elapsed_s < sustain_s or len(timings.windows) < 2:
        began, done = timings.elapsed_s, len(totals)
        one_pass()
        while timings.elapsed_s < sustain_s * (len(timings.windows) + 1) / WINDOWS:
            one_pass()
        timings.windows.append(
            {
                "until_s": timings.elapsed_s,
                **summarize(totals[done:]),
                "photos_per_s": (len(totals) - done) / (timings.elapsed_s - began),
                "celsius": hardware.hottest_celsius(),
            }
        )
    return timings


def summarize(seconds: Sequence[float]) -> dict[str, float]:
    """Takes percentiles by nearest rank, so that each is a time that some run took."""
    values = np.percentile(seconds, PERCENTILES, method="inverted_cdf")
    return {"runs": len(seconds)} | {
        f"p{percentile}_ms": 1000 * float(value)
        for percentile, value in zip(PERCENTILES, values, strict=True)
    }
