"""Finding the field of view, and cutting it out as a square of the working size."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from .fused import cut_out, scale_bytes
from .resample import enlarge, highest, overlap_weights, resample_rows, size_of

WORKING_SIZE_PX = 768
GRID = 128
EDGE_SAMPLES = 48
# Anything thinner than this many grid cells, such as a burned-in date, is not part of the field.
THINNEST_CELLS = 7
COVER_GRID = 64


@dataclass(frozen=True)
class Lighting:
    """How to tell this photo's field from its surround."""

    frame_colour: Tensor  # (3, 1, 1), far out of range when the photo has no plain, bright frame
    threshold: Tensor

    def lit(self, brightness: Tensor) -> Tensor:
        """0 to 1. Soft, so that rounding differences between runtimes cannot move the field."""
        return (2 * brightness / self.threshold - 1.5).clamp(0, 1)


def prepare(photo: Tensor) -> tuple[Tensor, Tensor]:
    """uint8 (H, W, 3) to the field as uint8 (1, 3, 768, 768), and its box.

    The box is (left, top, side) in the photo's pixels, with (0, 0) at the photo's top left corner.
    """
    size = torch.stack([size_of(photo, 1), size_of(photo, 0)])
    cells, low, high = find_field(photo, size)
    square, box = cut_square(photo, low, high, WORKING_SIZE_PX)
    return scale_bytes(square, cover(cells, box[:2], box[2], size)), box


def cut_square(photo: Tensor, low: Tensor, high: Tensor, size_px: int) -> tuple[Tensor, Tensor]:
    """The rectangle from (x, y) `low` to `high`, in the middle of a black uint8 (1, 3, S, S); and its box."""
    side = (high - low).max()
    corner = (low + high - side) / 2

    # Cropping first makes whatever lies past a clipped field black, as it is in a camera's own file.
    first = low.round()
    width, height = (high.round() - first).long().tolist()
    crop = cut_out(photo, first.long(), (width, height), (1, 0)).flatten(1)
    rows = resample_rows(crop, corner[1] - first[1], side, size_px)
    columns = resample_rows(rows.T.reshape(-1, 3 * size_px), corner[0] - first[0], side, size_px)
    return columns.T.reshape(1, 3, size_px, size_px), torch.cat([corner, side[None]])


