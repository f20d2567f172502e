"""The types that declare a network. Both a bundle's graphs and the PyTorch reference are built from them."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import torch
from torch import Tensor

from edgeretina_runtime.backends.interface import Graph, Tensors
from edgeretina_runtime.bundle.outputs import Output
from edgeretina_training.graphs.checks import Margin

ON_A_FUNDUS = "is_fundus"  # a picture that shows no retina stops at the survey, before the costly networks


@dataclass(frozen=True)
class Step:
    """A graph, and the PyTorch code that it is traced from."""

    graph: Graph
    function: Callable[..., Any] | None  # None for a network that comes as an ONNX file
    free_axes: dict[str, list[int]] = field(default_factory=dict)  # by input, the axes whose size varies
    examples: Tensors = field(default_factory=dict)  # to trace with, for inputs that no screening gives
    identity: str | None = None  # equal for two steps that compute the same; a network has none


@dataclass(frozen=True)
class Sign:
    """A figure from one network that makes these diseases likelier, and `normal` less so."""

    name: str
    diseases: list[str]


@dataclass(frozen=True)
class NetworkSpec:
    """One network: what it sees, the graphs before and after it, its outputs and their tolerances."""

    name: str
    before: list[Step]
    sees: str  # a tensor that a step in `before` gives
    gives: list[str]  # its raw outputs, which the steps in `after` read
    after: list[Step]
    outputs: list[Output]
    only_if: str | None = ON_A_FUNDUS
    on_request: list[Step] = field(default_factory=list)  # graphs outside every task, such as `patient`
    settings: dict[str, Any] = field(default_factory=dict)  # defaults; a reused network keeps its fitted ones
    labels: dict[str, Any] = field(default_factory=dict)  # the lists that its graphs give indices into
    margins: dict[str, Mapping[str, Margin]] = field(default_factory=dict)  # by tensor
    signs: dict[str, list[Sign]] = field(default_factory=dict)  # by tensor

    def steps(self, network: Callable[..., Any] | None) -> list[Step]:
        graph = Graph(self.name, f"{self.name}.onnx", "network", [self.sees], self.gives, self.only_if)
        return [*self.before, Step(graph, network), *self.after]

    def margin_labels(self) -> dict[str, Any]:
        return {
            tensor: {name: asdict(each) for name, each in group.items()}
            for tensor, group in self.margins.items()
        }


def graph_step(
    function: Callable[..., Any],
    *,
    only_if: str | None = ON_A_FUNDUS,
    free_axes: dict[str, list[int]] | None = None,
    examples: Tensors | None = None,
    renamed: Mapping[str, str] | None = None,
    more_inputs: Sequence[str] = (),
    **constants: Any,
) -> Step:
    """Makes a step from a function. Its arguments name the inputs, and its named tuple the outputs.

    `constants` are the other arguments. `renamed` gives other names to the graph or to its tensors.
    `more_inputs` stand for the function's *args.
    """

    def named(names: Sequence[str]) -> list[str]:
        return [(renamed or {}).get(name, name) for name in names]

    signature = inspect.signature(function)
    (name,) = named([function.__name__])
    arguments = [each.name for each in signature.parameters.values() if each.kind != each.VAR_POSITIONAL]
    inputs = [*named([argument for argument in arguments if argument not in constants]), *more_inputs]
    stage = "prepare" if name.startswith("prepare") else "interpret"
    graph = Graph(name, f"{name}.onnx", stage, inputs, named(signature.return_annotation._fields), only_if)

    def with_byte_flags(*tensors: Tensor) -> tuple[Tensor, ...]:
        """ONNX Runtime's Swift binding has no bool tensor, so none passes between graphs."""
        return tuple(
            each.byte() if each.dtype == torch.bool else each for each in function(*tensors, **constants)
        )

    identity = f"{function.__module__}.{function.__name__}({constants}) as {graph}"
    return Step(graph, with_byte_flags, free_axes or {}, examples or {}, identity)
