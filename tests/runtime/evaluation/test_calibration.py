import numpy as np
import pytest
from sample_photo import demo_photo
from tiny_data import write_manifest

from edgeretina import Screener
from edgeretina.cli import main
from edgeretina_runtime.bundle.folder import Bundle
from edgeretina_runtime.datasets.splits import split_rows
from edgeretina_runtime.evaluation.calibration import calibration_rows, fit_platt
from edgeretina_runtime.parity.golden import check_golden


def test_the_fit_recovers_the_scale_and_bias_that_made_the_labels():
    random = np.random.default_rng(0)
    logits = random.normal(0, 3, 20_000)
    labels = random.random(20_000) < 1 / (1 + np.exp(-(0.6 * logits - 1.5)))
    assert fit_platt(logits, labels, (1, 0)) == pytest.approx((0.6, -1.5), abs=0.05)


def test_too_few_or_backward_labels_keep_the_old_calibration():
    logits = np.linspace(-5, 5, 200)
    assert fit_platt(logits, logits > 4.8, (1.1, 0.2)) == (1.1, 0.2)
    assert fit_platt(logits, logits < 0, (1.1, 0.2)) == (1.1, 0.2)


def test_test_rows_and_the_networks_own_training_rows_never_calibrate(screener, tmp_path):
    rows = [{"image": f"{n}.jpg", "split": "train" if n < 80 else "test"} for n in range(100)]
    for folder, expected in (("clinic", 80), ("eyepacs", 10)):
        (tmp_path / folder).mkdir()
        chosen = calibration_rows(screener.bundle, [write_manifest(tmp_path / folder / "manifest.csv", rows)])
        assert len(chosen) == expected and all(row.split == "train" for row in chosen)


def test_too_few_diseased_photos_write_no_bundle(tmp_path, capsys):
    manifest = write_manifest(tmp_path / "m.csv", [{"image": demo_photo(), "glaucoma": 1}])
    assert main(["calibrate", "--data", str(manifest), "--out", str(tmp_path / "out")]) == 2
    assert "at least 20" in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_a_photo_counts_once_however_often_it_is_listed_or_copied(tmp_path, capsys):
    for number in range(20):
        (tmp_path / f"{number}.jpg").write_bytes(b"photo %d" % (number % 10))
    manifest = write_manifest(
        tmp_path / "m.csv", [{"image": f"{n % 20}.jpg", "glaucoma": 1} for n in range(40)]
    )
    with pytest.warns(UserWarning, match="30 rows are left out"):
        assert main(["calibrate", "--data", str(manifest), "--out", str(tmp_path / "out")]) == 2
    assert "at least 20" in capsys.readouterr().err


def test_refitted_thresholds_reach_the_target_and_leave_unlabelled_diseases_alone(shared_data, tmp_path):
    validation = split_rows([shared_data / "idrid-grades" / "manifest.csv"])["val"]
    rows = [{"image": row.photo, "dr_grade": row.text("dr_grade")} for row in validation]
    command = [
        "calibrate",
        "--data",
        str(write_manifest(tmp_path / "m.csv", rows)),
        "--refer",
        "diabetic_retinopathy",
    ]
    thresholds = {}
    for target in (0.5, 1.0):
        assert main([*command, "--sensitivity", str(target), "--out", str(tmp_path / "out")]) == 0
        thresholds[target] = Bundle.open(tmp_path / "out").manifest.settings["thresholds"]
    assert thresholds[1.0][1] < thresholds[0.5][1]
    assert thresholds[1.0][2:8] == Bundle.open().manifest.settings["thresholds"][2:8]

    refitted = Screener(tmp_path / "out", threads=1)
    diseased = [row["image"] for row in rows if row["dr_grade"] != "0"]
    assert "no_finding" not in {result.outcome for result in refitted.screen_many(diseased, ["diseases"])}
    assert check_golden(refitted.pipeline).passed
