"""What commit 959cee9 wrote still opens whole.

Its bundle, runs and program come from git. That commit wrote the two zip files here: a reference for
the demo photo and a plain picture, and a small conjunctiva bundle trained on drawn crescents.
"""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from in_chromium import trace_in_chromium
from PIL import Image, ImageDraw, ImageOps
from sample_photo import demo_photo

from edgeretina import PhotoError, Screener
from edgeretina.cli import main
from edgeretina_export.specs.conjunctiva import drawn_conjunctiva
from edgeretina_runtime.bundle.folder import Bundle
from edgeretina_training.engine.run import Run

HERE = Path(__file__).parent
BUNDLE, RUNS = "runtime/edgeretina_runtime/default_bundle", "training/pretrained"


def run(*words):
    return main(list(map(str, words)))


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    command = ["git", "archive", "959cee9", "edgeretina", "runtime/edgeretina_runtime", RUNS]
    archive = subprocess.run(command, cwd=HERE.parents[1], capture_output=True, check=False)
    if archive.returncode:
        pytest.skip("needs the repository's history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder := tmp_path_factory.mktemp("released"))
    return folder


@pytest.fixture(scope="module")
def old(released):
    return Screener(released / BUNDLE, threads=1)


def test_a_bundle_gives_the_answers_that_its_reference_holds(old):
    with zipfile.ZipFile(HERE / "reference.zip") as archive:
        photo, recorded = archive.read("photos/0"), json.loads(archive.read("answers/0.json"))["result"]
    result = old.screen(photo).to_dict()
    assert result.keys() >= recorded.keys() and result["outcome"] == recorded["outcome"] == "no_finding"
    assert result["measurements"].keys() == recorded["measurements"].keys()
    for name, disease in recorded["diseases"].items():
        assert result["diseases"][name]["probability"] == pytest.approx(disease["probability"], abs=0.02)


@pytest.mark.parametrize("reference", [[], [HERE / "reference.zip"]])
def test_a_bundle_passes_its_golden_case_and_its_reference(old, reference, tmp_path):
    assert run("parity", *reference, "--bundle", old.bundle.folder, "--out", tmp_path) == 0
    figures = json.loads((tmp_path / "parity.json").read_text())["figures"]
    assert figures.keys() >= {"probability", "quality", "artery_dice", "disc_dice", "fovea", "avr"}


def test_a_bundle_still_refuses_grey_and_bgr_photos_and_now_in_both_hosts(old, demo_pixels, tmp_path):
    small = demo_pixels[::2, ::2]
    causes = {tmp_path / "grey.png": "is grey", tmp_path / "bgr.png": "look like BGR"}
    for path, pixels in zip(causes, (small[..., 1], small[..., ::-1]), strict=True):
        Image.fromarray(pixels).save(path)
        with pytest.raises(PhotoError, match=causes[path]):
            old.screen(path, ["quality"])
    *refused, whole = trace_in_chromium(old.bundle, [*causes, demo_photo()], tmp_path)
    assert all(cause in trace.error for cause, trace in zip(causes.values(), refused, strict=True))
    assert whole.result["outcome"] == "no_finding" and whole.result["disc"] and whole.result["vessels"]


def test_a_bundle_turns_an_inverted_photo(old, demo_pixels):
    inverted = old.screen(demo_pixels[::-1, ::-1], ["diseases"], orientation="inverted")
    assert (inverted.eye, inverted.diseases) == ("left", old.screen(demo_pixels, ["diseases"]).diseases)


def test_a_bundle_that_is_saved_again_opens_and_passes(old, tmp_path):
    saved = Bundle(old.bundle.manifest, old.bundle.files).save(tmp_path / "again")
    assert saved.manifest == old.bundle.manifest and run("parity", "--bundle", saved.folder) == 0


def test_runs_open_and_record_a_reference_that_their_bundle_passes(released, old, demo_pixels, tmp_path):
    runs = sorted((released / RUNS).iterdir())
    assert {Run.open(each).weights_sha256() for each in runs} == {
        each["weights_sha256"] for each in old.bundle.manifest.training.values()
    }
    # A photo on which the rules have changed since.
    Image.fromarray(demo_pixels[:1000:2, ::2] // 2).save(tmp_path / "cropped.png")
    bundle, reference = ("--bundle", old.bundle.folder), tmp_path / "new.zip"
    assert run("record", tmp_path / "cropped.png", "--run", *runs, *bundle, "--out", reference) == 0
    assert run("parity", reference, *bundle, "--out", tmp_path) == 0


def test_a_conjunctiva_bundle_screens_and_passes_its_golden_case(tmp_path):
    shutil.unpack_archive(HERE / "conjunctiva-bundle.zip", tmp_path / "bundle")
    assert run("parity", "--bundle", tmp_path / "bundle") == 0
    screener, healthy = Screener(tmp_path / "bundle", threads=1), drawn_conjunctiva(100)
    pale = healthy + (healthy > 0) * np.uint8([0, 55, 55])
    found = [screener.screen(pixels).diseases["pallor"].probability for pixels in (healthy, pale)]
    assert found[0] < 0.5 < found[1] and screener.screen_patient(healthy, pale).outcome == "refer"


@pytest.fixture(scope="module")
def old_project(released, tmp_path_factory):
    """That commit's `screen` on two patients, the second with haemorrhages drawn on, and one more photo."""
    root = tmp_path_factory.mktemp("old") / "project"
    (root / "photos").mkdir(parents=True)
    left = Image.open(demo_photo()).resize((700, 700))
    spotted = left.copy()
    for place in np.random.default_rng(0).integers(200, 500, (80, 2)).tolist():
        ImageDraw.Draw(spotted).circle(place, 3, (120, 20, 10))
    for name, picture in {
        "1l": left,
        "1r": ImageOps.mirror(left),
        "2l": spotted,
        "x": left.rotate(5),
    }.items():
        picture.save(root / "photos" / f"{name}.png", compress_level=1)
    lines = ["image,patient,eye", *(f"photos/{name}.png,{name[0]},{name[1]}" for name in ("1l", "1r", "2l"))]
    (root / "m.csv").write_text("\n".join(lines))
    command = [sys.executable, "-m", "edgeretina", "screen", "m.csv", "photos", "--out", "out", "--jobs", "1"]
    paths = os.pathsep.join([str(released), str(released / "runtime")])
    subprocess.run(command, cwd=root, env=os.environ | {"PYTHONPATH": paths}, check=True, capture_output=True)
    assert json.loads((root / "out" / "edgeretina.json").read_text()) == {"format_version": 1}
    assert patients_in(root) == [("1", "no_finding"), ("2", "refer")]
    shutil.copytree(root, root.with_name("as-written"))
    return root


@pytest.fixture(params=["in place", "moved"])
def project(request, old_project, tmp_path):
    shutil.rmtree(old_project, ignore_errors=True)
    root = old_project if request.param == "in place" else tmp_path / "moved"
    return shutil.copytree(old_project.with_name("as-written"), root)


def patients_in(root):
    with (root / "out" / "patients.csv").open(encoding="utf-8-sig") as file:
        return [(line["patient"], line["outcome"]) for line in csv.DictReader(file)]


def rows_in(root):
    return [json.loads(line) for line in (root / "out" / "results.jsonl").read_text().splitlines()]


def test_a_result_folder_opens_whole_and_screens_nothing_again(project, old, capsys):
    before, where = rows_in(project), ("--out", project / "out", "--bundle", old.bundle.folder)
    for paths in (["photos"], ["m.csv", "photos"]):
        assert run("screen", *(project / path for path in paths), *where) == 0
        assert "0 screened, 4 done before" in capsys.readouterr().out
        assert patients_in(project) == [("1", "no_finding"), ("2", "refer")]
    report = (project / "out" / "report.html").read_text(encoding="utf-8")
    for was, row in zip(before, rows_in(project), strict=True):
        assert all(row[key] == was[key] for key in was.keys() - {"source", "paired_by"})
        assert was["files"]["overlay"] in report and (project / "out" / was["files"]["overlay"]).exists()


def test_a_result_folder_continues_with_todays_bundle_and_rules(project, monkeypatch):
    monkeypatch.chdir(project)
    (project / "photos" / "2l.png").unlink()
    Image.new("RGB", (500, 500), "white").save(project / "photos" / "blank.png")
    (project / "m.csv").write_text((project / "m.csv").read_text().replace("1r.png", "blank.png"))
    assert run("screen", "m.csv", "--out", "out", "--jobs", 1, "--refer", "myopia") == 1
    assert patients_in(project) == [("1", "retake"), ("2", "refer")]
    assert [Path(row["source"]).stem for row in rows_in(project)] == ["1l", "1r", "2l", "x", "blank"]
