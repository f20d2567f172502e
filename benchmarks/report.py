"""What the pictures cost beside a screening, and what the tables and the report cost as a folder grows."""

import argparse
import hashlib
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
import psutil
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


def seconds_until(condition: Callable[[], bool], watcher: psutil.Popen) -> float:
    start = time.perf_counter()
    while not condition():
        if watcher.poll() is not None:
            sys.exit("The watch has ended.")
        time.sleep(0.1)
    return time.perf_counter() - start


def cpu_seconds(process: psutil.Popen) -> float:
    return sum(process.cpu_times()[:2])


def fill(camera: Path, out: Path, rows: int) -> None:
    """Each row is a copy of the demo photo's, with its own sheet, and a small file in `camera`."""
    subprocess.run([*SCREEN, DEMO_PHOTO, "--out", out], check=True, capture_output=True)
    row = json.loads((out / "results.jsonl").read_text())
    with (out / "results.jsonl").open("w") as file:
        for number in range(rows):
            photo, content = camera / str(number // 1000) / f"{number}.jpg", b"%d" % number
            photo.parent.mkdir(parents=True, exist_ok=True)
            photo.write_bytes(content)
            own = {"photo_id": f"{number:016}", "photo_sha256": hashlib.sha256(content).hexdigest()}
            print(json.dumps(row | own | {"source": str(photo), "location": str(photo)}), file=file)


def time_watch(root: Path, rows: int) -> None:
    """The first new photos come while the watch is still checking the old ones, as after a restart."""
    camera, out = root / "camera", root / "out"
    fill(camera, out, rows)

    def is_shown(name: str) -> bool:
        with (out / "results.csv").open("rb") as table:
            table.seek(-20_000, io.SEEK_END)
            return name.encode() in table.read() and name.encode() in (out / "report.html").read_bytes()

    def start_watch() -> tuple[psutil.Popen, str]:
        (heartbeat := out / "heartbeat.json").unlink(missing_ok=True)
        watcher = psutil.Popen([*SCREEN, camera, "--out", out, "--watch"], stdout=subprocess.DEVNULL)
        seconds = seconds_until(heartbeat.exists, watcher)
        return watcher, f"{seconds:.1f} ({cpu_seconds(watcher):.1f})"

    watcher, first_start = start_watch()
    watcher.terminate()
    watcher.wait()
    watcher, restart = start_watch()
    delays, costs = [], []
    with watcher:
        for number in range(NEW_PHOTOS):
            before = cpu_seconds(watcher)
            shutil.copyfile(DEMO_PHOTO, camera / f"new-{number}.jpg")
            delays.append(seconds_until(partial(is_shown, f"new-{number}.jpg"), watcher))
            costs.append(cpu_seconds(watcher) - before)
        megabytes = watcher.memory_info().rss / 1e6
        watcher.terminate()
    delay = f"{min(delays):.1f} to {max(delays):.1f} ({min(costs):.1f} to {max(costs):.1f})"
    print(f"| {rows} | {first_start} | {restart} | {delay} | {megabytes:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[5_000, 50_000])
    sizes = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as scratch:
        time_pictures(Path(scratch, "pictures"))
        print("\nWatch mode, in seconds. The CPU time of its main process is in brackets.")
        print("| Rows | Writing every table and sheet | Restart | A new photo's row and sheet | MB |")
        print("| --- | --- | --- | --- | --- |")
        for rows in sizes:
            time_watch(Path(scratch, str(rows)).resolve(), rows)


if __name__ == "__main__":
    main()
