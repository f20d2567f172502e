"""Timing against R50: one float32 224 x 224 pass of torchvision's ResNet-50 in ONNX Runtime on one thread."""

import functools
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from importlib import resources
from pathlib import Path

import numpy as np

from edgeretina_runtime.python_version import too_old_for

if problem := too_old_for("A benchmark"):
    sys.exit(problem)

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
DEMO_PHOTO = Path(str(resources.files("skimage") / "data" / "retina.jpg"))
_EXPORT_RESNET = """
import sys, torch, torchvision
network = torchvision.models.resnet50().eval()
torch.onnx.export(network, (torch.zeros(1, 3, 224, 224),), sys.argv[1], input_names=["x"], verbose=False)
"""


def run_command(*words: object) -> None:
    """One `edgeretina` command, whose failure ends the benchmark."""
    from edgeretina import cli

    if status := cli.main(list(map(str, words))):
        raise SystemExit(status)


@functools.cache
def resnet50() -> Callable[[], object]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with tempfile.TemporaryDirectory() as scratch:
        # In a process of its own, so that torch's threads and memory stay out of the timings.
        file = Path(scratch, "resnet50.onnx")
        subprocess.run([sys.executable, "-W", "ignore", "-c", _EXPORT_RESNET, file], check=True)
        session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
    feed = {"x": np.random.default_rng(0).random((1, 3, 224, 224), np.float32)}
    return lambda: session.run(None, feed)


def alternate(calls: Mapping[str, Callable[[], object]], repeats: int) -> dict[str, float]:
    """Median seconds of each call and of R50, taking turns so that all meet the same machine."""
    everyone = {"R50": resnet50(), **calls}
    seconds: dict[str, list[float]] = {name: [] for name in everyone}
    for _ in range(repeats + 1):
        for name, call in everyone.items():
            start = time.perf_counter()
            call()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times[1:]) for name, times in seconds.items()}


def print_table(medians: Mapping[str, float]) -> None:
    print("| | ms | R50 |\n| --- | --- | --- |")
    for name, seconds in medians.items():
        print(f"| {name} | {1000 * seconds:.1f} | {seconds / medians['R50']:.2f} |")
