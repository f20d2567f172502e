"""Runs the networks on the GPU, and the other graphs on ONNX Runtime."""

from __future__ import annotations

import contextlib
import weakref
from dataclasses import dataclass
from pathlib import Path

from ...errors import BackendError
from ..interface import Graph, GraphFiles, Prove, Runner, is_installed, weights_file
from ..onnx_cpu import OnnxRuntimeBackend
from .cache import EngineCache
from .cuda import Device, NoDeviceError
from .library import RTX, Library, find_library, log
from .runner import EngineRunner, StalePlanError
from .weights import has_int8_activations, has_int8_weights, with_float_weights


class TensorRTBackend:
    """Opening it loads every engine, and raises `BackendError` unless they have passed the golden case."""

    name = "tensorrt"

    def __init__(
        self, bundle: GraphFiles, threads: int | None, prove: Prove, folder: Path | None = None
    ) -> None:
        self._bundle = bundle
        self._cpu = OnnxRuntimeBackend(bundle, threads)
        self._runners: dict[str, EngineRunner] = {}
        self._plans: dict[str, bytes] = {}
        self._device = Device()
        self._release = weakref.finalize(self, _release, self._runners, self._device)
        try:
            self._library = find_library()
            self.cache = EngineCache(folder, bundle, self._library, self._device)
            self._open(prove)
        except BaseException:
            self.close()
            raise
        self.gpu = f"{self._device.description}, {self._library.version}"

    def load(self, graph: Graph) -> Runner:
        return self._runners[graph.name] if graph.stage == "network" else self._cpu.load(graph)

    def close(self) -> None:
        self._release()

    def _open(self, prove: Prove) -> None:
        networks = networks_of(self._bundle)
        # The usual start takes no lock and writes nothing, so the folder may be read-only.
        if not (all(map(self._load_cached, networks)) and self.cache.has_passed(self._plans)):
            with self.cache.writing():
                for graph in networks:
                    if not self._load_cached(graph):  # another process may have built it meanwhile
                        with self._device.current():
                            plan = _build(graph, self._bundle, self._library, self.cache)
                        self._load(graph, plan)
                if not self.cache.has_passed(self._plans):
                    self._prove(prove, networks)
        self._plans.clear()

    def _load_cached(self, graph: Graph) -> bool:
        if graph.name not in self._runners and (plan := self.cache.read(graph)) is not None:
            with contextlib.suppress(StalePlanError):
                self._load(graph, plan)
        return graph.name in self._runners

    def _load(self, graph: Graph, plan: bytes) -> None:
        self._runners[graph.name] = EngineRunner(graph, plan, self._library, self._device)
        self._plans[graph.name] = plan

    def _prove(self, prove: Prove, networks: list[Graph]) -> None:
        try:
            prove(self)
        except BackendError as error:
            # A new build may choose other kernels, and pass.
            for graph in networks:
                self.cache.discard(graph)
            raise BackendError(
                f"{error} The engines were deleted. Try again, or use the backend onnxruntime."
            ) from error
        self.cache.mark_passed(self._plans)


@dataclass(frozen=True)
class Compiled:
    folder: Path
    engines: list[Path]
    proved_on: str | None  # the GPU on which they passed the golden case


def compile_engines(bundle: GraphFiles, prove: Prove, folder: Path | None = None) -> Compiled:
    """Fill a folder with what the backend needs. With no GPU, the golden case waits for the first use."""
    try:
        with contextlib.closing(TensorRTBackend(bundle, None, prove, folder)) as backend:
            cache, proved_on = backend.cache, backend.gpu
    except NoDeviceError as error:
        if not is_installed(RTX):
            raise BackendError(f"{error} To build with no GPU, run: pip install tensorrt-rtx") from error
        library = find_library([RTX])
        cache, proved_on = EngineCache(folder, bundle, library, None), None
        with cache.writing():
            for graph in networks_of(bundle):
                if cache.read(graph) is None:
                    _build(graph, bundle, library, cache)
    return Compiled(cache.folder, [cache.path(graph) for graph in networks_of(bundle)], proved_on)


def networks_of(bundle: GraphFiles) -> list[Graph]:
    return [graph for graph in bundle.graphs if graph.stage == "network"]


def _build(graph: Graph, bundle: GraphFiles, library: Library, cache: EngineCache) -> bytes:
    # A warning, because those show by default, and a silent wait of minutes looks like a hang.
    log.warning("Building the engine for %s with %s. This can take minutes.", graph.file, library.version)
    plan = _plan_of(library, bundle.files[graph.file], graph.file, bundle.files.get(weights_file(graph.file)))
    cache.write(graph, plan)
    return plan


def _plan_of(library: Library, model: bytes, name: str, weights: bytes | None) -> bytes:
    """Float weights cost a network with int8 layers its speed, so it gets them only if it must."""
    if not has_int8_weights(model):
        return library.build(model, name, weights)
    if has_int8_activations(model):
        try:
            return library.build(model, name, weights)
        except BackendError as error:
            log.warning("Building %s again with float weights, which is slower to run. %s", name, error)
    return library.build(with_float_weights(model, name, weights), name, weights)


def _release(runners: dict[str, EngineRunner], device: Device) -> None:
    for runner in runners.values():
        runner.close()
    device.close()
