"""Score a bundle against the labels in manifests."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from edgeretina_runtime.screening.screener import Screener

from . import add_bundle_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", nargs="+", type=Path, required=True, metavar="MANIFEST")
    parser.add_argument(
        "--split",
        choices=("train", "val", "test", "all"),
        help="default: test, or all if a manifest has no splits",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also save the figures")
    parser.add_argument(
        "--refer", nargs="+", metavar="DISEASE", help="only these refer, and count as diseased"
    )
    add_bundle_arguments(parser)


def run(options: argparse.Namespace) -> int:
    from edgeretina_runtime.evaluation.evaluate import evaluate
    from edgeretina_runtime.evaluation.text import lines

    with Screener(options.bundle, options.backend, refer=options.refer) as screener:
        figures = evaluate(screener, options.data, options.split)
        print(*lines(figures), sep="\n")
        if options.json:
            record: dict[str, object] = {"bundle_sha256": screener.bundle.sha256, "backend": screener.backend}
            record |= {"refer": options.refer, "data": figures}
            options.json.write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
    return int(any("errors" in each for each in figures.values()))
