"""The page that an export ends with: ship or do not ship, and the figures behind that."""

import re
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeretina_runtime import hardware
from edgeretina_runtime.backends.interface import weights_file
from edgeretina_runtime.bundle.folder import Bundle
from edgeretina_runtime.parity.figures import digits
from edgeretina_runtime.screening.screener import Screener

from .signoff import SignOff

TIMED_RUNS = 5
PROBLEMS_SHOWN = 20
WHOLE = "The whole bundle"


def verdict_page(name: str, signed: SignOff, bundle: Bundle, problems: Sequence[str]) -> str:
    """Markdown. `bundle` is the one that was saved, or the candidate that `problems` refuse."""
    return "\n".join(_lines(name, signed, bundle, problems)) + "\n"


def _lines(name: str, signed: SignOff, bundle: Bundle, problems: Sequence[str]) -> Iterator[str]:
    samples, runs = signed.trial.reference.samples, signed.given.examination.runs
    yield f"# {_text(name)}: {'do not ship' if problems else 'ship'}\n"
    if problems:
        yield "No bundle was written, because:\n"
        yield from (f"- {_text(problem)}" for problem in problems[:PROBLEMS_SHOWN])
        yield f"- And {len(problems) - PROBLEMS_SHOWN} more.\n" if len(problems) > PROBLEMS_SHOWN else ""
    else:
        yield f"Every gate that could be judged has passed. The bundle's SHA-256 is {bundle.sha256}.\n"
    retrained = f", with these networks pruned or tuned: {', '.join(signed.retrained)}" * bool(
        signed.retrained
    )
    yield "Before is the model that was given, in float32."
    yield f"After is the {bundle.manifest.precision} bundle{retrained}."
    topped = f", and on {len(samples.top_up)} more for the diseases alone" * bool(samples.top_up)
    yield f"It was checked on {len(samples.checking)} photos{topped}, on {datetime.now(UTC):%Y-%m-%d}.\n"

    yield "## Size and speed\n"
    sides = signed.given.bundle, bundle
    times = _milliseconds(sides, signed.given.examination.photo)
    rows = [
        [
            part,
            *(f"{_megabytes(each, part):.2f}" for each in sides),
            *(f"{each[part]:.1f}" if part in each else "" for each in times),
            signed.given.weights.get(part, "")[:12],
        ]
        for part in [*runs, WHOLE]
    ]
    yield from _table(["", "MB before", "MB after", "ms before", "ms after", "Given weights"], rows)
    yield (
        f"Sizes leave out the golden case. Times are medians of {TIMED_RUNS} runs on the golden photo's "
        f"pixels, in ONNX Runtime on one thread of: {_text(hardware.processor())}.\n"
    )

    yield "## Accuracy\n"
    rows = [
        [title, gate["positives"], *map(_figure, (gate.get("reference"), gate["exported"])), gate["verdict"]]
        for title, gate in signed.accuracy_gates.items()
        if gate["positives"]
    ]
    yield from _table(["", "Photos", "Before", "After", "Gate"], rows) if rows else ["No photo has labels.\n"]

    yield "## Agreement with the float32 weights that were converted\n"
    figures = [verdict.figures() for verdict in signed.parity.values()]
    rows = [
        [
            title,
            *(digits(each[title]["worst"]) if title in each else "" for each in figures),
            f"{first['budget']:g}",
        ]
        for title, first in figures[0].items()
    ]
    yield from _table(["", *(f"Worst, {form}" for form in signed.parity), "Budget"], rows)

    yield "## What could not be judged\n"
    yield from (f"- {_text(sentence)}" for sentence in signed.not_judged())


def _milliseconds(bundles: Sequence[Bundle], photo: NDArray[np.uint8]) -> list[dict[str, float]]:
    """Each bundle's time in each graph and in all. They take turns, so that load falls on all alike."""
    # Equal graphs are timed once, which also keeps a second copy of a huge network out of memory.
    keys = [tuple(bundle.files[graph.file] for graph in bundle.graphs) for bundle in bundles]
    screeners = {key: Screener(bundle, "onnxruntime", 1) for key, bundle in zip(keys, bundles, strict=True)}
    times: dict[object, dict[str, list[float]]] = {key: defaultdict(list) for key in screeners}
    for _ in range(1 + TIMED_RUNS):  # the first run loads the graphs
        for key, screener in screeners.items():
            seconds: dict[str, float] = {}
            start = perf_counter()
            screener.trace(photo, seconds=seconds)[0].to_dict()
            for part, taken in (seconds | {WHOLE: perf_counter() - start}).items():
                times[key][part].append(1000 * taken)
    return [{part: statistics.median(each[1:]) for part, each in times[key].items()} for key in keys]


def _megabytes(bundle: Bundle, part: str) -> float:
    files = [graph.file for graph in bundle.graphs if part in (graph.name, WHOLE)]
    return sum(len(bundle.files.get(name, b"")) for name in [*files, *map(weights_file, files)]) / 1e6


def _figure(value: Any) -> str:
    """A score, or a share with its 95% interval."""
    if isinstance(value, dict):
        return "{:.3f} ({:.2f} to {:.2f})".format(value["share"], *value["interval"])
    return "" if value is None else f"{value:.4f}"


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    for row in [header, ["---"] * len(header), *rows]:
        yield "| " + " | ".join(_text(str(cell)) for cell in row) + " |"
    yield ""


def _text(words: str) -> str:
    """Keeps the names of a user's folders and classes from being read as Markdown or HTML."""
    return re.sub(r"[\\|<>\[\]*&]", r"\\\g<0>", " ".join(words.split()))
