import hashlib
import json
import shutil

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeretina import BundleError, EdgeRetinaError, Screener, UsageError
from edgeretina_runtime.backends.onnx_cpu import UINT8_ZERO_POINTS
from edgeretina_runtime.bundle.folder import DEFAULT_BUNDLE, Bundle

PRETRAINED = DEFAULT_BUNDLE.parents[2] / "training" / "pretrained"


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(DEFAULT_BUNDLE, tmp_path / "bundle")


def reseal(folder, record):
    text = json.dumps(record).encode()
    (folder / "manifest.json").write_bytes(text)
    (folder / "manifest.sha256").write_text(hashlib.sha256(text).hexdigest())


@pytest.mark.parametrize("name", ["vessels.onnx", "prepare.onnx", "golden/photo.rgb"])
def test_a_changed_byte_is_refused_by_file_name(copy, name):
    content = bytearray((copy / name).read_bytes())
    content[len(content) // 2] ^= 1
    (copy / name).write_bytes(content)
    with pytest.raises(BundleError, match=f"{name} has changed"):
        Screener(copy)


def test_a_changed_threshold_is_refused(copy):
    record = json.loads((copy / "manifest.json").read_text())
    record["settings"]["thresholds"][1] = 0.9
    (copy / "manifest.json").write_text(json.dumps(record))
    with pytest.raises(BundleError, match=r"manifest\.json has changed"):
        Screener(copy)


@pytest.mark.parametrize("name", ["diseases.onnx", "manifest.json", "manifest.sha256"])
def test_a_missing_file_is_refused_by_name(copy, name):
    (copy / name).unlink()
    with pytest.raises(BundleError, match=f"{name} is missing"):
        Screener(copy)


def test_a_newer_format_is_refused_as_newer(copy):
    (copy / "manifest.json").write_text('{"format_version": 3}')
    with pytest.raises(BundleError, match="version 3, newer"):
        Screener(copy)


def test_a_manifest_cannot_name_a_file_outside_its_folder(copy):
    (copy.parent / "outside").write_bytes(b"")
    record = json.loads((copy / "manifest.json").read_text())
    record["files"]["../outside"] = hashlib.sha256(b"").hexdigest()
    reseal(copy, record)
    with pytest.raises(BundleError, match="outside the bundle"):
        Screener(copy)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return shutil.copytree(DEFAULT_BUNDLE, tmp_path_factory.mktemp("damaged") / "bundle")


@given(place=st.floats(0, 1), lost=st.integers(0, 40), added=st.binary(min_size=1, max_size=8))
def test_damaged_manifest_bytes_are_a_bundle_error(scratch, place, lost, added):
    text = (DEFAULT_BUNDLE / "manifest.json").read_bytes()
    start = int(place * len(text))
    damaged = text[:start] + added + text[start + lost :]
    shutil.copy(DEFAULT_BUNDLE / "manifest.sha256", scratch)
    (scratch / "manifest.json").write_bytes(damaged if damaged != text else b"")
    with pytest.raises(BundleError):
        Screener(scratch)


@given(data=st.data(), value=st.sampled_from([None, -1, 0.5, "x", [], {}, [[1], 2], ["x"], {"x": 1}]))
def test_a_sealed_manifest_with_a_wrong_value_works_or_raises_our_own_error(
    scratch, demo_pixels, data, value
):
    record = json.loads((DEFAULT_BUNDLE / "manifest.json").read_text())
    holder, key = record, data.draw(st.sampled_from(sorted(record.keys() - {"scores", "training"})))
    while isinstance(holder[key], dict | list) and holder[key] and data.draw(st.integers(0, 3)):
        holder = holder[key]
        key = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
    holder[key] = value
    reseal(scratch, record)
    try:
        result = Screener(scratch, threads=1).screen(demo_pixels[::3, ::3])
    except EdgeRetinaError as error:
        assert str(error)
    else:
        assert result.outcome in ("refer", "no_finding", "retake", "not_fundus", None)


def test_saving_replaces_a_bundle_but_never_a_users_files(copy):
    bundle = Bundle.open(copy)
    assert bundle.save(copy).sha256 == bundle.sha256
    (copy / "notes.txt").write_text("mine")
    with pytest.raises(UsageError, match=r"notes\.txt"):
        bundle.save(copy)
    assert (copy / "notes.txt").read_text() == "mine"


def test_what_ships_is_int8_and_within_its_size_limits():
    bundle = Bundle.open()
    assert sum(map(len, bundle.files.values())) <= 12e6
    assert sum(file.stat().st_size for file in PRETRAINED.glob("*/*.safetensors")) <= 30e6
    for graph in (graph for graph in bundle.manifest.graphs if graph.stage == "network"):
        content = bundle.files[graph.file]
        arrays = [
            onnx.numpy_helper.to_array(each) for each in onnx.load_from_string(content).graph.initializer
        ]
        assert sum(each.size for each in arrays if each.dtype == np.int8) > 0.7 * sum(
            each.size for each in arrays
        )
        # The disease network has int8 weights alone, as docs/export.md explains.
        assert [content.count(stored) for stored in UINT8_ZERO_POINTS] == [int(graph.name != "diseases")] * 2


def test_the_shipped_runs_are_the_ones_behind_the_shipped_bundle():
    for name, training in Bundle.open().manifest.training.items():
        weights = (PRETRAINED / name / "weights.safetensors").read_bytes()
        assert hashlib.sha256(weights).hexdigest() == training["weights_sha256"]
