import csv
import io
import json
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from PIL import Image, ImageOps
from sample_photo import demo_photo


@dataclass
class Clinic:
    """A working folder with `photos` in it, and the command that screens into `out`."""

    root: Path
    jpegs: dict[str, bytes]

    @property
    def out(self):
        return self.root / "out"

    def put(self, name, content="left"):
        path = self.root / "photos" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.jpegs.get(content, content))
        return path

    def start(self, *arguments, **options):
        command = [sys.executable, "-m", "edgeretina", "screen", "--out", "out", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(command, cwd=self.root, start_new_session=True, **pipes | options)

    def screen(self, *arguments, status=0, **options):
        process = self.start(*arguments, **options)
        printed = process.communicate(timeout=3600)[0]
        assert process.returncode == status, printed
        assert "Traceback" not in printed
        return printed

    def rows(self, file="results.jsonl"):
        path = self.out / file
        lines = path.read_bytes().splitlines(keepends=True) if path.exists() else []
        return [json.loads(line) for line in lines if line.endswith(b"\n")]

    def table(self, file):
        with (self.out / file).open(encoding="utf-8-sig", newline="") as text:
            return list(csv.DictReader(text))

    def until(self, condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.02)


@pytest.fixture(scope="session")
def jpegs():
    def encode(picture):
        file = io.BytesIO()
        picture.save(file, "JPEG", quality=92)
        return file.getvalue()

    left = Image.open(demo_photo()).resize((700, 700), Image.Resampling.LANCZOS)
    pictures = {"left": left, "right": ImageOps.mirror(left), "blank": Image.new("RGB", (500, 500), "white")}
    return {name: encode(picture) for name, picture in pictures.items()}


@pytest.fixture
def clinic(tmp_path, jpegs):
    return Clinic(tmp_path, jpegs)
