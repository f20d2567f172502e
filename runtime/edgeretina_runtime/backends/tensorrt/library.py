"""TensorRT itself: finding it, building an engine's plan from ONNX, and loading one."""

from __future__ import annotations

import functools
import importlib
import logging
import re
import tempfile
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...errors import BackendError
from ..interface import is_installed, weights_file

if TYPE_CHECKING:
    import tensorrt

OLDEST = (10, 3)
FULL, RTX = "tensorrt", "tensorrt_rtx"  # the same interface, but only the second builds with no GPU
INSTALL = (
    "On a Jetson, make the virtual environment with --system-site-packages, to see JetPack's. "
    "Elsewhere, run in a clone: pip install '.[tensorrt]'"
)
INSTALL_DLA = "Some JetPack 6 images lack it. Run: sudo apt install nvidia-l4t-dla-compiler && sudo ldconfig"

log = logging.getLogger("edgeretina.tensorrt")


def find_library(names: Sequence[str] = (FULL, RTX)) -> Library:
    """The first of `names` that is installed."""
    name = next(filter(is_installed, names), None)
    if name is None:
        raise BackendError(f"TensorRT is not installed. {INSTALL}")
    try:
        module = importlib.import_module(name)
    except (ImportError, OSError) as error:
        fix = INSTALL_DLA if "libnvdla_compiler" in str(error) else INSTALL
        raise BackendError(f"{name} is installed, but does not import: {error}. {fix}") from error
    if name == FULL and tuple(map(int, re.findall(r"\d+", module.__version__))) < OLDEST:
        raise BackendError(
            f"TensorRT {module.__version__} is too old. Install {OLDEST[0]}.{OLDEST[1]} or later, "
            "which JetPack has from 6.1."
        )
    return _library_of(module)


class Library:
    def __init__(self, module: Any) -> None:
        self.api = module
        self.version = f"{module.__name__} {module.__version__}"
        self.builds_for_any_gpu = module.__name__ == RTX
        self._errors = errors = deque[str](maxlen=3)

        class Logger(module.ILogger):
            def log(self, severity: tensorrt.ILogger.Severity, message: str) -> None:
                if severity in (module.ILogger.Severity.ERROR, module.ILogger.Severity.INTERNAL_ERROR):
                    errors.append(message.strip())
                log.debug("%s", message)

        self._logger: Any = Logger()

    def build(self, model: bytes, name: str, weights: bytes | None = None) -> bytes:
        """Builds a strongly typed plan, so layers keep their ONNX precision. `weights` is external data."""
        self._errors.clear()
        try:
            builder: tensorrt.Builder = self.api.Builder(self._logger)
        except TypeError:  # how the bindings report a null pointer
            raise self.failure(
                "start its builder", "Check that it suits this driver's CUDA version."
            ) from None
        network = builder.create_network(1 << int(self.api.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
        parser: tensorrt.OnnxParser = self.api.OnnxParser(network, self._logger)
        # The parser reads external data from disk, so it gets a folder that holds only the checked bytes.
        with tempfile.TemporaryDirectory() as folder:
            if weights:
                Path(folder, Path(weights_file(name)).name).write_bytes(weights)
            is_parsed = parser.parse(model, str(Path(folder, "model.onnx")))
        if not is_parsed:
            self._errors.extend(str(parser.get_error(index)) for index in range(parser.num_errors))
            raise self.failure(f"read {name}", "Export the bundle again, or use the backend onnxruntime.")
        config = builder.create_builder_config()
        # TF32 is on by default, and rounds float32 to 10 bits of mantissa inside convolutions.
        config.clear_flag(self.api.BuilderFlag.TF32)
        plan: Any = builder.build_serialized_network(network, config)
        if plan is None:
            raise self.failure(f"build {name}", "Free some memory, or use the backend onnxruntime.")
        return bytes(memoryview(plan))

    def runtime(self) -> tensorrt.Runtime:
        self._errors.clear()
        try:
            runtime: tensorrt.Runtime = self.api.Runtime(self._logger)
        except TypeError:
            raise self.failure(
                "start its runtime", "Check that it suits this driver's CUDA version."
            ) from None
        runtime.engine_host_code_allowed = False
        return runtime

    def failure(self, to: str, fix: str) -> BackendError:
        """TensorRT's calls return only None or False, and give the cause to the logger."""
        cause = "; ".join(self._errors.copy()).rstrip(".") or "it gave no cause"
        self._errors.clear()
        return BackendError(f"{self.version} failed to {to}: {cause}. {fix}")


# TensorRT keeps the first logger that it is given for the whole process, so that one must never be freed.
_library_of = functools.cache(Library)
