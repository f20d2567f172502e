"""A batch: the photos that have no current row go to the workers, and their rows to the log."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tqdm import tqdm

from ..backends.choose import check_backend
from ..errors import UsageError
from ..hardware import cores
from ..results.examine import Stated
from ..screening.screener import Screener
from .folder import claim
from .inputs import Inputs, Item, find_inputs, no_photos
from .log import ResultLog
from .rows import Options, Record, heading
from .tables import Summary, publish
from .worker_pool import WorkerPool


@dataclass(frozen=True)
class Plan:
    paths: Sequence[Path]
    out: Path
    options: Options = field(default_factory=Options)
    bundle: Path | None = None
    backend: str = "auto"
    jobs: int | None = None  # by default, one for each core
    kind: str = "fundus"  # of photo, which the bundle must be for


@dataclass(frozen=True)
class Batch:
    """An open result folder, and the workers that fill it."""

    options: Options
    judge: Screener  # checks the options and judges patients; only the workers screen
    log: ResultLog
    worker_pool: WorkerPool

    def heading(self, item: Item) -> Record:
        return heading(item, self.options, self.judge.bundle.sha256)

    def publish(self) -> Summary:
        return publish(self.log, self.judge.pipeline)


@dataclass
class Tally:
    """What one run did."""

    inputs: Inputs
    unchanged: int = 0
    errors: list[str] = field(default_factory=list)
    summary: Summary = field(default_factory=Summary)


@contextlib.contextmanager
def open_batch(plan: Plan, self_test: bool = False) -> Iterator[Batch]:
    options = plan.options
    if plan.jobs is not None and plan.jobs < 1:
        raise UsageError(f"jobs is {plan.jobs}. Give 1 or more.")
    check_backend(plan.backend)
    judge = Screener(plan.bundle, "onnxruntime", 1, options.refer)
    judge.bundle.require_kind(plan.kind)
    judge.pipeline.plan(options.tasks or ())
    Stated(options.eye, options.orientation, options.microns_per_px)
    config = judge.config(plan.backend)
    worker_pool = WorkerPool(config, plan.out, plan.jobs or cores() or 1, self_test)
    with claim(plan.out), contextlib.closing(worker_pool):
        yield Batch(options, judge, ResultLog(plan.out), worker_pool)


def run_batch(plan: Plan) -> Tally:
    tally = Tally(find_inputs(plan.paths, plan.out))
    items = tally.inputs.items
    if not items:
        raise no_photos(tally.inputs)
    with open_batch(plan) as batch, tqdm(total=len(items), unit="photo", disable=None, delay=1) as progress:
        for item in items:
            if item.listing:
                batch.heading(item)  # a bad cell stops the run now, and not after hours

        def due() -> Iterator[Record]:
            for row in map(batch.heading, items):
                if batch.log.is_done(row):
                    tally.unchanged += 1
                    progress.update()
                else:
                    yield row

        try:
            for row in batch.worker_pool.screen(due()):
                batch.log.add(row)
                if "error" in row:
                    tally.errors.append(row["error"])
                progress.update()
        except BaseException:
            # Or the tables would go on showing rows that this run has replaced.
            with contextlib.suppress(OSError):
                publish(ResultLog(plan.out), batch.judge.pipeline)
            raise
        tally.summary = batch.publish()
    return tally
