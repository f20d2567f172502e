"""The folder of engines. Building one takes minutes on a Jetson, and it suits only that device.

NAME-KEY.engine   TensorRT's plan, as it is. KEY is a hash of what it was built from and for.
NAME-KEY.json     the same in words, and the plan's SHA-256
STAMP.passed      these plans passed this bundle's golden case, on this GPU and driver
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import platform
from collections.abc import Iterator, Mapping
from pathlib import Path

from ...atomic_write import atomic_write
from ...errors import BackendError, UsageError
from ..interface import MANIFEST, SEAL, Graph, GraphFiles, weights_file
from .cuda import Device
from .library import Library

FORMAT_VERSION = 1  # part of the key, so raise it also when the build's settings change
FOLDER_VARIABLE = "EDGERETINA_ENGINES"


def default_folder() -> Path:
    if chosen := os.environ.get(FOLDER_VARIABLE):
        return Path(chosen).resolve()
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "edgeretina/engines").expanduser().resolve()


class EngineCache:
    def __init__(
        self, folder: Path | None, bundle: GraphFiles, library: Library, device: Device | None
    ) -> None:
        self.folder = default_folder() if folder is None else folder.resolve()
        # An engine holds GPU code. Bundles are passed around, and loading one must run none of its own.
        for place in (self.folder, *self.folder.parents):
            if all(os.path.exists(place / name) for name in (MANIFEST, SEAL)):  # noqa: PTH110 (never raises)
                raise UsageError(
                    f"{self.folder} is in a bundle, where engines are not kept. Give another folder."
                )
        self._bundle, self._device = bundle, device
        self._built_for = {
            "format_version": FORMAT_VERSION,
            "platform": f"{platform.system()} {platform.machine()}",
            "tensorrt": library.version,
            "gpu": device.description if device and not library.builds_for_any_gpu else "any",
        }

    def path(self, graph: Graph) -> Path:
        # The name comes from the bundle's manifest, so it must not be able to point outside the folder.
        name = "".join(letter if letter.isalnum() else "_" for letter in graph.name[:64])
        return self.folder / f"{name}-{_digest(self._key(graph))}.engine"

    def read(self, graph: Graph) -> bytes | None:
        """Returns the plan, or None if it is missing or damaged. TensorRT does not check a plan itself."""
        path = self.path(graph)
        try:
            plan = path.read_bytes()
            return plan if path.with_suffix(".json").read_bytes() == self._record(graph, plan) else None
        except OSError:
            return None

    def write(self, graph: Graph, plan: bytes) -> None:
        self._write(self.path(graph), plan)
        self._write(self.path(graph).with_suffix(".json"), self._record(graph, plan))

    def discard(self, graph: Graph) -> None:
        self.path(graph).with_suffix(".json").unlink(missing_ok=True)
        self.path(graph).unlink(missing_ok=True)

    def has_passed(self, plans: Mapping[str, bytes]) -> bool:
        # A bundle that is not saved has no hash, so nothing says that its golden case is the same.
        return bool(self._bundle.sha256) and self._stamp(plans).is_file()

    def mark_passed(self, plans: Mapping[str, bytes]) -> None:
        self._write(self._stamp(plans), b"")

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Locks the folder. Two builds at once would spoil each other's timings, and may exhaust memory."""
        from filelock import FileLock

        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self.folder / "build.lock"):
                yield
        except OSError as error:
            raise BackendError(
                f"Engines cannot be written to {self.folder}: {error.strerror}. "
                f"Set {FOLDER_VARIABLE} to a folder that can hold them."
            ) from error

    def _key(self, graph: Graph) -> dict[str, object]:
        digest = hashlib.sha256(self._bundle.files[graph.file])
        digest.update(self._bundle.files.get(weights_file(graph.file), b""))
        return {**self._built_for, "model_sha256": digest.hexdigest()}

    def _record(self, graph: Graph, plan: bytes) -> bytes:
        record = {**self._key(graph), "engine_sha256": hashlib.sha256(plan).hexdigest()}
        return json.dumps(record, indent=1).encode() + b"\n"

    def _stamp(self, plans: Mapping[str, bytes]) -> Path:
        assert self._device is not None
        hashes = {name: hashlib.sha256(plan).hexdigest() for name, plan in plans.items()}
        checked = [self._bundle.sha256, hashes, self._device.description, self._device.driver_version]
        return self.folder / f"{_digest(checked)}.passed"

    def _write(self, path: Path, content: bytes) -> None:
        with atomic_write(path) as draft:
            draft.write_bytes(content)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]
