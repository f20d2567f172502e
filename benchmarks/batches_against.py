"""`edgeretina screen` here and in another checkout, in turn, on the camera files.

Both use the other checkout's bundle, so that the difference is the code's and not the networks'.
"""

import argparse
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from harness import DATA

HERE = Path(__file__).resolve().parents[1]


def time_screen(checkout: Path, *arguments: object) -> tuple[float, float]:
    """Seconds on the clock, and of CPU in all its processes."""
    command = [sys.executable, "-m", "edgeretina", "screen", "--backend", "onnxruntime", *map(str, arguments)]
    paths = os.pathsep.join([str(checkout), str(checkout / "runtime")])
    start, cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(
        command, cwd=checkout, env=os.environ | {"PYTHONPATH": paths}, check=True, capture_output=True
    )
    return time.perf_counter() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--copies", type=int, default=6, help="of the 20 files")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    other = options.checkout.resolve()
    bundle = other / "runtime" / "edgeretina_runtime" / "default_bundle"
    timings = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "photos")
        for copy in range(options.copies):
            shutil.copytree(DATA / "cameras", folder / str(copy), copy_function=shutil.copyfile)
        photos = len(list(folder.glob("*/*")))
        for _ in range(options.repeats):
            for name, checkout in ((other.name, other), ("here", HERE)):
                out = tempfile.mkdtemp(dir=scratch)
                for run in ("first run", "second run"):
                    arguments = (folder, "--out", out, "--bundle", bundle, "--jobs", options.jobs)
                    timings[run, name].append(time_screen(checkout, *arguments))
    print(f"Medians for each of {photos} photos:\n| | ms | ms of CPU |\n| --- | --- | --- |")
    for (run, name), seconds in sorted(timings.items()):
        clock, cpu = (1000 * statistics.median(each) / photos for each in zip(*seconds, strict=True))
        print(f"| {run}, {name} | {clock:.1f} | {cpu:.1f} |")


if __name__ == "__main__":
    main()
