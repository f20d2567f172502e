"""Receiving photos into memory, within the limits on each upload and on all of them together."""

from __future__ import annotations

import asyncio
import contextlib
import io
from collections.abc import AsyncIterator

from aiohttp import web

from .config import UPLOADS_HELD, ServiceConfig


def busy(reason: str) -> web.HTTPException:
    return web.HTTPServiceUnavailable(text=f"{reason} Try again.", headers={"Retry-After": "1"})


class Uploads:
    """Counts bytes and not requests, so a client that stalls takes no place from the others."""

    def __init__(self, config: ServiceConfig) -> None:
        self._config = config
        self.held_bytes = 0

    @contextlib.asynccontextmanager
    async def receive(self, request: web.Request) -> AsyncIterator[io.BytesIO]:
        """Gives the request's body. It counts against the limits until the block ends, which empties it."""
        if request.content_type.startswith("multipart/") or request.content_type == "application/json":
            raise web.HTTPUnsupportedMediaType(
                text=f"The body is {request.content_type}. Send the photo file's own bytes as the body, "
                "as `curl --data-binary @photo.jpg` does."
            )
        self._check_size(request.content_length or 0)
        body = io.BytesIO()
        try:
            while chunk := await self._next_chunk(request):
                self.held_bytes += body.write(chunk)
                self._check_size(body.tell())
                if self.held_bytes > UPLOADS_HELD * self._config.max_upload_bytes:
                    raise busy("Other uploads fill the service's memory.")
            yield body
        finally:
            self.held_bytes -= body.tell()
            body.truncate(0)  # or a cancelled job, or an error's traceback, would keep the photo

    def _check_size(self, size: int) -> None:
        if size > self._config.max_upload_bytes:
            raise web.HTTPRequestEntityTooLarge(
                self._config.max_upload_bytes,
                size,
                text=f"The upload is over {self._config.max_upload_mb} MB. "
                "Send one photo, or start the service with a higher --max-upload-mb.",
            )

    async def _next_chunk(self, request: web.Request) -> bytes:
        try:
            return await asyncio.wait_for(request.content.readany(), self._config.stall_seconds)
        except asyncio.TimeoutError:
            raise web.HTTPRequestTimeout(
                text="The upload stopped before its end. Check its Content-Length, and send it again."
            ) from None
        except web.RequestPayloadError:
            raise web.HTTPBadRequest(text="The body's chunks are malformed. Send it again.") from None
