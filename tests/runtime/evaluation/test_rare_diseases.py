import numpy as np
import pytest

from edgeretina_runtime.evaluation.rare_diseases import own_threshold


@pytest.mark.parametrize("gap", [0.0, 1.5, 8.0])
def test_a_rare_disease_is_flagged_as_often_as_two_false_flags_in_a_hundred_allow(gap):
    labels = (np.arange(2000) < 50).astype(float)
    probabilities = 1 / (1 + np.exp(9 - gap * labels - np.random.default_rng(0).normal(size=2000)))
    flagged = probabilities >= own_threshold(probabilities, labels, 0.9)
    caught, wrong = flagged[labels == 1].mean(), flagged[labels == 0].mean()
    assert wrong <= 0.0205 and caught <= 0.9
    assert caught == 0.9 or wrong > 0.019


def test_too_few_labels_lower_no_threshold():
    probabilities, place = np.linspace(0, 0.1, 400), np.arange(400)
    assert own_threshold(probabilities, (place > 394).astype(float), 0.9) == 1
    assert own_threshold(probabilities, np.where(place < 200, np.nan, place > 350), 0.9) == 1
