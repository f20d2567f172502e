import json
import shutil

import numpy as np
import pytest
from drawn_results import drawn_result
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sample_photo import demo_photo
from sklearn.metrics import cohen_kappa_score, roc_auc_score
from tiny_data import write_manifest

from edgeretina.cli import main
from edgeretina_runtime.datasets.manifests import read_manifest
from edgeretina_runtime.drawing.placement import PlacedMap
from edgeretina_runtime.evaluation import scoring
from edgeretina_runtime.evaluation.diseases import disease_figures, grade_figures, urgency_figures
from edgeretina_runtime.evaluation.evaluate import evaluate
from edgeretina_runtime.evaluation.lesions import LesionTally
from edgeretina_runtime.evaluation.subjects import Case, Subjects
from edgeretina_runtime.results.outputs import Mask, Outputs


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


def test_a_cup_to_disc_ratio_is_read_from_the_outlines_where_no_expert_states_one(figures_of, tmp_path):
    for name, height in (("disc", 20), ("cup", 8)):
        label = np.zeros((64, 64), np.uint8)
        label[10 : 10 + height, 10:30] = 255
        Image.fromarray(label).save(tmp_path / f"{name}.png")
    # No disc is found in a black picture, so the error is the whole ratio.
    for stated, ratio in (("", 0.4), (0.7, 0.7)):
        figures = figures_of([{"disc": "disc.png", "cup": "cup.png", "cdr": stated}])
        assert figures["landmarks"]["cup_to_disc_error"] == pytest.approx(ratio)


def test_each_class_counts_its_own_photos_that_are_cleared_or_urgent():
    results = [{"outcome": "refer", "urgent": True}, {"outcome": "no_finding"}, {"outcome": "refer"}, {}]
    labels = np.array([[1, 0], [1, np.nan], [0, 1], [1, 1]])
    photos = Subjects.of(["vascular_occlusion", "myopia"], labels, results, [])
    urgent = urgency_figures([Case(None, result) for result in results], photos)
    cleared = {name: each["cleared"] for name, each in disease_figures(photos)["classes"].items()}
    for shares in (urgent, cleared):
        assert [(each["count"], each["total"]) for each in shares.values()] == [(1, 3), (0, 2)]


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


@given(st.lists(st.tuples(st.integers(0, 4), st.none() | st.integers(0, 4)), max_size=12))
def test_the_grades_kappa_agrees_with_scikit_learn_and_counts_no_grade_as_0(pairs):
    truth, found = zip((0, 1), (4, 3), *pairs, strict=True)
    expected = cohen_kappa_score(truth, [each or 0 for each in found], labels=range(5), weights="quadratic")
    assert grade_figures(found, np.float32(truth))["grade"]["kappa"] == pytest.approx(expected, abs=1e-5)


def test_lesion_dice_is_pooled_over_the_kinds_that_are_labelled_and_a_marked_healthy_eye_counts(tmp_path):
    planes = np.zeros((4, 80, 80), np.uint8)
    planes[:2, :10, :10] = 255  # a haemorrhage, at the photo's (100, 0) to (200, 100)
    found = Mask(PlacedMap(planes, (100, 0, 800), (1000, 800)), [0, 1 / 64, 0, 0])
    result, label = drawn_result(outputs=Outputs([], {"lesions": found})), np.zeros((80, 100), np.uint8)
    label[:10, 15:25] = 255
    Image.fromarray(label).save(tmp_path / "label.png")
    rows = [{"haemorrhages": "label.png"}, {"diagnosis": "normal"}, {"diagnosis": "glaucoma"}]
    tally = LesionTally()
    for row in read_manifest(write_manifest(tmp_path / "m.csv", [{"image": "a.png"} | row for row in rows])):
        tally.add(row, result)
    figures = tally.figures()
    assert figures["haemorrhage_dice"] == 0.5 and np.isnan(figures["hard_exudate_dice"])
    assert (figures["healthy_marked"]["count"], figures["healthy_marked"]["total"]) == (1, 1)
