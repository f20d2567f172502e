import json
import math
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from drawn_results import CLASS_COUNT
from sample_photo import demo_photo

from edgeretina import PhotoError, Screener, UsageError
from edgeretina_runtime.backends.onnx_cpu import OnnxRuntimeBackend
from edgeretina_runtime.bundle.folder import Bundle
from edgeretina_runtime.datasets.labels import ODIR_LETTERS


def with_settings(screener, **settings):
    manifest = screener.bundle.manifest
    bundle = replace(screener.bundle, manifest=replace(manifest, settings=manifest.settings | settings))
    return Screener(bundle, threads=1)


@pytest.fixture(scope="module")
def lenient(screener):
    """Flags nothing, so that only the rule under test can keep a photo from being cleared."""
    return with_settings(screener, thresholds=[2] * CLASS_COUNT, min_normal=0)


def test_the_demo_photo_is_a_good_left_eye_with_its_landmarks_where_they_are(demo_result):
    assert demo_result.quality.reasons == [] and demo_result.eye == "left"
    assert math.dist(demo_result.disc.center, (220, 645)) < 40
    assert math.dist(demo_result.fovea, (700, 705)) < 50
    assert demo_result.disc.mask[645, 220] > 0 and demo_result.disc.mask[705, 700] == 0
    assert list(demo_result.diseases) == [
        *ODIR_LETTERS,
        *("referable_dr", "severe_dr", "proliferative_dr", "macular_edema"),
        *("maculopathy", "vascular_occlusion", "retinal_detachment"),
    ]


def test_vessels_lie_on_dark_lines_and_veins_are_the_darker(demo_result, demo_pixels):
    import cv2

    mask = demo_result.vessels.mask
    assert mask.shape == demo_pixels.shape[:2] and mask.dtype == np.uint8
    darkness = cv2.medianBlur(demo_pixels[..., 1].copy(), 61).astype(int) - demo_pixels[..., 1]
    background, artery, vein = (darkness[mask == label].mean() for label in range(3))
    assert background < 1 and 3 < artery < vein


def test_a_result_survives_json_and_pickle(demo_result):
    record = demo_result.to_dict()
    assert json.loads(json.dumps(record, allow_nan=False)) == record
    assert pickle.loads(pickle.dumps(demo_result)).to_dict() == record


def test_an_activation_map_covers_the_photo_and_peaks_at_one(demo_result):
    found = demo_result.diseases["glaucoma"].activation_map
    assert found.shape == (1411, 1411) and found.min() >= 0 and found.max() == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize(
    ("task", "networks", "filled"),
    [
        ("quality", set(), set()),
        ("vessels", {"vessels"}, {"vessels"}),
        ("landmarks", {"disc"}, {"disc", "fovea"}),
        ("lesions", {"vessels"}, {"lesions"}),
        ("diseases", {"vessels", "disc", "diseases"}, {"diseases", "outcome"}),
        ("measurements", {"vessels", "disc"}, {"vessels", "disc", "fovea", "measurements"}),
    ],
)
def test_a_task_runs_only_what_it_needs_and_agrees_with_the_whole(
    screener, demo_result, task, networks, filled
):
    ran = {}
    record = screener.trace(demo_photo(), [task], ran)[0].to_dict()
    assert ran.keys() & {"vessels", "disc", "diseases"} == networks
    optional = ("outcome", "diseases", "vessels", "lesions", "disc", "fovea", "measurements")
    whole = demo_result.to_dict()
    assert {name: record[name] for name in optional if record[name]} == {name: whole[name] for name in filled}


@pytest.mark.parametrize("network", ["survey", "vessels", "disc", "diseases"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_planted_non_finite_output_is_an_error(network, value):
    class Faulty(OnnxRuntimeBackend):
        def load(self, graph):
            runner = super().load(graph)

            def run(feed):
                outputs = runner(feed)
                outputs[graph.outputs[0]].flat[7] = value
                return outputs

            return run if graph.name == network else runner

    bundle = Bundle.open()
    with pytest.raises(PhotoError, match=rf"retina\.jpg.*{network} network"):
        Screener(bundle, Faulty(bundle, 1)).screen(demo_photo())


def test_screen_many_is_lazy_keeps_order_and_goes_on_after_a_bad_file(screener, tmp_path):
    taken = []

    def photos():
        for photo in (tmp_path / "absent.jpg", demo_photo(), b"not a photo"):
            taken.append(photo)
            yield photo

    results = screener.screen_many(photos(), ["quality"])
    assert "absent.jpg" in str(next(results)) and len(taken) == 1
    assert [type(each).__name__ for each in results] == ["Result", "PhotoError"]


def test_the_stated_eye_wins_and_an_inverted_photo_is_read_the_right_way_up(screener, demo_pixels):
    stated = screener.screen(demo_pixels, ["quality"], eye="right")
    assert (stated.eye, stated.eye_seen) == ("right", "left")
    assert screener.screen(demo_pixels[::-1, ::-1], ["quality"], orientation="inverted").eye == "left"
    assert screener.screen(demo_pixels[:, ::-1], ["quality"]).eye == "right"


@pytest.mark.parametrize(
    "wrong",
    [{"tasks": ["vesels"]}, {"tasks": []}, {"eye": "both"}, {"orientation": 180}, {"microns_per_px": -1}],
)
def test_a_wrong_argument_is_a_usage_error(screener, wrong):
    with pytest.raises(UsageError, match="Give"):
        screener.screen(demo_photo(), **wrong)


def test_a_patient_is_cleared_only_with_both_eyes(lenient, demo_pixels):
    left = demo_pixels[::2, ::2]
    right, blank = left[:, ::-1], np.zeros_like(left)
    assert lenient.screen_patient(left, right).outcome == "no_finding"
    assert lenient.screen_patient([blank, left], [right]).outcome == "no_finding"
    for photos in ((left, None), (left, []), (left, blank), (left, left), ([left, right], None)):
        assert lenient.screen_patient(*photos).outcome == "retake"


def test_a_patient_has_the_worse_eyes_probabilities(screener, demo_pixels):
    left = demo_pixels[::2, ::2]
    patient = with_settings(screener, thresholds=[2] + [0] * (CLASS_COUNT - 1)).screen_patient(
        left, left[:, ::-1] // 2
    )
    assert patient.outcome == "refer" and patient.diseases["glaucoma"].flagged
    for name, disease in patient.diseases.items():
        eyes = [eye.diseases[name].probability for eye in (patient.left, patient.right)]
        assert disease.probability == (min(eyes) if name == "normal" else max(eyes))


def test_only_the_chosen_diseases_refer(screener):
    flags_myopia = with_settings(screener, thresholds=[2] * 6 + [0] + [2] * (CLASS_COUNT - 7)).bundle
    assert Screener(flags_myopia, refer=["myopia"]).screen(demo_photo(), ["diseases"]).outcome == "refer"
    result = Screener(flags_myopia, refer=["glaucoma"]).screen(demo_photo(), ["diseases"])
    assert result.outcome == "no_finding" and result.diseases["myopia"].flagged
    with pytest.raises(UsageError, match="glaucoma"):
        Screener(refer=["glacoma"])


def test_screening_imports_no_training_library_and_opens_no_socket():
    program = """
import sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and sys.exit(event))
from edgeretina import Screener
Screener().screen(sys.argv[1]).overlay()
print(sorted(sys.modules.keys() & {"torch", "timm", "onnx", "nncf"}))
"""
    assert subprocess.check_output([sys.executable, "-c", program, demo_photo()], text=True).strip() == "[]"
