"""The thread that screens the service's photos, one at a time and in the order of their arrival."""

from __future__ import annotations

import asyncio
import io
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from ..errors import BackendError, EdgeRetinaError, NotFiniteError, PhotoError
from ..parity.golden import require_golden_of
from ..screening.screener import Screener

Answer = TypeVar("Answer")


def is_the_photos_fault(error: Exception) -> bool:
    return isinstance(error, PhotoError) and not isinstance(error, NotFiniteError)


class Worker:
    def __init__(self, screener: Screener, on_failure: Callable[[], None]) -> None:
        """`on_failure` is called in the event loop, even if the photo's client has hung up by then."""
        self.queued = 0  # photos that wait or are being screened
        self.failure: EdgeRetinaError | None = None  # set for good once the golden case has failed
        self._screener, self._on_failure = screener, on_failure
        self._thread = ThreadPoolExecutor(1, "edgeretina")

    async def self_test(self) -> bool:
        """Whether the golden case passes. It also loads the graphs, so the first photo is not slow."""
        await self._run(self._self_test)
        return self.failure is None

    async def screen(self, photo: io.BytesIO, arguments: dict[str, Any]) -> dict[str, Any] | None:
        """The result, or None if the device has failed. A photo that is cancelled in the queue is skipped."""
        self.queued += 1
        try:
            return await self._run(lambda: self._screen(photo, arguments))
        finally:
            self.queued -= 1

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    async def _run(self, job: Callable[[], Answer]) -> Answer:
        loop = asyncio.get_running_loop()

        def watched() -> Answer:
            try:
                return job()
            finally:
                if self.failure:
                    loop.call_soon_threadsafe(self._on_failure)

        return await loop.run_in_executor(self._thread, watched)

    def _screen(self, photo: io.BytesIO, arguments: dict[str, Any]) -> dict[str, Any] | None:
        if self.failure:
            return None
        try:
            return self._screener.screen(photo.getvalue(), **arguments).to_dict()
        except Exception as error:
            if not is_the_photos_fault(error):
                self._self_test()  # before the next photo, since a GPU that is lost stays lost
            raise

    def _self_test(self) -> None:
        try:
            require_golden_of(self._screener.pipeline)
        except EdgeRetinaError as error:
            self.failure = error
        except Exception as error:  # a user's own backend may raise anything
            self.failure = BackendError(
                f"The {self._screener.backend} backend failed on the golden case: {error!r}. "
                "Check the device, and start the service again."
            )
