"""A batch: the photos that have no current row go to the workers, and their rows to the log."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tqdm import tqdm

from ..backends.choose import check_backend
from ..bundle.pipeline import Pipeline
from ..errors import PhotoError, UsageError
from ..hardware import cores
from ..photo.video import camera_number
from ..results.examine import Stated
from ..screening.screener import Screener
from . import format1
from .best_frames import DEFAULT_SECONDS, MAX_SECONDS, photograph
from .folder import check_kind, claim, write_mark
from .identity import Identity, new_id
from .inputs import Inputs, Item, find_inputs, no_photos
from .log import ResultLog
from .matching import match_photos
from .replacement import continue_row, is_up_to_date, relocated, rows_to_unlist, successor
from .rows import Options, Record, blank_row, photo_sha256
from .tables import Summary, Tables
from .worker_pool import WorkerPool


@dataclass(frozen=True)
class BatchConfig:
    """What to screen, how, and into which folder."""

    paths: Sequence[Path]
    out: Path
    options: Options = field(default_factory=Options)
    bundle: Path | None = None
    backend: str = "auto"
    jobs: int | None = None  # by default, one for each core
    kind: str = "fundus"  # of photo, which the bundle must be for
    seconds: float | None = None  # for which each camera among `paths` is filmed


@dataclass
class BatchResult:
    """What one run did."""

    inputs: Inputs
    screened: int = 0
    unchanged: int = 0
    kept_referrals: int = 0  # photos that were referred before, and that this run would not have referred
    moved_referrals: list[str] = field(default_factory=list)  # a sentence for each
    errors: list[str] = field(default_factory=list)
    summary: Summary = field(default_factory=Summary)


class Batch:
    """An open result folder, and the workers that fill it. `pipeline` runs only the `patient` graph."""

    def __init__(self, out: Path, options: Options, pipeline: Pipeline, worker_pool: WorkerPool) -> None:
        self.options, self.pipeline, self.worker_pool = options, pipeline, worker_pool
        self.log = ResultLog(out)
        self.tables = Tables(self.log, pipeline)
        self.moved_referrals: list[str] = []
        self._folder_location = os.path.realpath(out)

    def rows_to_screen(self, items: Sequence[Item], on_unchanged: Callable[[Item], None]) -> Iterator[Record]:
        """A blank row for each photo that needs screening. Rows that moved or were dropped are amended."""
        # This also stops the run at a bad cell now, and not after hours.
        photos = [Identity.of(self._blank_row(item)) for item in items]
        if self.log.lines:
            hashing = tqdm(items, "Checking", unit="photo", disable=None, delay=2, leave=False)
            hashes = (photo_sha256(item.source) for item in hashing)
            photos = [replace(photo, sha256=each) for each, photo in zip(hashes, photos, strict=True)]
        matches = match_photos(photos, self.log.identities())
        # Before any screening, so that a run which is cut short leaves no outdated clearance.
        for dropped in list(rows_to_unlist(matches, self.log.identities())):
            self.log.append(self.log.read(dropped.photo_id) | {"unlisted": True})

        new_ids: set[str] = set()
        for item, match in zip(items, matches, strict=True):
            blank = self._blank_row(item) | {"photo_sha256": match.photo.sha256}
            if item.listing:
                blank["manifest_id"] = match.photo.manifest_id
            if match.is_overwritten:
                blank["error"] = (
                    f"{item.source} has been overwritten with a photo that is listed for another patient or "
                    f"visit, so it is not used for patient {match.photo.patient}. Give it a name of its own."
                )
            known = [row.photo_id for row in match.rows if row.photo_id in self.log.lines]
            if not known:
                new_ids.add(photo_id := new_id(item.location, self.log.lines, new_ids))
                yield blank | {"photo_id": photo_id}
            elif due := [row for photo_id in known if (row := self._screen_again(photo_id, blank))]:
                yield from due
            else:
                on_unchanged(item)

    def add(self, row: Record) -> Record:
        """Log a worker's row, unless the photo has a better one. Gives the row as it was logged."""
        if row["photo_id"] not in self.log.lines:
            self.log.append(row)
            return row
        earlier = self.log.read(row["photo_id"])
        if "error" not in earlier and row["photo_sha256"] not in (None, earlier["photo_sha256"]):
            # The file was overwritten since it was hashed. This is another photo, and perhaps someone else's.
            unlisted = {"unlisted": True} if "manifest" in row else {}
            return self.add(row | unlisted | {"photo_id": new_id(row["location"], self.log.lines)})
        if kept := successor(earlier, row):
            self.log.append(kept)
            was, now = Identity.of(earlier).listed_patient, kept.get("patient")
            if earlier.get("outcome") == "refer" and was not in (None, now):
                self.moved_referrals.append(
                    f"{row['source']} referred patient {was}, and is now listed for patient {now}. "
                    "The referral has moved with it, so check whose photo it is."
                )
        return kept or row

    def _blank_row(self, item: Item) -> Record:
        return blank_row(item, self.options, self.pipeline.bundle.sha256, self._folder_location)

    def _screen_again(self, photo_id: str, blank: Record) -> Record | None:
        earlier = self.log.read(photo_id)
        blank = continue_row(earlier, blank, self.pipeline.manifest.tasks)
        if (moved := relocated(earlier, blank)) != earlier:
            self.log.append(moved)
        has_files = all((self.log.out / file).exists() for file in earlier.get("files", {}).values())
        return None if has_files and is_up_to_date(earlier, blank) else blank


