import hashlib
import json
import os
import shutil
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from filelock import FileLock
from photo_forms import dicom
from PIL import Image

from edgeretina_runtime.bundle.folder import Bundle


def test_every_photo_of_a_tree_gets_one_row_and_its_own_pictures(clinic, screener):
    odd = ["=cmd|' calc'!A0.jpg", "眼底 1, left.JPG", "x" * 240 + ".jpeg", os.fsdecode(b"caf\xe9.jpg")]
    good = ["a/eye.jpg", "b/eye.jpg", "a/eye.png", *odd]
    for name in good:
        clinic.put(name, "right" if name.startswith("b") else "left")
    bad = [clinic.put("cut.jpg", clinic.jpegs["left"][:9000]), clinic.put("empty.tif", b"")]
    Image.new("RGB", (29_000, 1), (200, 90, 40)).save(strip := clinic.root / "photos" / "strip.png")
    bad.append(strip)
    for name in (".hidden.jpg", "a/._eye.jpg", ".trash/eye.jpg", "notes.txt", "Thumbs.db"):
        clinic.put(name, b"no photo")
    (clinic.root / "photos" / "a" / "loop").symlink_to("..")
    (clinic.root / "photos" / "gone.jpg").symlink_to("nowhere")

    printed = clinic.screen(".", "photos/a/eye.jpg", status=1)
    rows = {row["source"].removeprefix("photos/"): row for row in clinic.rows()}
    assert len(clinic.rows()) == len(rows) == len(good) + 4
    assert {name for name, row in rows.items() if "error" in row} == {
        "gone.jpg",
        *(path.name for path in bad),
    }
    assert all(("error" in row) != ("outcome" in row) for row in rows.values())
    assert "not photos: 2" in printed and "cut.jpg is cut off" in printed
    assert "times as long as it is wide" in rows["strip.png"]["error"]

    files = [file for name in good for file in rows[name]["files"].values()]
    assert len(set(files)) == len(files) and all((clinic.out / file).is_file() for file in files)
    row, direct = rows["b/eye.jpg"], screener.screen(clinic.jpegs["right"])
    assert row["diseases"] == direct.to_dict()["diseases"]
    assert np.array_equal(Image.open(clinic.out / row["files"]["vessel_mask"]), direct.vessels.mask)
    assert len(clinic.table(row["files"]["segments"])) == len(direct.segments)
    assert row["photo_sha256"] == hashlib.sha256(clinic.jpegs["right"]).hexdigest()
    assert row["bundle_sha256"] == screener.bundle.sha256
    assert 0 < (datetime.now(UTC) - datetime.fromisoformat(row["screened_at"])).total_seconds() < 600

    table = clinic.table("results.csv")
    assert "photos/眼底 1, left.JPG" in [line["source"] for line in table] and len(table) == len(rows)
    explained = {line["column"] for line in clinic.table("dictionary.csv") if line["meaning"]}
    assert explained >= set(table[0])
    assert json.loads((clinic.out / "summary.json").read_text())["outcomes"]["error"] == 4

    # The output folder now lies among the inputs.
    before = clinic.rows()
    assert "0 screened" in clinic.screen(clinic.root, status=1)
    assert [row["photo_id"] for row in clinic.rows() if "outcome" in row] == [
        row["photo_id"] for row in before if "outcome" in row
    ]
    assert len(clinic.rows()) == len(before)


def test_a_changed_photo_gets_a_row_and_a_changed_bundle_or_option_replaces_one(clinic):
    clinic.put("same.jpg")
    changing = clinic.put("changing.jpg")
    clinic.screen("photos", "--jobs", 1)
    first = clinic.rows()

    written = changing.stat()
    clinic.put("changing.jpg", "blank")
    os.utime(changing, ns=(written.st_atime_ns, written.st_mtime_ns))
    assert "1 screened, 1 done before" in clinic.screen("photos")
    assert clinic.rows()[:2] == first and clinic.rows()[2]["outcome"] == "not_fundus"

    shipped = Bundle.open()
    thresholds = [0.0] * len(shipped.manifest.settings["thresholds"])
    manifest = replace(shipped.manifest, settings=shipped.manifest.settings | {"thresholds": thresholds})
    other = Bundle(manifest, shipped.files).save(clinic.root / "bundle")
    assert "2 screened" in clinic.screen("photos", "--bundle", "bundle", "--no-masks", "--jobs", 1)
    overwritten, same, blank = clinic.rows()
    assert overwritten == first[0] and same["bundle_sha256"] == blank["bundle_sha256"] == other.sha256
    assert same["outcome"] == "refer" and "vessel_mask" not in same["files"]
    assert first[1] in clinic.rows("superseded.jsonl")
    for file in first[1]["files"].values():
        assert (clinic.out / "superseded" / file).exists() and not (clinic.out / file).exists()
    assert "2 screened" in clinic.screen("photos", "--bundle", "bundle", "--jobs", 1)
    assert (len(clinic.rows()), len(clinic.rows("superseded.jsonl"))) == (3, 4)


