"""Sending photos to other processes and other machines."""

from __future__ import annotations

import io
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import Any, TypeVar

from ..backends.choose import BackendChoice
from ..bundle import Bundle
from ..errors import UsageError

Answer = TypeVar("Answer")


def pack_backend(choice: BackendChoice, bundle: Bundle) -> bytes:
    """Pickles a backend for a worker. The bundle is left out, since each worker opens it itself."""

    class Packer(pickle.Pickler):
        def persistent_id(self, value: object) -> str | None:
            return "bundle" if isinstance(value, Bundle) and value == bundle else None

    file = io.BytesIO()
    try:
        Packer(file).dump(choice)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise UsageError(
            f"The backend cannot be sent to other processes: {error}. Give its class, from a module "
            "that they can import, and each will make its own."
        ) from error
    return file.getvalue()


def unpack_backend(packed: bytes, bundle: Bundle) -> BackendChoice:
    class Unpacker(pickle.Unpickler):
        def persistent_load(self, _: object) -> Bundle:
            return bundle

    return Unpacker(io.BytesIO(packed)).load()


def map_lazily(
    executor: Executor, function: Callable[..., Answer], arguments: Iterable[tuple[Any, ...]], ahead: int
) -> Iterator[Answer]:
    """Like `Executor.map`, but keeps at most `ahead` calls submitted, so that memory stays bounded."""
    futures: deque[Future[Answer]] = deque()
    try:
        for each in arguments:
            futures.append(executor.submit(function, *each))
            if len(futures) >= ahead:
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()
    finally:
        for future in futures:
            future.cancel()
