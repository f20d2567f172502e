"""A whole bundle as one ONNX file, so that any binding of ONNX Runtime needs one session and one call."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict

import onnx

from edgeretina_runtime.backends.interface import Graph
from edgeretina_runtime.backends.onnx_cpu import load_model
from edgeretina_runtime.bundle.folder import Bundle
from edgeretina_runtime.bundle.golden import diseased_pixels, golden_case, golden_pixels
from edgeretina_runtime.errors import ExportError
from edgeretina_runtime.parity import host_checks

from .join import join_graphs
from .mobile import require_onnx


def to_single_file(bundle: Bundle) -> bytes:
    """The file's contents, once they have passed the bundle's golden case."""
    content = single_model(bundle).SerializeToString()
    if problem := next(_golden_failures(bundle, content), None):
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


def _results(bundle: Bundle, graphs: Sequence[Graph]) -> list[str]:
    """What the `interpret` graphs give, and any other tensor that an output or the golden case names."""
    named: set[str | None] = {check["tensor"] for check in golden_case(bundle)["checks"]}
    for each in bundle.manifest.outputs:
        named |= {each.tensor, each.only_if, each.unless, each.summary, each.counts, each.box, each.planes}
    return sorted(
        {name for graph in graphs for name in graph.outputs if graph.stage == "interpret" or name in named}
    )


def _golden_failures(bundle: Bundle, content: bytes) -> Iterator[str]:
    case, run = golden_case(bundle), load_model(content, "the single file")
    # The settings are inside the file, where no host can check them.
    for _, text in host_checks.failures(case.get("settings", []), bundle.manifest.settings):
        yield f"the setting {text}"
    for photo, pixels in ((case, golden_pixels), (case.get("diseased"), diseased_pixels)):
        if photo:
            checks = [*photo["checks"], *photo.get("decisions", [])]
            yield from (text for _, text in host_checks.failures(checks, run({"photo": pixels(bundle)})))
