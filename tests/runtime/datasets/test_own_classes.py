"""A column of diagnoses in the user's own words."""

from pathlib import Path

import numpy as np
import pytest

from edgeretina_runtime.datasets.labels import MOST_PHRASES, diagnosed_classes, eye_labels
from edgeretina_runtime.datasets.manifests import Row
from edgeretina_runtime.errors import ManifestError

UNKNOWN = np.nan


def row(**cells):
    return Row(Path("labels.csv"), 2, {"image": "a.jpg", **cells})


def classes_of(*texts):
    return diagnosed_classes([row(diagnosis=text) for text in texts])


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["Stargardt", "Healthy", "STARGARDT ", "WNL", "Normal"], ["normal", "stargardt"]),
        (["Mild NPDR", "PDR", "No DR"], ["mild_npdr", "pdr"]),
        (["Coats' disease; Stargardt", "no Stargardt", "lens dust", ""], ["coats_disease", "stargardt"]),
        (["Unhealthy", "Not normal", "Abnormal"], ["abnormal", "not_normal", "unhealthy"]),
        (
            ["Uveitis, mild", "Uveitis,Severe; Stargardt", "Mild"],
            ["mild", "stargardt", "uveitis_mild", "uveitis_severe"],
        ),
        (["青光眼", "Healthy"], ["normal", "青光眼"]),
    ],
)
def test_each_distinct_phrase_is_a_class_and_every_word_for_health_is_normal(texts, expected):
    assert classes_of(*texts) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Healthy", [1, 0, 0]),
        ("Stargardt", [0, 1, 0]),
        ("stargardt, Glaucoma", [0, 1, 1]),
        ("Healthy; Stargardt", [0, 1, 0]),
        ("Stargardt?", [0, 1, 0]),
        ("Coats disease", [0, UNKNOWN, UNKNOWN]),
        ("Not healthy", [0, UNKNOWN, UNKNOWN]),
        ("No Stargardt", [UNKNOWN, 0, 0]),
        ("Ungradable", [UNKNOWN] * 3),
        ("", [UNKNOWN] * 3),
    ],
)
def test_only_a_word_for_health_labels_an_eye_normal(text, expected):
    found = eye_labels(row(diagnosis=text), ["normal", "stargardt", "glaucoma"])
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("text", ["3", "Stargardt (-)", "Stargardt, no Stargardt", "Stargardt, left eye"])
def test_a_code_a_sign_or_a_contradiction_is_refused(text):
    with pytest.raises(ManifestError, match="row 2"):
        classes_of("Healthy", "Stargardt", text)


def test_free_text_is_refused():
    with pytest.raises(ManifestError, match="different phrases"):
        classes_of(*(f"lesion of {number} mm" for number in range(MOST_PHRASES + 1)))


@pytest.mark.parametrize("healthy", [0, 1])
def test_a_column_named_healthy_stands_for_normal(healthy):
    found = eye_labels(row(healthy=str(healthy), stargardt=str(1 - healthy)), ["normal", "stargardt"])
    assert found.tolist() == [healthy, 1 - healthy]
