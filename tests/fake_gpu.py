"""A CUDA driver and a TensorRT that run on the CPU, and are strict where the real ones are.

The driver's functions are called through C, so a wrong argument type shows. Work on a stream happens
only when the stream is waited for. A breach of the rules goes into `misuse`, since an exception
cannot leave a C callback. This tests our logic, and says nothing of what a GPU computes.
"""

import ctypes
import enum
import functools
import itertools
import threading
import types
import weakref
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from importlib.machinery import ModuleSpec
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

CONTEXT = 0x7F00_0000_0010  # handles and addresses take more than 32 bits, as they really do
INVALID_CONTEXT, OUT_OF_MEMORY, NO_DEVICE, ILLEGAL_ADDRESS = 201, 2, 100, 700
ERROR_NAMES = {
    INVALID_CONTEXT: b"CUDA_ERROR_INVALID_CONTEXT",
    OUT_OF_MEMORY: b"CUDA_ERROR_OUT_OF_MEMORY",
    NO_DEVICE: b"CUDA_ERROR_NO_DEVICE",
    ILLEGAL_ADDRESS: b"CUDA_ERROR_ILLEGAL_ADDRESS",
}


def takes(*arguments, in_context=True):
    def mark(method):
        method.arguments, method.in_context = arguments, in_context
        return method

    return mark


class FakeGpu:
    def __init__(self):
        self.name, self.processors, self.driver_version = b"Orin", 8, 12060
        self.failing = {}  # a driver function's name: its status. Or a TensorRT method's: True.
        self.distort = None  # applied to each output of the engines that are built from now on
        self.misuse = []
        self.external_data = {}  # the weights that the parser could have read, by file name
        self.retained = self.builds = self.allocations = self.runs = 0
        self.while_building = lambda: None
        self.host, self.device, self.streams = {}, {}, {}
        self.objects = weakref.WeakSet()
        self._distortions = [None]
        self._handles = itertools.count(CONTEXT + 16, 1 << 32)
        self._thread = threading.local()
        self._callbacks = []
        self.tensorrt = _tensorrt(self)

    @property
    def holds(self):
        """All that would have to be freed."""
        return [*self.host, *self.device, *self.streams, *self.objects, *[CONTEXT] * self.retained]

    @property
    def contexts(self):
        return vars(self._thread).setdefault("stack", [])

    def check(self, condition, breach):
        if not condition:
            self.misuse.append(breach)
        return condition

    def driver(self):
        return types.SimpleNamespace(**{name: self._export(name) for name in dir(self) if name[:2] == "cu"})

    def _export(self, name):
        method = getattr(self, name)

        def call(*arguments):
            try:
                if method.in_context and not self.check(self.contexts, f"{name} with no context"):
                    return INVALID_CONTEXT
                return self.failing.get(name) or method(*arguments) or 0
            except Exception as error:
                self.misuse.append(f"{name}: {error!r}")
                return 1

        self._callbacks.append(ctypes.CFUNCTYPE(c_int, *method.arguments)(call))
        # Bare, like a symbol of a library: it is up to the caller to state the types.
        return ctypes.CFUNCTYPE(c_int)(ctypes.cast(self._callbacks[-1], c_void_p).value)

    @takes(c_int, POINTER(c_char_p), in_context=False)
    def cuGetErrorName(self, status, name):
        name[0] = ERROR_NAMES.get(status)

    @takes(c_uint, in_context=False)
    def cuInit(self, flags):
        assert flags == 0

    @takes(POINTER(c_int), in_context=False)
    def cuDriverGetVersion(self, version):
        version[0] = self.driver_version

    @takes(POINTER(c_int), c_int, in_context=False)
    def cuDeviceGet(self, device, ordinal):
        device[0] = ordinal

    @takes(c_void_p, c_int, c_int, in_context=False)
    def cuDeviceGetName(self, name, length, device):
        ctypes.memmove(name, self.name + b"\0", min(length, len(self.name) + 1))

    @takes(POINTER(c_int), c_int, c_int, in_context=False)
    def cuDeviceGetAttribute(self, value, attribute, device):
        value[0] = {75: 8, 76: 7, 16: self.processors}[attribute]

    @takes(POINTER(c_void_p), c_int, in_context=False)
    def cuDevicePrimaryCtxRetain(self, context, device):
        context[0] = CONTEXT
        self.retained += 1

    @takes(c_int, in_context=False)
    def cuDevicePrimaryCtxRelease_v2(self, device):
        self.retained -= 1
        assert self.retained > 0 or (self.retained == 0 and not self.objects)

    @takes(c_void_p, in_context=False)
    def cuCtxPushCurrent_v2(self, context):
        assert context == CONTEXT and self.retained
        self.contexts.append(context)

    @takes(POINTER(c_void_p))
    def cuCtxPopCurrent_v2(self, context):
        context[0] = self.contexts.pop()

    @takes(POINTER(c_void_p), c_uint)
    def cuStreamCreate(self, stream, flags):
        stream[0] = next(self._handles)
        self.streams[stream[0]] = []

    @takes(c_void_p)
    def cuStreamSynchronize(self, stream):
        while self.streams[stream]:
            self.streams[stream].pop(0)()

    @takes(c_void_p)
    def cuStreamDestroy_v2(self, stream):
        del self.streams[stream]

    @takes(POINTER(c_uint64), c_size_t)
    def cuMemAlloc_v2(self, address, size):
        address[0] = next(self._handles)
        self.device[address[0]] = np.full(size, 0xFF, np.uint8)
        self.allocations += 1

    @takes(c_uint64)
    def cuMemFree_v2(self, address):
        del self.device[address]

    @takes(POINTER(c_void_p), c_size_t)
    def cuMemAllocHost_v2(self, address, size):
        memory = np.full(size, 0xFF, np.uint8)
        address[0] = memory.ctypes.data
        self.host[address[0]] = memory
        self.allocations += 1

    @takes(c_void_p)
    def cuMemFreeHost(self, address):
        del self.host[address]

    @takes(c_uint64, c_void_p, c_size_t, c_void_p)
    def cuMemcpyHtoDAsync_v2(self, device, host, size, stream):
        self.streams[stream].append(lambda: np.copyto(self.device[device][:size], self.host[host][:size]))

    @takes(c_void_p, c_uint64, c_size_t, c_void_p)
    def cuMemcpyDtoHAsync_v2(self, host, device, size, stream):
        self.streams[stream].append(lambda: np.copyto(self.host[host][:size], self.device[device][:size]))


