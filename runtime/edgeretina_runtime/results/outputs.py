"""The values of a bundle's declared outputs on one photo."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..backends.interface import Tensors
from ..bundle.outputs import Output
from ..drawing.placement import PlacedMap, Placement


@dataclass(frozen=True, eq=False)
class Mask:
    map: PlacedMap
    shares: list[float]  # how much of the mask's box its classes cover; empty if the bundle does not say
    counts: dict[str, int] = field(default_factory=dict)  # of each class's patches, if the bundle counts them

    @cached_property
    def labels(self) -> NDArray[np.uint8]:
        return self.map.labels()


@dataclass(frozen=True, eq=False)
class Outputs(Mapping[str, Any]):
    """A photo's outputs by name. Scores are a dict by class, a mask is a uint8 array over the photo, a point
    is (x, y), and a value is a number. One that was not asked for, or is not in the photo, is absent."""

    declared: Sequence[Output] = field(default=(), repr=False)
    found: dict[str, Any] = field(default_factory=dict)  # masks here are not yet resized to the photo

    @classmethod
    def read(
        cls, declared: Sequence[Output], tensors: Tensors, tasks: Collection[str], place: Placement
    ) -> Outputs:
        shown = [
            each for each in declared if {*each.tasks} & {*tasks, "quality"} and _is_there(each, tensors)
        ]
        return cls(shown, {each.name: _read(each, tensors, place) for each in shown})

    def __getitem__(self, name: str) -> Any:
        value = self.found[name]
        return value.labels if isinstance(value, Mask) else value

    def __contains__(self, name: object) -> bool:
        return name in self.found

    def __iter__(self) -> Iterator[str]:
        return iter(self.found)

    def __len__(self) -> int:
        return len(self.found)

    def of_type(self, kind: str) -> list[tuple[Output, Any]]:
        return [(each, self.found[each.name]) for each in self.declared if each.type == kind]

    def to_dict(self) -> dict[str, Any]:
        """The outputs that have no field of their own in a result, for JSON. A mask gives its shares."""
        return {each.name: _as_json(each, self.found[each.name]) for each in self.declared if not each.keys}


def _is_there(output: Output, tensors: Tensors) -> bool:
    if output.tensor not in tensors or (output.only_if and not tensors[output.only_if]):
        return False
    return not (output.unless and tensors[output.unless][output.index])


def _read(output: Output, tensors: Tensors, place: Placement) -> Any:
    tensor = tensors[output.tensor]
    if output.type == "scores":
        return dict(zip(output.names, tensor.tolist(), strict=True))
    if output.type == "point":
        return place.point(tensor)
    if output.type == "value":
        return tensor.item(output.index or 0)
    assert output.planes and output.box
    shares = tensors[output.summary].ravel().tolist() if output.summary else []
    counts = dict(zip(output.names, tensors[output.counts].tolist(), strict=True)) if output.counts else {}
    return Mask(place.map(tensors[output.planes], tensors[output.box]), shares, counts)


def _as_json(output: Output, value: Any) -> Any:
    if output.type == "mask":
        return dict(zip(output.names, value.shares, strict=False))
    return dict(value) if output.type == "scores" else list(value) if output.type == "point" else value
