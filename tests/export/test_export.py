import json
import re
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from drawn_results import CLASS_COUNT
from sample_photo import demo_photo
from tiny_data import write_manifest

from edgeretina import Screener
from edgeretina.cli import main
from edgeretina_export.specs.examination import Examination
from edgeretina_export.validate import float_model, thresholds, trial
from edgeretina_export.validate.gates import gate_problems, label_gates, outcome_gates, score_gates
from edgeretina_export.validate.samples import Samples
from edgeretina_runtime.backends.onnx_cpu import load_model
from edgeretina_runtime.bundle.folder import Bundle
from edgeretina_runtime.datasets.labels import ODIR_LETTERS
from edgeretina_runtime.evaluation.subjects import Subjects
from edgeretina_runtime.parity.budget import DEFAULT_BUDGET
from edgeretina_runtime.parity.golden import check_golden
from edgeretina_training.engine.run import Run

PRETRAINED = Path(__file__).parents[2] / "training" / "pretrained"


def export(run, manifest, out, *more):
    return main(["export", str(run), "--data", str(manifest), "--out", str(out), "--max-checked", "3", *more])


def test_one_run_becomes_a_whole_signed_bundle(tiny_manifest, tmp_path):
    assert export(PRETRAINED / "disc", tiny_manifest, tmp_path / "out") == 0
    screener = Screener(tmp_path / "out", threads=1)
    assert (
        check_golden(screener.pipeline).passed and len(screener.screen(demo_photo()).diseases) == CLASS_COUNT
    )
    assert screener.bundle.files["vessels.onnx"] == Bundle.open().files["vessels.onnx"]

    signed = json.loads((tmp_path / "out" / "sign-off.json").read_text())
    assert signed["reference_weights_sha256"]["disc"] == Run.open(PRETRAINED / "disc").weights_sha256()
    assert signed["parity"]["photos"] == 3 and 0.92 <= signed["parity"]["figures"]["disc_dice"]["worst"] < 1
    assert "too few positives" in signed["label_gates"]["sensitivity for glaucoma"]["verdict"]
    assert signed["stored_form"]["parity"]["photos"] == 3

    verdict = (tmp_path / "out-verdict.md").read_text()
    assert verdict.startswith("# out: ship") and screener.bundle.sha256 in verdict
    megabytes_before, megabytes_after, *milliseconds = map(
        float, re.search(r"\| disc((?: \| [\d.]+){4})", verdict)[1].split("|")[1:]
    )
    assert megabytes_after < megabytes_before / 2 and min(milliseconds) > 0
    assert "sensitivity for glaucoma (0)" in verdict.partition("could not be judged")[2]


def test_a_pruned_run_makes_a_smaller_bundle_and_is_judged_against_the_given_one(tiny_manifest, tmp_path):
    options = ["--prune", "0.75", "--tune-steps", "12", "--precision", "float32"]
    # Twelve steps do not win back what pruning lost.
    assert export(PRETRAINED / "disc", tiny_manifest, tmp_path / "out", *options) == 1
    verdict = (tmp_path / "out-verdict.md").read_text()
    assert verdict.startswith("# out: do not ship") and "disc Dice on data/manifest.csv: a loss" in verdict
    assert not (tmp_path / "out").exists()
    # One photo is too few to score, so there the masks must agree with the given network's.
    assert export(PRETRAINED / "disc", tiny_manifest, tmp_path / "out", *options, "--max-checked", "1") == 1
    assert "differ from those that you gave" in (tmp_path / "out-verdict.md").read_text()

    assert (
        export(PRETRAINED / "disc", tiny_manifest, tmp_path / "out", *options, "--budget", "score_drop=1")
        == 0
    )
    signed = json.loads((tmp_path / "out" / "sign-off.json").read_text())
    assert signed["given_weights_sha256"]["disc"] == Run.open(PRETRAINED / "disc").weights_sha256()
    (folder,) = (tmp_path / "out-runs").glob("disc-pruned-*")
    bundle, pruned = Bundle.open(tmp_path / "out"), Run.open(folder)
    assert bundle.manifest.training["disc"]["weights_sha256"] == pruned.weights_sha256()
    assert Run.open(PRETRAINED / "disc").weights_sha256() in pruned.origin
    assert len(bundle.files["disc.onnx"]) < 0.7 * (PRETRAINED / "disc" / "weights.safetensors").stat().st_size