@contextlib.contextmanager
def open_batch(config: BatchConfig, self_test: bool = False) -> Iterator[Batch]:
    options, out = config.options, config.out
    if config.jobs is not None and config.jobs < 1:
        raise UsageError(f"jobs is {config.jobs}. Give 1 or more.")
    check_backend(config.backend)
    screener = Screener(config.bundle, "onnxruntime", 1, options.refer)
    screener.bundle.require_kind(config.kind)
    screener.pipeline.plan(options.tasks or ())
    Stated(options.eye, options.orientation, options.microns_per_px)
    worker_pool = WorkerPool(screener.config(config.backend), out, config.jobs or cores() or 1, self_test)
    with claim(out, config.kind) as version, contextlib.closing(worker_pool):
        if version == 1:
            check_kind(out, format1.photo_kind(out), config.kind)
            format1.migrate(out, config.paths)
            write_mark(out, config.kind)
        yield Batch(out, options, screener.pipeline, worker_pool)


def run_batch(config: BatchConfig, on_advice: Callable[[str], None] | None = None) -> BatchResult:
    """`on_advice` hears the viewfinder's advice while a camera is filmed."""
    numbers = {path: camera_number(path) for path in config.paths}
    cameras = [number for number in numbers.values() if number is not None]
    seconds = DEFAULT_SECONDS if config.seconds is None else config.seconds
    if not 0 < seconds <= MAX_SECONDS:
        raise UsageError(f"seconds is {seconds:g}. Give a time over 0, and up to {MAX_SECONDS:g}.")
    result = BatchResult(find_inputs([path for path in config.paths if numbers[path] is None], config.out))
    items = result.inputs.items
    if not items and not cameras:
        raise no_photos(result.inputs)
    with contextlib.ExitStack() as stack:
        batch = stack.enter_context(open_batch(config))
        for camera in cameras:
            try:
                screener = Screener(batch.pipeline.bundle, "onnxruntime", 1)
                saved = photograph(
                    camera, seconds, config.options.orientation, screener, config.out, on_advice
                )
                items += find_inputs([saved]).items
            except PhotoError as error:
                result.inputs.problems.append(str(error))
        if not items:
            result.summary = batch.tables.update()
            return result
        progress = stack.enter_context(tqdm(total=len(items), unit="photo", disable=None, delay=1))

        def count_unchanged(item: Item) -> None:
            result.unchanged += 1
            progress.update()

        try:
            for row in map(batch.add, batch.worker_pool.screen(batch.rows_to_screen(items, count_unchanged))):
                if "error" in row:
                    result.errors.append(row["error"])
                result.screened += "error" not in row
                result.kept_referrals += "earlier_referral" in row
                progress.update()
        except BaseException:
            # Or the tables would go on showing rows that this run has replaced.
            with contextlib.suppress(OSError):
                (log := ResultLog(config.out)).compact()
                Tables(log, batch.pipeline).update()
            raise
        batch.log.compact()
        result.summary, result.moved_referrals = batch.tables.update(), batch.moved_referrals
    return result
