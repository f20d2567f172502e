"""Coordinates the processes that `torchrun` starts. Without `torchrun`, there is one process, of rank 0."""

import contextlib
import os
from collections.abc import Iterator
from datetime import timedelta

import torch
from torch import distributed

_TIMEOUT = timedelta(hours=12)  # the others wait while one prepares every photo


@contextlib.contextmanager
def process_group() -> Iterator[None]:
    if not distributed.is_torchelastic_launched():
        yield
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl" if torch.cuda.is_available() else "gloo", timeout=_TIMEOUT)
    try:
        yield
    finally:
        distributed.destroy_process_group()


def size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    """This process's number. Rank 0 is the leader: the only one that validates and writes files."""
    return distributed.get_rank() if distributed.is_initialized() else 0


def from_leader[Value](value: Value) -> Value:
    """The leader's `value`. The others wait here until it has one."""
    values = [value]
    if size() > 1:
        distributed.broadcast_object_list(values)
    return values[0]


@contextlib.contextmanager
def leader_first() -> Iterator[None]:
    """The leader runs the block before the others do, so that it alone fills a cache."""
    if rank() > 0:
        from_leader(None)
    yield
    if rank() == 0:
        from_leader(None)
