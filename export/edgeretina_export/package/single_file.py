"""A whole bundle as one ONNX file, so that any binding of ONNX Runtime needs one session and one call."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict

import numpy as np
import onnx

from edgeretina_runtime.backends.interface import Graph, Tensors
from edgeretina_runtime.backends.onnx_cpu import load_model
from edgeretina_runtime.bundle.folder import Bundle
from edgeretina_runtime.bundle.golden import diseased_pixels, golden_case, golden_pixels
from edgeretina_runtime.errors import ExportError
from edgeretina_runtime.parity import host_checks

from .join import join_graphs
from .mobile import require_onnx


def to_single_file(bundle: Bundle, require_inputs: bool = False) -> bytes:
    """The file's contents, once they have passed the bundle's golden case.

    With `require_inputs`, no input is optional. The bindings for Java and the web refuse an optional one.
    """
    model = single_model(bundle)
    unstated = _remove_defaults(model.graph) if require_inputs else {}
    content = model.SerializeToString()
    if problem := next(_golden_failures(bundle, content, unstated), None):
        raise ExportError(
            f"As one file, the bundle fails its golden case, so nothing was written: {problem}. "
            "Run `edgeretina parity` on the bundle itself."
        )
    return content


def single_model(bundle: Bundle) -> onnx.ModelProto:
    require_onnx(bundle)
    manifest = bundle.manifest
    graphs = manifest.graphs_for(manifest.tasks)
    model = join_graphs(bundle, _results(bundle, graphs), graphs)
    metadata = {
        "labels": json.dumps(manifest.labels),
        "outputs": json.dumps([asdict(output) for output in manifest.outputs]),
        "kind": manifest.kind,
        "working_size_px": str(manifest.working_size_px),
        "bundle_sha256": bundle.sha256,
    }
    onnx.helper.set_model_props(model, metadata)
    return model


def _remove_defaults(graph: onnx.GraphProto) -> Tensors:
    """Makes the optional inputs required, and returns zeros for them, which mean "not stated"."""
    inputs = {value.name for value in graph.input}
    defaults = [tensor for tensor in graph.initializer if tensor.name in inputs]
    zeros = {tensor.name: np.zeros(tensor.dims, np.float32) for tensor in defaults}
    for tensor in defaults:
        graph.initializer.remove(tensor)
    return zeros


def _results(bundle: Bundle, graphs: Sequence[Graph]) -> list[str]:
    """What the `interpret` graphs give, and any other tensor that an output or the golden case names."""
    named: set[str | None] = {check["tensor"] for check in golden_case(bundle)["checks"]}
    for each in bundle.manifest.outputs:
        named |= {each.tensor, each.only_if, each.unless, each.summary, each.counts, each.box, each.planes}
    return sorted(
        {name for graph in graphs for name in graph.outputs if graph.stage == "interpret" or name in named}
    )


def _golden_failures(bundle: Bundle, content: bytes, unstated: Tensors) -> Iterator[str]:
    case, run = golden_case(bundle), load_model(content, "the single file")
    # The settings are inside the file, where no host can check them.
    for _, text in host_checks.failures(case.get("settings", []), bundle.manifest.settings):
        yield f"the setting {text}"
    for photo, pixels in ((case, golden_pixels), (case.get("diseased"), diseased_pixels)):
        if photo:
            checks = [*photo["checks"], *photo.get("decisions", [])]
            outputs = run(unstated | {"photo": pixels(bundle)})
            yield from (text for _, text in host_checks.failures(checks, outputs))
