"""The whole benchmark, as one record that is ready for JSON."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .. import hardware
from ..errors import PhotoError, UsageError
from ..parity.replay import describe_machine
from ..screening.screener import Screener
from .cold_start import time_cold_start
from .timing import DECODE, FINISH, TOTAL, summarize, time_photo, time_photos

FORMAT_VERSION = 1
WARM_UP_RUNS = 5
COLD_STARTS = 3


def bench(
    photos: Sequence[Path],
    bundle: Path | None = None,
    backend: str = "auto",
    threads: int | None = None,
    tasks: Sequence[str] | None = None,
    runs: int = 100,
    sustain_minutes: float | None = None,
) -> dict[str, Any]:
    """Times up to `runs` photos, evenly spaced in the list. Unreadable ones are listed in `errors`."""
    if runs < 1:
        raise UsageError(f"runs is {runs}. Give 1 or more.")
    if sustain_minutes is not None and not 0 < sustain_minutes < math.inf:
        raise UsageError(f"The sustained time is {sustain_minutes} minutes. Give a number above 0.")
    if not photos:
        raise UsageError("No photo was found. Give photos or folders of them, or no path for the demo photo.")
    count = min(runs, len(photos))
    chosen = [photos[index * len(photos) // count] for index in range(count)]
    with Screener(bundle, backend, threads) as screener:
        manifest = screener.bundle.manifest
        asked = list(manifest.tasks if tasks is None else tasks)
        readable, errors = _warm_up(screener, chosen, asked)
        # By name, so that the new processes cannot choose another backend than the one that is timed.
        same = {
            "bundle": bundle and str(bundle),
            "backend": screener.backend if backend == "auto" else backend,
            "threads": threads,
        }
        starts = [time_cold_start(str(readable[0]), asked, **same) for _ in range(COLD_STARTS)]
        for photo in itertools.islice(itertools.cycle(readable), WARM_UP_RUNS):
            time_photo(screener, photo, asked)
        timings = time_photos(screener, readable, asked, runs, sustain_minutes and 60 * sustain_minutes)
        peak_memory_mb = hardware.peak_memory_mb()  # before anything is imported just to describe it
        gpu = getattr(screener.pipeline.backend, "gpu", None)
        machine = describe_machine(screener.pipeline) | {
            "cpu": hardware.processor(),
            "cores": hardware.cores(),
            "gpu": gpu,
        }
    median_start = sorted(starts, key=lambda start: start[TOTAL])[COLD_STARTS // 2]
    stages = [DECODE, *(graph.name for graph in manifest.graphs), FINISH, TOTAL]
    record = {
        "format_version": FORMAT_VERSION,
        "backend": machine.pop("backend"),
        "threads": threads,
        "machine": machine,
        "bundle": {"sha256": screener.bundle.sha256, "precision": manifest.precision},
        "tasks": asked,
        "photos": len(readable),
        "errors": errors,
        "cold_start_ms": {part: 1000 * seconds for part, seconds in median_start.items()},
        "stages": {stage: summarize(timings.seconds[stage]) for stage in stages if stage in timings.seconds},
        "photos_per_s": len(timings.seconds[TOTAL]) / timings.elapsed_s,
        "peak_memory_mb": peak_memory_mb,
        "sustained": None,
    }
    if timings.windows:
        slowdown = timings.windows[0]["photos_per_s"] / timings.windows[-1]["photos_per_s"]
        record["sustained"] = {"windows": timings.windows, "slowdown": slowdown}
    return record


def _warm_up(
    screener: Screener, photos: Sequence[Path], tasks: Sequence[str]
) -> tuple[list[Path], list[str]]:
    """Screens each photo once, which loads the graphs and brings the file into the system's cache."""
    readable, errors = [], []
    for photo in photos:
        try:
            time_photo(screener, photo, tasks)
            readable.append(photo)
        except PhotoError as error:
            errors.append(str(error))
    if not readable:
        raise PhotoError(f"No photo could be timed. {errors[0]}")
    return readable, errors
