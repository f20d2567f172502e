"""Refit a bundle's probabilities and thresholds on your own labelled photos."""

from __future__ import annotations

import argparse
from pathlib import Path

from edgeretina_runtime.bundle.folder import check_destination
from edgeretina_runtime.screening.screener import Screener

from . import add_bundle_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", nargs="+", type=Path, required=True, metavar="MANIFEST")
    parser.add_argument("--out", type=Path, required=True, metavar="BUNDLE", help="the new bundle's folder")
    parser.add_argument(
        "--sensitivity", type=float, help="the share of the diseased that must not be cleared"
    )
    parser.add_argument(
        "--refer", nargs="+", metavar="DISEASE", help="only these refer (default: as they are)"
    )
    add_bundle_arguments(parser)


def run(options: argparse.Namespace) -> int:
    from edgeretina_runtime.evaluation.calibration import DEFAULT_SENSITIVITY, calibrate, calibration_rows
    from edgeretina_runtime.evaluation.text import lines

    check_destination(options.out)
    sensitivity = DEFAULT_SENSITIVITY if options.sensitivity is None else options.sensitivity
    with Screener(options.bundle, options.backend) as screener:
        rows = calibration_rows(screener.bundle, options.data)
        bundle = calibrate(screener, rows, sensitivity, options.refer).save(options.out)
    print(*lines(bundle.manifest.scores), sep="\n")
    print(
        f"Wrote {bundle.folder}. These figures are from the fitted photos; check on others with `evaluate`."
    )
    return 0
