"""The bundle manifest: which graphs a bundle has, in which order they run, and what they give."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..backends.interface import Graph
from ..errors import UsageError
from .outputs import Output

VIEWFINDER_GRAPHS = ("prepare_frame", "tint_frame", "survey", "interpret_frame")  # in running order


@dataclass(frozen=True)
class BundleManifest:
    kind: str
    precision: str
    working_size_px: int
    graphs: list[Graph]  # in running order
    tasks: dict[str, list[str]]  # the graphs that each task needs
    settings: dict[str, Any]  # float32 graph inputs: thresholds and calibration
    labels: dict[str, Any]  # lists of names and sentences, into which the graphs give indices
    outputs: list[Output] = field(default_factory=list)
    parity_budget: dict[str, float] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> BundleManifest:
        graphs, outputs = (
            [Graph(**each) for each in record["graphs"]],
            [Output(**each) for each in record["outputs"]],
        )
        manifest = cls(**{**record, "graphs": graphs, "outputs": outputs})
        manifest.check()
        return manifest

    @property
    def has_format1_graphs(self) -> bool:
        """Whether its graphs were exported at format 1, even if `calibrate` has since saved it as 2."""
        return "format1" in self.labels["margins"]

    def graph(self, name: str) -> Graph:
        return next(graph for graph in self.graphs if graph.name == name)

    def graphs_for(self, tasks: Iterable[str]) -> list[Graph]:
        """The graphs that `tasks` need, in running order."""
        needed: set[str] = set()
        for task in tasks:
            if task not in self.tasks:
                raise UsageError(f"There is no task {task!r}. Give any of: {', '.join(self.tasks)}.")
            needed.update(self.tasks[task])
        return [graph for graph in self.graphs if graph.name in needed]

    def viewfinder_graphs(self) -> list[Graph]:
        """The graphs for a live frame, in running order; none in a bundle that has no viewfinder."""
        has_all = {graph.name for graph in self.graphs}.issuperset(VIEWFINDER_GRAPHS)
        return [self.graph(name) for name in VIEWFINDER_GRAPHS if has_all]

    def networks_behind(self, tensors: Iterable[str]) -> list[str]:
        graphs = graphs_behind(tensors, self.graphs_for(self.tasks))
        return [graph.name for graph in graphs if graph.stage == "network"]

    def check(self) -> None:
        """Raises a built-in error if a value has the wrong form, as after a change by hand."""
        names = {graph.name for graph in self.graphs}
        texts = [text for graph in self.graphs for text in (graph.name, *graph.inputs, graph.only_if or "")]
        lists = [value for key, value in self.labels.items() if key not in ("advice", "margins")]
        given = {None, *(name for graph in self.graphs for name in graph.outputs)}
        rules = {
            "working_size_px": isinstance(self.working_size_px, int) and self.working_size_px > 0,
            "graphs": all(isinstance(text, str) for text in texts)
            and all(name.isidentifier() for name in names),  # files are named after them
            "tasks": self.tasks and all(needs and names.issuperset(needs) for needs in self.tasks.values()),
            "settings": all(np.isfinite(np.array(value, float)).all() for value in self.settings.values()),
            "labels": None in self.labels["eyes"] and all(isinstance(value, list) for value in lists),
            "outputs": all(
                {*each.tasks} <= self.tasks.keys()
                and given >= {each.tensor, each.only_if, each.planes, each.box}
                for each in self.outputs
            ),
            "parity_budget": all(
                0 <= limit <= (100 if name == "measurements" else 1)
                for name, limit in self.parity_budget.items()
            ),
        }
        if broken := [key for key, holds in rules.items() if not holds]:
            raise ValueError(f"{broken[0]} has a value that cannot work")


def graphs_behind(tensors: Iterable[str], graphs: Sequence[Graph]) -> list[Graph]:
    """Returns the graphs that must run to give `tensors`, in running order."""
    wanted, needed = set(tensors), []
    for graph in reversed(graphs):
        if wanted & set(graph.outputs):
            wanted = wanted - set(graph.outputs) | {*graph.inputs, graph.only_if or ""}
            needed.append(graph)
    return needed[::-1]
