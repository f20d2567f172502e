"""Save the PyTorch reference's answers, which `edgeretina parity` compares with a device's."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from edgeretina_runtime.errors import PhotoError

from . import needs_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="photos, or folders of them")
    parser.add_argument("--run", nargs="+", action="extend", type=Path, required=True, metavar="RUN")
    parser.add_argument(
        "--bundle",
        type=Path,
        help="gives the thresholds, and any network that no run gives (default: the one that ships)",
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="REF", help="one file, which holds a copy of each photo"
    )


def run(options: argparse.Namespace) -> int:
    with needs_extra("export"):
        from edgeretina_export.validate.record import record
    from edgeretina_runtime.batch.inputs import find_photos

    failures = []

    def report(error: PhotoError) -> None:
        failures.append(error)
        print(f"edgeretina: {error}", file=sys.stderr)

    saved = record(find_photos(options.paths), options.run, options.out, report, options.bundle)
    machine = saved.recording.machine
    print(f"{saved.path}: recorded on {machine['device']}. Photos: {len(saved.sources)}.")
    for name, network in saved.recording.networks.items():
        if network["run_by"] == "onnxruntime":
            print(f"No run gives the {name} network, so it came from the bundle.")
    return 1 if failures else 0
