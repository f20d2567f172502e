"""The JavaScript host in Chromium, held against Python on the same files."""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from in_chromium import trace_in_chromium
from PIL import ExifTags, Image, ImageCms, ImageOps
from sample_photo import demo_photo

from edgeretina_export.specs.examination import Examination
from edgeretina_runtime.datasets.manifests import read_manifest
from edgeretina_runtime.parity.answers import capture
from edgeretina_runtime.parity.compare import compare
from edgeretina_runtime.photo import read_photo
from edgeretina_runtime.results.patient import judge_patient

PRETRAINED = Path(__file__).parents[2] / "training" / "pretrained"
TEST_PHOTOS = {"odir": 10, "eyepacs": 5, "idrid-grades": 6, "hrf": 6, "drishti": 3}
PHONE_FRAME = (4032, 3024)
UNTOUCHED_12_MEGAPIXELS = ["idrid_001.jpg", "idrid_002.jpg"]
# For each EXIF orientation, how a camera stores the upright picture.
STORED = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def save_turned(image, path, orientation, **options):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    image.transpose(STORED[orientation]).save(path, quality=92, exif=exif, **options)
    return path


def in_frame(image, side_px, frame):
    field = ImageOps.contain(image, (side_px, side_px))
    framed = Image.new("RGB", frame)
    framed.paste(field, ((frame[0] - field.width) // 2, (frame[1] - field.height) // 2))
    return framed


@pytest.fixture(scope="module")
def traced(screener, tmp_path_factory):
    """By name, each file made from the demo photo and what Chromium made of it."""
    folder, demo = tmp_path_factory.mktemp("files"), Image.open(demo_photo())
    odd = in_frame(demo, 1601, (2003, 1601))
    save_turned(odd, folder / "turned.jpg", 6)
    save_turned(odd, folder / "mirrored.jpg", 7, progressive=True)
    save_turned(in_frame(demo, 900, (2400, 1800)), folder / "clip_on_lens.jpg", 8)
    detail = demo.resize((401, 300), box=(300, 400, 1100, 1000))
    for orientation in STORED:
        save_turned(detail, folder / f"exif{orientation}.webp", orientation, lossless=True, method=0)
    save_turned(in_frame(demo, 1600, (2000, 1600)), folder / "large.webp", 6, lossless=True, method=0)
    save_turned(detail, folder / "turned.png", 8)
    odd.save(folder / "large.png", compress_level=1)
    cut_out = demo.resize((600, 600)).convert("RGBA")
    cut_out.paste((255, 255, 255, 0), (0, 0, 600, 40))
    cut_out.save(folder / "transparent.png")
    # Red and green swap in the pixels and in the profile, so only a decoder that reads it sees a retina.
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"gXYZ", b"rXYZ").replace(b"?XYZ", b"gXYZ")
    red, green, blue = odd.split()
    Image.merge("RGB", (green, red, blue)).save(folder / "profile.jpg", quality=92, icc_profile=swapped)
    Image.new("RGB", (640, 480), "white").save(folder / "white.png")

    whole, small = (folder / "turned.jpg").read_bytes(), demo_photo().read_bytes()
    (folder / "cut_large.jpg").write_bytes(whole[: len(whole) * 3 // 4])
    (folder / "cut_small.jpg").write_bytes(small[: len(small) * 3 // 4])
    (folder / "empty.jpg").write_bytes(b"")
    size_at = whole.index(b"\xff\xc0") + 5
    (folder / "huge.jpg").write_bytes(
        whole[:size_at] + (20_000).to_bytes(2, "big") * 2 + whole[size_at + 4 :]
    )

    paths = sorted(folder.iterdir())
    traces = trace_in_chromium(screener.bundle, paths, tmp_path_factory.mktemp("tensors"))
    return {path.name: (path, trace) for path, trace in zip(paths, traces, strict=True)}


@pytest.mark.parametrize(
    ("name", "mean_gap"),
    [
        ("turned.jpg", 0),
        ("mirrored.jpg", 0),
        ("clip_on_lens.jpg", 0),
        ("transparent.png", 0),
        ("turned.png", 0),
        *((f"exif{orientation}.webp", 0) for orientation in STORED),
        ("large.webp", 1),
        ("large.png", 1),  # each side rounds its means in its own way
        ("profile.jpg", 1),  # and has its own colour engine
    ],
)
def test_the_browser_screens_the_pixels_that_python_does(traced, screener, name, mean_gap):
    path, trace = traced[name]
    expected = read_photo(path, screener.bundle.manifest.working_size_px)
    assert (trace.result["width"], trace.result["height"]) == (expected.width, expected.height)
    assert trace.tensors["photo"].shape == expected.pixels.shape
    assert np.abs(trace.tensors["photo"].astype(int) - expected.pixels).mean() <= mean_gap


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("cut_large.jpg", "is cut off"),
        ("cut_small.jpg", "is cut off"),
        ("empty.jpg", "is cut off"),
        ("huge.jpg", "is 20000 x 20000 pixels, over the limit"),
    ],
)
def test_a_bad_file_is_refused_by_name(traced, name, cause):
    assert traced[name][1].error.startswith(f"{name} {cause}")


@pytest.mark.parametrize("name", ["turned.jpg", "white.png"])
def test_both_hosts_give_the_same_tensors_the_same_names(traced, screener, name):
    trace = traced[name][1]
    expected = json.loads(json.dumps(trace.named_by_python(screener.bundle).to_dict()))
    from_the_graph = [each["name"] for each in screener.bundle.manifest.labels["measurements"]]
    expected["measurements"] = {key: expected["measurements"][key] for key in from_the_graph}
    assert trace.result == expected
    assert {"crae", "crve", "avr"} <= set(from_the_graph)


def test_both_hosts_judge_a_patient_alike(traced, screener):
    traces = [trace for _, trace in traced.values() if trace.result]
    for before, trace in pairwise(traces):
        rows = [before.result, trace.result]
        judged = judge_patient(screener.pipeline, rows, [row["eye"] for row in rows])
        assert trace.patient == {
            "outcome": judged.outcome,
            "explanation": judged.explanation,
            "limited_to": None,
            "urgent": False,
            "diseases": {name: disease.to_dict() for name, disease in judged.diseases.items()},
            **{
                eye: rows[judged.deciding[eye]] if eye in judged.deciding else None
                for eye in ("left", "right")
            },
        }


def thirty_test_photos(shared_data, folder):
    """Evenly through each set's test rows. Every third is turned, and every sixth is also a phone's 12 MP."""
    paths = []
    for name, count in TEST_PHOTOS.items():
        rows = [row for row in read_manifest(shared_data / name / "manifest.csv") if row.split == "test"]
        paths += [row.photo for row in rows[:: len(rows) // count][:count]]
    for turn, index in enumerate(range(2, len(paths), 3)):
        image = Image.open(paths[index])
        image = in_frame(image, PHONE_FRAME[1], PHONE_FRAME) if turn % 2 else image
        orientation = list(STORED)[turn % len(STORED)]
        paths[index] = save_turned(image, folder / f"exif{orientation}_{paths[index].name}", orientation)
    return paths


def test_thirty_test_photos_are_within_the_parity_budget_of_pytorch(screener, shared_data, tmp_path):
    bundle, manifest = screener.bundle, screener.bundle.manifest
    paths = thirty_test_photos(shared_data, tmp_path)
    paths += [shared_data / "cameras" / name for name in UNTOUCHED_12_MEGAPIXELS]
    runs = [path for path in PRETRAINED.iterdir() if path.is_dir()]
    reference = Examination.from_runs(runs).reference(manifest.settings)

    traces = zip(paths, trace_in_chromium(bundle, paths, tmp_path), strict=True)
    pairs = ((capture(reference.pipeline, path), trace.answers(bundle)) for path, trace in traces)
    verdict = compare(pairs, screener.pipeline, manifest.settings, manifest.parity_budget)
    print(json.dumps(verdict.to_dict(), indent=1))
    assert len(verdict.photos) == 32
    assert verdict.passed, "\n".join(verdict.problems)
