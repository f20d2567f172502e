"""Prune, quantize, check and write a bundle.

Give a run for each network to replace; the others come from --bundle. If the result differs from
the runs by more than the budget, no bundle is written. Either way, the verdict goes to BUNDLE-verdict.md.
"""

from __future__ import annotations

import argparse
import logging
from pathlib import Path

from . import add_threshold_argument, needs_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN")
    parser.add_argument("--out", type=Path, required=True, metavar="BUNDLE")
    parser.add_argument(
        "--bundle", type=Path, dest="base", help="lends the other networks (default: the shipped one)"
    )
    parser.add_argument(
        "--data",
        nargs="+",
        type=Path,
        metavar="PATH",
        help="manifests, or folders of unlabelled photos (default: the runs' manifests)",
    )
    parser.add_argument("--budget", action="append", default=[], metavar="NAME=X", help="see docs/parity.md")
    add_threshold_argument(parser)
    unset = argparse.SUPPRESS
    parser.add_argument("--precision", default=unset, help="int8 (default), float16 or float32")
    parser.add_argument(
        "--prune", type=float, default=unset, metavar="SHARE", help="of the channels to remove"
    )
    parser.add_argument(
        "--tune-steps", type=int, default=unset, metavar="N", help="after pruning, or for int8"
    )
    parser.add_argument(
        "--sensitivity", type=float, default=unset, help="that the thresholds reach on val rows"
    )
    parser.add_argument("--max-checked", type=int, default=unset, metavar="N", help="photos (default: 200)")
    parser.add_argument(
        "--keep-float", type=int, default=unset, metavar="N", help="tensors in each network, at least"
    )


def run(options: argparse.Namespace) -> int:
    with needs_extra("export"):
        from edgeretina_export.package.exporter import Options, export, verdict_file
    from edgeretina_runtime.parity.budget import with_changes

    progress = logging.getLogger("edgeretina_export")
    progress.setLevel(logging.INFO)
    progress.handlers = [logging.StreamHandler()]
    chosen = {name: value for name, value in vars(options).items() if name in Options.__dataclass_fields__}
    chosen["budget"] = with_changes({}, options.budget)
    export(options.runs, options.out, Options(**chosen))
    verdict = verdict_file(options.out.resolve())
    print(f"{verdict.read_text('utf-8')}\nWrote {options.out}, and this verdict to {verdict}.")
    return 0
