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
from .run import Batch, BatchConfig, open_batch

SETTLED_S = 1.0  # a file that has not changed for this long is tried
GIVE_UP_S = 10.0  # until then, one that cannot be read may just have a slow writer
BEAT_EVERY_S = 2.0
# After listing the folder or updating the tables, the pause is ten times what that took, within these.
_PAUSE_S = (0.25, 2.0)
_WORK_S = 1.0  # of screening, between other chores
_FILES_AT_A_TIME = 32  # that are matched with the folder's rows


@dataclass(slots=True)
class _File:
    item: Item
    state: tuple[int, ...]  # when it was written, then the rest of what a write changes
    still_since: float
    due_after_s: float | None = SETTLED_S  # None once it has its row


def watch(
    config: BatchConfig,
    should_stop: Callable[[], bool],
    on_row: Callable[[Record], None],
    on_problem: Callable[[str], None],
) -> None:
    for path in config.paths:
        if not path.is_dir():
            raise UsageError(f"{path} is not a folder, so it cannot be watched. Give the camera's folder.")
    with open_batch(config, self_test=True) as batch:
        batch.worker_pool.start()
        _Watch(config, batch, should_stop, on_row, on_problem).run()


class _Watch:
    def __init__(
        self,
        config: BatchConfig,
        batch: Batch,
        should_stop: Callable[[], bool],
        on_row: Callable[[Record], None],
        on_problem: Callable[[str], None],
    ) -> None:
        self.config, self.batch = config, batch
        self.should_stop, self.on_row, self.on_problem = should_stop, on_row, on_problem
        self.mounts = [path for path in config.paths if os.path.ismount(path)]
        self.files: dict[str, _File] = {}  # by location
        self.waiting: list[_File] = []  # newest first, since that patient is still in the chair
        self.problems: list[str] = []
        self.state = "watching"
        self.screened = self.errors = 0
        self.next_beat = 0.0

    def run(self) -> None:
        next_look, next_update, shown_size = 0.0, 0.0, -1
        try:
            while not self.should_stop():
                size = self.batch.log.path.stat().st_size
                if size != shown_size and time.monotonic() > next_update:
                    shown_size, next_update = size, _do_chore(self.batch.tables.update)
                if time.monotonic() > next_look:
                    next_look = _do_chore(self.look)
                self.beat()
                self.work()
                time.sleep(0.05)
            self.batch.tables.update()
        finally:
            self.state, self.next_beat = "stopped", 0
            self.beat()

    def look(self) -> None:
        gone = [path for path in self.config.paths if self.has_gone(path)]
        inputs = find_inputs([path for path in self.config.paths if path not in gone], self.config.out)
        # The files of a folder that has gone are remembered, so that they are not hashed again on its return.
        files = {place: file for place, file in self.files.items() if gone and file.due_after_s is None}
        for item in inputs.items:
            state, known = _state(item.source), self.files.get(item.location)
            unchanged = known and known.state == state
            files[item.location] = known if known and unchanged else _File(item, state, time.monotonic())
        waiting = (file for file in files.values() if file.due_after_s is not None)
        self.files, self.waiting = files, sorted(waiting, key=lambda file: file.state, reverse=True)

        problems = [
            f"{path} has gone, so no photo can arrive. Check the camera and its drive." for path in gone
        ]
        problems += inputs.problems
        for problem in problems:
            if problem not in self.problems:
                self.on_problem(problem)
        if problems != self.problems:
            self.next_beat = 0
        self.problems, self.state = problems, "folder_missing" if gone else "watching"

    def has_gone(self, path: Path) -> bool:
        """A drive that is unmounted leaves an empty folder behind."""
        is_readable = os.access(path, os.R_OK | os.X_OK) and path.is_dir()
        return not is_readable or (path in self.mounts and not os.path.ismount(path))

    def work(self) -> None:
        for row in self.batch.worker_pool.screen(self.due()):
            file = self.files[row["location"]]
            if (state := _state(row["source"])) != file.state:  # it was still being written
                file.state, file.still_since, file.due_after_s = state, time.monotonic(), SETTLED_S
            elif "error" in row and file.due_after_s == SETTLED_S:
                file.due_after_s = GIVE_UP_S
            else:
                file.due_after_s = None
                self.screened += 1
                self.errors += "error" in row
                self.on_row(self.batch.add(row))
            self.beat()

    def due(self) -> Iterator[Record]:
        start = time.monotonic()
        ripe = [
            file.item
            for file in self.waiting
            if file.due_after_s is not None and start >= file.still_since + file.due_after_s
        ]

        def is_over() -> bool:
            return self.should_stop() or time.monotonic() > start + _WORK_S

        for first in range(0, len(ripe), _FILES_AT_A_TIME):
            for row in self.batch.rows_to_screen(ripe[first : first + _FILES_AT_A_TIME], self.mark_done):
                yield row
                if is_over():
                    return
            if is_over():
                return

    def mark_done(self, item: Item) -> None:
        self.files[item.location].due_after_s = None

    def beat(self) -> None:
        if time.monotonic() < self.next_beat:
            return
        self.next_beat = time.monotonic() + BEAT_EVERY_S
        waiting = sum(file.due_after_s is not None for file in self.waiting)
        record = {"time": now(), "state": self.state, "pid": os.getpid(), "waiting": waiting}
        record |= {"screened": self.screened, "errors": self.errors, "problems": self.problems}
        with atomic_write(self.config.out / HEARTBEAT) as draft:
            draft.write_text(json.dumps(record) + "\n", encoding="utf-8")


def _state(source: str) -> tuple[int, ...]:
    try:
        status = os.stat(source)  # noqa: PTH116 (making a Path would double the time of a look)
    except OSError:
        return ()
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def _do_chore(chore: Callable[[], object]) -> float:
    """Gives the time at which it is next due."""
    start = time.monotonic()
    chore()
    end, (shortest, longest) = time.monotonic(), _PAUSE_S
    return end + min(max(10 * (end - start), shortest), longest)
