"""The guide in docs/own-data.md, and the papers' fundus recipes through to a bundle."""

import csv
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sample_photo import demo_photo
from tiny_data import write_manifest

from edgeretina import Screener
from edgeretina.cli import main
from edgeretina_runtime.datasets.labels import read_av_mask
from edgeretina_runtime.datasets.manifests import read_manifest
from edgeretina_runtime.evaluation.scoring import dice

REPOSITORY = Path(__file__).parents[2]


def test_the_guide_leads_to_a_bundle_with_the_users_class_names(tiny_manifest, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("training").symlink_to(REPOSITORY / "training")
    Path("photos").mkdir()
    rows = []
    for row in read_manifest(tiny_manifest):
        shutil.copy(row.photo, "photos")
        cells = {
            "image": f"photos/{row.photo.name}",
            "patient": row.patient,
            "eye": row.eye,
            "split": row.split,
        }
        rows.append(cells | {"Diagnosis": "Toxoplasmosis" if row.number("spots") else "Healthy"})
    write_manifest(Path("labels.csv"), rows)

    guide = (REPOSITORY / "docs" / "own-data.md").read_text(encoding="utf-8")
    for command in re.findall(r"^edgeretina (.*)", guide, re.MULTILINE):
        shorter = ["--set", "steps=30", "batch_size=4", "twins=0", "validations=1", "learning_rate=0.002"]
        assert main(shlex.split(command) + shorter * command.startswith("train")) == 0

    with Path("results/results.csv").open(encoding="utf-8-sig") as file:
        found = {row["source"]: row for row in csv.DictReader(file)}
    diseased, healthy = found["photos/1-left.jpg"], found["photos/0-left.jpg"]
    assert float(diseased["toxoplasmosis_probability"]) > 0.5 > float(healthy["toxoplasmosis_probability"])
    assert float(healthy["normal_probability"]) > 0.5 > float(diseased["normal_probability"])
    assert diseased["outcome"] in ("refer", "retake")  # the drawn spots can hide the vessels
    assert "They may clear nobody" in Path("bundle-verdict.md").read_text(encoding="utf-8")


def int8_bundle(recipe, changes, manifest, cache, folder):
    places = ["--data", manifest, "--out", folder / "run", "--cache", cache]
    assert main(["train", recipe, "--set", "validations=1", "batch_size=4", *changes, *map(str, places)]) == 0
    assert main(["export", str(folder / "run"), "--out", str(folder / "bundle"), "--tune-steps", "0"]) == 0
    return Screener(folder / "bundle", threads=1)


@pytest.mark.soak
def test_the_vit_becomes_an_int8_bundle_whose_single_label_adds_up(tiny_manifest, prepared_cache, tmp_path):
    changes = ["steps=4", "classes=[normal, spots]", "depth=2", "single_label=true", "pretrained=false"]
    screener = int8_bundle("retinal-vit", changes, tiny_manifest, prepared_cache, tmp_path)
    assert b"QuantizeLinear" in screener.bundle.files["diseases.onnx"]
    diseases = screener.screen(demo_photo()).diseases
    assert sum(each.probability for each in diseases.values()) == pytest.approx(1, abs=1e-5)


@pytest.mark.soak
def test_the_segnet_becomes_an_int8_bundle_that_finds_vessels(tiny_manifest, prepared_cache, tmp_path):
    """Every vessel is labelled an artery, since telling the two apart takes long to learn."""
    first = read_manifest(tiny_manifest)[0]
    vessels = read_av_mask(first.file("av")) > 0
    Image.fromarray(vessels[..., None] * np.uint8([255, 0, 0])).save(tmp_path / "av.png")
    manifest = write_manifest(tmp_path / "manifest.csv", [{"image": first.photo, "av": "av.png"}])
    changes = [
        "steps=250",
        "decoder_widths=[8, 8, 8]",
        "crop_px=64",
        "balancing=0.1",
        "learning_rate=0.01",
    ]
    screener = int8_bundle("multiloss-segnet", changes, manifest, prepared_cache, tmp_path)
    assert dice(screener.screen(first.photo).vessels.mask == 1, vessels) > 0.5
