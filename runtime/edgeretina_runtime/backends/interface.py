"""The small interface that every backend has. docs/own-model.md shows how to write one."""

from __future__ import annotations

import importlib.util
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from numpy.typing import NDArray

Tensors = dict[str, NDArray[Any]]
Runner = Callable[[Tensors], Tensors]  # must be thread-safe, and must not reuse the arrays that it returns


@dataclass(frozen=True)
class Graph:
    name: str
    file: str
    stage: str  # "prepare", "network" or "interpret"
    inputs: list[str]
    outputs: list[str]
    only_if: str | None = None  # a tensor; the graph is skipped when it is 0


@runtime_checkable
class Backend(Protocol):
    name: str

    def load(self, graph: Graph) -> Runner: ...

    def close(self) -> None: ...


class GraphFiles(Protocol):
    """What a backend needs of a bundle."""

    @property
    def graphs(self) -> Sequence[Graph]: ...

    @property
    def files(self) -> Mapping[str, bytes]: ...

    @property
    def sha256(self) -> str: ...

    @property
    def folder(self) -> Path | None: ...


Prove = Callable[[Backend], None]  # raises `BackendError` unless the backend passes the bundle's golden case
# Every bundle's folder holds these two.
MANIFEST, SEAL = "manifest.json", "manifest.sha256"


def is_installed(package: str) -> bool:
    """Looks for a package without importing it. A bare folder, such as type stubs leave, does not count."""
    spec = importlib.util.find_spec(package)
    return spec is not None and spec.origin is not None


def weights_file(graph_file: str) -> str:
    """Where a graph over 2 GB keeps its weights."""
    return f"{graph_file}.data"
