"""A user's own network, from `edgeretina import`. It is an ONNX file, so it is not trained here."""

import re
from dataclasses import dataclass
from typing import NoReturn

from edgeretina_runtime.errors import RunError

NAME_PATTERN = r"[a-z][a-z0-9_]{0,39}"  # it becomes part of file names


@dataclass(frozen=True)
class Settings:
    name: str
    output: str  # "scores" or "mask"
    classes: list[str]  # without the background
    size_px: int
    mean: list[float]  # of red, green and blue from 0 to 1
    std: list[float]
    single_label: bool  # a softmax over the channels, of which a mask's first is then the background

    def __post_init__(self) -> None:
        if not re.fullmatch(NAME_PATTERN, self.name):
            raise ValueError(f"the name {self.name!r} is not made of small letters, digits and underscores")

    def network(self, pretrained: bool) -> NoReturn:
        raise RunError(
            f"{self.name} was imported from ONNX, so it cannot be trained, pruned or tuned here. "
            "Do that where you trained it, and import it again."
        )
