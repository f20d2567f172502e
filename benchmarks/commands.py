"""The other commands, each as a user starts it: watch mode's delay, `record` and `parity`."""

import itertools
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import DATA, alternate, print_table

COMMAND = [sys.executable, "-m", "edgeretina"]
RUNS = sorted(Path(__file__).parents[1].glob("training/pretrained/*/"))


def run(*arguments: object) -> None:
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False)
    if done.returncode:  # a parity check that fails has still done all its work
        print(f"{arguments[0]} exited with {done.returncode}: {(done.stdout + done.stderr)[-300:]}")


def main() -> None:
    cameras = DATA / "cameras"
    with tempfile.TemporaryDirectory() as scratch:
        folder, out, reference = (Path(scratch, name) for name in ("photos", "out", "reference"))
        folder.mkdir()
        photos = enumerate(itertools.cycle(sorted(cameras.iterdir())))
        watching = [*COMMAND, "screen", folder, "--out", out, "--watch", "--jobs", "1"]
        with subprocess.Popen(watching, stdout=subprocess.PIPE) as watcher:

            def drop_and_wait() -> None:
                number, photo = next(photos)
                shutil.copyfile(photo, folder / f"{number}{photo.suffix}")
                assert watcher.stdout and watcher.stdout.readline()

            print_table(alternate({"watch: from a new file to its row": drop_and_wait}, 7))
            watcher.terminate()
        calls = {
            "record, 20 camera files": partial(run, "record", cameras, "--run", *RUNS, "--out", reference),
            "parity, the same": partial(run, "parity", reference, "--out", Path(scratch, "parity")),
            "parity, the golden case": partial(run, "parity", "--out", Path(scratch, "golden")),
        }
        print_table(alternate(calls, 1))


if __name__ == "__main__":
    main()