@functools.cache
def _session(model):
    """The file as it is, unfused: TensorRT's reading of Q/DQ, and not that of our CPU backend."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def _tensorrt(gpu):
    class ILogger:
        Severity = enum.Enum("Severity", ["INTERNAL_ERROR", "ERROR", "WARNING", "INFO", "VERBOSE"])

    def fails(method, logger):
        gpu.check(gpu.contexts, f"{method} with no context")
        if method in gpu.failing:
            logger.log(ILogger.Severity.ERROR, f"Error Code 1: {method} broke")
        return method in gpu.failing

    class Held:
        def __init__(self, maker=None):
            self._maker = maker and weakref.ref(maker)
            gpu.objects.add(self)

        def __del__(self):
            gpu.check(not self._maker or self._maker(), f"{type(self).__name__} outlived its maker")
            gpu.check(gpu.contexts, f"{type(self).__name__} freed with no context")

    BuilderFlag = enum.Enum("BuilderFlag", ["TF32"])
    NetworkDefinitionCreationFlag = enum.IntEnum("NetworkDefinitionCreationFlag", {"STRONGLY_TYPED": 1})

    class IBuilderConfig:
        def __init__(self):
            self._flags = {BuilderFlag.TF32}

        def clear_flag(self, flag):
            self._flags.discard(flag)

    class Builder:
        def __init__(self, logger):
            self._logger = logger

        def create_network(self, flags=0):
            gpu.check(flags == 2, "not strongly typed")
            return types.SimpleNamespace()

        def create_builder_config(self):
            return IBuilderConfig()

        def build_serialized_network(self, network, config):
            gpu.check(not config._flags, "TF32 is on")
            gpu.check(network.parser(), "the parser, which owns the weights, was freed")
            if fails("build_serialized_network", self._logger):
                return None
            gpu.while_building()
            gpu.builds += 1
            gpu._distortions.append(gpu.distort)
            return bytearray([len(gpu._distortions) - 1]) + network.model

    class OnnxParser:
        num_errors = 1

        def __init__(self, network, logger):
            self._network = network

        def parse(self, model, path=None):
            self._network.model, self._network.parser = model, weakref.ref(self)
            gpu.external_data |= {file.name: file.read_bytes() for file in Path(path).parent.glob("*.data")}
            return "parse" not in gpu.failing

        def get_error(self, index):
            return "In node 3: UNSUPPORTED_NODE"

    class Runtime(Held):
        engine_host_code_allowed = True  # the real default is False, but we do not count on it

        def __init__(self, logger):
            super().__init__()
            self._logger = logger

        def deserialize_cuda_engine(self, plan):
            gpu.check(not self.engine_host_code_allowed, "host code is allowed")
            if fails("deserialize_cuda_engine", self._logger) or plan[0] in gpu.failing.get("plans", ()):
                return None
            return ICudaEngine(self, plan)

    class ICudaEngine(Held):
        def __init__(self, runtime, plan):
            super().__init__(runtime)
            self._logger, self._distort = runtime._logger, gpu._distortions[plan[0]]
            self._session = _session(plan[1:])
            self._tensors = {
                arg.name: arg for arg in self._session.get_inputs() + self._session.get_outputs()
            }

        @property
        def num_io_tensors(self):
            return len(self._tensors)

        def get_tensor_name(self, index):
            return list(self._tensors)[index]

        def get_tensor_shape(self, name):
            return [size if isinstance(size, int) else -1 for size in self._tensors[name].shape]

        def get_tensor_dtype(self, name):
            return onnx.TensorProto.DataType.Value(self._tensors[name].type[len("tensor(") : -1].upper())

        def create_execution_context(self):
            return None if fails("create_execution_context", self._logger) else IExecutionContext(self)

    class IExecutionContext(Held):
        def __init__(self, engine):
            super().__init__(engine)
            self._addresses = {}

        def set_tensor_address(self, name, memory):
            self._addresses[name] = memory
            return memory in gpu.device

        def execute_async_v3(self, stream_handle):
            if fails("execute_async_v3", self._maker()._logger):
                return False
            engine = self._maker()
            session, distort = engine._session, engine._distort or (lambda output: output)
            tensors = {
                name: gpu.device[self._addresses[name]]
                .view(onnx.helper.tensor_dtype_to_np_dtype(engine.get_tensor_dtype(name)))
                .reshape(engine.get_tensor_shape(name))
                for name in engine._tensors
            }

            def run():
                outputs = session.run(None, {arg.name: tensors[arg.name] for arg in session.get_inputs()})
                for arg, output in zip(session.get_outputs(), outputs, strict=True):
                    tensors[arg.name][...] = distort(output)
                gpu.runs += 1

            gpu.streams[stream_handle].append(run)
            return True

    module = types.ModuleType("tensorrt")
    module.__spec__, module.__version__ = ModuleSpec("tensorrt", None, origin=__file__), "10.3.0"
    module.nptype = onnx.helper.tensor_dtype_to_np_dtype
    classes = (
        ILogger,
        BuilderFlag,
        NetworkDefinitionCreationFlag,
        IBuilderConfig,
        Builder,
        OnnxParser,
        Runtime,
    )
    vars(module).update({kind.__name__: kind for kind in (*classes, ICudaEngine, IExecutionContext)})
    return module
