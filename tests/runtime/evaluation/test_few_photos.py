"""Thresholds from few photos, and those that the user states."""

import math

import pytest
from sample_photo import demo_photo

from edgeretina import Screener
from edgeretina.cli import main
from edgeretina_runtime.errors import UsageError
from edgeretina_runtime.evaluation.few_photos import allowed_misses
from edgeretina_runtime.evaluation.stated import stated_thresholds
from edgeretina_runtime.parity.golden import check_golden


@pytest.mark.parametrize("diseased", [10, 20, 29, 75, 300])
def test_the_misses_allowed_are_the_binomial_tolerance_limit(diseased):
    def chance(most):
        return sum(math.comb(diseased, n) * 0.14**n * 0.86 ** (diseased - n) for n in range(most + 1))

    misses = allowed_misses(diseased, 0.86)
    assert chance(misses) <= 0.1 < chance(misses + 1)


def test_a_named_threshold_overrides_the_one_for_all(screener):
    stated = stated_thresholds(["Glaucoma=0.1", "0.3", "Healthy=0.6"], screener.bundle.manifest)
    assert (stated["glaucoma"], stated["cataract"], stated["normal"]) == (0.1, 0.3, 0.6)


@pytest.mark.parametrize("text", ["0", "1", "20", "nan", "glaucoma", "glaucoma=", "gout=0.2"])
def test_a_threshold_must_be_a_probability_of_a_class(screener, text):
    with pytest.raises(UsageError, match="--threshold"):
        stated_thresholds([text], screener.bundle.manifest)


@pytest.mark.parametrize(
    ("stated", "outcome"),
    [
        (["0.999", "normal=0.001"], "no_finding"),
        (["0.999", "normal=0.9999"], "refer"),
        (["glaucoma=0.00001"], "refer"),
    ],
)
def test_stated_thresholds_decide_and_pass_the_golden_case(stated, outcome, tmp_path, capsys):
    options = [f"--threshold={text}" for text in stated]
    assert main(["calibrate", *options, "--out", str(tmp_path / "out")]) == 0
    assert "Nothing shows whom these thresholds clear" in capsys.readouterr().out
    changed = Screener(tmp_path / "out", threads=1)
    assert changed.screen(demo_photo(), ["diseases"]).outcome == outcome
    assert check_golden(changed.pipeline).passed


def test_calibrate_needs_photos_or_thresholds(tmp_path, capsys):
    assert main(["calibrate", "--out", str(tmp_path / "out")]) == 2
    assert "--threshold" in capsys.readouterr().err
