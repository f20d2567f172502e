"""Worker processes that each hold one photo, so that a crash costs that photo alone.

A `ProcessPoolExecutor` fails every waiting photo when one worker dies, and cannot say which photo it held.
"""

from __future__ import annotations

import contextlib
import multiprocessing
import signal
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from ..errors import BackendError, EdgeRetinaError
from ..screening.screener import Screener, ScreenerConfig
from .rows import Record, error_row, photo_sha256, screen_row

PHOTO_LIMIT_S = 300
_AHEAD = 8  # for each worker, how many finished rows may wait for an earlier one


@dataclass
class _Job:
    row: Record
    is_done: bool = False


class WorkerPool:
    def __init__(self, config: ScreenerConfig, out: Path, size: int, self_test: bool = False) -> None:
        self._arguments = (config, out, self_test)
        self._size = size
        self._workers: list[_Worker] = []

    def start(self) -> None:
        """Have one worker ready, or raise what keeps it from starting."""
        self._workers.append(_Worker(*self._arguments))
        self._workers[-1].receive()

    def screen(self, blank_rows: Iterable[Record]) -> Iterator[Record]:
        """Each blank row, filled in, in order. Workers start as they are needed."""
        waiting = iter(blank_rows)
        jobs: deque[_Job] = deque()
        while True:
            self._workers = [worker for worker in self._workers if worker.job or worker.is_alive()]
            while (
                len(jobs) < _AHEAD * self._size
                and sum(worker.job is not None for worker in self._workers) < self._size
                and (row := next(waiting, None))
            ):
                jobs.append(_Job(row))
                self._idle_worker().give(jobs[-1])
            if not jobs:
                return
            if jobs[0].is_done:
                yield jobs.popleft().row
                continue
            busy = [worker for worker in self._workers if worker.job]
            answered = wait([worker.pipe for worker in busy], timeout=1)
            for worker in busy:
                if worker.pipe in answered:
                    worker.receive()
                elif worker.is_ready and time.monotonic() > worker.since + PHOTO_LIMIT_S:
                    worker.fail(f"took over {PHOTO_LIMIT_S} seconds")

    def close(self) -> None:
        for worker in self._workers:
            worker.stop()

    def _idle_worker(self) -> _Worker:
        if all(worker.job for worker in self._workers):
            self._workers.append(_Worker(*self._arguments))
        return next(worker for worker in self._workers if not worker.job)


class _Worker:
    def __init__(self, *arguments: Any) -> None:
        # CUDA and ONNX Runtime's threads do not survive a fork.
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, *arguments), daemon=True)
        self._process.start()
        theirs.close()
        self.job: _Job | None = None
        self.is_ready = False
        self.since = time.monotonic()

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def give(self, job: _Job) -> None:
        self.job, self.since = job, time.monotonic()
        with contextlib.suppress(OSError):  # it has died, which `receive` finds
            self.pipe.send(job.row)

    def receive(self) -> None:
        try:
            answer = self.pipe.recv()
        except (EOFError, OSError):
            self._process.join()
            # One that is killed while it starts costs its photo. One that cannot start would fail them all.
            if not self.is_ready and (not self.job or (self._process.exitcode or 0) >= 0):
                raise BackendError("A worker could not start. Run `edgeretina parity` to see why.") from None
            return self.fail(f"ended its worker with status {self._process.exitcode}")
        if isinstance(answer, Exception):
            raise answer
        if self.is_ready:
            self._finish(answer)
        self.is_ready, self.since = True, time.monotonic()

    def fail(self, cause: str) -> None:
        assert self.job
        self.stop()
        row = self.job.row | {"photo_sha256": photo_sha256(self.job.row["source"])}
        fix = "Run the command again; if this repeats, check the file and the free memory."
        self._finish(error_row(row, f"{row['source']} {cause}. {fix}"))

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self.pipe.close()

    def _finish(self, row: Record) -> None:
        assert self.job
        self.job.row, self.job.is_done, self.job = row, True, None


def _serve(pipe: Connection, config: ScreenerConfig, out: Path, self_test: bool) -> None:
    # A terminal and systemd signal every process of the group, but the parent decides when work stops.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    import cv2

    cv2.setNumThreads(1)

    def screener_for(refer: list[str] | None) -> Screener:
        """A row keeps its own `refer` through a run that does not ask for diseases."""
        return replace(config, refer=None if refer is None else tuple(refer)).build()

    with contextlib.suppress(EOFError, ConnectionError):  # the parent has gone
        try:
            screener = config.build()
            if self_test:
                from ..parity.golden import require_golden

                require_golden(screener.bundle, screener.pipeline.backend)
            pipe.send(None)
            while True:
                pipe.send(screen_row(screener_for, pipe.recv(), out))
        except (EdgeRetinaError, OSError) as error:
            pipe.send(error)
