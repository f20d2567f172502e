from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from edgeretina_runtime.datasets import labels
from edgeretina_runtime.datasets.manifests import Row
from edgeretina_runtime.errors import ManifestError

CLASSES = [*labels.ODIR_LETTERS, "referable_dr"]
DR = "diabetic_retinopathy"


def row(line=2, **cells):
    return Row(Path("m.csv"), line, cells)


def known(**cells):
    found = zip(CLASSES, labels.eye_labels(row(**cells), CLASSES), strict=True)
    return {name: value for name, value in found if not np.isnan(value)}


@pytest.mark.parametrize("column", ["keywords", "diagnosis", "finding"])
@pytest.mark.parametrize(
    ("text", "present", "grade"),
    [
        ("Normal fundus.", {"normal"}, 0),
        ("normal", {"normal"}, 0),
        ("WNL; lens dust", {"normal"}, 0),
        ("non-proliferative diabetic retinopathy", {DR}, None),
        ("Mild nonproliferative diabetic retinopathy", {DR}, 1),
        ("NPDR (moderate)", {DR, "referable_dr"}, 2),
        ("very severe non\u2011proliferative DR", {DR, "referable_dr"}, 3),
        ("proliferative diabetic retinopathy", {DR, "referable_dr"}, 4),
        ("mild NPDR with macular oedema", {DR, "referable_dr", "other"}, 1),
        ("cataract, no glaucoma", {"cataract"}, 0),
        ("Cataract without diabetic retinopathy", {"cataract"}, 0),
        ("normal-tension glaucoma", {"glaucoma"}, 0),
        ("glaucoma suspect + dry AMD", {"glaucoma", "amd"}, 0),
        ("drusen\uff0cpathological myopia", {"other", "myopia"}, 0),
    ],
)
def test_a_diagnosis_is_read_as_a_doctor_would_read_it(column, text, present, grade):
    found = known(**{column: text})
    assert {name for name, value in found.items() if value} == present
    assert found.keys() >= set(labels.ODIR_LETTERS) and labels.dr_grade(row(**{column: text})) == grade


@pytest.mark.parametrize(
    "text", ["no glaucoma", "No signs of glaucoma.", "glaucoma: negative", "non-glaucoma"]
)
def test_a_denial_speaks_of_that_disease_alone(text):
    assert known(keywords=text) == {"glaucoma": 0}


@pytest.mark.parametrize("text", ["low image quality", "no wet AMD", "", "N/A"])
def test_words_that_decide_no_class_give_no_label(text):
    assert known(keywords=text) == {}


@pytest.mark.parametrize(
    "text",
    [
        *("family history of glaucoma", "rule out glaucoma", "glaucoma (-)", "not normal", "diabetic", "2"),
        *("post cataract surgery", "glaucoma, no glaucoma", "no cataract and glaucoma", "glaucomma"),
    ],
)
def test_an_unknown_phrase_is_named_and_never_guessed_from_its_parts(text):
    with pytest.raises(ManifestError, match=f"row 2: .*unknown.*'{text[:8]}"):
        known(keywords=text)


def test_all_unknown_phrases_are_named_at_once():
    rows = [row(line, diagnosis=text) for line, text in enumerate(["normal", "floaters", "stye"], start=2)]
    with pytest.raises(ManifestError, match=r"row 3: .*'floaters', 'stye'"):
        labels.check_diagnoses(rows, CLASSES)
    labels.check_diagnoses(rows, ["anemic"])


@pytest.mark.parametrize(
    ("cells", "expected"), [({"glaucoma": "yes"}, {"glaucoma": 1}), ({"av": "a.png"}, {})]
)
def test_beside_other_labels_an_unknown_phrase_is_named_and_left_out(cells, expected):
    with pytest.warns(UserWarning, match="'floaters'"):
        labels.check_diagnoses([row(diagnosis="cataract, floaters", **cells)], CLASSES)
    assert known(diagnosis="cataract, floaters", **cells) == expected


def test_the_classes_to_train_are_those_that_the_diagnoses_name():
    rows = [row(diagnosis=text) for text in ("Glaucoma", "normal", "no cataract")]
    assert labels.diagnosed_classes(rows) == ["normal", "glaucoma"]


@pytest.mark.parametrize(
    ("text", "grade"),
    [
        ("2.0", 2),
        ("Grade 3", 3),
        ("No DR", 0),
        ("Moderate", 2),
        ("PDR", 4),
        ("ungradable", None),
        (".", None),
    ],
)
def test_a_grade_is_a_number_or_its_name(text, grade):
    assert labels.dr_grade(row(dr_grade=text)) == grade


@pytest.mark.parametrize("text", ["5", "1.5", "R2", "NPDR", "glaucoma", "no glaucoma", "yes"])
def test_what_is_no_grade_is_refused(text):
    with pytest.raises(ManifestError, match="Give a grade from 0 to 4"):
        labels.dr_grade(row(dr_grade=text))


@pytest.mark.parametrize(
    ("label", "texts"),
    [
        ("reject", ["bad", "Poor quality", "UNGRADABLE", "not usable", "non-gradable", "Reject"]),
        ("usable", ["Adequate", "fair", "OK", "usable"]),
        ("good", ["Good", "excellent"]),
        (None, ["", "-", "NA"]),
    ],
)
def test_quality_is_one_of_three_labels(label, texts):
    assert {labels.quality_label(row(quality=text)) for text in texts} == {label}


@pytest.mark.parametrize("text", ["0", "not bad", "not good"])
def test_an_unclear_quality_is_refused(text):
    with pytest.raises(ManifestError, match=f"quality is '{text}'"):
        labels.quality_label(row(quality=text))


@pytest.mark.parametrize(
    ("cells", "is_clear"),
    [
        ({}, True),
        ({"diagnosis": "glaucoma, no cataract", "quality": ""}, True),
        ({"diagnosis": "Cataract"}, False),
        ({"keywords": "normal fundus, lens dust"}, False),
        ({"media_opacity": "yes"}, False),
        ({"image_quality": ""}, False),
    ],
)
def test_a_photo_is_presumed_clear_if_it_was_graded_with_no_remark(cells, is_clear):
    assert labels.is_presumed_clear(row(**cells)) == is_clear


@pytest.mark.parametrize(
    ("text", "years"),
    [("54", 54), ("54,5", 54), ("54 yrs", 54), ("90+", 90), (".", None), ("1.2.3", None), ("999", None)],
)
def test_an_age_is_years_or_unknown(text, years):
    assert labels.age_years(row(age=text)) == years


def test_a_label_picture_on_white_is_refused(tmp_path):
    picture = np.full((20, 20, 3), 255, np.uint8)
    picture[5], picture[10] = (255, 0, 0), (0, 0, 255)
    Image.fromarray(picture).save(tmp_path / "av.png")
    with pytest.raises(ManifestError, match="background should be black"):
        labels.read_av_mask(tmp_path / "av.png")
