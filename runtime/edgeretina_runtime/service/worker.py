"""The thread that screens the service's photos, one at a time and in the order of their arrival."""

from __future__ import annotations

import asyncio
import io
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ..errors import BackendError, EdgeRetinaError, PhotoError
from ..parity.golden import require_golden_of
from ..screening.screener import Screener


class Worker:
    def __init__(self, screener: Screener) -> None:
        self.queued = 0  # photos that wait or are being screened
        self.failure: EdgeRetinaError | None = None  # set for good once the golden case has failed
        self._screener = screener
        self._thread = ThreadPoolExecutor(1, "edgeretina")

    async def self_test(self) -> bool:
        """Whether the golden case passes. It also loads the graphs, so the first photo is not slow."""
        await asyncio.wrap_future(self._thread.submit(self._self_test))
        return self.failure is None

    async def screen(self, photo: io.BytesIO, arguments: dict[str, Any]) -> dict[str, Any] | None:
        """The result, or None if the device has failed. A photo that is cancelled in the queue is skipped."""
        self.queued += 1
        try:
            return await asyncio.wrap_future(self._thread.submit(self._screen, photo, arguments))
        finally:
            self.queued -= 1

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _screen(self, photo: io.BytesIO, arguments: dict[str, Any]) -> dict[str, Any] | None:
        if self.failure:
            return None
        try:
            return self._screener.screen(photo.getvalue(), **arguments).to_dict()
        except PhotoError:
            raise
        except Exception:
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
