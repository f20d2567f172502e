"""A narrow HMT-Net, from a manifest to result files. Pale drawn crescents have the label `pallor`."""

import csv
import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch
from in_chromium import trace_in_chromium
from PIL import Image
from sample_photo import demo_photo
from tiny_data import write_manifest

from edgeretina import Screener
from edgeretina.cli import main
from edgeretina_export.specs.conjunctiva import drawn_conjunctiva
from edgeretina_runtime.bundle.folder import Bundle
from edgeretina_runtime.datasets.manifests import read_manifest
from edgeretina_training.data.squares import SquareCache, to_tensor
from edgeretina_training.engine.run import Run
from edgeretina_training.graphs.resample import shrink
from edgeretina_training.graphs.steps.conjunctiva import view
from edgeretina_training.recipes.recipe import read_recipe
from edgeretina_training.tasks.conjunctiva import load_squares, stage_of

NARROW = ["backbone=test_resnet", "size_px=64", "fusion_widths=[32, 16]", "pretrained=false", "validations=1"]
NARROW += ["steps=120", "learning_rate=0.01", "earlier_stages=[{steps: 10, settings: {stage: 1}}]"]
NARROW += ["batch_size=8", "colour_ratios=true"]


def run(*words):
    return main(list(map(str, words)))


def crescent(seed, pale):
    pixels = drawn_conjunctiva(seed)
    return cv2.add(pixels, np.uint8(pixels > 0) * np.uint8([0, 55 * pale, 55 * pale]))


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("conjunctiva"), []
    for number in range(1, 101):
        pixels = crescent(number, number % 2)
        Image.fromarray(np.dstack([pixels, np.uint8(255 * pixels.any(2))])).save(folder / f"{number}.png")
        rows.append(
            {"image": f"{number}.png", "Pallor": number % 2, "split": "val" if number > 56 else "train"}
        )
    return write_manifest(folder / "manifest.csv", rows)


@pytest.fixture(scope="module")
def trained(manifest):
    assert (
        run("train", "hmt-net", "--set", *NARROW, "--data", manifest, "--out", manifest.parent / "run") == 0
    )
    return manifest.parent / "run"


@pytest.fixture(scope="module")
def bundle(trained):
    assert run("export", trained, "--out", trained.parent / "bundle") == 0
    return trained.parent / "bundle"


def test_stage_two_freezes_the_branches_of_stage_one_and_learns_from_other_people(trained):
    first, second = Run.open(trained / "stage-1"), Run.open(trained)
    torch.testing.assert_close(
        second.network().questions.state_dict(), first.network().questions.state_dict()
    )
    assert len(second.task.sub_questions) == 4 and second.history[-1]["auc"] == 1
    train, _ = second.rows()
    assert {stage_of(row, second.task) for row in train} == {1, 2}


def test_results_carry_the_trained_labels_name_and_never_say_diabetes(bundle, tmp_path):
    for name, pale in (("pale", 1), ("pink", 0)):
        Image.fromarray(crescent(500, pale)).save(tmp_path / f"{name}.png")
    out = tmp_path / "out"
    assert (
        run("conjunctiva", *sorted(tmp_path.glob("*.png")), "--bundle", bundle, "--out", out, "--jobs", 1)
        == 0
    )
    pale, pink = csv.DictReader((out / "results.csv").open(encoding="utf-8-sig"))
    assert (pale["outcome"], pale["pallor_flagged"], pink["outcome"]) == ("refer", "1", "no_finding")
    assert len(list((out / "maps").glob("pale-*.pallor.png"))) == 1
    for name in ("results.jsonl", "results.csv", "report.html"):
        assert "diabet" not in (out / name).read_text(encoding="utf-8").lower()


def test_the_int8_bundle_passes_parity_and_scores_its_labels(trained, bundle, manifest, tmp_path, capsys):
    assert Bundle.open(bundle).manifest.precision == "int8"
    photos = [row.photo for row in read_manifest(manifest)[:10]]
    assert run("record", *photos, "--run", trained, "--bundle", bundle, "--out", tmp_path / "ref") == 0
    assert run("parity", tmp_path / "ref", "--bundle", bundle, "--out", tmp_path / "parity") == 0
    assert run("parity", "--bundle", bundle, "--out", tmp_path / "golden") == 0
    assert (
        run("evaluate", "--data", manifest, "--split", "val", "--bundle", bundle, "--json", tmp_path / "f")
        == 0
    )
    (figures,) = json.loads((tmp_path / "f").read_text())["data"].values()
    assert figures["by_photo"]["classes"]["pallor"]["auc"] == 1


def eyeball():
    random, pixels = np.random.default_rng(0), np.full((600, 800, 3), (232, 218, 212), np.uint8)
    for _ in range(40):
        path = random.random(2) * [800, 600] + random.normal(0, 25, (8, 2)).cumsum(0)
        cv2.polylines(pixels, [path.astype(np.int32)], False, (190, 90, 90), 3, cv2.LINE_AA)
    return pixels


def test_training_and_screening_see_a_large_photo_alike(bundle, tmp_path):
    Image.fromarray(cv2.resize(eyeball(), (1400, 1050))).save(tmp_path / "large.jpg")
    rows = read_manifest(write_manifest(tmp_path / "manifest.csv", [{"image": "large.jpg"}]))
    (square,) = load_squares(rows, SquareCache(tmp_path))
    screened = Screener(bundle, threads=1).trace(rows[0].photo)[1]["disease_view"]
    np.testing.assert_allclose(view(shrink(to_tensor([square.pixels]), 64), True), screened, atol=1e-3)


