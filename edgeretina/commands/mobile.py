"""Check a bundle's networks for phones, and write .ort files for a reduced ONNX Runtime build."""

from __future__ import annotations

import argparse
from pathlib import Path

from . import add_bundle_folder, needs_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_bundle_folder(parser)
    parser.add_argument(
        "--out",
        type=Path,
        metavar="BUNDLE",
        help="also write the bundle with .ort graphs and their operator list",
    )


def run(options: argparse.Namespace) -> int:
    from edgeretina_runtime.bundle.folder import Bundle, check_destination
    from edgeretina_runtime.errors import UsageError

    with needs_extra("export"):
        from edgeretina_export.package.mobile import OPERATORS, check_usability, to_ort_format

    bundle = Bundle.open(options.bundle)
    if options.out and bundle.folder and check_destination(options.out) == bundle.folder.resolve():
        raise UsageError(
            f"{options.out} is the bundle itself, whose ONNX files would be lost. Give a new folder."
        )

    print(f"{'network':10}{'provider':10}{'try it':8}{'nodes':>9}{'parts':>7}  operators left to the CPU")
    for row in check_usability(bundle):
        nodes, left = f"{row.supported_nodes}/{row.nodes}", ", ".join(row.unsupported_operators)
        print(
            f"{row.network:10}{row.provider:10}{row.verdict:8}{nodes:>9}{row.partitions:7}  {left}".rstrip()
        )
    if options.out:
        to_ort_format(bundle).save(options.out)
        print(f"\n{options.out} passes its golden case here. Its operators are in {options.out / OPERATORS}.")
    return 0
