"""Trains and scores the three papers' recipes and ablations. A job is one run, and one file of answers.

python benchmarks/papers.py list
python benchmarks/papers.py prepare odir 224  fills the cache on several cores; optional
python benchmarks/papers.py run 'vit-L*'      runs the jobs that match and have no answers yet
python benchmarks/papers.py report            prints the scores and the paired differences
"""

import argparse
import fnmatch
import itertools
import json
import multiprocessing
import os
import shutil
import sys
import time
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch
from papers_answers import answers_of
from papers_report import print_report

from edgeretina import cli
from edgeretina_runtime.atomic_write import atomic_write
from edgeretina_runtime.datasets.manifests import Row, read_manifest
from edgeretina_runtime.errors import RunError
from edgeretina_training.data.folds import Fold
from edgeretina_training.data.squares import SquareCache
from edgeretina_training.engine.run import Run
from edgeretina_training.engine.stages import train_stages, with_columns
from edgeretina_training.recipes.recipe import read_recipe, with_changes
from edgeretina_training.tasks.conjunctiva import load_squares

FOLDS, SEEDS = 5, 3
CONJUNCTIVA = "cp-anemic"
PRETRAINED = Path(__file__).resolve().parents[1] / "training" / "pretrained"


@dataclass(frozen=True)
class Job:
    name: str  # the seeds or folds of one experiment share the part before the dot
    recipe: str
    sets: str  # folders of --data
    changes: str = ""  # for `train --set`
    fold: int = 0
    parent: str = ""  # the job whose weights it starts from
    is_taught: bool = False  # by --teacher
    is_shipped: bool = False  # so it is only scored


def vit_jobs() -> Iterator[Job]:
    for recipe in ("retinal-vit", "retinal-vit-edge"):
        yield Job(recipe, recipe, "odir")
        again = "steps=1200 learning_rate=0.0002 seed=1"
        yield Job(f"{recipe}-distilled", recipe, "odir", again, parent=recipe, is_taught=True)

    # The same photos in the same order for each, from ImageNet's weights. ViT-Tiny learned with three
    # heads, so its weights favour neither number.
    budget = "validations=1 steps=400"
    for depth, heads in itertools.product((2, 4, 8), (8, 16)):
        yield Job(f"vit-L{depth}-H{heads}", "retinal-vit-edge", "odir", f"{budget} {depth=} {heads=}")
    resnet = f"{budget} backbone=resnet18.a1_in1k learning_rate=0.001"
    yield Job("resnet18", "retinal-vit-edge", "odir", resnet)
    yield Job("resnet18-same-time", "retinal-vit-edge", "odir", f"{resnet} steps=200")


def vessel_jobs() -> Iterator[Job]:
    yield Job("shipped-vessels", "vessels", "drive hrf", is_shipped=True)
    yield Job("multiloss-segnet", "multiloss-segnet", "drive hrf")
    # The SegNet learns too slowly to start anew for each seed, so all go on from one with the pixel loss.
    budget = "validations=1 rounding_noise=0 earlier_stages=[]"
    yield Job("segnet-start", "multiloss-segnet", "drive hrf", f"{budget} steps=2000 segment_weight=0")
    small = "steps=1000 batch_size=4 crop_px=256 learning_rate=0.004 lesions=false model_labelled=0 rounds=1"
    for seed, (loss, weight) in itertools.product(range(SEEDS), (("pixel", 0), ("segment", 1))):
        own = f"{budget} segment_weight={weight} seed={seed + 1}"
        onward = f"{own} steps=400 learning_rate=0.001"
        yield Job(f"segnet-{loss}.seed{seed}", "multiloss-segnet", "drive hrf", onward, parent="segnet-start")
        yield Job(f"small-{loss}.seed{seed}", "vessels", "drive hrf", f"{own} {small}")


def conjunctiva_jobs() -> Iterator[Job]:
    experiments = {
        "hmt-net": ("hmt-net", ""),
        "hmt-net-one-branch": ("hmt-net", "branches=0 fusion_widths=[] earlier_stages=[] steps=300"),
        "hmt-net-edge": ("hmt-net-edge", ""),
        "hmt-net-baseline": ("hmt-net-baseline", ""),
        "hmt-64": ("hmt-net-edge", "size_px=64"),
        "hmt-64-baseline": ("hmt-net-baseline", "size_px=64"),
        "hmt-64-pixels": ("hmt-net-edge", "size_px=64 colour_ratios=false"),
        "hmt-64-portions": ("hmt-net-edge", "size_px=64 separate_portions=true"),
        "hmt-64-recoloured": ("hmt-net-edge", "size_px=64 recolouring=0.15"),
        "hmt-64-longer": ("hmt-net-edge", "size_px=64 steps=1200"),
        "hmt-64-deeper": ("hmt-net-edge", "size_px=64 backbone_stages=4"),
    }
    for name, (recipe, changes) in experiments.items():
        yield Job(name, recipe, CONJUNCTIVA, changes)
        for fold in range(1, FOLDS + 1):
            yield Job(f"{name}.fold{fold}", recipe, CONJUNCTIVA, changes, fold)


