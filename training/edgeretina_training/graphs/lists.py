"""Steps on lists whose length depends on the data, in the forms that ONNX Runtime runs fastest.

Entry 0 of each list is a sentinel, so that no list is ever empty.
"""

import torch
from torch import Tensor


def entries_of(values: Tensor) -> Tensor:
    return torch.arange(values.shape[0], dtype=torch.int32)


def look_up(values: Tensor, entries: Tensor) -> Tensor:
    """Reads `values` (N,) at the indices `entries` (K, M), giving (K, M)."""
    return values.gather(0, entries.flatten()).view(int(entries.shape[0]), -1)


def paint(entries: Tensor, values: Tensor, length: int | Tensor, background: int = 0) -> Tensor:
    """Makes a tensor (length,) of `background`, with `values` written at the indices `entries`."""
    # Made from the data, or the exporter would write a fill of constant length into the file.
    fill = torch.where(entries[:1] < 0, values[:1], background)
    count = length.item() if isinstance(length, Tensor) else length
    return fill.expand(count).scatter(0, entries, values)  # type: ignore[arg-type]


def total_by(entries: Tensor, values: Tensor, like: Tensor) -> Tensor:
    """For each entry of `like`, the sum of the `values` whose `entries` point to it."""
    return torch.zeros_like(like, dtype=torch.float32).scatter_add(0, entries, values)


def compact(alive: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the entries to keep (the sentinel and where `alive` is 1), and each entry's new place or 0."""
    place = (alive.cumsum(0) * alive).int()
    kept = entries_of(alive) * alive.int()
    return paint(place, kept, alive.sum().long() + 1), place
