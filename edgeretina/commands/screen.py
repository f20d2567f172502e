"""Screen photos into a result folder. Run it again to finish or update the folder.

A path may also be a video of one eye, or a camera as camera:N or /dev/videoN. Its best frame is screened.
"""

from __future__ import annotations

import argparse
import signal
import sys
from pathlib import Path

from edgeretina_runtime.results.examine import ORIENTATIONS

from . import add_bundle_arguments, add_refer

_ERRORS_SHOWN = 20


def add_batch_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="photos, folders or manifests")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    add_bundle_arguments(parser)
    parser.add_argument("--jobs", type=int, metavar="N", help="worker processes (default: every core)")
    parser.add_argument("--watch", action="store_true", help="go on screening new photos until stopped")
    parser.add_argument("--eye", choices=("left", "right"), help="where a manifest does not say")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_batch_arguments(parser)
    parser.add_argument("--no-masks", dest="masks", action="store_false", help="write no full-size masks")
    parser.add_argument("--tasks", nargs="+", metavar="TASK", help="such as vessels (default: all)")
    add_refer(parser)
    parser.add_argument("--orientation", choices=ORIENTATIONS, default="upright")
    parser.add_argument("--microns-per-px", type=float, metavar="X", help="the scale on the retina")
    parser.add_argument("--seconds", type=float, metavar="S", help="how long to film a camera (default: 10)")


def _complain(problem: str) -> None:
    print(f"edgeretina: {problem}", file=sys.stderr)


def run(options: argparse.Namespace, kind: str = "fundus") -> int:
    from edgeretina_runtime.batch.rows import Options
    from edgeretina_runtime.batch.run import BatchConfig, run_batch
    from edgeretina_runtime.batch.text import batch_lines, row_line
    from edgeretina_runtime.batch.watch import watch

    chosen = Options(
        **{name: value for name, value in vars(options).items() if name in Options.__dataclass_fields__}
    )
    seconds = vars(options).get("seconds")
    config = BatchConfig(
        options.paths, options.out, chosen, options.bundle, options.backend, options.jobs, kind, seconds
    )
    if options.watch:
        signals: list[int] = []
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda number, _: signals.append(number))
        watch(config, lambda: bool(signals), lambda row: print(row_line(row), flush=True), _complain)
        return 0

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    result = run_batch(config, lambda advice: print(advice, file=sys.stderr))
    for failure in result.inputs.problems + result.errors[:_ERRORS_SHOWN]:
        _complain(failure)
    print(*batch_lines(result, config.out), sep="\n")
    return 1 if result.errors or result.inputs.problems else 0
