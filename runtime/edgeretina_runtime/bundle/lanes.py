"""Runs one photo's graphs on two threads, with the same result as running them in order."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence

from ..backends.interface import Graph

_URGENCY = {"network": 0, "prepare": 1}


def run_in_two_lanes(graphs: Sequence[Graph], run: Callable[[Graph], None]) -> None:
    """Calls `run` on each graph as soon as those that it must follow are done.

    Networks go one at a time and in order, since each can use every core or the GPU. So what runs beside
    one is another's view or the work on another's outputs. After an error no further graph starts.
    """
    before = {
        at: {other for other in range(at) if _must_follow(graph, graphs[other])}
        for at, graph in enumerate(graphs)
    }
    waiting = sorted(before, key=lambda at: _URGENCY.get(graphs[at].stage, 2))
    done: set[int] = set()
    errors: list[BaseException] = []
    changed = threading.Condition()

    def take() -> int | None:
        with changed:
            while waiting and not errors:
                for at in waiting:
                    if before[at] <= done:
                        waiting.remove(at)
                        return at
                changed.wait()
        return None

    def work() -> None:
        try:
            while (at := take()) is not None:
                run(graphs[at])
                with changed:
                    done.add(at)
                    changed.notify()
        except BaseException as error:
            with changed:
                errors.append(error)
                changed.notify()

    # A thread of its own for each photo, so that none is left to be missing from a forked child.
    helper = threading.Thread(target=work, name="edgeretina-lane")
    helper.start()
    work()
    helper.join()
    if errors:
        raise errors[0]


def _must_follow(graph: Graph, earlier: Graph) -> bool:
    """Whether their order matters. A refusal also keeps too costly a picture from the later graphs."""
    return (
        "refusal" in earlier.outputs
        or graph.stage == earlier.stage == "network"
        or not {*graph.inputs, graph.only_if, *graph.outputs}.isdisjoint(earlier.outputs)
        or not {*earlier.inputs, earlier.only_if}.isdisjoint(graph.outputs)
    )
