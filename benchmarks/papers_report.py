"""Scores and paired differences from the answers that `papers.py` saved.

A figure is the mean over seeds or folds. Its 95% interval comes from drawing the patients or photos again,
the same ones on both sides of a difference. That leaves out the luck of the seed, so each seed is shown too.
"""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeretina_runtime.evaluation.scoring import auc, av_scores, bootstrap, odir_score

# cp-anemic lists many photos again under another hospital, mirrored or cut out anew. A photo whose colours
# are within this many grey levels of a training photo's may be such a copy.
LOOK_ALIKE_LEVELS = 4.0
VOTES = ("no vote", "vote", "majority", "true majority")
DIFFERENCES = [
    *(
        (f"vit-L{depth}-H{heads}", "vit-L4-H16")
        for depth, heads in ((2, 8), (4, 8), (8, 8), (2, 16), (8, 16))
    ),
    ("resnet18", "vit-L4-H16"),
    ("resnet18-same-time", "vit-L4-H16"),
    *((f"{name}-distilled", name) for name in ("retinal-vit", "retinal-vit-edge")),
    *(
        (f"{name}-segment, {vote}", f"{name}-pixel, {vote}")
        for name in ("segnet", "small")
        for vote in VOTES[:2]
    ),
    *(
        (f"{name}, {vote}", f"{name}, no vote")
        for name in ("multiloss-segnet", "segnet-segment", "small-segment", "shipped-vessels")
        for vote in VOTES[1:]
    ),
    ("hmt-net", "hmt-net-one-branch"),
    ("hmt-net-edge", "hmt-net-baseline"),
    ("hmt-64", "hmt-net-edge"),
    *(
        (f"hmt-64-{name}", "hmt-64")
        for name in ("baseline", "pixels", "portions", "recoloured", "longer", "deeper")
    ),
]

Figures = dict[str, float]


@dataclass(frozen=True)
class Scored:
    """One run's answers. `figures` scores the entries at the indices that it is given."""

    ids: list[str]
    figures: Callable[[NDArray[np.intp]], Figures]


def _scored(answers: dict[str, Any]) -> dict[str, Scored]:
    """By the suffix that tells a run's kinds of answer apart."""
    ids, table = answers["ids"], {name: np.array(values) for name, values in answers.items()}
    if "vote" in table:
        return {
            f", {vote}": Scored(ids, lambda at, vote=vote: av_scores(table[vote][at].sum(0)))
            for vote in VOTES
        }
    if "probabilities" in table:
        return {"": Scored(ids, lambda at: odir_score(table["labels"][at], table["probabilities"][at]))}

    def aucs(at: NDArray[np.intp]) -> Figures:
        kept = {"auc": at, "auc_without_look_alikes": at[table["nearest"][at] >= LOOK_ALIKE_LEVELS]}
        return {name: auc(table["labels"][each], table["logits"][each]) for name, each in kept.items()}

    return {"": Scored(ids, aucs)}


def _row(name: str, runs: dict[str, Scored], others: dict[str, Scored] | None = None) -> str:
    """The mean figures of `runs`, less those of `others` on the seeds or folds that both have."""
    parts = [part for part in runs if others is None or part in others]
    ids = sorted({each for part in parts for each in runs[part].ids})
    places = {part: np.searchsorted(ids, runs[part].ids) for part in parts}

    def of_part(part: str, drawn: NDArray[np.intp]) -> Figures:
        at = np.repeat(np.arange(len(places[part])), np.bincount(drawn, minlength=len(ids))[places[part]])
        less = others[part].figures(at) if others else {}
        return {key: value - less.get(key, 0) for key, value in runs[part].figures(at).items()}

    def mean(drawn: NDArray[np.intp]) -> Figures:
        each = [of_part(part, drawn) for part in parts]
        return {key: float(np.mean([figures[key] for figures in each])) for key in each[0]}

    cells = []
    for key, found in bootstrap(mean, len(ids)).items():
        each = " ".join(f"{of_part(part, np.arange(len(ids)))[key]:.4f}" for part in parts)
        low, high = found["interval"]
        cells.append(
            f"{key} {found['value']:.4f} ({low:.4f} to {high:.4f})" + f" [{each}]" * (len(parts) > 1)
        )
    return f"| {name} | {len(parts)} | {len(ids)} | {'; '.join(cells)} |"


def print_report(results: Path) -> None:
    by_split: dict[str, dict[str, dict[str, Scored]]] = defaultdict(lambda: defaultdict(dict))
    for file in sorted(results.glob("*.json")):
        record = json.loads(file.read_bytes())
        experiment, _, part = record["job"].partition(".")
        if len(set(record["steps"])) > 1:
            print("{} stopped at step {} of {}.".format(record["job"], *record["steps"]))
        for split, answers in record["answers"].items():
            for suffix, scored in _scored(answers).items():
                by_split[split][experiment + suffix][part] = scored
    for split, experiments in sorted(by_split.items()):
        print(f"\n## {split}\n\n| | Runs | Patients or photos | Figures |\n| --- | --- | --- | --- |")
        for name, runs in experiments.items():
            print(_row(name, runs))
        for first, second in DIFFERENCES:
            if experiments.get(first, {}).keys() & experiments.get(second, {}).keys():
                print(_row(f"{first} minus {second}", experiments[first], experiments[second]))
