"""A faster backward pass for depthwise convolutions on the CPU.

oneDNN has quick kernels for any depthwise forward pass and for 3 x 3 weight gradients, and slow
fallbacks for strided input gradients and larger kernels. Writing the slow cases in terms of the
quick ones gives the same gradients and nearly halves a MobileNet's training step.
"""

import functools
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.grad import conv2d_weight


def speed_up_depthwise(network: nn.Module) -> None:
    for layer in network.modules():
        if type(layer) is nn.Conv2d and _is_plain_depthwise(layer):
            layer.forward = functools.partial(_forward, layer)  # type: ignore[method-assign]


def _is_plain_depthwise(layer: nn.Conv2d) -> bool:
    size = layer.kernel_size[0]
    return (
        1 < layer.groups == layer.in_channels == layer.out_channels
        and layer.kernel_size in ((3, 3), (5, 5), (7, 7))
        and layer.padding == (size // 2, size // 2)
        and layer.stride[0] == layer.stride[1]
        and layer.dilation == (1, 1)
        and layer.bias is None
    )


def _forward(layer: nn.Conv2d, input: Tensor) -> Tensor:
    return _Depthwise.apply(input, layer.weight.to(input.dtype), layer.stride[0])


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, image: Tensor, weight: Tensor, stride: int) -> Tensor:
        ctx.save_for_backward(image, weight)
        ctx.stride = stride
        return F.conv2d(image, weight, None, stride, weight.shape[2] // 2, 1, len(weight))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        (image, weight), stride, gradient = ctx.saved_tensors, ctx.stride, gradients[0]
        channels, size = len(weight), weight.shape[2]
        spread = gradient
        if stride > 1:
            spread = torch.zeros_like(image)
            spread[:, :, ::stride, ::stride] = gradient
        image_gradient = F.conv2d(spread, weight.flip(2, 3), None, 1, size // 2, 1, channels)

        padded = F.pad(image, [size // 2] * 4)
        height, width = image.shape[2] + 2, image.shape[3] + 2
        weight_gradient = torch.empty_like(weight)
        for top in range(0, size - 2, 2):
            for left in range(0, size - 2, 2):
                window = padded[:, :, top : top + height, left : left + width]
                weight_gradient[:, :, top : top + 3, left : left + 3] = conv2d_weight(
                    window, (channels, 1, 3, 3), gradient, stride, groups=channels
                )
        return image_gradient, weight_gradient, None
