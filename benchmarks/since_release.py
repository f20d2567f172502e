"""A screening's time over an earlier release's, the two taking turns; and two threads over one.

python benchmarks/since_release.py CHECKOUT [--bundle FOLDER] [--cpu-time], where CHECKOUT holds the release.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from PIL import Image
from screening import SIZES, SOURCE

# Runs in each checkout, so it uses only what every release has. For each path it prints two times.
WORKER = """
import json, sys, time
from edgeretina import Screener

bundle, threads, clock = sys.argv[1:]
time.perf_counter = getattr(time, clock)
screener = Screener(bundle or None, "onnxruntime", int(threads))
networks = [graph.name for graph in screener.bundle.manifest.graphs if graph.stage == "network"]
for line in sys.stdin:
    seconds, start = {}, time.perf_counter()
    screener.trace(line.strip(), None, seconds)[0].to_dict()
    whole = time.perf_counter() - start
    print(json.dumps([whole, whole - sum(seconds[name] for name in networks)]), flush=True)
"""
WARM_UP_ROUNDS = 3


def start_worker(checkout: Path, bundle: str, threads: int, clock: str) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [sys.executable, "-c", WORKER, bundle, str(threads), clock],
        cwd=checkout,
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(checkout), str(checkout / "runtime")])},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def time_photo(worker: subprocess.Popen[str], photo: Path) -> list[float]:
    assert worker.stdin and worker.stdout
    print(photo, file=worker.stdin, flush=True)
    return json.loads(worker.stdout.readline())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--bundle", type=os.path.abspath, help="by default, the one that ships")
    parser.add_argument("--rounds", type=int, default=31)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine; leaves out two threads")
    options = parser.parse_args()
    here, bundle = Path(__file__).resolve().parents[1], options.bundle or ""
    sides = {"release": (options.checkout.resolve(), "", 1), "now": (here, bundle, 1)}
    if not options.cpu_time:
        sides["two threads"] = (here, bundle, 2)
    clock = "process_time" if options.cpu_time else "perf_counter"

    print("| Median ms | Of | Over | Ratio |\n| --- | --- | --- | --- |")
    with ExitStack() as stack:
        photo = Path(stack.enter_context(tempfile.TemporaryDirectory()), "photo.jpg")
        workers = {name: stack.enter_context(start_worker(*side, clock)) for name, side in sides.items()}
        for label, size in SIZES.items():
            Image.open(SOURCE).resize(size, Image.Resampling.LANCZOS).save(photo, quality=90)
            rounds = [
                {name: time_photo(worker, photo) for name, worker in workers.items()}
                for _ in range(WARM_UP_ROUNDS + options.rounds)
            ][WARM_UP_ROUNDS:]
            for title, part, of, over in (
                ("the whole, over the release's", 0, "now", "release"),
                ("outside the networks, over the release's", 1, "now", "release"),
                ("two threads, over one", 0, "two threads", "now"),
            ):
                if of in workers:
                    top, bottom = (
                        statistics.median(each[name][part] for each in rounds) for name in (of, over)
                    )
                    print(
                        f"| {label}, {title} | {1000 * top:.1f} | {1000 * bottom:.1f} | {top / bottom:.2f} |"
                    )


if __name__ == "__main__":
    main()