def find_field(photo: Tensor, size: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The field on a (GRID, GRID) grid, and its lowest and highest (x, y). With none, the whole photo."""
    samples = sample_grid(photo, size)
    frame_colour = find_frame_colour(samples)
    brightness = remove_thin_marks(brightness_of(samples, frame_colour))
    lighting = Lighting(frame_colour, field_threshold(brightness))
    cells = lighting.lit(brightness)
    found = cells.max() > 0.5
    cells = torch.where(found, cells, 1.0)

    low, high = bounds(cells, size)
    exact_low, exact_high = refine_edges(photo, size, low, high, lighting)
    trusted = found & ((exact_high - exact_low).min() >= 2)
    return cells, torch.where(trusted, exact_low, 0.0), torch.where(trusted, exact_high, size)


def bounds(cells: Tensor, size: Tensor) -> tuple[Tensor, Tensor]:
    """The lowest and highest (x, y) of the grid's cells that are over a half."""
    centres, half = _cell_centres(size), size / (2 * GRID)
    occupied = torch.stack([cells.amax(0), cells.amax(1)], 1) > 0.5
    return torch.where(occupied, centres, size).amin(0) - half, torch.where(occupied, centres, 0.0).amax(
        0
    ) + half


def sample_grid(photo: Tensor, size: Tensor) -> Tensor:
    return sample(photo, *_cell_centres(size).unbind(1))


def _cell_centres(size: Tensor) -> Tensor:
    return (torch.arange(GRID) + 0.5)[:, None] * (size / GRID)


def sample(photo: Tensor, xs: Tensor, ys: Tensor) -> Tensor:
    """(3, len(ys), len(xs)) float pixels; black outside the photo."""
    width, height = size_of(photo, 1), size_of(photo, 0)
    column, row = xs.floor().clamp(min=0).minimum(width - 1), ys.floor().clamp(min=0).minimum(height - 1)
    return pixels_at(photo, column, row) * ((row == ys.floor()).float()[:, None] * (column == xs.floor()))


def pixels_at(photo: Tensor, columns: Tensor, rows: Tensor) -> Tensor:
    """(3, len(rows), len(columns)) float pixels, read one by one so that no whole row is copied."""
    starts = rows.int() * (3 * size_of(photo, 1)).int() + torch.arange(3, dtype=torch.int32)[:, None]
    places = starts[..., None] + 3 * columns.int()
    return photo.flatten().gather(0, places.flatten()).view(places.shape).float()


def find_frame_colour(samples: Tensor) -> Tensor:
    """The colour of a white or coloured border, which shows as four alike corners."""
    corners = samples[:, :: GRID - 1, :: GRID - 1]
    colour = corners.mean((1, 2), keepdim=True)
    is_frame = ((corners - colour).abs().max() < 3) & (colour.max() > 24)
    return torch.where(is_frame, colour, -255.0)


def brightness_of(samples: Tensor, frame_colour: Tensor) -> Tensor:
    return (highest(samples, 0) * (highest((samples - frame_colour).abs(), 0) > 8))[0]


def remove_thin_marks(brightness: Tensor) -> Tensor:
    """Removes text and other thin marks, by a grey-level opening."""
    return _dilate(-_dilate(-brightness, THINNEST_CELLS), THINNEST_CELLS)


def field_threshold(brightness: Tensor) -> Tensor:
    """The brightness that parts field from surround. It is relative, so that a dark field is not cropped."""
    black = brightness.min().clamp(max=12)
    level = (brightness * brightness).sum() / (brightness.sum() + 1)
    return black + (0.09 * (level - black)).clamp(min=4)


def refine_edges(
    photo: Tensor, size: Tensor, low: Tensor, high: Tensor, lighting: Lighting
) -> tuple[Tensor, Tensor]:
    """Finds each edge to about a pixel, from samples in a band around it, so borders do not move the box."""
    steps = ((torch.arange(EDGE_SAMPLES) + 0.5) / EDGE_SAMPLES)[:, None]
    band = 4 * size / GRID
    along = low + steps * (high - low)
    across = torch.cat([low + (steps - 0.5) * band, high + (steps - 0.5) * band])
    lit_columns = lighting.lit(brightness_of(sample(photo, across[:, 0], along[:, 1]), lighting.frame_colour))
    lit_rows = lighting.lit(brightness_of(sample(photo, along[:, 0], across[:, 1]), lighting.frame_colour))
    in_field = (torch.stack([lit_columns.sum(0), lit_rows.sum(1)], 1) / 2 - 1).clamp(0, 1)
    share = in_field.view(2, EDGE_SAMPLES, 2).mean(1)
    return (low - (share[0] - 0.5) * band).clamp(min=0), (high + (share[1] - 0.5) * band).minimum(size)


def cover(cells: Tensor, corner: Tensor, side: Tensor, size: Tensor) -> Tensor:
    """(1, 1, 768, 768): 1 on the field and a margin around it, 0 on the surround with its text and marks."""
    before_x, before_y = cells.cumsum(1), cells.cumsum(0)
    between_x = torch.minimum(before_x, cells.sum(1, keepdim=True) - before_x + cells)
    between_y = torch.minimum(before_y, cells.sum(0, keepdim=True) - before_y + cells)
    filled = _dilate(torch.maximum(between_x, between_y).clamp(max=1), 3)

    steps = (torch.arange(COVER_GRID) + 0.5)[:, None] / COVER_GRID
    centres = ((corner + steps * side) * GRID / size).clamp(1, GRID - 1)
    grid = torch.arange(GRID, dtype=torch.float32)
    coarse = (
        overlap_weights(centres[:, 1:], 2.0, grid) @ filled @ overlap_weights(centres[:, :1], 2.0, grid).T
    )
    return enlarge((2 * coarse).clamp(max=1)[None, None], WORKING_SIZE_PX)


def _dilate(image: Tensor, cells: int) -> Tensor:
    wide = F.max_pool2d(image[None, None], (1, cells), 1, (0, cells // 2))
    return F.max_pool2d(wide, (cells, 1), 1, (cells // 2, 0))[0, 0]


def on_photo(shares: Tensor, field_box: Tensor) -> Tensor:
    """Converts shares of the square to the photo's (x, y), where (0, 0) is the middle of the first pixel."""
    return field_box[:2] + shares * field_box[2] - 0.5


def at_full_size(box: Tensor, photo: Tensor, photo_size: Tensor) -> Tensor:
    """Scales a box on the shrunk `photo` to the full-size photo's pixels."""
    return box * (photo_size.max() / torch.maximum(size_of(photo, 0), size_of(photo, 1)))
