"""Refit a bundle's probabilities and thresholds on your own labelled photos, or state its thresholds."""

from __future__ import annotations

import argparse
from pathlib import Path

from edgeretina_runtime.bundle.folder import check_destination
from edgeretina_runtime.errors import UsageError
from edgeretina_runtime.screening.screener import Screener

from . import add_bundle_arguments, add_threshold_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", nargs="+", type=Path, metavar="MANIFEST")
    parser.add_argument("--out", type=Path, required=True, metavar="BUNDLE", help="the new bundle's folder")
    parser.add_argument(
        "--sensitivity", type=float, help="the share of the diseased that must not be cleared"
    )
    parser.add_argument(
        "--refer", nargs="+", metavar="DISEASE", help="only these refer (default: as they are)"
    )
    add_threshold_argument(parser)
    add_bundle_arguments(parser)


def run(options: argparse.Namespace) -> int:
    from edgeretina_runtime.evaluation.calibration import (
        DEFAULT_SENSITIVITY,
        calibrate,
        calibration_rows,
        state_thresholds,
    )
    from edgeretina_runtime.evaluation.stated import stated_thresholds
    from edgeretina_runtime.evaluation.text import lines

    if not options.data and (not options.thresholds or options.sensitivity is not None):
        raise UsageError("Give --data to fit the thresholds, or --threshold alone to state them.")
    check_destination(options.out)
    sensitivity = DEFAULT_SENSITIVITY if options.sensitivity is None else options.sensitivity
    with Screener(options.bundle, options.backend) as screener:
        stated = stated_thresholds(options.thresholds, screener.bundle.manifest)
        if options.data:
            rows = calibration_rows(screener.bundle, options.data)
            bundle = calibrate(screener, rows, sensitivity, options.refer, stated).save(options.out)
        else:
            bundle = state_thresholds(screener.pipeline, stated, options.refer).save(options.out)
    print(*lines(bundle.manifest.scores), sep="\n")
    if options.data:
        caveat = "These figures are from the fitted photos; check on others with `evaluate`."
    else:
        caveat = "Nothing shows whom these thresholds clear; check them with `evaluate`."
    print(f"Wrote {bundle.folder}. {caveat}")
    return 0
