import asyncio
import contextlib
import threading
from concurrent.futures import Future, ThreadPoolExecutor

import pytest
from sample_photo import demo_photo

from edgeretina import Screener
from edgeretina_runtime.service.app import Service
from edgeretina_runtime.service.config import ServiceConfig
from edgeretina_runtime.service.server import run


class Device:
    """A backend on the shared screener's graphs, which a test can pause or break."""

    name = "scripted"

    def __init__(self, screener):
        self._pipeline = screener.pipeline
        self.running = threading.Event()
        self.running.set()
        self.photos = 0
        self.fault = None  # is given each network's outputs, and returns others or raises

    def load(self, graph):
        def run_graph(feed):
            self.photos += graph.name == "check_pixels"
            assert self.running.wait(60)
            outputs = self._pipeline.runner(graph)(feed)
            return self.fault(outputs) if self.fault and graph.stage == "network" else outputs

        return run_graph

    def close(self):
        pass


class Served:
    """The service on a thread of this process. `ended` is a future for its end."""

    def __init__(self, screener, config, thread):
        self.service, listening = Service(screener, config), Future()

        async def main():
            self._loop = asyncio.get_running_loop()
            try:
                await run(self.service, lambda _, port: listening.set_result(port))
            finally:
                if not listening.done():
                    listening.set_result(None)

        self.ended = thread.submit(asyncio.run, main())
        self.port = listening.result(60)

    def stop(self):
        with contextlib.suppress(RuntimeError):  # it has ended by itself
            self._loop.call_soon_threadsafe(self.service.stopping.set)


@pytest.fixture(scope="session")
def photo():
    return demo_photo().read_bytes()


@pytest.fixture
def device(screener):
    return Device(screener)


@pytest.fixture
def serve(screener, device):
    with ThreadPoolExecutor(1) as thread, contextlib.ExitStack() as stack:

        def start(**limits):
            served = Served(Screener(screener.bundle, device), ServiceConfig(port=0, **limits), thread)
            stack.callback(served.stop)
            stack.callback(device.running.set)
            device.photos = 0
            return served

        yield start
