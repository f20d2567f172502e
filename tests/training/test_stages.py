"""Stages, folds and several processes."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from edgeretina.cli import main
from edgeretina_runtime.datasets.manifests import Row
from edgeretina_runtime.errors import ManifestError
from edgeretina_training.data.folds import Fold, usual_grouping
from edgeretina_training.engine.run import Run

SMALL_VIT = ["retinal-vit", "--set", "depth=1", "size_px=64", "classes=[normal, spots]", "validations=1"]
SMALL_VIT += ["backbone=vit_small_patch16_224", "pretrained=false", "batch_size=8"]


@pytest.fixture
def arguments(tiny_manifest, prepared_cache):
    def of(out, *more):
        return [
            "train",
            *SMALL_VIT,
            *more,
            *map(str, ["--data", tiny_manifest, "--out", out, "--cache", prepared_cache]),
        ]

    return of


def assert_same_weights(first, second):
    torch.testing.assert_close(
        *(Run.open(run).network().state_dict() for run in (first, second)), rtol=0, atol=1e-6
    )


def test_stages_cut_short_and_resumed_end_as_unbroken_ones_do(arguments, tmp_path):
    staged = ["steps=2", "earlier_stages=[{steps: 3, seed: 5}]"]
    assert main(arguments(tmp_path / "whole", *staged)) == 0
    assert main(arguments(tmp_path / "parts", *staged, "--max-minutes", "0")) == 0
    assert [Run.open(tmp_path / "parts" / name).step for name in ("stage-1", "")] == [1, 1]
    assert main(arguments(tmp_path / "parts", *staged)) == 0
    assert_same_weights(tmp_path / "parts", tmp_path / "whole")


def test_two_processes_learn_what_one_does_from_the_same_parts(arguments, tmp_path):
    settings = ["steps=3", "optimiser=sgd", "learning_rate=0.01"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", "--standalone"]
    torchrun += ["--local-addr", "127.0.0.1", "-m", "edgeretina"]
    subprocess.run([*torchrun, *arguments(tmp_path / "two", *settings, "--workers", "1")], check=True)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # as torchrun does, for the same order of sums
    try:
        assert main(arguments(tmp_path / "one", *settings, "parts=2")) == 0
        assert main(arguments(tmp_path / "half", *settings, "batch_size=4")) == 0
    finally:
        torch.set_num_threads(threads)
    assert_same_weights(tmp_path / "two", tmp_path / "one")
    with pytest.raises(AssertionError):
        assert_same_weights(tmp_path / "two", tmp_path / "half")


def test_folds_are_summed_up_and_are_not_for_export(arguments, tmp_path, capsys):
    assert main(arguments(tmp_path, "steps=1", "single_label=true", "--folds", "2")) == 0
    summary = json.loads((tmp_path / "folds.json").read_text())
    assert summary["by"] == "patient" and summary["finished"]
    assert summary["mean"]["eye_score"] == pytest.approx(
        sum(fold["eye_score"] for fold in summary["folds"]) / 2
    )
    assert main(["export", str(tmp_path / "fold-1"), "--out", str(tmp_path / "bundle")]) == 2
    assert "only a fold" in capsys.readouterr().err


def rows_of(pairs):
    cells = [
        {"image": f"{at}.png", "patient": str(who), "hospital": str(site)}
        for at, (who, site) in enumerate(pairs)
    ]
    return [Row(Path("manifest.csv"), line, each) for line, each in enumerate(cells)]


@given(st.lists(st.integers(0, 20)), st.integers(2, 5), st.sampled_from(["patient", "hospital"]))
def test_each_row_validates_once_and_no_group_is_on_both_sides(patients, count, by):
    rows = rows_of([(patient, patient % 7) for patient in [*range(7), *patients]])
    splits = [Fold(number, count, by).split(rows) for number in range(1, count + 1)]
    assert sorted(row.line for _, val in splits for row in val) == list(range(len(rows)))
    for train, val in splits:
        assert val and len(train) + len(val) == len(rows)
        assert not {row.text(by) for row in train} & {row.text(by) for row in val}


def test_folds_are_by_hospital_where_there_are_several_and_never_split_a_patient():
    assert usual_grouping(rows_of([(1, "a"), (2, "a")])) == "patient"
    rows = rows_of([(1, "a"), (1, "b")])
    assert usual_grouping(rows) == "hospital"
    with pytest.raises(ManifestError, match="two folds"):
        Fold(1, 2, "hospital").split(rows)


@pytest.mark.parametrize(
    "change", ["heads=5", "backbone=resnot", "depth=0", "steps=few", "layers=2", "steps"]
)
def test_a_change_that_cannot_work_is_refused_before_anything_is_written(arguments, change, tmp_path, capsys):
    assert main(arguments(tmp_path / "run", change)) in (1, 2)
    assert capsys.readouterr().err.startswith("edgeretina: ") and not (tmp_path / "run").exists()
