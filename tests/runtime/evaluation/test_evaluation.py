import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sample_photo import demo_photo
from sklearn.metrics import cohen_kappa_score, roc_auc_score
from tiny_data import write_manifest

from edgeretina.cli import main
from edgeretina_runtime.evaluation import scoring
from edgeretina_runtime.evaluation.evaluate import evaluate


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 10)), max_size=40))
def test_the_odir_score_agrees_with_scikit_learn_also_with_ties(pairs):
    labels, tenths = np.array([(0, 3), (1, 8), *pairs]).T
    found = scoring.odir_score(labels, tenths / 10)
    assert found["auc"] == pytest.approx(roc_auc_score(labels, tenths))
    assert found["kappa"] == pytest.approx(cohen_kappa_score(labels, tenths > 5))
    assert found["score"] == pytest.approx(
        (found["auc"] + found["kappa"] + np.mean(labels == (tenths > 5))) / 3
    )


def test_vessel_scores_leave_out_unsure_pixels_and_accuracy_ignores_misses():
    label, found = np.uint8([1, 1, 1, 1, 2, 2, 3, 0]), np.uint8([1, 1, 2, 0, 2, 2, 1, 1])
    scores = scoring.av_scores(scoring.av_confusion(label, found))
    assert scores == pytest.approx({"artery_dice": 4 / 7, "vein_dice": 4 / 5, "av_accuracy": 4 / 5})


def test_the_interval_is_wilsons():
    # Newcombe 1998, "Two-sided confidence intervals for the single proportion", table II.
    assert scoring.wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)


def av_label(mask, path, swapped=False):
    red, blue = (2, 1) if swapped else (1, 2)
    Image.fromarray(255 * np.dstack([mask == red, 0 * mask, mask == blue]).astype(np.uint8)).save(path)
    return path.name


def test_swapped_labels_score_nothing_and_a_failed_photo_counts_as_a_miss(screener, demo_result, tmp_path):
    mask = demo_result.vessels.mask
    swapped = [{"image": demo_photo(), "av": av_label(mask, tmp_path / "swapped.png", swapped=True)}]
    half = [
        {"image": photo, "av": av_label(mask, tmp_path / "same.png")}
        for photo in (demo_photo(), "absent.jpg")
    ]
    manifests = [write_manifest(tmp_path / f"{len(rows)}.csv", rows) for rows in (swapped, half)]
    swapped, half = evaluate(screener, manifests).values()
    assert [swapped["vessels"][name] for name in ("artery_dice", "vein_dice", "av_accuracy")] == [0, 0, 0]
    assert half["vessels"].pop("intervals")["vein_dice"]["interval"] == [0, 1]
    assert half["vessels"] == pytest.approx({"artery_dice": 2 / 3, "vein_dice": 2 / 3, "av_accuracy": 1})
    assert half["vessels_before_vote"]["av_accuracy"] < 1 and "absent.jpg" in half["errors"][0]


def test_the_command_scores_test_rows_and_prints_outcome_against_label(tmp_path, capsys):
    Image.new("RGB", (500, 500)).save(tmp_path / "black.png")
    rows = [
        {"image": "black.png", "patient": 1, "eye": eye, "split": "test", "keywords": "glaucoma"}
        for eye in ("left", "right")
    ]
    rows.append({"image": "never-read.jpg", "patient": 2, "split": "train", "keywords": "normal fundus"})
    manifest = write_manifest(tmp_path / "m.csv", rows)
    assert main(["evaluate", "--data", str(manifest), "--json", str(tmp_path / "figures.json")]) == 0
    patients = json.loads((tmp_path / "figures.json").read_text())["data"][str(manifest)]["by_patient"]
    assert sum(patients["outcome_by_label"]["disease"].values()) == 1
    assert (
        patients["diseased_cleared"]["count"] == patients["classes"]["glaucoma"]["sensitivity"]["count"] == 0
    )
    assert "no_finding" in capsys.readouterr().out


