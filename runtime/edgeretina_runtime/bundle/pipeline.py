"""Running a bundle's graphs in order. Tensors flow between them by name."""

from __future__ import annotations

import ctypes
import os
import threading
import time
import weakref
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..backends.interface import Backend, Graph, Runner, Tensors
from ..errors import BundleError, NotFiniteError, PhotoError
from .folder import Bundle
from .lanes import run_in_two_lanes


class Pipeline:
    """A bundle, and the backend that runs its graphs. With `side_by_side`, two may run at a time."""

    def __init__(self, bundle: Bundle, backend: Backend, side_by_side: bool = False) -> None:
        self.bundle, self.manifest = bundle, bundle.manifest
        self.backend, self.side_by_side = backend, side_by_side
        self._runners: dict[str, Runner] = {}
        self._loading = threading.Lock()
        _PIPELINES.add(self)

    def plan(self, tasks: Iterable[str]) -> list[Graph]:
        """The graphs that `tasks` need, in running order."""
        return self.manifest.graphs_for(tasks)

    def run(
        self, graphs: Iterable[Graph], inputs: Mapping[str, Any], seconds: dict[str, float] | None = None
    ) -> Tensors:
        """Runs `graphs` and returns every tensor. `inputs` replace settings; later outputs replace earlier.

        `seconds`, if given, receives each graph's time. A `PhotoError` leaves the photo's name to the caller.
        """
        tensors = {name: np.asarray(value, np.float32) for name, value in self.manifest.settings.items()}
        tensors.update(inputs)
        if self.side_by_side:
            run_in_two_lanes(list(graphs), lambda graph: self._run_one(graph, tensors, seconds))
        else:
            for graph in graphs:
                self._run_one(graph, tensors, seconds)
        return tensors

    def _run_one(self, graph: Graph, tensors: Tensors, seconds: dict[str, float] | None) -> None:
        try:
            if graph.only_if and not tensors[graph.only_if]:
                return
            feed = {name: tensors[name] for name in graph.inputs}
        except KeyError as error:
            raise BundleError(f"The graph {graph.name} needs {error}, which nothing gives it.") from None
        runner = self.runner(graph)
        start = time.perf_counter()
        outputs = runner(feed)
        if graph.stage == "network" and not all(np.isfinite(output).all() for output in outputs.values()):
            raise NotFiniteError(
                f"has no result: the {graph.name} network gave a value that is not a number. "
                "Run `edgeretina parity` to check this device and bundle."
            )
        if refusal := outputs.get("refusal"):
            raise PhotoError(self.manifest.labels["refusals"][refusal])
        if seconds is not None:
            seconds[graph.name] = time.perf_counter() - start
        tensors.update(outputs)

    def runner(self, graph: Graph) -> Runner:
        """Loads a graph on first use, so that a viewfinder does not pay for graphs that it never runs."""
        with self._loading:
            if graph.name not in self._runners:
                self._runners[graph.name] = self.backend.load(graph)
            return self._runners[graph.name]

    def close(self) -> None:
        with self._loading:
            self._runners.clear()
            self.backend.close()

    def _start_afresh(self) -> None:
        """A forked child has none of its parent's threads, so it loads the graphs again.

        Running or freeing one of the parent's sessions would wait for those threads for ever. An extra
        reference keeps them from being freed, even when the child exits.
        """
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._runners))
        self._runners, self._loading = {}, threading.Lock()


_PIPELINES: weakref.WeakSet[Pipeline] = weakref.WeakSet()


def _after_fork() -> None:
    for pipeline in _PIPELINES:
        pipeline._start_afresh()


if hasattr(os, "register_at_fork"):  # Windows cannot fork
    os.register_at_fork(after_in_child=_after_fork)
