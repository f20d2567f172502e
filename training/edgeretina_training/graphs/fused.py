"""ONNX operators that PyTorch's exporter does not choose by itself, each beside its PyTorch equivalent.

On large images ONNX Runtime waits for memory, so these work on bytes or do several steps in one pass.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.onnx import is_in_onnx_export
from torch.onnx.ops import symbolic


def byte_product(weights: Tensor, values: Tensor) -> Tensor:
    """A product of uint8 matrices, over 255. It is exact, so every runtime gives the same bytes."""
    if not is_in_onnx_export():
        return ((weights.float() / 255) @ values.float()).round_().byte()
    share, one, zero = torch.tensor(1 / 255), torch.tensor(1.0), torch.tensor(0, dtype=torch.uint8)
    inputs = (weights, share, zero, values, one, zero, one, zero)
    return symbolic("QLinearMatMul", inputs, dtype=torch.uint8, shape=_product_shape(weights, values))


def integer_product(weights: Tensor, values: Tensor) -> Tensor:
    """A product of uint8 matrices, as float."""
    if not is_in_onnx_export():
        return weights.float() @ values.float()
    shape = _product_shape(weights, values)
    return symbolic("MatMulInteger", (weights, values), dtype=torch.int32, shape=shape).float()


def to_bytes(values: Tensor, step: Tensor, zero: Tensor) -> Tensor:
    """`values / step + zero`, rounded and clamped to uint8. `zero` is uint8."""
    if not is_in_onnx_export():
        return ((values / step).round() + zero).clamp(0, 255).byte()
    return symbolic("QuantizeLinear", (values, step, zero), dtype=torch.uint8, shape=values.shape)


def from_bytes(values: Tensor, step: Tensor, zero: Tensor) -> Tensor:
    """Undoes `to_bytes`."""
    if not is_in_onnx_export():
        return (values.float() - zero) * step
    return symbolic("DequantizeLinear", (values, step, zero), dtype=torch.float32, shape=values.shape)


def scale_bytes(values: Tensor, shares: Tensor) -> Tensor:
    """uint8 `values` times `shares` from 0 to 1, as uint8. ONNX Runtime fuses the last four operators."""
    share, one, zero = torch.tensor(1 / 255), torch.tensor(1.0), torch.tensor(0, dtype=torch.uint8)
    factors = to_bytes(shares, share, zero)
    return to_bytes(from_bytes(values, one, zero) * from_bytes(factors, share, zero), one, zero)


def softsign(values: Tensor) -> Tensor:
    """x / (1 + |x|)."""
    if not is_in_onnx_export():
        return F.softsign(values)
    return symbolic("Softsign", (values,), dtype=values.dtype, shape=values.shape)


def cut_out(image: Tensor, first: Tensor, sizes: Sequence[Any], axes: Sequence[int]) -> Tensor:
    """Takes `sizes` entries from the indices `first` on each of `axes`, in one copy."""
    if not is_in_onnx_export():
        for axis, start, size in zip(axes, first.tolist(), sizes, strict=True):
            image = image.narrow(axis, start, size)
        return image
    shape = [dict(zip(axes, sizes, strict=True)).get(axis, whole) for axis, whole in enumerate(image.shape)]
    last = first + torch.stack([torch.scalar_tensor(size, dtype=torch.int64) for size in sizes])
    return symbolic("Slice", (image, first, last, torch.tensor(axes)), dtype=image.dtype, shape=shape)


def where_true(flags: Tensor) -> Tensor:
    """The int32 indices at which bool (N,) is true. As Compress it is twice as fast as NonZero."""
    if not is_in_onnx_export():
        return flags.nonzero().flatten().int()
    # The start comes from the data, or the exporter would write every index into the file.
    ends = (flags[0].int() * 0, *torch.tensor([flags.shape[0], 1], dtype=torch.int32))
    return symbolic("Range", ends, dtype=torch.int32, shape=flags.shape).masked_select(flags)


def map_strips(function: Callable[..., Tensor], strips: Sequence[Tensor], shared: Sequence[Tensor]) -> Tensor:
    """`function(*strips, *shared)`. It exports as a Scan over the strips' first axis, so that each strip
    stays in the processor's cache from the first operator to the last.

    `function` must work with and without that axis, and may use no tensor but its arguments.
    """
    if not is_in_onnx_export():
        return function(*strips, *shared)
    scan: Any = torch.ops.higher_order.scan
    return scan(lambda *tensors: [function(*tensors)], [], list(strips), tuple(shared))[0]


def _product_shape(weights: Tensor, values: Tensor) -> tuple[int, ...]:
    return (*values.shape[:-2], weights.shape[-2], values.shape[-1])
