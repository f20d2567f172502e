"""Tables in the forms that ODIR and RFMiD publish."""

import pytest

from edgeretina_runtime.datasets.labels import ODIR_LETTERS, eye_labels, patient_labels, zero_one_columns
from edgeretina_runtime.datasets.manifests import read_manifest
from edgeretina_runtime.datasets.splits import split_rows
from edgeretina_runtime.errors import ManifestError


def test_odirs_spreadsheet_gives_the_rows_of_the_manifest_that_was_made_from_it(shared_data):
    def describe(row):
        labels = (eye_labels(row, list(ODIR_LETTERS)), patient_labels([row], list(ODIR_LETTERS)))
        return row.patient, row.eye, row.number("age"), [each.tobytes() for each in labels]

    with pytest.warns(UserWarning, match="photos are missing"):
        splits = split_rows([shared_data / "odir" / "annotations.xlsx"])
    found = {row.photo: describe(row) for rows in splits.values() for row in rows}
    assert found == {row.photo: describe(row) for row in read_manifest(shared_data / "odir" / "manifest.csv")}
    assert not {row.patient for row in splits["train"]} & {row.patient for row in splits["val"]}


@pytest.fixture
def rfmid(tmp_path):
    def with_photos(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).touch()
        (tmp_path / "labels.csv").write_text(
            "ID,Disease_Risk,DR,ARMD,Grade\n1,1,1,0,2\n2,0,0,0,0\n3,1,0,1,1\n"
        )
        return tmp_path / "labels.csv"

    return with_photos


def test_an_id_finds_its_photo_in_the_one_folder_that_has_any(rfmid, tmp_path):
    rows = read_manifest(rfmid("Training/1.png", "Training/2.PNG", "notes/1.txt"))
    assert [row.photo for row in rows] == [
        tmp_path / name for name in ("Training/1.png", "Training/2.PNG", "3")
    ]
    assert zero_one_columns(rows) == ["disease_risk", "dr", "armd"]


@pytest.mark.parametrize(
    ("photos", "cause"),
    [
        (["Training/1.png", "Test/1.png"], "Test or .*Training"),
        (["Training/1.png", "Training/1.jpg"], "Give its suffix"),
        ([], "no column named image"),
    ],
)
def test_an_id_that_could_be_several_photos_or_none_is_refused(rfmid, photos, cause):
    with pytest.raises(ManifestError, match=cause):
        read_manifest(rfmid(*photos))
