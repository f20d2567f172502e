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
    shares: list[float]  # of its box that the classes cover, where the bundle gives them

    @cached_property
    def labels(self) -> NDArray[np.uint8]:
        return self.map.labels()


@dataclass(frozen=True, eq=False)
class Outputs(Mapping[str, Any]):
    """By name: scores as a dict by class, a mask as a uint8 array over the photo, a point as (x, y), and a
    value as a number. One that was not asked for, or is not in the photo, is absent."""

    declared: Sequence[Output] = field(default=(), repr=False)
    found: dict[str, Any] = field(default_factory=dict)  # a mask is a `Mask` here, which is not yet enlarged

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

    def describe(self) -> dict[str, dict[str, Any]]:
        """What a table or a report must know of each output in `to_dict`, once the bundle is gone."""
        own = (each for each in self.declared if not each.keys)
        return {each.name: {"type": each.type, "unit": each.unit, "colours": each.colours} for each in own}

    def to_dict(self) -> dict[str, Any]:
        """Those that have no place of their own in a result, ready for JSON. A mask gives its shares."""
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
    return Mask(place.map(tensors[output.planes], tensors[output.box]), shares)


def _as_json(output: Output, value: Any) -> Any:
    if output.type == "mask":
        return dict(zip(output.names, value.shares, strict=False))
    return dict(value) if output.type == "scores" else list(value) if output.type == "point" else value
