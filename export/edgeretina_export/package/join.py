"""Joins a bundle's graphs into one ONNX graph, which does what `Pipeline.run` does for every task."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
import onnx.inliner
import onnx.version_converter
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from edgeretina_runtime.backends.interface import Graph, weights_file
from edgeretina_runtime.backends.onnx_cpu import as_loaded
from edgeretina_runtime.bundle.folder import Bundle
from edgeretina_runtime.errors import BundleError, ExportError

from ..specs.trace import OPSET

NOT_FINITE = "not_finite"  # an added output: 1 if a network gave NaN or infinity
# What a caller may state, as docs/bundle.md lists it. 0 means unknown.
_UNSTATED = {"photo_size": [0, 0], "stated_eye": 0, "microns_per_px": 0}
_CALLERS_SETTING = "refers"


@dataclass
class _Scope:
    """The main graph, or one branch of an If, as it is built."""

    prefix: str
    # For each of the bundle's tensors, the value that holds it by now. ONNX lets no value be assigned twice.
    tensors: dict[str, onnx.ValueInfoProto] = field(default_factory=dict)
    graph: onnx.GraphProto = field(default_factory=onnx.GraphProto)

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{self.prefix}/{operator}_{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def constant(self, value: NDArray[Any] | np.generic) -> str:
        return self.add("Constant", value=numpy_helper.from_array(np.asarray(value)))

    def __getitem__(self, tensor: str) -> str:
        if tensor not in self.tensors:
            raise BundleError(f"A graph needs {tensor!r}, which nothing gives it. Export the bundle again.")
        return self.tensors[tensor].name

    def __setitem__(self, tensor: str, value: str) -> None:
        self.tensors[tensor] = _named(value, self.tensors[tensor])

    def is_set(self, tensor: str) -> str:
        return self.add("Cast", self[tensor], to=TensorProto.BOOL)

    def export(self, name: str, value: str, like: onnx.ValueInfoProto) -> None:
        self.graph.node.append(helper.make_node("Identity", [value], [name], name))
        self.graph.output.append(_named(name, like))


def join_graphs(bundle: Bundle, results: Collection[str], graphs: Sequence[Graph]) -> onnx.ModelProto:
    """One model that runs `graphs` on `photo`, and gives the tensors `results` and `not_finite`."""
    models = _load(bundle, graphs)
    main = _inputs(bundle, {name for graph in graphs for name in graph.inputs})
    main.tensors[NOT_FINITE] = helper.make_tensor_value_info(
        main.constant(np.uint8(0)), TensorProto.UINT8, []
    )
    results, waiting = [*results, NOT_FINITE], list(graphs)
    for group in _groups(graphs):
        del waiting[: len(group)]
        if (condition := _condition(main, group[0])) is None:
            _inline(main, group, models)
            continue
        branch = _Scope(f"if_{group[0].name}", dict(main.tensors))
        _inline(branch, group, models)
        later = {name for graph in waiting for name in (*graph.inputs, graph.only_if)}
        _add_if(main, condition, branch, {*results, *later})

    main["outcome"] = main.add("Where", _has_failed(main), main.constant(np.int32(0)), main["outcome"])
    for name in results:
        main.export(name, main[name], main.tensors[name])
    main.graph.name = "edgeretina"
    versions = {each.domain: each.version for model in models.values() for each in model.opset_import}
    return helper.make_model(
        main.graph,
        opset_imports=[helper.make_opsetid(*each) for each in versions.items()],
        ir_version=max(model.ir_version for model in models.values()),
        producer_name="edgeretina",
    )


def _load(bundle: Bundle, graphs: Sequence[Graph]) -> dict[str, onnx.ModelProto]:
    names = [name for graph in graphs for name in (graph.file, weights_file(graph.file))]
    if sum(len(bundle.files.get(name, b"")) for name in names) > onnx.checker.MAXIMUM_PROTOBUF:
        raise ExportError(
            "The bundle's graphs are over 2 GB, which one ONNX file cannot hold. Use the bundle."
        )
    models = {
        graph.name: onnx.inliner.inline_local_functions(
            onnx.load_from_string(as_loaded(bundle.files[graph.file]))
        )
        for graph in graphs
    }
    # A file has one opset, and an imported network keeps its own.
    newest = max(map(_opset, models.values()))
    for name, model in models.items():
        if _opset(model) < newest:
            try:
                models[name] = onnx.version_converter.convert_version(model, newest)
            except (RuntimeError, onnx.version_converter.ConvertError) as error:
                raise ExportError(
                    f"The graph {name} cannot go from opset {_opset(model)} to {newest}: {error}. "
                    f"Import each network of yours at opset {OPSET}."
                ) from error
    return models


def _opset(model: onnx.ModelProto) -> int:
    return next(each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))


def _inputs(bundle: Bundle, taken: Collection[str]) -> _Scope:
    """An input that is also an initializer is optional. The other settings become constants."""
    main = _Scope("main")
    main.tensors["photo"] = helper.make_tensor_value_info("photo", TensorProto.UINT8, ["height", "width", 3])
    main.graph.input.append(main.tensors["photo"])
    for name, value in (bundle.manifest.settings | _UNSTATED).items():
        if name in taken:
            default = numpy_helper.from_array(np.asarray(value, np.float32), name)
            main.tensors[name] = helper.make_tensor_value_info(name, default.data_type, default.dims)
            main.graph.initializer.append(default)
            if name in (*_UNSTATED, _CALLERS_SETTING):
                main.graph.input.append(main.tensors[name])
    own_size = main.add("Gather", main.add("Shape", "photo"), main.constant(np.array([1, 0], np.int64)))
    is_stated = main.add("Greater", main["photo_size"], main.constant(np.float32(0)))
    main["photo_size"] = main.add(
        "Where", is_stated, main["photo_size"], main.add("Cast", own_size, to=TensorProto.FLOAT)
    )
    if _CALLERS_SETTING in taken:
        # A list with no disease in it means "not stated". Taken at its word, it would clear every disease.
        stated = main[_CALLERS_SETTING]
        own = main.constant(np.asarray(bundle.manifest.settings[_CALLERS_SETTING], np.float32))
        is_disease = np.array([name != "normal" for name in bundle.manifest.labels["diseases"]], np.float32)
        asked = main.add("ReduceSum", main.add("Mul", stated, main.constant(is_disease)))
        has_any = main.add("Greater", asked, main.constant(np.float32(0)))
        main[_CALLERS_SETTING] = main.add("Where", has_any, stated, own)
    return main


def _groups(graphs: Sequence[Graph]) -> Iterator[list[Graph]]:
    """Neighbours that run or are skipped together, so that their large tensors stay inside one If."""
    group: list[Graph] = []
    for graph in graphs:
        if group and (
            graph.only_if != group[-1].only_if or {"refusal", graph.only_if} & {*group[-1].outputs}
        ):
            yield group
            group = []
        group.append(graph)
    yield group


def _condition(scope: _Scope, graph: Graph) -> str | None:
    """Whether `graph` is to run, or None if it always does."""
    if "refusal" not in scope.tensors and not graph.only_if:
        return None
    goes_on = scope.add("Not", _has_failed(scope))
    return scope.add("And", goes_on, scope.is_set(graph.only_if)) if graph.only_if else goes_on


def _has_failed(scope: _Scope) -> str:
    not_finite = scope.is_set(NOT_FINITE)
    return scope.add("Or", not_finite, scope.is_set("refusal")) if "refusal" in scope.tensors else not_finite


def _inline(scope: _Scope, graphs: Sequence[Graph], models: dict[str, onnx.ModelProto]) -> None:
    for graph in graphs:
        prefix = f"{graph.name}:"
        inner = models[graph.name].graph
        _add_prefix(inner, prefix)
        scope.graph.node.extend(
            helper.make_node("Identity", [scope[name]], [prefix + name]) for name in graph.inputs
        )
        scope.graph.node.extend(inner.node)
        scope.graph.initializer.extend(inner.initializer)
        described = {value.name: value for value in (*inner.value_info, *inner.output)}
        scope.graph.value_info.extend(described.values())
        scope.tensors |= {name: described[prefix + name] for name in graph.outputs}
        if graph.stage == "network":
            for name in graph.outputs:
                _note_if_not_finite(scope, name)


def _add_prefix(graph: onnx.GraphProto, prefix: str) -> None:
    """Renames all that has a name. `onnx.compose` misses some outer values that a Scan's body reads."""
    for value in (*graph.input, *graph.value_info, *graph.output):
        value.name = prefix + value.name
        # ONNX Runtime takes axes of one name to be equally long, and every graph has its own `u0`.
        for axis in value.type.tensor_type.shape.dim:
            if axis.dim_param:
                axis.dim_param = prefix + axis.dim_param
    for tensor in graph.initializer:
        tensor.name = prefix + tensor.name
    for node in graph.node:
        node.name = node.name and prefix + node.name
        for names in (node.input, node.output):
            names[:] = [name and prefix + name for name in names]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _add_prefix(attribute.g, prefix)


