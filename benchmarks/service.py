"""`edgeretina serve` over the Python call, the two taking turns on one thread; then the service under load.

python benchmarks/service.py [--cpu-time]
"""

import argparse
import collections
import io
import json
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from typing import Any

from harness import alternate

import psutil
from PIL import Image
from screening import SIZES, SOURCE

from edgeretina import Screener

COMMAND = "-m edgeretina serve --port 0 --backend onnxruntime --threads 1"
CLIENTS = 48  # more than the queue holds


def post(port: int, photo: bytes) -> tuple[int, Any]:
    """Opens a new connection for each photo, as the simplest client does."""
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("POST", "/screen", photo)
        response = connection.getresponse()
        return response.status, json.load(response)


def cpu_seconds(
    calls: Mapping[str, Callable[[], object]], rounds: int, service: psutil.Process
) -> dict[str, float]:
    """Each call's mean processor time in both processes. A mean, since the service's comes in ticks."""

    def now() -> float:
        times = service.cpu_times()
        return time.process_time() + times.user + times.system

    seconds = dict.fromkeys(calls, 0.0)
    for _ in range(rounds):
        for name, call in calls.items():
            start = now()
            call()
            seconds[name] += (now() - start) / rounds
    return seconds


def compare(port: int, photos: Mapping[str, bytes], measure: Callable[..., dict[str, float]]) -> None:
    screener = Screener(backend="onnxruntime", threads=1)

    def in_python(photo: bytes) -> dict[str, Any]:
        return screener.screen(photo).to_dict()

    print("| Photo | MB | The Python call, ms | The service, ms | Ratio |\n| --- | --- | --- | --- | --- |")
    for name, photo in photos.items():
        assert post(port, photo) == (200, in_python(photo)) and in_python(photo)["vessels"]
        seconds = measure({"python": partial(in_python, photo), "service": partial(post, port, photo)})
        python, service = 1000 * seconds["python"], 1000 * seconds["service"]
        print(f"| {name} | {len(photo) / 1e6:.1f} | {python:.1f} | {service:.1f} | {service / python:.3f} |")


def load(port: int, photo: bytes, service: psutil.Process) -> None:
    """Bursts of photos, of which every fourth is cut off."""
    bodies = [photo if number % 4 else photo[: len(photo) // 2] for number in range(CLIENTS)]
    print(f"\n| Burst of {CLIENTS} | Answers by status | The service's MB, after |\n| --- | --- | --- |")
    with ThreadPoolExecutor(CLIENTS) as clients:
        for burst in range(1, 6):
            counts = collections.Counter(status for status, _ in clients.map(partial(post, port), bodies))
            print(f"| {burst} | {dict(sorted(counts.items()))} | {service.memory_info().rss / 1e6:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=41)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine; the client's counts too")
    options = parser.parse_args()
    photos = {}
    for name, size in SIZES.items():
        resized = Image.open(SOURCE).resize(size, Image.Resampling.LANCZOS)
        resized.save(file := io.BytesIO(), "JPEG", quality=90)
        photos[f"{name} JPEG"] = file.getvalue()

    with subprocess.Popen([sys.executable, *COMMAND.split()], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            port, service = int(process.stdout.readline().rpartition(":")[2]), psutil.Process(process.pid)
            measure = partial(cpu_seconds, service=service) if options.cpu_time else alternate
            compare(port, photos, lambda calls: measure(calls, options.rounds))
            load(port, photos["12 MP JPEG"], service)
        finally:
            process.terminate()


if __name__ == "__main__":
    main()
