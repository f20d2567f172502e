"""The few CUDA calls that an engine needs, made straight to the driver.

Every machine with a GPU has the driver, and its interface never changes under a name. A binding
from PyPI would have to match JetPack's CUDA version.
"""

from __future__ import annotations

import contextlib
import ctypes
import sys
from collections.abc import Iterator
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

from ...errors import BackendError

DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"

# From cuda.h, which maps each plain name to the `_v2` symbol with 64-bit addresses.
ARGUMENTS: dict[str, list[Any]] = {
    "cuGetErrorName": [c_int, POINTER(c_char_p)],
    "cuInit": [c_uint],
    "cuDriverGetVersion": [POINTER(c_int)],
    "cuDeviceGet": [POINTER(c_int), c_int],
    "cuDeviceGetName": [c_char_p, c_int, c_int],
    "cuDeviceGetAttribute": [POINTER(c_int), c_int, c_int],
    "cuDevicePrimaryCtxRetain": [POINTER(c_void_p), c_int],
    "cuDevicePrimaryCtxRelease_v2": [c_int],
    "cuCtxPushCurrent_v2": [c_void_p],
    "cuCtxPopCurrent_v2": [POINTER(c_void_p)],
    "cuStreamCreate": [POINTER(c_void_p), c_uint],
    "cuStreamSynchronize": [c_void_p],
    "cuStreamDestroy_v2": [c_void_p],
    "cuMemAlloc_v2": [POINTER(c_uint64), c_size_t],
    "cuMemFree_v2": [c_uint64],
    "cuMemAllocHost_v2": [POINTER(c_void_p), c_size_t],
    "cuMemFreeHost": [c_void_p],
    "cuMemcpyHtoDAsync_v2": [c_uint64, c_void_p, c_size_t, c_void_p],
    "cuMemcpyDtoHAsync_v2": [c_void_p, c_uint64, c_size_t, c_void_p],
}
CU_STREAM_NON_BLOCKING = 1
CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16
CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75
CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76


class NoDeviceError(BackendError):
    """No CUDA device opens. This is normal on a machine with no GPU."""


def load_driver() -> ctypes.CDLL:
    return ctypes.CDLL(DRIVER)


class Device:
    """The first GPU that CUDA_VISIBLE_DEVICES leaves, through the primary context that TensorRT also uses."""

    def __init__(self) -> None:
        try:
            driver = load_driver()
            self._functions = {name: getattr(driver, name) for name in ARGUMENTS}
            for name, function in self._functions.items():
                function.argtypes = ARGUMENTS[name]
            self._call("cuInit", 0)
            self._handle = self._get("cuDeviceGet", 0)
            self.driver_version = self._get("cuDriverGetVersion")
            self.description = self._describe()
            self._context = self._get("cuDevicePrimaryCtxRetain", self._handle)
        except (OSError, AttributeError, BackendError) as error:
            raise NoDeviceError(
                f"No CUDA device opens: {str(error).rstrip('.')}. Check NVIDIA's driver, and that this user "
                "may use the GPU, or use the backend onnxruntime."
            ) from error

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        """Wraps all GPU work, since a context is current in one thread only. Restores the caller's."""
        self._call("cuCtxPushCurrent_v2", self._context)
        try:
            yield
        finally:
            self._release("cuCtxPopCurrent_v2", byref(c_void_p()))

    def stream(self, owner: contextlib.ExitStack) -> int:
        stream = self._get("cuStreamCreate", CU_STREAM_NON_BLOCKING)
        owner.callback(self._release, "cuStreamDestroy_v2", stream)
        return stream

    def allocate(self, size: int, owner: contextlib.ExitStack) -> tuple[int, int]:
        """Returns the addresses of page-locked host memory, for asynchronous copies, and of GPU memory."""
        host = self._get("cuMemAllocHost_v2", size)
        owner.callback(self._release, "cuMemFreeHost", host)
        device = self._get("cuMemAlloc_v2", size)
        owner.callback(self._release, "cuMemFree_v2", device)
        return host, device

    def upload(self, device: int, host: int, size: int, stream: int) -> None:
        self._call("cuMemcpyHtoDAsync_v2", device, host, size, stream)

    def download(self, host: int, device: int, size: int, stream: int) -> None:
        self._call("cuMemcpyDtoHAsync_v2", host, device, size, stream)

    def wait(self, stream: int) -> None:
        self._call("cuStreamSynchronize", stream)

    def close(self) -> None:
        self._release("cuDevicePrimaryCtxRelease_v2", self._handle)

    def _describe(self) -> str:
        """Names the GPU with its processor count, since every Jetson Orin calls itself just "Orin"."""
        name = ctypes.create_string_buffer(256)
        self._call("cuDeviceGetName", name, len(name), self._handle)
        major, minor, processors = (
            self._get("cuDeviceGetAttribute", attribute, self._handle)
            for attribute in (
                CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
            )
        )
        return f"{name.value.decode()} (compute capability {major}.{minor}, {processors} multiprocessors)"

    def _call(self, name: str, *arguments: Any) -> None:
        if status := self._functions[name](*arguments):
            text = c_char_p()
            self._functions["cuGetErrorName"](status, byref(text))
            raise BackendError(f"{name} gave {text.value.decode() if text.value else status}.")

    def _get(self, name: str, *arguments: Any) -> int:
        """Calls a CUDA function that returns its value through its first argument."""
        answer = ARGUMENTS[name][0]._type_()
        self._call(name, byref(answer), *arguments)
        return answer.value

    def _release(self, name: str, *arguments: Any) -> None:
        """Ignores errors. After a GPU fault every call fails, which must not hide it or stop clean-up."""
        self._functions[name](*arguments)
