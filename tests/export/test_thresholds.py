"""Where an export's thresholds come from. The shipped bundle stands for the run."""

import numpy as np
import pytest
from PIL import Image
from tiny_data import write_manifest

from edgeretina_export.validate.samples import Samples
from edgeretina_export.validate.thresholds import Fitting, caveats
from edgeretina_runtime.evaluation.overlap import photo_key
from edgeretina_runtime.evaluation.subjects import photos_of

DISEASED, HEALTHY = 29, 3  # of 29, a sensitivity of 0.86 would miss 4, and to show it allows 1


@pytest.fixture(scope="module")
def samples(tmp_path_factory, demo_pixels):
    """The photos all look alike, so only the folds' answers can tell them apart."""
    folder = tmp_path_factory.mktemp("few")
    Image.fromarray(demo_pixels).resize((512, 512), Image.Resampling.LANCZOS).save(
        folder / "a.jpg", quality=95
    )
    rows = []
    for number in range(DISEASED + HEALTHY):
        (folder / f"{number}.jpg").write_bytes((folder / "a.jpg").read_bytes() + bytes(number))
        rows.append({"image": f"{number}.jpg", "Diagnosis": "Glaucoma" if number < DISEASED else "Healthy"})
    return Samples.from_data([write_manifest(folder / "labels.csv", rows)], 200)


def answers(screener, samples, diseased, healthy):
    """Logits with these for glaucoma. Every photo seems normal otherwise."""
    classes = screener.bundle.manifest.labels["diseases"]
    rows = sorted(samples.training + samples.validation, key=lambda row: row.line)
    return {
        photo_key(row.photo): [{"normal": 9, "glaucoma": logit}.get(name, -12) for name in classes]
        for row, logit in zip(rows, [*diseased, *healthy], strict=True)
    }


def fit(screener, samples, **fitting):
    manifest = Fitting(**fitting).fit(screener, samples)
    return manifest, " ".join(caveats(manifest, photos_of([], manifest.labels["diseases"]), False))


def test_the_folds_set_a_threshold_that_shows_the_sensitivity_and_clears_the_healthy(screener, samples):
    diseased = [-6, -3, -2.5, -2, *np.linspace(0, 4, DISEASED - 4)]
    manifest, said = fit(screener, samples, held_out=answers(screener, samples, diseased, [-5] * HEALTHY))
    (reached,) = manifest.scores["calibration"]["on"].values()
    assert (reached["diseased_cleared"]["count"], reached["healthy_cleared"]["count"]) == (1, HEALTHY)
    assert "1 of 29 diseased were cleared" in said and "3 of 3 healthy were cleared" in said


def test_folds_that_tell_nothing_apart_clear_nobody_and_say_so(screener, samples):
    manifest, said = fit(
        screener, samples, held_out=answers(screener, samples, [0] * DISEASED, [0] * HEALTHY)
    )
    (reached,) = manifest.scores["calibration"]["on"].values()
    assert reached["diseased_cleared"]["count"] == 0
    assert "Only 0 of 3 healthy were cleared" in said


def test_photos_that_no_fold_answered_fit_nothing(screener, samples, caplog):
    manifest, _ = fit(screener, samples, held_out={"another photo": [0.0]})
    assert manifest.settings == screener.bundle.manifest.settings
    assert "Give --data the manifests that trained it" in caplog.text and "may clear nobody" in caplog.text


def test_stated_thresholds_need_no_labels(screener, samples):
    manifest, said = fit(screener, samples, stated={"glaucoma": 0.25, "normal": 0.7})
    glaucoma = manifest.labels["diseases"].index("glaucoma")
    assert (manifest.settings["thresholds"][glaucoma], manifest.settings["min_normal"]) == (0.25, 0.7)
    assert "you stated: glaucoma 0.25, normal 0.7" in said and "not stated, which are defaults" in said
