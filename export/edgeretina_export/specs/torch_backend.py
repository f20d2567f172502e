"""The reference: the same steps as the bundle's, run by PyTorch in float32."""

import contextlib
import copy
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import torch
from torch import nn

from edgeretina_runtime.backends.interface import Graph, Runner, Tensors
from edgeretina_runtime.backends.onnx_cpu import OnnxRuntimeBackend
from edgeretina_runtime.bundle.folder import Bundle

from .spec import Step


class TorchBackend:
    """Networks run on CUDA where there is one. A step with no function runs from `bundle`'s graph."""

    def __init__(self, steps: Sequence[Step], bundle: Bundle, imported: Collection[str] = ()) -> None:
        """The `imported` networks are a user's own float32 files, which are their own reference."""
        self.imported = imported
        self.functions = {step.graph.name: step.function for step in steps}
        self.ready_made = OnnxRuntimeBackend(bundle, torch.get_num_threads())
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.name = f"pytorch-{self.device.type}"

    def load(self, graph: Graph) -> Runner:
        function = self.functions.get(graph.name)
        if function is None:
            return self.ready_made.load(graph)
        device = self.device if graph.stage == "network" else torch.device("cpu")
        moves = isinstance(function, nn.Module) and device.type != "cpu"
        call = copy.deepcopy(function).to(device) if moves else function  # type: ignore[attr-defined]

        def run(feed: Tensors) -> Tensors:
            with torch.no_grad(), full_precision():
                outputs = call(*(torch.tensor(feed[name], device=device) for name in graph.inputs))
            listed = outputs if isinstance(outputs, tuple) else [outputs]
            return {name: output.cpu().numpy() for name, output in zip(graph.outputs, listed, strict=True)}

        return run

    def runs(self, graph_name: str) -> str:
        """The name of the backend that runs this graph."""
        if graph_name in self.imported:
            return f"{self.ready_made.name}-float32"
        return self.ready_made.name if self.functions[graph_name] is None else self.name

    def describe(self) -> dict[str, Any]:
        with full_precision():
            tf32 = any(switch.fp32_precision == "tf32" for switch in _tf32_switches())
        return {
            "device": torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else "cpu",
            "torch": str(torch.__version__),
            "cuda": torch.version.cuda if self.device.type == "cuda" else None,
            "tf32": tf32,
        }

    def close(self) -> None:
        """PyTorch frees what the runners held."""


@contextlib.contextmanager
def full_precision() -> Iterator[None]:
    """TF32 keeps 10 bits of a float's 23. cuDNN uses it by default, and a caller may have set more."""
    earlier = [(switch, switch.fp32_precision) for switch in _tf32_switches()]
    try:
        for switch, _ in earlier:
            switch.fp32_precision = "ieee"
        yield
    finally:
        for switch, precision in earlier:
            switch.fp32_precision = precision


def _tf32_switches() -> list[Any]:
    return [torch.backends.cuda.matmul, torch.backends.cudnn.conv]  # type: ignore[attr-defined]
