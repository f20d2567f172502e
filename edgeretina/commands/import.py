"""Make your own ONNX classifier or segmenter into a run, which `export`, `record` and `parity` take.

It sees the field of view as a square, as (pixel / 255 - mean) / std. It is added beside our networks;
--name diseases replaces our classifier.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from . import needs_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL.onnx")
    parser.add_argument("--name", required=True, help="results have it as outputs[NAME]")
    parser.add_argument("--output", required=True, choices=("scores", "mask"))
    parser.add_argument("--classes", nargs="+", required=True, metavar="CLASS", help="in the model's order")
    parser.add_argument("--size", type=int, metavar="PX", help="of its input (default: as the file states)")
    for name in ("mean", "std"):
        parser.add_argument(f"--{name}", nargs=3, type=float, required=True, metavar=("R", "G", "B"))
    parser.add_argument(
        "--single-label",
        action="store_true",
        help="its logits go through a softmax, and not each through a sigmoid",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="RUN", help="the run's folder")


def run(options: argparse.Namespace) -> int:
    with needs_extra("export"):
        from edgeretina_export.package.importer import ImportOptions, import_model

    described = ImportOptions(
        options.name,
        options.output,
        options.classes,
        options.size,
        options.mean,
        options.std,
        options.single_label,
    )
    settings = import_model(options.model, described, options.out).recipe.settings
    print(f"{options.out}: {options.name} gives {options.output} for {len(settings['classes'])} classes.")
    if settings["single_label"]:
        print("Its logits go through a softmax, so its classes exclude each other.")
    else:
        print("Each logit goes through a sigmoid. For a softmax, import it with --single-label.")
    print(f"Next: edgeretina export {options.out} --data MANIFEST --out BUNDLE")
    return 0
