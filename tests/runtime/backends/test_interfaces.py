"""Our calls, and the fake that tests them, against NVIDIA's own header and bindings."""

import ctypes
import inspect
import re
from pathlib import Path

import pytest
from fake_gpu import FakeGpu

from edgeretina_runtime.backends.tensorrt import cuda

C_TYPES = {
    "int": ctypes.c_int,
    "CUresult": ctypes.c_int,
    "CUdevice": ctypes.c_int,
    "CUdevice_attribute": ctypes.c_int,
    "unsigned int": ctypes.c_uint,
    "size_t": ctypes.c_size_t,
    "CUdeviceptr": ctypes.c_uint64,
    "CUcontext": ctypes.c_void_p,
    "CUstream": ctypes.c_void_p,
    "void *": ctypes.c_void_p,
    "char *": ctypes.c_char_p,
}


@pytest.fixture(scope="module")
def header():
    folders = pytest.importorskip("nvidia", reason="needs cuda.h, from nvidia-cuda-runtime").__path__
    found = [path for folder in folders for path in Path(folder).glob("*/include/cuda.h")]
    if not found:
        pytest.skip("needs cuda.h, from nvidia-cuda-runtime")
    return found[0].read_text(errors="replace")


def c_type(parameter):
    kind = re.sub(r"^const |\w+$", "", parameter.strip()).strip()
    return C_TYPES.get(kind) or ctypes.POINTER(C_TYPES[kind[:-1].strip()])


@pytest.mark.parametrize("symbol", cuda.ARGUMENTS)
def test_each_driver_call_has_the_symbol_and_the_arguments_that_cuda_h_gives(header, symbol):
    name = symbol.removesuffix("_v2")
    renamed = re.search(rf"^#define {name} .*?({name}_v\d)", header, re.MULTILINE)
    assert symbol == (renamed[1] if renamed else name)
    parameters = re.search(rf"^CUresult CUDAAPI {name}\((.*)\);", header, re.MULTILINE)[1]
    assert cuda.ARGUMENTS[symbol] == [c_type(parameter) for parameter in parameters.split(",")]


@pytest.mark.parametrize("name", [name for name in vars(cuda) if name.startswith("CU_")])
def test_each_driver_constant_has_the_value_that_cuda_h_gives(header, name):
    assert getattr(cuda, name) == int(re.search(rf"\b{name} += (\w+)", header)[1], 0)


def test_the_fake_tensorrt_has_no_name_that_the_real_bindings_lack():
    real = pytest.importorskip("tensorrt_rtx")
    for name, kind in vars(FakeGpu().tensorrt).items():
        members = [*vars(kind), *getattr(kind, "__members__", ())] if inspect.isclass(kind) else []
        assert name.startswith("_") or hasattr(real, name)
        for member in members:
            assert member.startswith("_") or hasattr(getattr(real, name), member), f"{name}.{member}"
