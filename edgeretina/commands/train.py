"""Train a network from a recipe. Run it again to resume."""

from __future__ import annotations

import argparse
import json
import logging
import math
from pathlib import Path

from edgeretina_runtime.errors import UsageError

from . import needs_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recipe", metavar="RECIPE", help="a built-in one such as vessels, a YAML file, or a run"
    )
    parser.add_argument("--data", nargs="+", type=Path, required=True, metavar="MANIFEST")
    parser.add_argument("--out", type=Path, required=True, metavar="RUN", help="the run's folder")
    parser.add_argument(
        "--max-minutes", type=float, default=math.inf, metavar="M", help="stop then, with a usable run"
    )
    parser.add_argument("--start-from", type=Path, metavar="RUN", help="begin with this run's weights")
    parser.add_argument(
        "--teacher",
        nargs="+",
        type=Path,
        default=[],
        metavar="RUN",
        help="also learn from these runs' answers",
    )
    parser.add_argument(
        "--set", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="change the recipe"
    )
    parser.add_argument(
        "--folds", type=int, nargs="?", const=5, metavar="K", help="cross-validate (default: 5)"
    )
    parser.add_argument("--fold-by", metavar="COLUMN", help="default: hospital if there is one, else patient")
    parser.add_argument("--target", metavar="COLUMN", help="for HMT-Net (default: the only 0/1 column)")
    parser.add_argument(
        "--sub-questions", nargs="+", metavar="COLUMN", help="for HMT-Net (default: the other 0/1 columns)"
    )
    parser.add_argument("--cache", type=Path, help="where prepared photos are kept (default: in the run)")
    parser.add_argument(
        "--workers", type=int, metavar="N", help="processes that make batches (default: 4 with CUDA, else 0)"
    )


def run(options: argparse.Namespace) -> int:
    with needs_extra("train"):
        from edgeretina_training.engine import distributed
        from edgeretina_training.engine.held_out import train_with_folds
        from edgeretina_training.engine.run import Run
        from edgeretina_training.engine.stages import FOLDS, cross_validate, with_columns
        from edgeretina_training.recipes.recipe import read_recipe, with_changes

    logging.getLogger("timm").setLevel(logging.ERROR)  # it warns of each ImageNet head that goes unused
    if not options.max_minutes >= 0:
        raise UsageError(f"--max-minutes is {options.max_minutes}. Give 0 or more.")
    if (options.workers or 0) < 0:
        raise UsageError(f"--workers is {options.workers}. Give 0 or more.")
    if options.fold_by and options.folds is None:
        raise UsageError("--fold-by has no use without --folds.")
    named = [
        f"{key}={json.dumps(value)}" for key in ("target", "sub_questions") if (value := vars(options)[key])
    ]
    recipe = with_columns(with_changes(read_recipe(options.recipe), options.set + named), options.data)
    parent = options.start_from and Run.open(options.start_from)
    rest = (options.max_minutes, options.cache, parent)
    teachers = [Run.open(folder) for folder in options.teacher]
    with distributed.process_group():
        if options.folds is None:
            trained = train_with_folds(recipe, options.data, options.out, *rest, options.workers, teachers)
            lines = [f"{trained.folder}: step {trained.step} of {recipe.steps}, on {trained.device}"]
            lines += [
                f"  {name:32} {value:.4f}" for name, value in trained.history[-1].items() if name != "step"
            ]
            if trained.step < recipe.steps:
                lines.append("The run can be exported as it is. Give the same command again to train on.")
        else:
            found = cross_validate(
                recipe,
                options.data,
                options.out,
                options.folds,
                options.fold_by,
                *rest,
                options.workers,
                teachers,
            )
            lines = [f"{options.out / FOLDS}: {options.folds} folds by {found['by']}"]
            lines += [
                f"  {name:32} {mean:.4f} +- {found['deviation'][name]:.4f}"
                for name, mean in found["mean"].items()
            ]
            if not found["finished"]:
                lines.append("The folds stopped early. Give the same command again to train on.")
        if distributed.rank() == 0:
            print(*lines, sep="\n")
    return 0