@pytest.mark.parametrize(("name", "artery", "vein"), [("drive", 0.72, 0.765), ("hrf", 0.70, 0.745)])
def test_the_shipped_bundle_keeps_its_vessel_scores(screener, shared_data, name, artery, vein):
    (figures,) = evaluate(screener, [shared_data / name / "manifest.csv"]).values()
    assert figures["vessels"]["artery_dice"] >= artery and figures["vessels"]["vein_dice"] >= vein


def test_the_shipped_bundle_keeps_its_odir_score_and_clears_few_of_the_diseased(screener, shared_data):
    (figures,) = evaluate(screener, [shared_data / "odir" / "manifest.csv"]).values()
    assert figures["by_patient"]["odir"]["score"] >= 0.78
    assert figures["by_patient"]["diseased_cleared"]["share"] <= 0.15


def test_a_bootstrap_interval_of_a_mean_is_two_standard_errors_wide_on_each_side():
    values = np.random.default_rng(1).normal(size=400)
    found = scoring.bootstrap(lambda at: {"mean": values[at].mean()}, len(values))["mean"]
    assert np.subtract(found["interval"], values.mean()) == pytest.approx([-0.098, 0.098], abs=0.02)


@pytest.fixture
def figures_of(screener, tmp_path):
    """Every photo is a different black picture, which is quick to screen and never cleared."""

    def evaluate_rows(rows, name="m.csv", split=None):
        (manifest := tmp_path / name).parent.mkdir(exist_ok=True)
        for number, row in enumerate(rows):
            Image.new("RGB", (64, 64 + number)).save(
                manifest.parent / row.setdefault("image", f"{number}.png")
            )
        return evaluate(screener, [write_manifest(manifest, rows)], split)[str(manifest)]

    return evaluate_rows


def test_each_visit_of_a_patient_is_judged_by_itself(figures_of):
    rows = [
        {"patient": 1, "eye": eye, "Exam Date": date, "Diagnosis": diagnosis}
        for date, diagnosis in (("2019-03-04", "Normal fundus."), ("2026-01-05", "glaucoma"))
        for eye in "LR"
    ]
    patients = figures_of(rows)["by_patient"]
    assert patients["diseased_cleared"]["total"] == patients["healthy_cleared"]["total"] == 1


def test_an_unknown_age_is_in_no_group_and_a_bad_photo_is_a_reject(figures_of):
    rows = [{"age": age, "glaucoma": 1, "quality": quality} for age, quality in ((".", "bad"), (70, "good"))]
    figures = figures_of(rows)
    assert {name: each["count"] for name, each in figures["by_group"].items()} == {"age 65 and over": 1}
    assert figures["quality"]["rejects_kept"]["total"] == 1


def test_rows_that_trained_the_bundle_are_pointed_out_also_when_copied(figures_of, screener, tmp_path):
    learned = screener.bundle.manifest.training["diseases"]["data"][0]
    rows = [{"split": split, "glaucoma": 1} for split in ("train", "val", "test")]
    assert "1 of the 3 photos trained this bundle" in figures_of(rows, learned, "all")["warnings"][0]
    assert "warnings" not in figures_of(rows, learned)
    assert "1 of the 1 photos trained" in figures_of([{"glaucoma": 1}], "copies/m.csv")["warnings"][0]


def test_refer_limits_who_counts_as_diseased_and_is_recorded(tmp_path, capsys):
    shutil.copyfile(demo_photo(), tmp_path / "copy.jpg")
    rows = [{"image": demo_photo(), "diagnosis": "cataract"}, {"image": "copy.jpg", "diagnosis": "myopia"}]
    manifest, saved = write_manifest(tmp_path / "m.csv", rows), tmp_path / "figures.json"
    assert main(["evaluate", "--data", str(manifest), "--refer", "myopia", "--json", str(saved)]) == 0
    figures = json.loads(saved.read_text())["data"][str(manifest)]
    assert figures["limited_to"] == ["myopia"] and figures["by_photo"]["diseased_cleared"]["total"] == 1
    assert "myopia (only these refer" in capsys.readouterr().out
