"""Write a bundle as one ONNX file or as .ort files for native apps, or check its networks for Core ML."""

from __future__ import annotations

import argparse
from pathlib import Path

from edgeretina_runtime.errors import UsageError

from . import add_bundle_folder, needs_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_bundle_folder(parser)
    form = parser.add_mutually_exclusive_group()
    form.add_argument(
        "--single-file",
        type=Path,
        metavar="OUT.onnx",
        help="write the whole bundle as one graph: pixels in, results out",
    )
    form.add_argument(
        "--out",
        type=Path,
        metavar="BUNDLE",
        help="also write the bundle with .ort graphs and their operator list",
    )
    parser.add_argument(
        "--require-inputs",
        action="store_true",
        help="make the single file's optional inputs required, so that Java and JavaScript can give them",
    )


def run(options: argparse.Namespace) -> int:
    if options.require_inputs and not options.single_file:
        raise UsageError("--require-inputs is for the single file. Give --single-file OUT.onnx too.")
    return _write_single_file(options) if options.single_file else _check_and_convert(options)


def _write_single_file(options: argparse.Namespace) -> int:
    from edgeretina_runtime.atomic_write import atomic_write
    from edgeretina_runtime.backends.interface import SEAL
    from edgeretina_runtime.bundle.folder import Bundle

    path = options.single_file
    if path.suffix != ".onnx" or path.is_dir():
        raise UsageError(f"{path} is not the name of an ONNX file. Give one such as edgeretina.onnx.")
    if (path.parent / SEAL).exists():
        raise UsageError(
            f"{path} is inside a bundle, which must stay as it was written. Give another folder."
        )
    with needs_extra("export"):
        from edgeretina_export.package.single_file import to_single_file

    bundle = Bundle.open(options.bundle)
    content = to_single_file(bundle, options.require_inputs)
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as draft:
        draft.write_bytes(content)
    print(f"{path} ({len(content) / 1e6:.1f} MB) passes its golden case here.")
    print(f"To test a device, give the app the folder {bundle.folder}/golden too.")
    return 0


def _check_and_convert(options: argparse.Namespace) -> int:
    from edgeretina_runtime.bundle.folder import Bundle, check_destination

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
