"""Declared outputs. Results, tables, overlays and parity handle a new output by its type alone."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

TYPES = ("scores", "mask", "point", "value")
STYLES = ("fill", "tint", "outline")


@dataclass(frozen=True)
class Output:
    """The declaration of one answer that a bundle gives for a photo. docs/bundle.md describes each type."""

    name: str
    type: str  # one of TYPES
    tensor: str
    tasks: list[str]  # a result has it when one of these was asked for
    networks: list[str]  # the networks that it depends on, which parity may blame
    tolerance: str  # the name of its limit in the parity budget
    names: list[str] = field(default_factory=list)  # of the classes, for scores and masks
    unit: str = ""
    index: int | None = None  # the element to read, if the value is one of several in its tensor
    only_if: str | None = None  # the name of a flag tensor; when it is 0, the photo has no such output
    unless: str | None = None  # a tensor of reasons; the value counts only where its reason is 0
    # A small tensor for the golden case: the scores' logits, or the share of its box that a mask covers.
    summary: str | None = None
    counts: str | None = None  # for a mask, the tensor with the number of each class's patches
    # Its path in `Result.to_dict()`. If this is empty, it is found under `outputs`.
    keys: list[str] = field(default_factory=list)

    # Its place on the photo.
    box: str | None = None  # the tensor with the square that a mask covers
    planes: str | None = None  # the tensor with a mask's soft planes
    style: str = "tint"  # one of STYLES. With outlines, each class lies within the one before.
    colours: list[list[int]] = field(default_factory=list)  # RGB for each class; with none, it is not drawn

    # For parity.
    figures: list[str] = field(default_factory=list)  # its figures' names; by default, made from `name`
    floor_scale: float = 1.0  # times the budget's `mask_floor`; small for a mask of small things
    doubt: str | None = None  # a margin that is small where the reference cannot choose between two places

    def __post_init__(self) -> None:
        if self.type not in TYPES or self.style not in STYLES:
            raise ValueError(f"the output {self.name} has an unknown type or style")
        if self.type == "mask" and not (
            self.box and self.planes and len(self.colours) == len(self.names) > 0
        ):
            raise ValueError(f"the mask {self.name} lacks its box, its planes or a colour for each class")

    def find_in(self, result: Mapping[str, Any]) -> Any:
        """Returns this output's entry in a `Result.to_dict()`, or None."""
        entry: Any = result
        for key in self.keys or ("outputs", self.name):
            entry = entry.get(key) if entry else None
        return entry
