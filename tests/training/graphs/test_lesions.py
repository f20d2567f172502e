"""The lesion mask, its counts and its signs, in PyTorch and as an ONNX graph."""

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeretina_export.specs.spec import graph_step
from edgeretina_export.specs.trace import trace
from edgeretina_runtime.backends.onnx_cpu import load_model
from edgeretina_runtime.drawing.placement import PlacedMap
from edgeretina_training.graphs.steps.lesions import interpret_lesions

SIDE = 768


def inputs_for(seed, blur_px=6, threshold=1.8, fovea=(384, 384)):
    """Random blobs of every shape, with rings and spirals among them."""
    random = np.random.default_rng(seed)

    def hills(side, sigma):
        noise = cv2.GaussianBlur(random.standard_normal((side, side), np.float32), (0, 0), sigma)
        return noise / noise.std()

    logits = 8 * (hills(SIDE, blur_px) - threshold)
    logits[:2] = logits[-2:] = logits[:, :2] = logits[:, -2:] = -9
    return {
        "lesion_logits": logits[None, None],
        "lesion_kind_logits": 3 * np.stack([hills(SIDE // 4, 12) for _ in range(4)])[None],
        "fovea": np.float32(fovea),
        "field_box": np.float32([0, 0, SIDE]),
    }


def in_torch(inputs):
    found = interpret_lesions(**{name: torch.tensor(each) for name, each in inputs.items()})
    return {name: each.numpy() for name, each in found._asdict().items()}


@pytest.fixture(scope="module")
def in_onnx():
    return load_model(trace(graph_step(interpret_lesions), inputs_for(0)).SerializeToString(), "lesions", 1)


@settings(max_examples=8)
@given(st.integers(0, 99), st.sampled_from([1.5, 6, 20]), st.sampled_from([1.2, 2.5, 9]))
def test_the_graph_counts_each_kinds_patches_as_opencv_does(in_onnx, seed, blur_px, threshold):
    inputs = inputs_for(seed, blur_px, threshold)
    found, expected = in_onnx(inputs), in_torch(inputs)
    mask = found["lesion_mask"]
    assert np.array_equal(mask > 0, inputs["lesion_logits"][0, 0] > 0)
    patches = [cv2.connectedComponents(np.uint8(mask == kind), connectivity=4)[0] - 1 for kind in range(1, 5)]
    assert found["lesion_counts"].tolist() == patches
    assert np.array_equal(mask, expected["lesion_mask"])
    np.testing.assert_allclose(found["lesion_signs"], expected["lesion_signs"], atol=1e-3)
    shown = PlacedMap(found["lesion_map"], (0, 0, SIDE), (SIDE, SIDE)).labels()
    assert (shown != mask).sum() <= 0.002 * (mask > 0).sum()


def test_an_eye_with_no_lesion_has_no_sign():
    assert not in_torch(inputs_for(0, threshold=9))["lesion_signs"].any()


def test_only_an_exudate_near_the_fovea_is_a_sign_of_oedema():
    inputs = inputs_for(0, threshold=9)
    inputs["lesion_logits"][..., 380:400, 400:420] = 6
    inputs["lesion_kind_logits"][:] = np.float32([0, 0, 9, 0])[:, None, None]
    near, far = (
        in_torch(inputs | {"fovea": np.float32(at)})["lesion_signs"] for at in [(384, 384), (100, 100)]
    )
    assert near[2] == far[2] > 2 and near[4] > 2 and far[4] < 0.1
