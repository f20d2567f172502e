"""Fitting the weights of other networks' signs."""

import numpy as np
import pytest

from edgeretina_runtime.backends.interface import Graph
from edgeretina_runtime.bundle.manifest import BundleManifest
from edgeretina_runtime.evaluation.signs import carried_weights, fit_sign_weights

CLASSES = ["normal", "spots", "glaucoma"]


def manifest_with(names, weights=None):
    graph = Graph("weigh_signs", "", "interpret", ["network_logits", "sign_weights", "signs"], [])
    labels = {"diseases": CLASSES, "signs": [{"name": name, "diseases": ["spots"]} for name in names]}
    settings = {"sign_weights": weights or np.zeros((3, len(names))).tolist()}
    return BundleManifest("fundus", "int8", 768, [graph], {}, settings, labels)


def test_a_sign_earns_weight_only_where_it_tells_of_its_disease_within_a_source():
    random = np.random.default_rng(0)
    source, logit, area, against = random.integers(0, 2, 3000), *random.normal(size=(3, 3000))
    spots = random.random(3000) < 1 / (1 + np.exp(-(2 * logit + area - against + 3 * source - 1.5)))
    camera = source + random.normal(0, 0.1, 3000)
    photos = [
        {"network_logits": [-each, each, each], "signs": signs}
        for each, *signs in zip(logit, area, against, camera, strict=True)
    ]
    labels = np.column_stack([~spots, spots, spots]).astype(float)
    normal, found, glaucoma = fit_sign_weights(
        manifest_with(["area", "against", "camera"]), photos, labels, source
    )
    assert found[:2] == [pytest.approx(0.5, abs=0.1), 0] and found[2] < 0.25
    assert normal == pytest.approx(-np.array(found), abs=0.01) and not any(glaucoma)


def test_weights_follow_their_signs_to_a_bundle_with_other_networks():
    old = manifest_with(["a", "b"], [[1, 2], [3, 4], [5, 6]])
    assert carried_weights(old, manifest_with(["c", "b"])) == [[0, 2], [0, 4], [0, 6]]
