"""`Screener`: photos in, results out."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .. import hardware
from ..backends.choose import BACKENDS, BackendChoice, open_backend
from ..backends.interface import Backend, Tensors
from ..bundle.folder import DEFAULT_BUNDLE, Bundle
from ..bundle.pipeline import Pipeline
from ..errors import BundleError, PhotoError, UsageError
from ..photo import PhotoSource
from ..results.examine import Stated, examine
from ..results.patient import judge_patient
from ..results.result import PatientResult, Result
from .workers import map_lazily, pack_backend, unpack_backend


class Screener:
    """Screens fundus photos with one bundle. Safe to call from several threads.

    `bundle` is a bundle's folder; by default, the one that ships. `threads` is per photo; by
    default, every core. `refer` names the diseases whose flag refers; by default, the bundle's choice.
    """

    def __init__(
        self,
        bundle: str | os.PathLike[str] | Bundle | None = None,
        backend: BackendChoice = "auto",
        threads: int | None = None,
        refer: Iterable[str] | None = None,
    ) -> None:
        self.bundle = bundle if isinstance(bundle, Bundle) else Bundle.open(bundle)
        manifest = self.bundle.manifest
        self._refer = None if refer is None else (refer,) if isinstance(refer, str) else tuple(refer)
        self._settings = (
            {}
            if self._refer is None
            else {"refers": refers_setting(manifest.labels["diseases"], self._refer)}
        )
        self._backend_choice = backend
        # A backend of the user's own has been given all the threads.
        side_by_side = backend in BACKENDS and (threads or hardware.cores() or 1) > 1
        self.pipeline = Pipeline(
            self.bundle, open_backend(backend, self.bundle, threads, self._prove), side_by_side
        )

    @property
    def backend(self) -> str:
        return self.pipeline.backend.name

    def screen(
        self,
        photo: PhotoSource,
        tasks: Iterable[str] | None = None,
        *,
        eye: str | None = None,
        orientation: str = "upright",
        microns_per_px: float | None = None,
    ) -> Result:
        """Screen a path, a file's bytes, a PIL image or an RGB array. Raises `PhotoError`.

        `tasks` limits the work to any of quality, diseases, vessels, landmarks and measurements.
        `eye` is "left" or "right". `orientation` is "inverted" for a photo turned 180 degrees, as
        a clip-on lens gives it. `microns_per_px` is the scale on the retina.
        """
        return self.trace(photo, tasks, eye=eye, orientation=orientation, microns_per_px=microns_per_px)[0]

    def trace(
        self,
        photo: PhotoSource,
        tasks: Iterable[str] | None = None,
        seconds: dict[str, float] | None = None,
        **stated: Any,
    ) -> tuple[Result, Tensors]:
        """Like `screen`, but also returns every tensor. `seconds`, if given, receives each graph's time."""
        return examine(self.pipeline, photo, tasks, Stated(**stated, settings=self._settings), seconds)

    def screen_patient(
        self,
        left: PhotoSource | Sequence[PhotoSource] | None = None,
        right: PhotoSource | Sequence[PhotoSource] | None = None,
        *,
        orientation: str = "upright",
    ) -> PatientResult:
        """Screen a patient from a photo, a list of photos or None for each eye.

        Any `refer` refers the patient, as does an eye that fails in two different photos and passes in
        none. `no_finding` needs a cleared photo of each eye.
        """
        photos = [
            self.screen(photo, eye=eye, orientation=orientation)
            for eye, given in (("left", left), ("right", right))
            for photo in _listed(given)
        ]
        if not photos:
            raise UsageError("No photo was given. Give at least one, as `left` or `right`.")
        judged = judge_patient(
            self.pipeline, [photo.to_dict() for photo in photos], [photo.eye for photo in photos]
        )
        deciding = {eye: photos[index] for eye, index in judged.deciding.items()}
        return PatientResult(
            judged.outcome,
            judged.diseases,
            deciding.get("left"),
            deciding.get("right"),
            photos,
            judged.explanation,
        )

    def screen_many(
        self,
        photos: Iterable[PhotoSource],
        tasks: Iterable[str] | None = None,
        executor: Executor | None = None,
        ahead: int = 64,
    ) -> Iterator[Result | PhotoError]:
        """Yields a result or a `PhotoError` for each photo, in order, as they are asked for.

        With an `executor`, its workers do the screening, and up to `ahead` photos are with them at a time.
        """
        if isinstance(photos, str | bytes | os.PathLike):
            raise UsageError("screen_many takes a list of photos. For one, call `screen`.")
        asked = tasks if tasks is None or isinstance(tasks, str) else list(tasks)
        if executor is None:
            return (_result_or_error(self, photo, asked) for photo in photos)
        worker = self if isinstance(executor, ThreadPoolExecutor) else self.config()
        # A camera reuses its buffer for the next frame.
        calls = (
            (worker, photo.copy() if isinstance(photo, np.ndarray) else photo, asked) for photo in photos
        )
        return map_lazily(executor, _result_or_error, calls, ahead)

    def config(self, backend: BackendChoice | None = None) -> ScreenerConfig:
        """Describes this screener for worker processes. They use its backend unless another is given."""
        if self.bundle.folder is None:
            raise UsageError("Other processes cannot open a bundle that is only in memory. Save it first.")
        folder = None if self.bundle.folder == DEFAULT_BUNDLE else self.bundle.folder.resolve()
        # "auto" has chosen by now, and every worker must take the same.
        choice = backend or (self.backend if self._backend_choice == "auto" else self._backend_choice)
        return ScreenerConfig(folder, self.bundle.sha256, pack_backend(choice, self.bundle), self._refer)

    def close(self) -> None:
        """Free the loaded graphs, and the GPU's memory."""
        self.pipeline.close()

    def __enter__(self) -> Screener:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _prove(self, backend: Backend) -> None:
        from ..parity.golden import require_golden

        require_golden(self.bundle, backend)


@dataclass(frozen=True)
class ScreenerConfig:
    """All that another process needs to make the same screener, on one thread."""

    folder: Path | None  # None for the bundle that ships, which may lie elsewhere on another machine
    sha256: str
    backend: bytes  # from `pack_backend`
    refer: tuple[str, ...] | None

    def build(self) -> Screener:
        return _build(self)


@functools.lru_cache(maxsize=4)
def _build(config: ScreenerConfig) -> Screener:
    bundle = Bundle.open(config.folder)
    if bundle.sha256 != config.sha256:
        raise BundleError(
            f"A worker found another bundle in {bundle.folder} than the one that the run began with. "
            "Give every worker the same bundle, and start again."
        )
    return Screener(bundle, unpack_backend(config.backend, bundle), 1, config.refer)


def _listed(given: Any) -> Sequence[PhotoSource]:
    return given if isinstance(given, list | tuple) else [] if given is None else [given]


def _result_or_error(
    worker: Screener | ScreenerConfig, photo: PhotoSource, tasks: Iterable[str] | None
) -> Result | PhotoError:
    try:
        return (worker.build() if isinstance(worker, ScreenerConfig) else worker).screen(photo, tasks)
    except PhotoError as error:
        return error


def refers_setting(classes: Sequence[str], refer: Iterable[str]) -> list[float]:
    """Builds the setting `refers`: 1 for each class whose flag refers, and 0 for the others."""
    diseases = [name for name in classes if name != "normal"]
    chosen = {refer} if isinstance(refer, str) else set(refer)
    if not chosen or not chosen <= set(diseases):
        raise UsageError(f"refer is {sorted(chosen)}. Give one or more of: {', '.join(diseases)}.")
    return [float(name in chosen) for name in classes]