JOBS = {job.name: job for job in (*vit_jobs(), *vessel_jobs(), *conjunctiva_jobs())}


def train(job: Job, options: argparse.Namespace) -> Run:
    data = [(options.data / name / "manifest.csv").resolve() for name in job.sets.split()]
    out, changes = options.runs / job.name, [*job.changes.split(), *options.set]
    if job.is_shipped:
        return replace(Run.open(PRETRAINED / job.recipe), data=data)
    if job.fold:
        recipe = with_columns(with_changes(read_recipe(job.recipe), changes), data)
        return train_stages(
            recipe, data, out, cache=options.cache, fold=Fold(job.fold, FOLDS, "hospital"), workers=0
        )
    words = ["train", job.recipe, "--data", *data, "--out", out, "--cache", options.cache]
    words += ["--max-minutes", options.max_minutes, *(["--set", *changes] if changes else [])]
    if job.parent:
        words += ["--start-from", options.runs / job.parent]
    if job.is_taught:
        if not options.teacher:
            raise RunError(f"{job.name} is distilled. Give --teacher.")
        words += ["--teacher", options.teacher]
    if cli.main([str(word) for word in words]):
        raise RunError(f"{job.name} did not train.")
    return Run.open(out)


def run_job(job: Job, options: argparse.Namespace) -> None:
    began = time.monotonic()
    run = train(job, options)
    record = {
        "job": job.name,
        "recipe": job.recipe,
        "changes": [*job.changes.split(), *options.set],
        "steps": [run.step, run.recipe.steps],
        "device": torch.cuda.get_device_name() if run.device == "cuda" else run.device,
        "history": run.history,
        "answers": answers_of(run, SquareCache(options.cache)),
        "seconds": round(time.monotonic() - began),
    }
    options.results.mkdir(parents=True, exist_ok=True)
    with atomic_write(options.results / f"{job.name}.json") as draft:
        draft.write_text(json.dumps(record, separators=(",", ":")), encoding="utf-8")
    print(f"{job.name}: {run.step} steps, scored after {record['seconds']} s", flush=True)


def run_jobs(options: argparse.Namespace) -> int:
    """A job that fails does not stop the others."""
    matches = {pattern: fnmatch.filter(JOBS, pattern) for pattern in options.jobs}
    if unknown := [pattern for pattern, names in matches.items() if not names]:
        sys.exit(f"No job is named {', '.join(unknown)}. `list` prints them.")
    failures = 0
    for job in (JOBS[name] for names in matches.values() for name in names):
        if (options.results / f"{job.name}.json").exists():
            continue
        try:
            run_job(job, options)
        except Exception:
            traceback.print_exc()
            failures += 1
        if job.fold:  # it cannot be exported, and the full HMT-Net's takes 11 GB
            shutil.rmtree(options.runs / job.name, ignore_errors=True)
        torch.cuda.empty_cache()
    return int(failures > 0)


def prepare_row(options: argparse.Namespace, row: Row) -> None:
    torch.set_num_threads(1)
    if options.name == CONJUNCTIVA:
        load_squares([row], SquareCache(options.cache))
    else:
        SquareCache(options.cache).load([row], options.size_px)


def main() -> int:
    places = argparse.ArgumentParser(add_help=False)
    places.add_argument("--data", type=Path, default=Path(__file__).resolve().parents[2] / "shared" / "data")
    for name in ("runs", "cache", "results"):
        places.add_argument(f"--{name}", type=Path, default=Path("runs", "papers", name))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    _, _, prepare, run = (
        commands.add_parser(name, parents=[places]) for name in ("list", "report", "prepare", "run")
    )
    prepare.add_argument("name", help="a folder of --data")
    prepare.add_argument("size_px", type=int, nargs="?", default=768)
    prepare.add_argument("--processes", type=int, default=os.cpu_count())
    run.add_argument("jobs", nargs="+", metavar="PATTERN")
    run.add_argument("--teacher", type=Path, metavar="RUN")
    run.add_argument("--max-minutes", default="inf", metavar="M", help="for each job that is not a fold")
    run.add_argument("--set", nargs="+", action="extend", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()

    if options.command == "run":
        return run_jobs(options)
    if options.command == "prepare":
        with multiprocessing.Pool(options.processes) as pool:
            pool.map(
                partial(prepare_row, options), read_manifest(options.data / options.name / "manifest.csv")
            )
    elif options.command == "report":
        print_report(options.results)
    else:
        for job in JOBS.values():
            print(f"{job.name:28} {job.recipe} {job.changes}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
