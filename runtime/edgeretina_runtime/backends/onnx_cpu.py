"""ONNX Runtime on the CPU. No other provider is asked for, since a failing one falls back silently."""

from __future__ import annotations

import functools
import os

import onnxruntime

from .. import hardware
from ..errors import BackendError, BundleError
from .interface import Graph, GraphFiles, Runner, Tensors, weights_file

# The variable that this package sets comes too late for a program that imported ONNX Runtime first.
onnxruntime.disable_telemetry_events()

# TensorRT takes only int8 with zero point 0, but ONNX Runtime fuses ReLUs and residual branches only in
# uint8. So all activations share two zero points, whose stored type and value are swapped on loading.
# Every value within the calibrated range stays the same. The bytes are a TensorProto's type, name and data.
UINT8_ZERO_POINTS = {
    b"\x10\x03B\x0frelu_zero_pointJ\x01\x00": b"\x10\x02B\x0frelu_zero_pointJ\x01\x00",
    b"\x10\x03B\x11signed_zero_pointJ\x01\x00": b"\x10\x02B\x11signed_zero_pointJ\x01\x80",
}


class OnnxRuntimeBackend:
    name = "onnxruntime"

    def __init__(self, bundle: GraphFiles, threads: int | None) -> None:
        self.bundle = bundle
        self.threads = threads

    def load(self, graph: Graph) -> Runner:
        files, threads = self.bundle.files, self._threads_for(graph)
        return load_model(files[graph.file], graph.file, threads, files.get(weights_file(graph.file)))

    def close(self) -> None:
        """Sessions are freed with their runners."""

    def _threads_for(self, graph: Graph) -> int | None:
        """Graphs that run side by side share the threads, since a spinning thread would hold up the other."""
        if graph.stage != "network":
            return self.threads if graph.stage == "prepare" and not graph.only_if else 1
        networks = [each.name for each in self.bundle.graphs if each.stage == "network"]
        # The last of several runs beside the vote and the measurements.
        return (
            max((self.threads or hardware.cores() or 1) - 1, 1)
            if graph.name in networks[1:][-1:]
            else self.threads
        )


def as_loaded(model: bytes) -> bytes:
    for stored, faster in UINT8_ZERO_POINTS.items():
        model = model.replace(stored, faster)
    return model


def load_model(
    model: bytes, name: str, threads: int | None = None, weights: bytes | None = None, as_stored: bool = False
) -> Runner:
    """With `as_stored`, int8 is computed as the graph spells it out, which is the form that TensorRT gets."""
    options = session_options(name, threads, weights, as_stored)
    session = open_session(model if as_stored else as_loaded(model), name, options)
    names = [output.name for output in session.get_outputs()]

    def run(feed: Tensors) -> Tensors:
        try:
            return dict(zip(names, session.run(names, feed), strict=True))
        except Exception as error:
            raise BackendError(f"ONNX Runtime failed in {name}: {error}") from error

    return run


def session_options(
    name: str, threads: int | None, weights: bytes | None, as_stored: bool
) -> onnxruntime.SessionOptions:
    _share_memory()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or 0
    options.log_severity_level = 4  # errors arrive as exceptions
    options.add_session_config_entry("session.use_env_allocators", "1")
    # Otherwise each graph's idle threads would spin while the next graph runs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # A pattern is kept for every input shape, so memory would grow with each new photo size.
    options.enable_mem_pattern = False
    # Weights come only from checked bytes. By default a graph could name any file in the working folder.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
    if weights:
        options.add_external_initializers_from_files_in_memory(
            [weights_file(name)], [weights], [len(weights)]
        )
    options.add_session_config_entry("session.disable_quant_qdq", str(int(as_stored)))
    return options


def open_session(
    model: bytes, name: str, options: onnxruntime.SessionOptions
) -> onnxruntime.InferenceSession:
    # ONNX Runtime's errors share no base but Exception.
    try:
        return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=False)
    except Exception as error:
        raise BundleError(f"ONNX Runtime {onnxruntime.__version__} cannot load {name}: {error}") from error


@functools.cache
def _share_memory() -> None:
    """One arena for all sessions: at most two run at a time, so each reuses the others' memory."""
    cpu = onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    )
    onnxruntime.create_and_register_allocator(cpu, onnxruntime.OrtArenaCfg({}))