def under_a_lid(share):
    pixels = eyeball()
    pixels[: int(600 * share)] = (190, 135, 110)
    return pixels


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (eyeball, None),
        (lambda: under_a_lid(0.05), None),
        (lambda: under_a_lid(0.2), "eyelid_covered"),
        (demo_photo, "eyelid_covered"),
        (lambda: cv2.GaussianBlur(eyeball(), (0, 0), 12), "blurred"),
        (lambda: np.uint8(eyeball() * 0.08 + (205, 190, 190)), "low_contrast"),
        (lambda: eyeball()[:30, :40], "too_small"),
        (lambda: np.random.default_rng(0).integers(0, 256, (400, 400, 3), np.uint8), "not_red"),
        (lambda: np.zeros((300, 400, 3), np.uint8), "low_contrast"),
        (lambda: eyeball()[:1, :1], "too_small"),
    ],
)
def test_a_poor_photo_is_a_retake_with_its_reason(bundle, make, reason):
    result = Screener(bundle, threads=1).screen(make())
    assert (result.outcome == "retake") == (result.quality.score < 0.5) == bool(reason)
    assert reason in (result.quality.reasons or [None])


def test_the_public_cut_outs_are_good_enough(bundle, shared_data):
    screener, rows = Screener(bundle, threads=1), read_manifest(shared_data / "cp-anemic" / "manifest.csv")
    assert [row.photo for row in rows if screener.screen(row.photo, ["quality"]).quality.reasons] == []


def test_a_patient_is_referred_if_any_photo_is(bundle):
    screener = Screener(bundle, threads=1)
    assert screener.screen_patient(crescent(500, 0), crescent(501, 1)).outcome == "refer"
    assert screener.screen_patient(crescent(500, 0)).outcome == "no_finding"
    assert screener.screen_patient(demo_photo()).outcome == "retake"


def test_each_command_refuses_the_other_kind_of_bundle(bundle, tmp_path, capsys):
    assert run("screen", demo_photo(), "--bundle", bundle, "--out", tmp_path / "a") == 2
    assert "edgeretina conjunctiva" in capsys.readouterr().err
    assert run("conjunctiva", demo_photo(), "--bundle", Bundle.open().folder, "--out", tmp_path / "b") == 2
    assert run("conjunctiva", demo_photo(), "--out", tmp_path / "c") == 2
    assert not list(tmp_path.iterdir())


def test_with_several_0_1_columns_the_target_must_be_named(tmp_path, capsys):
    rows = [{"image": f"{at}.png", "diabetes": at % 2, "tortuous": at // 2 % 2} for at in range(8)]
    manifest = write_manifest(tmp_path / "manifest.csv", rows)
    assert run("train", "hmt-net-edge", "--data", manifest, "--out", tmp_path / "run") == 2
    assert "diabetes, tortuous" in capsys.readouterr().err
    named = Run(
        tmp_path, read_recipe("hmt-net-edge").changed({"settings": {"target": "Diabetes"}}), [manifest]
    )
    found = named.task.from_columns(read_manifest(manifest))
    assert found["target"] == "diabetes" and found["sub_questions"][:2] == [
        "tortuous",
        "computed_vessel_density",
    ]


def test_a_network_past_protobufs_limit_exports_with_external_data(trained, tmp_path, monkeypatch):
    monkeypatch.setattr("edgeretina_export.specs.trace.MOST_INLINE_BYTES", 1000)
    assert run("export", trained, "--out", tmp_path / "big", "--precision", "int8") == 2
    assert run("export", trained, "--out", tmp_path / "big", "--max-checked", 3) == 0
    files = Bundle.open(tmp_path / "big").files
    assert len(files["diseases.onnx.data"]) > 10 * len(files["diseases.onnx"])
    assert Screener(tmp_path / "big").screen(crescent(500, 1)).outcome == "refer"
    pytest.importorskip("tensorrt_rtx")
    assert run("compile", "--bundle", tmp_path / "big", "--out", tmp_path / "engines") == 0


def test_the_javascript_host_gives_the_same_answers(bundle, tmp_path):
    Image.fromarray(crescent(500, 1)).save(photo := tmp_path / "pale.png")
    (traced,) = trace_in_chromium(Bundle.open(bundle), [photo], tmp_path)
    expected = Screener(bundle).screen(photo).to_dict()
    assert traced.result.keys() == expected.keys() and traced.result["outcome"] == "refer"
    assert traced.result["diseases"]["pallor"] == pytest.approx(expected["diseases"]["pallor"], abs=0.02)


@pytest.mark.soak
def test_the_full_size_network_takes_a_step_and_exports(manifest, tmp_path):
    """In processes of their own, so that each gives its memory back."""
    few = write_manifest(
        manifest.with_name("few.csv"), [row.original for row in read_manifest(manifest)[44:58]]
    )
    steps = ["steps=1", "batch_size=2", "earlier_stages=[{steps: 1, settings: {stage: 1}}]"]
    for command in (
        ["train", "hmt-net", "--set", *steps, "--data", few, "--out", tmp_path / "run"],
        ["export", tmp_path / "run", "--out", tmp_path / "bundle", "--max-checked", "2"],
    ):
        subprocess.run([sys.executable, "-m", "edgeretina", *command], check=True)
    assert (tmp_path / "bundle" / "diseases.onnx.data").stat().st_size > 2**31
    assert run("parity", "--bundle", tmp_path / "bundle", "--out", tmp_path / "parity") == 0
