"""The processes that `torchrun` starts for one run. Without it, the distributed is this process alone."""

import contextlib
import os
from collections.abc import Iterator
from datetime import timedelta
from typing import TypeVar

import torch
from torch import distributed

Value = TypeVar("Value")
_PATIENCE = timedelta(hours=12)  # the others wait while one prepares every photo


@contextlib.contextmanager
def joined() -> Iterator[None]:
    if not distributed.is_torchelastic_launched():
        yield
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(_local_rank())
    distributed.init_process_group("nccl" if torch.cuda.is_available() else "gloo", timeout=_PATIENCE)
    try:
        yield
    finally:
        distributed.destroy_process_group()


def size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    """The leader, which alone validates and writes, is 0."""
    return distributed.get_rank() if distributed.is_initialized() else 0


def from_leader[Value](value: Value) -> Value:
    """The leader's `value`. The others wait here until it has one."""
    values = [value]
    if size() > 1:
        distributed.broadcast_object_list(values)
    return values[0]


@contextlib.contextmanager
def leader_first() -> Iterator[None]:
    """So that only one process fills a cache, and the rest read it."""
    if rank() > 0:
        from_leader(None)
    yield
    if rank() == 0:
        from_leader(None)


def _local_rank() -> int:
    return int(os.environ["LOCAL_RANK"])
