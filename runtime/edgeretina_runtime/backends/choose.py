"""Opening the backend that a user asks for."""

from __future__ import annotations

import pkgutil
import warnings
from collections.abc import Callable
from typing import Any, TypeAlias

from ..errors import BackendError, UsageError
from .interface import Backend, GraphFiles, Prove, is_installed
from .onnx_cpu import OnnxRuntimeBackend

BACKENDS = ("auto", "onnxruntime", "tensorrt")

# One of BACKENDS, or a user's own backend. That may be an instance, a class or function that makes one from
# the bundle and the count of threads, or a name to import, such as "my_package.npu:Backend".
BackendChoice: TypeAlias = "str | Backend | Callable[[Any, int | None], Backend]"


def open_backend(choice: BackendChoice, bundle: GraphFiles, threads: int | None, prove: Prove) -> Backend:
    if threads is not None and threads < 1:
        raise UsageError(f"threads is {threads}. Give 1 or more, or None for every core.")
    if isinstance(choice, str):
        if choice in BACKENDS:
            return _built_in(choice, bundle, threads, prove)
        choice = _imported(choice)
    is_ready = isinstance(choice, Backend) and not isinstance(choice, type)
    backend = choice if is_ready or not callable(choice) else choice(bundle, threads)
    if not isinstance(backend, Backend):
        raise UsageError(f"{backend!r} is no backend. Give one with `name`, `load(graph)` and `close()`.")
    return backend


def check_backend(name: str) -> None:
    """Checks a backend's name without opening it, for a process whose workers will open it."""
    if name not in BACKENDS:
        _imported(name)


def _built_in(name: str, bundle: GraphFiles, threads: int | None, prove: Prove) -> Backend:
    if name == "tensorrt" or (name == "auto" and is_installed("tensorrt")):
        from .tensorrt.backend import TensorRTBackend
        from .tensorrt.cuda import NoDeviceError

        try:
            return TensorRTBackend(bundle, threads, prove)
        except BackendError as error:
            if name == "tensorrt":
                raise
            if not isinstance(error, NoDeviceError):
                warnings.warn(
                    f"Running on the CPU, though there is a GPU. {error}", RuntimeWarning, stacklevel=4
                )
    return OnnxRuntimeBackend(bundle, threads)


def _imported(name: str) -> Any:
    if ":" not in name:
        raise UsageError(
            f"There is no backend {name!r}. Give one of: {', '.join(BACKENDS)}; or your MODULE:CLASS."
        )
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(
            f"The backend {name} cannot be imported: {error}. Check its name and PYTHONPATH."
        ) from error
