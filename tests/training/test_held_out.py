"""The folds that a small data set trains for its thresholds."""

import shutil

import pytest
from tiny_data import write_manifest

from edgeretina.cli import main
from edgeretina_runtime.datasets.manifests import read_manifest
from edgeretina_runtime.errors import RunError
from edgeretina_runtime.evaluation.overlap import photo_key
from edgeretina_training.engine.held_out import HELD_OUT, held_out_logits
from edgeretina_training.engine.run import Run
from edgeretina_training.tasks import diseases

SMALL = ["depth=1", "size_px=64", "backbone=vit_small_patch16_224", "pretrained=false", "batch_size=4"]
SMALL += ["classes=[]", "steps=2", "validations=1", "threshold_folds=2"]


@pytest.fixture
def rows(tiny_manifest):
    """Four patients have the disease, of whom one validates."""
    return [
        {"image": row.photo, "patient": row.patient, "split": row.split}
        | {"Diagnosis": "White dots" if row.number("spots") else "Healthy"}
        for row in read_manifest(tiny_manifest)
    ]


@pytest.fixture
def train(prepared_cache, tmp_path, monkeypatch):
    def with_rows(rows, least_diseased, *more):
        monkeypatch.setattr(diseases, "MIN_DISEASED", least_diseased)
        manifest = write_manifest(tmp_path / "labels.csv", rows)
        places = ["--data", manifest, "--out", tmp_path / "run", "--cache", prepared_cache, "--workers", 0]
        assert main(["train", "retinal-vit", "--set", *SMALL, *map(str, places), *more]) == 0
        return Run.open(tmp_path / "run")

    return with_rows


def test_the_folds_keep_step_with_the_run_and_answer_only_photos_that_they_never_saw(rows, train, tmp_path):
    copied = rows[-1]["image"]
    for number in range(8):  # so many that each fold has one
        copy = shutil.copy(copied, tmp_path / f"copy-{number}.jpg")
        rows.append(rows[-1] | {"image": copy, "patient": f"copy {number}"})
    rows.append(rows[0] | {"image": "never-read.jpg", "patient": "new", "split": "test"})

    def fold_steps():
        return [Run.open(run.folder / f"threshold-fold-{number}").step for number in (1, 2)]

    run = train(rows, 3, "--max-minutes", "0")
    assert run.task.classes == ["normal", "white_dots"] and fold_steps() == [run.step] * 2 == [1, 1]
    early, early_file = held_out_logits(run), (run.folder / HELD_OUT).read_bytes()
    assert early.keys() == {photo_key(row["image"]) for row in rows[:15]}

    run = train(rows, 3)
    assert fold_steps() == [2, 2] and held_out_logits(run) != early
    (run.folder / HELD_OUT).write_bytes(early_file)  # as if stopped before the folds caught up
    with pytest.raises(RunError, match="belongs to other weights"):
        held_out_logits(run)


def test_no_folds_are_trained_if_the_validation_rows_suffice(rows, train):
    assert held_out_logits(train(rows, 1)) == {}


def test_too_few_diseased_and_a_class_that_only_validates_are_pointed_out(rows, train, caplog):
    rows[0]["Diagnosis"] = "Stargardt"
    assert held_out_logits(train(rows, 20)) == {}
    assert "there are 5" in caplog.text and "not learned: stargardt" in caplog.text
