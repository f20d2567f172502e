from pathlib import Path

import numpy as np
import pytest
from tiny_data import write_manifest

from edgeretina_runtime.datasets.labels import ODIR_LETTERS, eye_labels, patient_labels
from edgeretina_runtime.datasets.manifests import read_manifest
from edgeretina_runtime.datasets.splits import split_rows
from edgeretina_runtime.errors import ManifestError

CLASSES = list(ODIR_LETTERS)


def rows_of(folder: Path, *rows):
    return read_manifest(write_manifest(folder / "m.csv", [{"image": "a.jpg", **row} for row in rows]))


@pytest.mark.parametrize(
    ("keywords", "expected"),
    [
        ("normal fundus", {"normal"}),
        ("lens dust\uff0cnormal fundus", {"normal"}),
        ("moderate non proliferative retinopathy,cataract", {"diabetic_retinopathy", "cataract"}),
        ("drusen\uff0csuspected glaucoma", {"other", "glaucoma"}),
    ],
)
def test_keywords_give_one_eyes_labels(keywords, expected, tmp_path):
    labels = eye_labels(rows_of(tmp_path, {"keywords": keywords})[0], CLASSES)
    assert labels.tolist() == [name in expected for name in CLASSES]


def test_a_retinopathy_grade_leaves_the_other_classes_unknown(tmp_path):
    healthy, diseased = (
        eye_labels(row, CLASSES) for row in rows_of(tmp_path, {"dr_grade": 0}, {"dr_grade": 3})
    )
    np.testing.assert_array_equal(healthy, [np.nan, 0] + [np.nan] * 6)
    np.testing.assert_array_equal(diseased, [0, 1] + [np.nan] * 6)


def test_a_patient_has_a_disease_of_either_eye_and_is_normal_only_with_both(tmp_path):
    rows = rows_of(tmp_path, {"keywords": "normal fundus"}, {"keywords": "cataract"})
    assert patient_labels(rows, CLASSES).tolist() == [name == "cataract" for name in CLASSES]


def test_eye_labels_add_up_to_odirs_published_patient_labels(shared_data):
    by_patient = {}
    for row in split_rows([shared_data / "odir" / "manifest.csv"])["train"]:
        by_patient.setdefault(row.patient, []).append(row)
    for rows in by_patient.values():
        found = np.fmax.reduce([eye_labels(row, CLASSES) for row in rows])[1:]
        published = [rows[0].number(f"patient_{letter}") for letter in ODIR_LETTERS.values()][1:]
        assert len(rows) < 2 or np.isnan(found).all() or found.tolist() == published


def test_validation_patients_come_from_training_rows_and_stay_whole(tmp_path):
    rows = [
        {"image": f"{n}.jpg", "patient": n // 2, "split": "train" if n < 160 else "test"} for n in range(200)
    ]
    splits = split_rows([write_manifest(tmp_path / "m.csv", rows)])
    assert {name: len(rows) for name, rows in splits.items()} == {"train": 140, "val": 20, "test": 40}
    assert not {row.patient for row in splits["val"]} & {row.patient for row in splits["train"]}


def test_a_patient_in_two_splits_is_refused(tmp_path):
    rows = [
        {"image": "a.jpg", "patient": 7, "split": "train"},
        {"image": "b.jpg", "patient": 7, "split": "test"},
    ]
    with pytest.raises(ManifestError, match="row 3: 7 is in both"):
        split_rows([write_manifest(tmp_path / "m.csv", rows)])
