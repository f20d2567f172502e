"""The service's routes, and the status that each error gets."""

from __future__ import annotations

import asyncio
import json
import logging
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from ..errors import UsageError
from ..screening.screener import Screener
from .access import check_access
from .config import ServiceConfig
from .openapi import describe
from .query import screen_arguments
from .uploads import Uploads, busy
from .worker import Worker, is_the_photos_fault

LOG = logging.getLogger("edgeretina.service")


class Service:
    def __init__(self, screener: Screener, config: ServiceConfig) -> None:
        self.screener, self.config = screener, config
        self.stopping = asyncio.Event()
        self.worker, self.uploads = Worker(screener, self.stopping.set), Uploads(config)
        self.idle = asyncio.Event()  # set while no request is under way
        self.idle.set()
        self._requests = 0

    def application(self) -> web.Application:
        application = web.Application(middlewares=[self._answer])
        application.router.add_post("/screen", self._screen)
        application.router.add_get("/health", self._health)
        application.router.add_get("/openapi.json", self._openapi)
        return application

    @web.middleware
    async def _answer(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Guards every route, and gives every error as JSON."""
        self._requests += 1
        self.idle.clear()
        try:
            check_access(request, self.config)
            if self.stopping.is_set() or self.worker.failure:
                raise busy("The service is stopping.")
            return await handler(request)
        except web.HTTPNotFound:
            return _json({"error": "There is no such path. Use /screen, /health or /openapi.json."}, 404)
        except web.HTTPException as error:
            kept = {name: error.headers[name] for name in ("Allow", "Retry-After") if name in error.headers}
            return _json({"error": error.text}, error.status, kept)
        except UsageError as error:
            return _json({"error": str(error)}, 400)
        except Exception as error:
            if is_the_photos_fault(error):
                return _json({"error": str(error)}, 422)
            LOG.exception("A screening failed.")
            return _json({"error": f"The screening failed: {error}"}, 500)
        finally:
            self._requests -= 1
            if not self._requests:
                self.idle.set()

    async def _screen(self, request: web.Request) -> web.Response:
        arguments = screen_arguments(request, self.screener.pipeline)
        self._check_queue()
        async with self.uploads.receive(request) as photo:
            self._check_queue()  # it may have filled during the upload
            result = await self.worker.screen(photo, arguments)
        if result is None:
            raise busy("The device has failed, and the service is stopping.")
        return _json(result)

    async def _health(self, _: web.Request) -> web.Response:
        bundle = self.screener.bundle
        return _json(
            {
                "status": "ok",
                "kind": bundle.manifest.kind,
                "bundle_sha256": bundle.sha256,
                "backend": self.screener.backend,
                "queued": self.worker.queued,
            }
        )

    async def _openapi(self, _: web.Request) -> web.Response:
        return _json(describe(self.screener.bundle.manifest))

    def _check_queue(self) -> None:
        if self.worker.queued >= self.config.max_queue:
            raise busy(f"The queue is full, at {self.worker.queued} photos.")


def _json(body: dict[str, Any], status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    private = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
    text = json.dumps(body, allow_nan=False)
    return web.json_response(text=text, status=status, headers=private | (headers or {}))
