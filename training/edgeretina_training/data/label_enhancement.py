"""The multiloss paper's label enhancement (its section 4.3), which fits labels to the photo's vessels."""

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from ..graphs.steps.vessels import interpret_vessels
from .squares import Pixels

EDGE_REACH_PX = 1
LEAST_PIECE_PX = 20
WIDEST_VESSEL_PX = 17


def enhance(label: Pixels, pixels: Pixels) -> Pixels:
    """`label` is artery, vein and unsure coverage. Unsure pixels stay as they are."""
    drawn = label.sum(2) > 127
    near = cv2.dilate(drawn.view(np.uint8), _disc(2 * EDGE_REACH_PX + 1)) > 0
    joined = drawn | (near & _vessel_tree(pixels, drawn))
    closed = cv2.morphologyEx(joined.view(np.uint8), cv2.MORPH_CLOSE, _disc(3))
    _, pieces, sizes, _ = cv2.connectedComponentsWithStats(closed)
    vessels = (pieces > 0) & (sizes[:, cv2.CC_STAT_AREA].take(np.asarray(pieces, np.intp)) >= LEAST_PIECE_PX)

    lean = cv2.blur(label[..., 1].astype(np.float32) - label[..., 0], (3, 3)) / 16
    logits = torch.from_numpy(np.stack([np.where(vessels, 8, -8), lean]).astype(np.float32))
    voted = interpret_vessels(logits[None]).vessel_mask.numpy()
    unsure = vessels & (label[..., 2] > 127)
    return 255 * np.dstack([(voted == 1) & ~unsure, (voted == 2) & ~unsure, unsure]).astype(np.uint8)


def _vessel_tree(pixels: Pixels, drawn: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Where the photo is darker than its surroundings by as much as most labelled vessel pixels are."""
    green = cv2.GaussianBlur(pixels[..., 1], (0, 0), 0.8)
    darkness = cv2.morphologyEx(green, cv2.MORPH_BLACKHAT, _disc(WIDEST_VESSEL_PX))
    return np.asarray(darkness > (np.median(darkness[drawn]) if drawn.any() else 255))


def _disc(side: int) -> Pixels:
    return np.asarray(cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side)), np.uint8)
