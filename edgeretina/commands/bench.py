"""Measure latency by stage, throughput, cold start and memory on this device."""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from pathlib import Path

from . import add_bundle_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", type=Path, metavar="PATH", help="photos or folders (default: the demo photo)"
    )
    add_bundle_arguments(parser)
    parser.add_argument("--threads", type=int, metavar="N", help="for each photo (default: every core)")
    parser.add_argument("--tasks", nargs="+", metavar="TASK", help="such as quality (default: all)")
    parser.add_argument("--runs", type=int, default=100, metavar="N", help="timed screenings (default: 100)")
    parser.add_argument(
        "--sustain", type=float, metavar="MINUTES", help="run this long instead, to show slow-down from heat"
    )
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")
    parser.add_argument("--out", type=Path, metavar="DIR", help="also write DIR/bench.json")


def run(options: argparse.Namespace) -> int:
    from edgeretina_runtime.batch.inputs import find_photos
    from edgeretina_runtime.bundle.folder import Bundle
    from edgeretina_runtime.bundle.golden import save_demo_photo
    from edgeretina_runtime.latency.bench import bench
    from edgeretina_runtime.latency.table import format_table

    with tempfile.TemporaryDirectory() as scratch:
        photos = find_photos(options.paths or [save_demo_photo(Bundle.open(options.bundle), Path(scratch))])
        if options.out:
            options.out.mkdir(parents=True, exist_ok=True)  # fails now, and not after a long run
        record = bench(
            photos,
            options.bundle,
            options.backend,
            options.threads,
            options.tasks,
            options.runs,
            options.sustain,
        )
    text = json.dumps(record, indent=1)
    print(text if options.json else format_table(record))
    if options.out:
        (options.out / "bench.json").write_text(text + "\n", "utf-8")
    for error in record["errors"]:
        print(f"edgeretina: {error}", file=sys.stderr)
    return 1 if record["errors"] else 0
