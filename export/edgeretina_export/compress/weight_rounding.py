"""Rounds a convolution's weights to int8 so that the error of its outputs is small.

Each weight's rounding error is passed on to the weights not yet rounded, through the covariance of their
inputs (the idea of GPTQ, Frantar et al. 2022). The mean of the remaining error goes into the bias.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch import Tensor

from .graph_editor import GraphEditor, groups_of, run_network

PATCHES_PER_VIEW = 512
MOST_KERNEL_VALUES = 2048
DAMPING = 0.02  # of the mean variance, so that the fit does not lean on inputs that were quiet by chance


@dataclass(frozen=True)
class Moments:
    """Statistics of a convolution's input patches: K values for each of its G groups."""

    mean: Tensor  # (G, K)
    covariance: Tensor | None  # (G, K, K); None for a kernel too large to afford it


def input_moments(model: onnx.ModelProto, views: Sequence[NDArray[Any]]) -> dict[str, Moments]:
    """The moments over `views` of each 2-D convolution with constant weights, by node name."""
    editor, random = GraphEditor(model), np.random.default_rng(0)
    convs = [conv for conv in editor.of_type("Conv") if np.ndim(editor.constants.get(conv.input[1], 0)) == 4]
    sums: dict[str, list[Any]] = {conv.name: [0, 0, 0] for conv in convs}
    view_name = model.graph.input[0].name
    inner = sorted({conv.input[0] for conv in convs} - {view_name})
    for view, tensors in zip(views, run_network(model, views, inner), strict=True):
        tensors[view_name] = view
        for conv in convs:
            kernel = editor.constants[conv.input[1]].shape[2:]
            patches = _patches(tensors[conv.input[0]][0], kernel, groups_of(conv), random)
            products = patches @ patches.mT if patches.shape[1] <= MOST_KERNEL_VALUES else 0
            parts = (patches.shape[2], patches.sum(2), products)
            sums[conv.name] = [total + part for total, part in zip(sums[conv.name], parts, strict=True)]
    return {
        name: Moments(
            first / count,
            second / count - first[:, :, None] * first[:, None] / count**2
            if torch.is_tensor(second)
            else None,
        )
        for name, (count, first, second) in sums.items()
    }


def round_weights(
    exact: NDArray[Any], moments: Moments, limit: int
) -> tuple[NDArray[np.int8], NDArray[np.float32], NDArray[np.float32]]:
    """The integer weights, from -limit to limit, and each output channel's scale and bias correction."""
    groups, size = moments.mean.shape
    original = torch.tensor(exact, dtype=torch.float64).view(groups, -1, size)
    scale = original.abs().amax(2).clamp(min=1e-12) / limit
    steps = original / scale[:, :, None]
    steps = steps.round() if moments.covariance is None else _round_in_turn(steps, moments.covariance, limit)
    shift = ((original - steps * scale[:, :, None]) * moments.mean[:, None]).sum(2)
    return (
        steps.reshape(exact.shape).char().numpy(),
        scale.flatten().float().numpy(),
        shift.flatten().float().numpy(),
    )


def _round_in_turn(steps: Tensor, covariance: Tensor, limit: int) -> Tensor:
    size = steps.shape[2]
    variances = covariance.diagonal(dim1=1, dim2=2)
    order = variances.mean(0).argsort(descending=True)  # largest first, so that many weights can compensate
    damping = (DAMPING * variances.mean(1) + 1e-12)[:, None, None] * torch.eye(size)
    inverse = torch.linalg.inv(covariance[:, order][:, :, order] + damping)
    factor = torch.linalg.cholesky((inverse + inverse.mT) / 2).mT
    passed_on = factor / factor.diagonal(dim1=1, dim2=2)[:, :, None]

    steps = steps[:, :, order]
    for at in range(size):
        error = steps[:, :, at] - steps[:, :, at].round().clamp(-limit, limit)
        steps[:, :, at:] -= error[:, :, None] * passed_on[:, None, at, at:]
    return steps.round()[:, :, order.argsort()]


def _patches(
    image: NDArray[Any], kernel: tuple[int, ...], groups: int, random: np.random.Generator
) -> Tensor:
    """(C, H, W) to (G, K, N), at up to PATCHES_PER_VIEW places."""
    short = [(0, max(0, size - side)) for size, side in zip(kernel, image.shape[1:], strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, [(0, 0), *short]), kernel, (1, 2))
    places = windows.shape[1] * windows.shape[2]
    rows, columns = np.divmod(
        random.choice(places, min(places, PATCHES_PER_VIEW), replace=False), windows.shape[2]
    )
    return torch.tensor(np.moveaxis(windows[:, rows, columns], 1, -1).reshape(groups, -1, len(rows))).double()