def _note_if_not_finite(scope: _Scope, tensor: str) -> None:
    """A sum is finite only if all of its terms are, and it takes one pass with no copy."""
    total = scope.add("ReduceSum", scope.add("Cast", scope[tensor], to=TensorProto.FLOAT), keepdims=0)
    found = scope.add("Or", scope.add("IsNaN", total), scope.add("IsInf", total))
    scope[NOT_FINITE] = scope.add(
        "Cast", scope.add("Or", scope.is_set(NOT_FINITE), found), to=TensorProto.UINT8
    )


def _add_if(main: _Scope, condition: str, branch: _Scope, wanted: Collection[str | None]) -> None:
    """When the branch is skipped, each tensor keeps its earlier value, or is blank if it had none."""
    skipped, outputs = _Scope(f"{branch.prefix}_skipped"), []
    for name, value in branch.tensors.items():
        if name not in wanted or value is main.tensors.get(name):
            continue
        branch.export(f"{branch.prefix}/then/{name}", value.name, value)
        earlier = main[name] if name in main.tensors else _blank(skipped, value)
        merged = _named(f"{branch.prefix}/{name}", value)
        for axis in merged.type.tensor_type.shape.dim:
            axis.ClearField("dim_param")
        skipped.export(f"{branch.prefix}/else/{name}", earlier, merged)
        main.tensors[name] = merged
        outputs.append(merged.name)
    branch.graph.name, skipped.graph.name = branch.prefix, skipped.prefix
    main.graph.node.append(
        helper.make_node(
            "If", [condition], outputs, branch.prefix, then_branch=branch.graph, else_branch=skipped.graph
        )
    )


def _blank(scope: _Scope, value: onnx.ValueInfoProto) -> str:
    """NaN, -1 or a flag of 0, with free axes empty. Zeros would read as "no disease" and "grade 0"."""
    dtype = helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
    fill = np.array([{"f": np.nan, "i": -1}.get(dtype.kind, 0)], dtype)
    shape = np.array([axis.dim_value for axis in value.type.tensor_type.shape.dim], np.int64)
    return scope.add("ConstantOfShape", scope.constant(shape), value=numpy_helper.from_array(fill))


def _named(name: str, like: onnx.ValueInfoProto) -> onnx.ValueInfoProto:
    return helper.make_value_info(name, like.type)