@pytest.mark.soak
def test_an_export_over_budget_tries_tuning_then_fails_with_the_cause_and_writes_nothing(
    tiny_manifest, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr("edgeretina_export.compress.precision.FLOAT_TENSOR_COUNTS", (1,))
    monkeypatch.setattr("edgeretina_export.validate.samples.RANGE_PHOTOS", 4)
    options = ["--budget", "disc_dice=1", "--tune-steps", "2"]
    assert export(PRETRAINED / "disc", tiny_manifest, tmp_path / "out", *options) == 1
    assert "disc_dice=1" in capsys.readouterr().err.partition("No bundle was written")[2]
    assert not (tmp_path / "out").exists()
    (tuned,) = (tmp_path / "out-runs").glob("disc-tuned-*")
    assert Run.open(tuned).recipe.quantization_aware


def test_an_export_never_looks_at_test_rows_and_draws_on_every_camera(shared_data):
    manifests = [shared_data / name / "manifest.csv" for name in ("odir", "drive", "hrf")]
    samples = Samples.from_data(manifests, 1000)
    assert all(row.split != "test" for row in samples.range_photos + samples.validation + samples.checking)
    assert {row.manifest for row in samples.range_photos} == set(manifests)
    assert not {row.photo for row in samples.range_photos} & {row.photo for row in samples.checking}


def test_a_folder_of_photos_checks_the_form_that_tensorrt_gets(tiny_manifest, tmp_path, monkeypatch, capsys):
    def load(model, name, threads, weights, as_stored):
        run = load_model(model, name, threads, weights, as_stored)
        return (lambda feed: {key: each + 3 for key, each in run(feed).items()}) if as_stored else run

    monkeypatch.setattr("edgeretina_export.package.search.load_model", load)
    monkeypatch.setattr("edgeretina_export.compress.precision.FLOAT_TENSOR_COUNTS", ())
    monkeypatch.setattr("edgeretina_export.compress.precision.rank_by_damage", lambda *_: [])
    (folder := tmp_path / "a|b").mkdir()
    for photo in tiny_manifest.parent.glob("[01]-left.jpg"):
        shutil.copy(photo, folder)
    assert export(PRETRAINED / "disc", folder, tmp_path / "out", "--tune-steps", "0") == 1
    assert re.search(rf"a\|b, photo \d: .*{trial.AS_STORED}", capsys.readouterr().err)
    verdict = (tmp_path / "out-verdict.md").read_text()
    assert "do not ship" in verdict and "No photo has labels" in verdict and "a|b" not in verdict


def test_the_stored_form_is_not_the_loaded_one(screener, demo_pixels):
    feed, model = (
        {"disc_view": screener.trace(demo_pixels)[1]["disc_view"]},
        screener.bundle.files["disc.onnx"],
    )
    loaded, stored = (load_model(model, "disc", 1, None, each)(feed)["disc_logits"] for each in (False, True))
    assert 0 < (stored - loaded).std() < 0.1 * loaded.std()


def test_fitting_screens_no_checked_photo_again_and_leaves_the_answers_of_its_thresholds(
    tiny_manifest, monkeypatch
):
    def calibrate(screener, rows, sensitivity, stated):
        assert all(screener.trace(row.photo, ["diseases"])[0].diseases for row in rows[:2])
        assert not screener.pipeline._runners
        manifest = screener.bundle.manifest
        settings = manifest.settings | {
            "calibration_bias": np.add(manifest.settings["calibration_bias"], 6).tolist()
        }
        return replace(screener.bundle, manifest=replace(manifest, settings=settings))

    monkeypatch.setattr(thresholds, "calibrate", calibrate)
    examination, samples = (
        Examination.from_runs([PRETRAINED / "diseases"]),
        Samples.from_data([tiny_manifest], 5),
    )
    model = float_model.FloatModel.trace(examination, samples, DEFAULT_BUDGET).screened(
        thresholds.Fitting(0.9)
    )
    fresh = examination.reference(model.bundle.manifest.settings).screen(samples.rows[0].photo).to_dict()
    assert fresh["diseases"]["normal"]["probability"] > 0.9 and fresh["outcome"] == "refer"
    kept = model.run.answers[0].result
    assert all(kept[key] == fresh[key] for key in fresh.keys() - {"source", "backend", "diseases"})
    for name, disease in fresh["diseases"].items():
        assert kept["diseases"][name] == pytest.approx(disease, abs=1e-6)
    # The fifth photo is a training row.
    assert [each["photos"] for each in model.run.scores.values()] == [4]


@pytest.mark.parametrize(("most", "expected"), [(100, [20, 20, 0]), (20, [20, 0, 0]), (3, [10, 0, 0])])
def test_the_checked_photos_are_topped_up_until_each_gate_that_can_has_enough(tmp_path, most, expected):
    sizes = [
        ("checked", "val", 10),
        ("common", "val", 15),
        ("rare", "train", 30),
        ("unique", "train", 5),
        ("unique", "test", 50),
    ]
    rows = [
        {"image": f"{name}-{split}-{at}.jpg", "split": split, "common" if name == "checked" else name: 1}
        for name, split, count in sizes
        for at in range(count)
    ]
    classes = ["common", "rare", "unique"]
    samples = Samples.from_data([write_manifest(tmp_path / "m.csv", rows)], 10).topped_up(classes, most)
    positives = Counter(name for row in samples.rows for name in classes if row.text(name))
    assert [positives[name] for name in classes] == expected
    assert len({row.photo for row in samples.rows}) == len(samples.rows)


def photos_with(positives, missed):
    flags = np.arange(positives)[:, None] >= missed
    outcomes = np.where(flags[:, 0], "refer", "no_finding")
    return Subjects(["glaucoma"], np.ones((positives, 1)), flags.astype(float), flags, outcomes)


@pytest.mark.parametrize(
    ("positives", "missed", "failures"), [(100, 2, 0), (100, 4, 1), (100, 6, 2), (10, 5, 0)]
)
def test_the_label_gates_count_lost_flags_and_newly_cleared_photos(positives, missed, failures):
    gates = label_gates(photos_with(positives, 0), photos_with(positives, missed), DEFAULT_BUDGET)
    assert len(gate_problems(gates)) == failures
    assert all(("too few" in gate["verdict"]) == (positives < 20) for gate in gates.values())


@pytest.mark.parametrize(("missed", "verdict"), [(1, "passed"), (2, "over budget, but"), (5, "failed")])
def test_a_retrained_network_fails_on_a_loss_that_chance_does_not_explain(missed, verdict):
    gates = outcome_gates(photos_with(20, 0), photos_with(20, missed), DEFAULT_BUDGET)
    assert gates["sensitivity for glaucoma"]["verdict"].startswith(verdict)


@pytest.mark.parametrize(("noise", "failures"), [(0.02, 0), (1, 2)])
def test_a_lower_auc_or_odir_score_than_the_given_models_fails(screener, noise, failures):
    random, classes = np.random.default_rng(0), list(ODIR_LETTERS)
    labels = np.eye(8)[np.arange(160) % 8]
    good = 0.6 * labels + 0.4 * random.random(labels.shape)

    def run(found):
        photos = Subjects(classes, labels, found, found > 0.5, np.full(160, "refer"))
        return SimpleNamespace(photos=lambda **_: photos, cases=lambda **_: [], scores={}, screener=screener)

    gates = score_gates(run(good), run(good + random.normal(0, noise, labels.shape)), DEFAULT_BUDGET)
    assert len(gates) == 2 and len(gate_problems(gates)) == failures
    assert all(gate["networks"] == ["diseases"] for gate in gates.values())
