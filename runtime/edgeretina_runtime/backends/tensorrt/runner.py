"""One loaded engine, with its stream and its buffers."""

from __future__ import annotations

import contextlib
import ctypes
import math
import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ...errors import BackendError, BundleError
from ..interface import Graph, Tensors
from .cuda import Device
from .library import Library

if TYPE_CHECKING:
    import tensorrt


class StalePlanError(BackendError):
    """TensorRT does not take the plan. Building it again may help."""


@dataclass(frozen=True)
class _Buffer:
    """Holds addresses and not arrays, since an array kept by a traceback would outlive the memory."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    size: int
    host: int
    device: int

    def write(self, array: NDArray[Any]) -> None:
        packed = np.ascontiguousarray(array)
        ctypes.memmove(self.host, packed.ctypes.data, self.size)

    def read(self) -> NDArray[Any]:
        array = np.empty(self.shape, self.dtype)
        ctypes.memmove(array.ctypes.data, self.host, self.size)
        return array


class EngineRunner:
    """Runs one engine. Threads take turns at it, but can run different engines at once."""

    def __init__(self, graph: Graph, plan: bytes, library: Library, device: Device) -> None:
        self._graph, self._library, self._device = graph, library, device
        self._turn = threading.Lock()
        self._owned = contextlib.ExitStack()
        self._runtime: tensorrt.Runtime | None = None
        self._engine: tensorrt.ICudaEngine | None = None
        self._context: tensorrt.IExecutionContext | None = None
        self._buffers: dict[str, _Buffer] = {}
        try:
            with device.current():
                self._load(plan)
        except BaseException:
            self.close()
            raise

    def __call__(self, feed: Tensors) -> Tensors:
        """Returns when the GPU has finished."""
        with self._turn:
            if self._context is None:
                raise BackendError("This screener is closed, and its GPU memory freed. Make a new one.")
            for name in self._graph.inputs:
                given, buffer = feed[name], self._buffers[name]
                if (given.shape, given.dtype) != (buffer.shape, buffer.dtype):
                    raise BackendError(
                        f"{self._graph.file} takes {name} as {buffer.dtype} {buffer.shape}, "
                        f"but got {given.dtype} {given.shape}. Export the bundle again."
                    )
                buffer.write(given)
            try:
                started = self._execute()
            except BackendError as error:
                raise BackendError(
                    f"The GPU failed in {self._graph.file}: {error} Start the program again."
                ) from error
            if not started:
                raise self._library.failure(f"run {self._graph.file}", "Start the program again.")
            return {name: self._buffers[name].read() for name in self._graph.outputs}

    def close(self) -> None:
        with self._turn, contextlib.ExitStack() as stack:
            with contextlib.suppress(BackendError):  # resources are released even if the GPU has failed
                stack.enter_context(self._device.current())
            # TensorRT's objects are freed with their last reference, each before the one that made it.
            self._context = None
            self._engine = None
            self._runtime = None
            self._owned.close()

    def _load(self, plan: bytes) -> None:
        # No local names for TensorRT's objects: a traceback would keep them alive past `close`.
        file = self._graph.file
        self._runtime = self._library.runtime()
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        if self._engine is None:
            raise StalePlanError(self._library.failure(f"load {file}", "Use the backend onnxruntime."))
        names = set(map(self._engine.get_tensor_name, range(self._engine.num_io_tensors)))
        if names != {*self._graph.inputs, *self._graph.outputs}:
            raise BundleError(
                f"{file} has the tensors {sorted(names)}, unlike the manifest. Export it again."
            )
        self._context = self._engine.create_execution_context()
        if self._context is None:
            raise self._library.failure(f"start {file}", "Free some of the GPU's memory.")
        self._stream = self._device.stream(self._owned)
        for name in names:
            shape = tuple(self._engine.get_tensor_shape(name))
            if min(shape, default=1) < 1:
                raise BundleError(f"{name} in {file} has no fixed shape. Export the bundle again.")
            dtype = np.dtype(self._library.api.nptype(self._engine.get_tensor_dtype(name)))
            self._buffers[name] = self._allocate(shape, dtype)
            if not self._context.set_tensor_address(name, self._buffers[name].device):
                raise self._library.failure(f"place {name} of {file}", "Use the backend onnxruntime.")

    def _allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> _Buffer:
        size = math.prod(shape) * dtype.itemsize
        try:
            host, device = self._device.allocate(size, self._owned)
        except BackendError as error:
            raise BackendError(
                f"{self._graph.file} got no memory: {error} Free some of the GPU's."
            ) from error
        return _Buffer(shape, dtype, size, host, device)

    def _execute(self) -> bool:
        assert self._context is not None
        with self._device.current():
            try:
                for buffer in map(self._buffers.__getitem__, self._graph.inputs):
                    self._device.upload(buffer.device, buffer.host, buffer.size, self._stream)
                if not self._context.execute_async_v3(self._stream):
                    return False
                for buffer in map(self._buffers.__getitem__, self._graph.outputs):
                    self._device.download(buffer.host, buffer.device, buffer.size, self._stream)
                return True
            finally:
                # Also after a failure, so that no copy is under way when the buffers are freed.
                self._device.wait(self._stream)
