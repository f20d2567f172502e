"""`Screener`: photos in, results out."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any

import numpy as np

from .backends import Backend, Tensors, open_backend
from .bundle import DEFAULT_BUNDLE, Bundle
from .errors import BundleError, PhotoError, UsageError
from .naming import name_outputs
from .patient import judge_patient
from .photo import Photo, PhotoSource, read_photo
from .pipeline import Pipeline
from .remote import Blueprint, map_lazily
from .result import PatientResult, Result

ORIENTATIONS = ("upright", "inverted")


class Screener:
    """Screens fundus photos with one bundle. Safe to call from several threads.

    `bundle` is a bundle's folder; by default, the one that ships. `threads` is per photo; by
    default, every core. `refer` names the diseases whose flag refers; by default, the bundle's choice.
    """

    def __init__(
        self,
        bundle: str | os.PathLike[str] | Bundle | None = None,
        backend: str | Backend = "auto",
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
        opened = open_backend(backend, self.bundle, threads) if isinstance(backend, str) else backend
        self.pipeline = Pipeline(manifest, opened)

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
        """Like `screen`, with every tensor on the way. `seconds`, if given, receives each graph's time."""
        manifest = self.bundle.manifest
        asked = list(manifest.tasks if tasks is None else [tasks] if isinstance(tasks, str) else tasks)
        if not asked:
            raise UsageError(f"No task was given. Give any of: {', '.join(manifest.tasks)}.")
        graphs = self.pipeline.plan(asked)
        decoded = read_photo(photo, manifest.working_size_px)
        inputs = self._inputs(decoded, **stated)
        is_turned = stated.get("orientation") == "inverted"
        if is_turned:
            inputs["photo"] = decoded.turned().pixels
        try:
            tensors = self.pipeline.run(graphs, inputs, seconds)
        except PhotoError as error:
            raise PhotoError(f"{decoded.source} {error}") from None
        try:
            return name_outputs(
                tensors, decoded, asked, manifest, self.backend, self.bundle.sha256, is_turned
            ), tensors
        except (LookupError, TypeError, ValueError) as error:
            raise BundleError(
                f"The bundle's outputs do not fit its manifest: {error!r}. Copy or export the bundle again."
            ) from error

    def screen_patient(
        self,
        left: PhotoSource | Sequence[PhotoSource] | None = None,
        right: PhotoSource | Sequence[PhotoSource] | None = None,
        *,
        orientation: str = "upright",
    ) -> PatientResult:
        """Screen a patient from a photo, a list of photos or None for each eye.

        Any `refer` wins. Clearing takes a cleared photo of each eye.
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
            judged.outcome, judged.diseases, deciding.get("left"), deciding.get("right"), photos
        )

    def screen_many(
        self,
        photos: Iterable[PhotoSource],
        tasks: Iterable[str] | None = None,
        executor: Executor | None = None,
        ahead: int = 64,
    ) -> Iterator[Result | PhotoError]:
        """Lazily and in order, a result or a `PhotoError` for each photo.

        With an `executor`, its workers do the screening, and up to `ahead` photos are with them at a time.
        """
        if isinstance(photos, str | bytes | os.PathLike):
            raise UsageError("screen_many takes a list of photos. For one, call `screen`.")
        asked = tasks if tasks is None or isinstance(tasks, str) else list(tasks)
        if executor is None:
            return (_result_or_error(self, photo, asked) for photo in photos)
        worker = self if isinstance(executor, ThreadPoolExecutor) else self.blueprint()
        # A camera reuses its buffer for the next frame.
        calls = (
            (worker, photo.copy() if isinstance(photo, np.ndarray) else photo, asked) for photo in photos
        )
        return map_lazily(executor, _result_or_error, calls, ahead)

    def blueprint(self) -> Blueprint:
        if self.bundle.folder is None:
            raise UsageError("Other processes cannot open a bundle that is only in memory. Save it first.")
        folder = None if self.bundle.folder == DEFAULT_BUNDLE else self.bundle.folder.resolve()
        return Blueprint(folder, self.bundle.sha256, self.backend, self._refer)

    def close(self) -> None:
        """Free the loaded graphs, and the GPU's memory."""
        self.pipeline.close()

    def __enter__(self) -> Screener:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def stated_inputs(self, eye: str | None, orientation: str, microns_per_px: float | None) -> Tensors:
        """What the caller says of a photo, checked, as the graphs take it."""
        eyes = self.bundle.manifest.labels["eyes"]
        if eye not in eyes:
            raise UsageError(f"eye is {eye!r}. Give 'left', 'right' or None.")
        if orientation not in ORIENTATIONS:
            raise UsageError(f"orientation is {orientation!r}. Give one of: {', '.join(ORIENTATIONS)}.")
        stated = {
            "stated_eye": eyes.index(eye),
            "microns_per_px": scale_input(microns_per_px),
            **self._settings,
        }
        return {name: np.asarray(value, np.float32) for name, value in stated.items()}

    def _inputs(
        self,
        photo: Photo,
        eye: str | None = None,
        orientation: str = "upright",
        microns_per_px: float | None = None,
    ) -> Tensors:
        scale = photo.microns_per_px if microns_per_px is None else microns_per_px
        size = np.array([photo.width, photo.height], np.float32)
        stated = self.stated_inputs(eye or photo.eye, orientation, scale)
        return {"photo": photo.pixels, "photo_size": size, **stated}


def scale_input(microns_per_px: float | None) -> float:
    if microns_per_px is not None and not 0 < microns_per_px < math.inf:
        raise UsageError(f"microns_per_px is {microns_per_px}. Give a number above 0, or None.")
    return microns_per_px or 0


def _listed(given: Any) -> Sequence[PhotoSource]:
    return given if isinstance(given, list | tuple) else [] if given is None else [given]


def _result_or_error(
    worker: Screener | Blueprint, photo: PhotoSource, tasks: Iterable[str] | None
) -> Result | PhotoError:
    try:
        return (worker.build() if isinstance(worker, Blueprint) else worker).screen(photo, tasks)
    except PhotoError as error:
        return error


def refers_setting(classes: Sequence[str], refer: Iterable[str]) -> list[float]:
    """1 for each class whose flag refers, else 0."""
    diseases = [name for name in classes if name != "normal"]
    chosen = {refer} if isinstance(refer, str) else set(refer)
    if not chosen or not chosen <= set(diseases):
        raise UsageError(f"refer is {sorted(chosen)}. Give one or more of: {', '.join(diseases)}.")
    return [float(name in chosen) for name in classes]
