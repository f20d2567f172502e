"""`edgeretina screen` on the camera files, start-up and report included, beside the Python call."""

import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import DATA, alternate, print_table

from edgeretina import Screener

COPIES = 6


def main() -> None:
    screener = Screener(backend="onnxruntime", threads=1)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "photos")
        for copy in range(COPIES):
            shutil.copytree(DATA / "cameras", folder / str(copy), copy_function=shutil.copyfile)
        photos = sorted(folder.glob("*/*"))

        def command(*options: str) -> None:
            out = tempfile.mkdtemp(dir=scratch)
            arguments = ["screen", str(folder), "--out", out, "--backend", "onnxruntime", *options]
            subprocess.run([sys.executable, "-m", "edgeretina", *arguments], check=True, capture_output=True)

        calls = {
            "Python call": lambda: [screener.screen(photo).to_dict() for photo in photos],
            **{
                " ".join(options): partial(command, *options)
                for options in (("--jobs", "1"), ("--jobs", "2"), ("--jobs", "2", "--no-masks"))
            },
        }
        medians = alternate(calls, 1)
    print(f"For each of {len(photos)} photos:")
    print_table(medians | {name: medians[name] / len(photos) for name in calls})


if __name__ == "__main__":
    main()
