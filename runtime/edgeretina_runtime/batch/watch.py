"""Screening the folder that a camera writes to, until told to stop."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ..atomic_write import atomic_write
from ..errors import UsageError
from .folder import HEARTBEAT
from .inputs import Item, find_inputs
from .rows import Record, now
from .run import Batch, Plan, open_batch

LOOK_EVERY_S = 0.25
SETTLED_S = 1.0  # a file that has not changed for this long is tried
GIVE_UP_S = 10.0  # until then, one that cannot be read may just have a slow writer
BEAT_EVERY_S = 2.0
_WORK_PER_LOOK_S = 1.0
_CHORE_SHARE = 0.1  # of the time, at most, goes to looking, and to rewriting the tables


@dataclass
class _File:
    item: Item
    state: tuple[int, ...]  # when it was written, then the rest of what a write changes
    still_since: float
    due_after_s: float | None = SETTLED_S  # None once it has its row


def watch(plan: Plan, should_stop: Callable[[], bool], on_row: Callable[[Record], None]) -> None:
    for path in plan.paths:
        if not path.is_dir():
            raise UsageError(f"{path} is not a folder, so it cannot be watched. Give the camera's folder.")
    with open_batch(plan, self_test=True) as batch:
        batch.worker_pool.start()
        _Watch(plan, batch, should_stop, on_row).run()


class _Watch:
    def __init__(
        self, plan: Plan, batch: Batch, should_stop: Callable[[], bool], on_row: Callable[[Record], None]
    ) -> None:
        self.plan, self.batch, self.should_stop, self.on_row = plan, batch, should_stop, on_row
        self.files: dict[str, _File] = {}
        self.problems: list[str] = []
        self.screened = self.errors = 0
        self.next_beat = 0.0

    def run(self) -> None:
        published, next_publishing = -1, 0.0
        try:
            while not self.should_stop():
                pause = max(LOOK_EVERY_S, _seconds(self.look) / _CHORE_SHARE)
                next_look = time.monotonic() + pause
                self.work(time.monotonic() + max(_WORK_PER_LOOK_S, pause))
                if self.screened != published and time.monotonic() > next_publishing:
                    published = self.screened
                    next_publishing = time.monotonic() + _seconds(self.batch.publish) / _CHORE_SHARE
                self.beat("watching")
                while time.monotonic() < next_look and not self.should_stop():
                    time.sleep(0.05)
                    self.beat("watching")
            self.batch.publish()
        finally:
            self.next_beat = 0
            self.beat("stopped")

    def look(self) -> None:
        inputs = find_inputs(self.plan.paths, self.plan.out)
        files = {}
        for item in inputs.items:
            state, known = _state(item.source), self.files.get(item.photo_id)
            unchanged = known and known.state == state
            files[item.photo_id] = known if known and unchanged else _File(item, state, time.monotonic())
        self.files, self.problems = files, inputs.problems

    def work(self, until: float) -> None:
        for row in self.batch.worker_pool.screen(self.due(until)):
            file = self.files[row["photo_id"]]
            if _state(row["source"]) != file.state:
                continue  # it was still being written
            if "error" in row and file.due_after_s != GIVE_UP_S:
                file.due_after_s = GIVE_UP_S
                continue
            file.due_after_s = None
            self.batch.log.add(row)
            self.screened += 1
            self.errors += "error" in row
            self.on_row(row)
            self.beat("watching")

    def due(self, until: float) -> Iterator[Record]:
        """Newest first, since that patient is still in the chair."""
        start = time.monotonic()
        ripe = [
            file
            for file in self.files.values()
            if file.due_after_s is not None and start >= file.still_since + file.due_after_s
        ]
        for file in sorted(ripe, key=lambda file: file.state, reverse=True):
            if self.should_stop() or time.monotonic() > until:
                return
            row = self.batch.heading(file.item)
            if self.batch.log.is_done(row):
                file.due_after_s = None
            else:
                yield row

    def beat(self, state: str) -> None:
        if time.monotonic() < self.next_beat:
            return
        self.next_beat = time.monotonic() + BEAT_EVERY_S
        waiting = sum(file.due_after_s is not None for file in self.files.values())
        record = {"time": now(), "state": state, "pid": os.getpid(), "waiting": waiting}
        record |= {"screened": self.screened, "errors": self.errors, "problems": self.problems}
        with atomic_write(self.plan.out / HEARTBEAT) as draft:
            draft.write_text(json.dumps(record) + "\n", encoding="utf-8")


def _state(source: str) -> tuple[int, ...]:
    try:
        status = Path(source).stat()
    except OSError:
        return ()
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def _seconds(chore: Callable[[], object]) -> float:
    start = time.monotonic()
    chore()
    return time.monotonic() - start
