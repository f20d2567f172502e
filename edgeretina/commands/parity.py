"""Check that this device gives the reference's answers. With no REF, it is a quick self-test."""

from __future__ import annotations

import argparse
from pathlib import Path

from . import add_bundle_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("reference", nargs="?", type=Path, metavar="REF", help="from `edgeretina record`")
    add_bundle_arguments(parser)
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="where parity.json and parity.html go (default: ./parity with a REF, else nowhere)",
    )
    parser.add_argument(
        "--budget",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="change one figure of the bundle's budget, such as dice=0.9; may be repeated",
    )


def run(options: argparse.Namespace) -> int:
    from edgeretina_runtime.parity.check import check_parity, summary
    from edgeretina_runtime.screening.screener import Screener

    out = options.out or (options.reference and Path("parity"))
    with Screener(options.bundle, options.backend) as screener:
        verdict = check_parity(screener.pipeline, options.reference, options.budget, out)
    print(summary(verdict))
    if out:
        print(f"See {out / 'parity.html'}")
    return 0 if verdict.passed else 1
