"""The service's life: the golden case, then listening, then a clean stop."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import signal
from collections.abc import Callable

from aiohttp import web
from aiohttp.http import HttpProcessingError

from ..screening.screener import Screener
from .app import LOG, Service
from .config import ServiceConfig

Listening = Callable[[str, int], None]  # is told each address and port, once the service is healthy


def serve(screener: Screener, config: ServiceConfig, listening: Listening) -> None:
    """Serves until SIGTERM or SIGINT. Raises `BackendError` if the device fails the golden case."""

    async def until_signalled() -> None:
        service, loop = Service(screener, config), asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            with contextlib.suppress(NotImplementedError):  # on Windows, where Ctrl-C stops it at once
                loop.add_signal_handler(number, service.stopping.set)
        await run(service, listening)

    asyncio.run(until_signalled())


async def run(service: Service, listening: Listening) -> None:
    """Serves until `service.stopping` is set, and then lets the requests under way finish."""
    config = service.config
    LOG.addFilter(_is_not_a_malformed_request)
    runner = web.AppRunner(
        service.application(),
        logger=LOG,
        access_log=None,
        auto_decompress=False,
        handler_cancellation=True,
        keepalive_timeout=config.idle_seconds,
        shutdown_timeout=0.25,
    )
    await runner.setup()
    try:
        if await service.worker.self_test() and not service.stopping.is_set():
            site = await _listen(runner, config)
            for address, port, *_ in runner.addresses:
                listening(address, port)
            await service.stopping.wait()
            await site.stop()
            # aiohttp's own shutdown stops reading at once, which would lose a photo that is half sent.
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(service.idle.wait(), config.stop_seconds)
    finally:
        await runner.cleanup()
        service.worker.close()
    if service.worker.failure:
        raise service.worker.failure


async def _listen(runner: web.AppRunner, config: ServiceConfig) -> web.TCPSite:
    site = web.TCPSite(runner, config.host, config.port)
    try:
        await site.start()
    except (OSError, UnicodeError) as error:
        raise OSError(
            f"The service cannot listen on {config.host}, port {config.port}: {error}. "
            "Give a free --port, and a --host that is this machine's."
        ) from error
    return site


def _is_not_a_malformed_request(record: logging.LogRecord) -> bool:
    """aiohttp would log the bytes that it could not parse, and those may be part of a photo."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, HttpProcessingError | web.RequestPayloadError)
