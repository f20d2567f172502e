"""A network's forward pass, in bfloat16 where the device is quicker with it."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..data.photo_stack import training_device


def forward(network: Callable[[Tensor], Any], view: Tensor) -> list[Tensor]:
    device = training_device()
    with torch.autocast(device.type, torch.bfloat16, enabled=_has_bfloat16(device)):
        outputs = network(view.to(device, memory_format=torch.channels_last))
    return [output.float() for output in (outputs if isinstance(outputs, tuple) else [outputs])]


@functools.cache
def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()
