"""What the pictures cost beside a screening, and what the tables and the report cost as a folder grows."""

import io
import itertools
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import DEMO_PHOTO, alternate, print_table

import cv2
from PIL import Image

from edgeretina import Screener
from edgeretina_runtime.report.pictures import save_pictures

SCREEN = [sys.executable, "-m", "edgeretina", "screen", "--jobs", "1"]
NEW_PHOTOS = 7


def time_pictures(out: Path) -> None:
    cv2.setNumThreads(1)
    screener, stems, calls = Screener(threads=1), map(str, itertools.count()), {}
    for megapixels in (1, 12):
        photo = io.BytesIO()
        side = round(1000 * megapixels**0.5)
        Image.open(DEMO_PHOTO).resize((side, side)).save(photo, "JPEG", quality=90)
        result = screener.screen(photo.getvalue())
        calls[f"screen, {megapixels} MP"] = partial(screener.screen, photo.getvalue())
        for name, masks in (("pictures", False), ("pictures and masks", True)):
            calls[f"{name}, {megapixels} MP"] = lambda result=result, masks=masks: save_pictures(
                result, out, next(stems), masks
            )
    print_table(alternate(calls, 15))


def seconds_until(condition: Callable[[], bool]) -> float:
    start = time.perf_counter()
    while not condition():
        time.sleep(0.1)
    return time.perf_counter() - start


def time_watch(root: Path, rows: int) -> None:
    """The folder's rows are copies of the demo photo's row, each with a photo and a sheet of its own."""
    camera, out = root / "camera", root / "out"
    camera.mkdir(parents=True)
    subprocess.run([*SCREEN, DEMO_PHOTO, "--out", out], check=True, capture_output=True)
    row = json.loads((out / "results.jsonl").read_text())
    with (out / "results.jsonl").open("w") as file:
        for number in range(rows):
            own = dict.fromkeys(("photo_id", "photo_sha256", "source", "location"), f"{number:016}")
            print(json.dumps(row | own), file=file)

    def is_shown(name: str) -> bool:
        with (out / "results.csv").open("rb") as table:
            table.seek(-20_000, io.SEEK_END)
            return name.encode() in table.read() and name.encode() in (out / "report.html").read_bytes()

    def start_watch() -> tuple[subprocess.Popen[bytes], float]:
        (heartbeat := out / "heartbeat.json").unlink(missing_ok=True)
        watcher = subprocess.Popen([*SCREEN, camera, "--out", out, "--watch"], stdout=subprocess.DEVNULL)
        return watcher, seconds_until(lambda: heartbeat.exists() or watcher.poll() is not None)

    watcher, first_start = start_watch()
    watcher.terminate()
    watcher.wait()
    watcher, restart = start_watch()
    delays = []
    with watcher:
        for number in range(NEW_PHOTOS):
            shutil.copyfile(DEMO_PHOTO, camera / f"new-{number}.jpg")
            delays.append(seconds_until(partial(is_shown, f"new-{number}.jpg")))
        watcher.terminate()
    print(f"| {rows} | {first_start:.1f} | {restart:.1f} | {min(delays):.1f} to {max(delays):.1f} |")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        time_pictures(Path(scratch, "pictures"))
        print("\n| Rows | Writing every table and sheet, s | Restart, s | A new photo's row and sheet, s |")
        print("| --- | --- | --- | --- |")
        for rows in (5_000, 50_000):
            time_watch(Path(scratch, str(rows)), rows)


if __name__ == "__main__":
    main()
