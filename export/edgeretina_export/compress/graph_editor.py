"""Looking up and changing the parts of an ONNX graph."""

import copy
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import NodeProto, helper, numpy_helper

from edgeretina_runtime.backends.interface import Tensors
from edgeretina_runtime.backends.onnx_cpu import load_model


class GraphEditor:
    """Edits a copy of a model. `producer` and `consumers` map tensor names to nodes, as before any edit."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.model = copy.deepcopy(model)
        self.nodes = list(self.model.graph.node)
        self.constants = {
            tensor.name: numpy_helper.to_array(tensor) for tensor in self.model.graph.initializer
        }
        self.producer = {name: node for node in self.nodes for name in node.output}
        self.consumers: dict[str, list[NodeProto]] = defaultdict(list)
        for node in self.nodes:
            for name in node.input:
                self.consumers[name].append(node)

    def of_type(self, *types: str) -> list[NodeProto]:
        return [node for node in self.nodes if node.op_type in types]

    def set_input(self, node: NodeProto, index: int, value: NDArray[Any], name: str | None = None) -> None:
        """Give `node` a constant of its own, so that another node which shared the old one is not changed."""
        node.input[index] = name or f"{node.output[0]}:{index}"
        self.constants[node.input[index]] = np.asarray(value)

    def insert_after(self, node: NodeProto, added: Sequence[NodeProto]) -> None:
        nodes = self.model.graph.node
        for at, each in enumerate(added, list(nodes).index(node) + 1):
            nodes.insert(at, each)

    def finished(self) -> onnx.ModelProto:
        graph = self.model.graph
        used = {name for node in graph.node for name in node.input}
        del graph.initializer[:], graph.value_info[:]
        graph.initializer.extend(
            numpy_helper.from_array(value, name) for name, value in self.constants.items() if name in used
        )
        return self.model


def rounding_nodes(tensor: str, scale: str, zero_point: str) -> list[NodeProto]:
    """A Q/DQ pair that reads `tensor`."""
    steps, rounded = f"{tensor}:steps", f"{tensor}:rounded"
    return [
        helper.make_node("QuantizeLinear", [tensor, scale, zero_point], [steps], steps),
        helper.make_node("DequantizeLinear", [steps, scale, zero_point], [rounded], rounded),
    ]


def groups_of(conv: NodeProto) -> int:
    return next((attribute.i for attribute in conv.attribute if attribute.name == "group"), 1)


def shapes_of(model: onnx.ModelProto) -> dict[str, list[int]]:
    """The shape of each inner tensor."""
    return {
        value.name: [axis.dim_value for axis in value.type.tensor_type.shape.dim]
        for value in onnx.shape_inference.infer_shapes(model).graph.value_info
    }


def run_network(
    model: onnx.ModelProto, views: Iterable[NDArray[Any]], also: Sequence[str] = ()
) -> Iterator[Tensors]:
    """The outputs for each view, and the inner tensors named in `also`, computed as the runtime would."""
    probed = copy.deepcopy(model)
    probed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in also)
    runner = load_model(probed.SerializeToString(), model.graph.name, torch.get_num_threads())
    return (runner({model.graph.input[0].name: view.astype(np.float32)}) for view in views)
