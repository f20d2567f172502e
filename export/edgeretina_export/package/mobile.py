"""For native apps: which networks suit Core ML, and a bundle for a reduced ONNX Runtime."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import onnx
import onnxruntime
from onnxruntime.tools.mobile_helpers import usability_checker
from onnxruntime.tools.onnx_model_utils import optimize_model
from onnxruntime.tools.ort_format_model import create_config_from_models

from edgeretina_runtime.backends.onnx_cpu import as_loaded
from edgeretina_runtime.bundle.folder import Bundle
from edgeretina_runtime.errors import ExportError, UsageError
from edgeretina_runtime.parity.golden import check_golden
from edgeretina_runtime.screening.screener import Screener

OPERATORS = "required_operators.config"
# NNAPI is left out, because Android 15 deprecated it.
_PROVIDERS: dict[str, Callable[..., usability_checker.PartitioningInfo]] = {
    "Core ML": partial(
        usability_checker.check_coreml_partitions, config_filename="coreml_supported_mlprogram_ops.md"
    ),
}


@dataclass(frozen=True)
class Usability:
    """ONNX Runtime's verdict on one network and provider. It judges by operator, and runs nothing."""

    network: str
    provider: str
    verdict: str  # "yes", "maybe" or "no": whether the provider is worth trying
    nodes: int
    supported_nodes: int
    partitions: int  # data is copied to and from the accelerator for each
    unsupported_operators: list[str]


def check_usability(bundle: Bundle) -> list[Usability]:
    require_onnx(bundle)
    found = []
    with tempfile.TemporaryDirectory() as scratch:
        stored, optimized = Path(scratch, "stored.onnx"), Path(scratch, "optimized.onnx")
        for graph in [graph for graph in bundle.manifest.graphs if graph.stage == "network"]:
            stored.write_bytes(as_loaded(bundle.files[graph.file]))
            optimize_model(stored, optimized)  # as ONNX Runtime does before it offers nodes to a provider
            model = onnx.shape_inference.infer_shapes(onnx.load(optimized), strict_mode=True)
            for provider, check in _PROVIDERS.items():
                parts = check(model, require_fixed_input_sizes=True)
                found.append(
                    Usability(
                        graph.name,
                        provider,
                        parts.suitability().name.lower(),
                        parts.num_nodes,
                        parts.num_supported_nodes,
                        parts.num_partitions,
                        sorted(name.rpartition(":")[2] for name in parts.unsupported_ops),
                    )
                )
    return found


def to_ort_format(bundle: Bundle) -> Bundle:
    """The same bundle with `.ort` graphs and their operator list, once it has passed its golden case."""
    require_onnx(bundle)
    graphs = [replace(graph, file=f"{graph.name}.ort") for graph in bundle.manifest.graphs]
    files = dict(bundle.files)
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, graph.file) for graph in graphs]
        for graph, path in zip(bundle.manifest.graphs, paths, strict=True):
            _convert(as_loaded(files.pop(graph.file)), path)
            files[path.name] = path.read_bytes()
        create_config_from_models(paths, Path(scratch, OPERATORS), enable_type_reduction=True)
        listed = Path(scratch, OPERATORS).read_text().splitlines(keepends=True)
    # The tool's own comments name the scratch folder.
    lines = [f"# For ONNX Runtime {onnxruntime.__version__}\n", *(line for line in listed if line[0] != "#")]
    files[OPERATORS] = "".join(lines).encode()

    converted = Bundle(replace(bundle.manifest, graphs=graphs), files)
    with Screener(converted, "onnxruntime") as screener:
        verdict = check_golden(screener.pipeline)
    if not verdict.passed:
        raise ExportError(
            f"As .ort files, the bundle fails its golden case, so nothing was written. {verdict.problems[0]} "
            "Run `edgeretina parity` on the bundle itself."
        )
    return converted


def _convert(model: bytes, path: Path) -> None:
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(path)
    options.log_severity_level = 3
    options.add_session_config_entry("session.save_model_format", "ORT")
    # NCHWc lays tensors out for this machine's x86 processor, and a phone could not run them.
    onnxruntime.InferenceSession(
        model, options, ["CPUExecutionProvider"], disabled_optimizers=["NchwcTransformer"]
    )


def require_onnx(bundle: Bundle) -> None:
    if OPERATORS in bundle.files:
        raise UsageError(f"{bundle.folder} holds .ort files already. Give the bundle that it was made from.")