def test_moved_folders_and_lost_pictures_double_no_row(clinic):
    clinic.put("a.jpg"), clinic.put("b.jpg", "right")
    clinic.screen("photos")
    moved = replace(clinic, root=clinic.root / "moved")
    for name in ("photos", "out"):
        shutil.move(clinic.root / name, moved.root / name)
    lost = moved.out / moved.rows()[0]["files"]["vessel_mask"]
    lost.unlink()
    assert "1 screened, 1 done before" in moved.screen("photos")
    assert len(moved.rows()) == 2
    assert all((moved.out / file).exists() for row in moved.rows() for file in row["files"].values())


def test_a_manifest_pairs_eyes_and_its_columns_stay_text(clinic):
    for name in ("1l", "1r", "2l", "3", "4l", "4r", "5l", "5r", "loose"):
        clinic.put(f"{name}.jpg", "right" if name.endswith("r") else "left")
    lines = [
        "Image;Patient;Eye;Note;Outcome;Refraction;Visit",
        *("photos\\1l.jpg;007;L;=1+1;x;-1,5;", "photos/1r.jpg;007;R;@SUM(A1);;;"),
        *("photos/2l.jpg;2;L;;;;", "photos/missing.jpg;2;R;;;;"),
        *("photos/3.jpg;3;L;;;;", "photos/3.jpg;3;R;;;;"),
        *("photos/4l.jpg;4;;;;;", "photos/4r.jpg;4;;;;;"),
        *("photos/5l.jpg;5;L;;;;2020", "photos/5r.jpg;5;R;;;;2024"),
    ]
    (clinic.root / "cohort.csv").write_text("\n".join(lines), "utf-8-sig")
    # With only myopia referring, the demo eye is cleared unless the pairing forbids it.
    clinic.screen("photos", "cohort.csv", "--refer", "myopia", status=1)

    table = clinic.table("results.csv")
    assert len(table) == 11
    assert [table[0][name] for name in ("patient", "Note", "manifest_Outcome", "Refraction")] == [
        *("007", "'=1+1", "x", "-1,5")
    ]
    assert table[1]["Note"] == "'@SUM(A1)" and clinic.rows()[1]["manifest"]["Note"] == "@SUM(A1)"
    outcomes = [(line["patient"], line["outcome"]) for line in clinic.table("patients.csv")]
    assert outcomes == [("007", "no_finding"), *((patient, "retake") for patient in "23455")]


def test_dicom_files_pair_themselves_and_leak_no_name(clinic):
    for name, side, laterality in (("IM0001", "left", "L"), ("1.2.840.5", "right", "R")):
        pixels = np.asarray(Image.open(clinic.put(name, side)))
        clinic.put(name, dicom(pixels, ImageLaterality=laterality))
    clinic.screen("photos", "--refer", "myopia")
    (patient,) = clinic.table("patients.csv")
    assert (patient["outcome"], patient["paired_by"], patient["photos"]) == ("no_finding", "DICOM", "2")
    written = b"".join(path.read_bytes() for path in clinic.out.rglob("*") if path.is_file())
    assert not any(secret in written for secret in (b"Surname", b"19570412", b"MRN4711"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere"], "does not exist"),
        (["empty"], "No photo was found"),
        (["photos", "--jobs", 0], "jobs is 0"),
        (["photos", "--tasks", "vesels"], "no task 'vesels'"),
        (["photos", "--refer", "flu"], "refer is"),
        (["photos", "--microns-per-px", -1], "microns_per_px"),
        (["photos", "--microns-per-px", 0.008], "millimetres"),
        (["photos/a.jpg", "--watch"], "not a folder"),
    ],
)
def test_wrong_usage_writes_nothing(clinic, arguments, cause):
    clinic.put("a.jpg")
    (clinic.root / "empty").mkdir()
    assert cause in clinic.screen(*arguments, status=2)
    assert not clinic.out.exists()


def test_a_folder_that_is_someone_elses_in_use_or_newer_is_left_alone(clinic):
    clinic.put("a.jpg")
    clinic.out.mkdir()
    (theirs := clinic.out / "patients.csv").write_text("mine")
    assert "patients.csv is not EdgeRetina's" in clinic.screen("photos", status=2)
    assert theirs.read_text() == "mine"
    theirs.unlink()
    with FileLock(clinic.out / ".lock"):
        assert "Another run" in clinic.screen("photos", status=2)
    (clinic.out / "edgeretina.json").write_text('{"format_version": 3}')
    assert "Upgrade" in clinic.screen("photos", status=2)
