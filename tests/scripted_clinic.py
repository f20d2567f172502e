"""`edgeretina screen` on tiny pictures whose pixels state their result. All but the networks is real."""

import contextlib
import csv
import io
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

from drawn_results import drawn_result
from PIL import Image

from edgeretina import Screener
from edgeretina.cli import main
from edgeretina_runtime.batch import rows, run
from edgeretina_runtime.report import pictures
from edgeretina_runtime.results.result import Disease, Quality, Result

# `sick` and `urgent` have glaucoma. `damaged` is a file that cannot be decoded.
KINDS = ("healthy", "sick", "urgent", "poor", "damaged")


def photo_bytes(kind, serial):
    if kind == "damaged":
        return b"damaged %d" % serial
    file = io.BytesIO()
    Image.new("RGB", (8, 8), (KINDS.index(kind), *divmod(serial, 256))).save(file, "PNG")
    return file.getvalue()


class _UrgentResult(Result):
    def to_dict(self):
        return super().to_dict() | {"urgent": True}


@dataclass
class _ScriptedScreener:
    real: Screener
    refer: list[str] | None

    @property
    def bundle(self):
        return self.real.bundle

    def screen(self, photo, tasks, eye, **stated):
        index, high, low = photo.pixels[0, 0].tolist()
        kind, is_sought = KINDS[index], tasks is None or "diseases" in tasks
        is_found = is_sought and kind in ("sick", "urgent") and "glaucoma" in (self.refer or ["glaucoma"])
        # The patient's rule tells two failed photos apart by their probabilities.
        diseases = dict.fromkeys(
            self.bundle.manifest.labels["diseases"], Disease((256 * high + low) / 1e4, False)
        )
        diseases |= {"glaucoma": Disease(0.9, True)} if kind in ("sick", "urgent") else {}
        result = drawn_result(
            outcome="retake"
            if kind == "poor"
            else "refer"
            if is_found
            else "no_finding"
            if is_sought
            else None,
            explanation=f"It is {kind}.",
            limited_to=self.refer if is_sought else None,
            quality=Quality(0.1, ["blurred"], ["Focus."]) if kind == "poor" else Quality(0.9, [], []),
            diseases=diseases if is_sought else {},
            eye=eye,
            eye_seen=eye,
            measurements={},
        )
        return _UrgentResult(**vars(result)) if is_found and kind == "urgent" else result


@dataclass
class ScriptedClinic:
    """A project's folder, whose result folder is `out`. It also stands in for the batch's workers."""

    root: Path
    screener: Screener
    serial: int = 0
    given: list = field(default_factory=list)  # every row that a screening gave
    before_photo: object = None  # called with each blank row, to stage a race or an interruption

    @property
    def out(self):
        return self.root / "out"

    def put(self, name, kind="healthy"):
        """A new photo, with bytes that no other has."""
        self.serial += 1
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(photo_bytes(kind, self.serial))
        return self.root / name

    def write(self, name, *lines, header="image,patient,eye"):
        (self.root / name).write_text("\n".join([header, *lines]), encoding="utf-8")

    @contextlib.contextmanager
    def scripted(self):
        with (
            mock.patch.object(run, "Screener", lambda *arguments: self.screener),
            mock.patch.object(run, "WorkerPool", lambda *arguments: _Workers(self)),
            mock.patch.object(pictures, "save_pictures", lambda *arguments: {}),
            mock.patch.object(os, "fsync", lambda file: None),
        ):
            yield

    def screen(self, *arguments, cwd="."):
        """Gives the exit status, and what was printed."""
        printed = io.StringIO()
        with (
            self.scripted(),
            contextlib.chdir(self.root / cwd),
            contextlib.redirect_stdout(printed),
            contextlib.redirect_stderr(printed),
        ):
            status = main(["screen", *map(str, arguments), "--out", os.path.relpath(self.out)])
        return status, printed.getvalue()

    def rows(self, file="results.jsonl"):
        return [json.loads(line) for line in (self.out / file).read_bytes().splitlines()]

    def table(self, file, *columns):
        with (self.out / file).open(encoding="utf-8-sig", newline="") as text:
            return [tuple(line[name] for name in columns) for line in csv.DictReader(text)]

    def patients(self, *columns):
        return self.table("patients.csv", *columns or ("patient", "outcome"))


@dataclass
class _Workers:
    clinic: ScriptedClinic

    def screen(self, blank_rows):
        clinic = self.clinic
        for blank in blank_rows:
            if clinic.before_photo:
                clinic.before_photo(blank)
            row = rows.screen_row(lambda refer: _ScriptedScreener(clinic.screener, refer), blank, clinic.out)
            clinic.given.append(row)
            yield row

    def start(self):
        pass

    def close(self):
        pass
