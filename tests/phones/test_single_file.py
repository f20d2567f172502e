import json
import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image
from platform_parts import part

from edgeretina.cli import main
from edgeretina_export.package.single_file import single_model, to_single_file
from edgeretina_runtime.backends.interface import Graph
from edgeretina_runtime.backends.onnx_cpu import load_model
from edgeretina_runtime.bundle.folder import Bundle
from edgeretina_runtime.bundle.golden import CASE, PIXELS, diseased_pixels, golden_case, golden_pixels
from edgeretina_runtime.errors import ExportError
from edgeretina_runtime.parity.host_checks import failures
from edgeretina_runtime.results.examine import Stated, examine

REPOSITORY = Path(__file__).parents[2]
NOISE = np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("single") / "new" / "edgeretina.onnx"
    assert main(["mobile", "--single-file", str(path)]) == 0
    return path


@pytest.fixture(scope="module")
def session(file):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(file, options)


@pytest.fixture(scope="module")
def photo(screener):
    return golden_pixels(screener.bundle)


def run(session, photo, **stated):
    feed = {name: np.asarray(value, np.float32) for name, value in stated.items()}
    values = session.run(None, feed | {"photo": np.ascontiguousarray(photo)})
    return {output.name: value for output, value in zip(session.get_outputs(), values, strict=True)}


def assert_same(outputs, tensors):
    for name in outputs.keys() & tensors.keys():
        np.testing.assert_allclose(outputs[name], tensors[name], 1e-5, 1e-6, err_msg=name, strict=True)


def golden_failures(bundle, outputs):
    case = golden_case(bundle)
    return list(failures(case["checks"] + case["decisions"], outputs))


def test_it_takes_only_the_photo_and_carries_the_labels(file, session, screener):
    onnx.checker.check_model(file)
    assert [(each.name, each.type) for each in session.get_inputs()] == [("photo", "tensor(uint8)")]
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["labels"]) == screener.bundle.manifest.labels
    assert metadata["bundle_sha256"] == screener.bundle.sha256


def test_activations_are_uint8_which_x86_computes_rightly_without_vnni(file):
    branches = [each.g for node in onnx.load(file).graph.node for each in node.attribute]
    types = {tensor.name: tensor.data_type for graph in branches for tensor in graph.initializer}
    points = [node.input[2:] for graph in branches for node in graph.node if node.op_type == "QuantizeLinear"]
    assert {types[name] for names in points for name in names} == {onnx.TensorProto.UINT8}


def test_every_output_is_the_bundles(session, screener, photo):
    outputs, tensors = run(session, photo[20:]), examine(screener.pipeline, photo[20:])[1]
    assert outputs.keys() - tensors.keys() == {"not_finite"}
    assert outputs.keys() >= {"outcome", "field_box", "faults", "vessel_mask", "evidence"}
    assert_same(outputs, tensors)


def test_what_a_caller_states_reaches_the_graphs(session, screener, demo_pixels):
    refers = [float(name == "glaucoma") for name in screener.bundle.manifest.labels["diseases"]]
    large = np.pad(demo_pixels, ((100, 100), (200, 200), (0, 0))).repeat(2, 0).repeat(2, 1)
    stated = Stated("right", microns_per_px=5, settings={"refers": refers})
    tensors = examine(screener.pipeline, large, stated=stated)[1]
    assert tensors["photo"].shape != large.shape
    given = {name: tensors[name] for name in ("photo_size", "stated_eye", "microns_per_px", "refers")}
    assert_same(run(session, tensors["photo"], **given), tensors)


@pytest.mark.parametrize("chosen", [None, "normal"])
def test_a_list_that_refers_nothing_does_not_clear_a_diseased_photo(chosen, session, screener):
    labels = screener.bundle.manifest.labels
    refers = [name == chosen for name in labels["diseases"]]
    outputs = run(session, diseased_pixels(screener.bundle), refers=refers)
    assert labels["outcomes"][outputs["outcome"]] == "refer"


def test_required_inputs_are_among_those_that_javas_binding_lists_and_takes(tmp_path):
    assert main(["mobile", "--require-inputs"]) == 2
    assert main(["mobile", "--single-file", str(tmp_path / "all.onnx"), "--require-inputs"]) == 0
    listed = {each.name for each in onnxruntime.InferenceSession(tmp_path / "all.onnx").get_inputs()}
    assert listed == {"photo", "photo_size", "stated_eye", "microns_per_px", "refers"}


def test_a_large_photo_needs_no_shrinking(session, screener, photo):
    small, large = run(session, photo), run(session, photo.repeat(5, 0).repeat(5, 1))
    assert large["outcome"] == small["outcome"]
    np.testing.assert_allclose(large["field_box"] / 5, small["field_box"], atol=2)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda photo: photo[..., ::-1], "BGR"),
        (lambda photo: photo[..., [1, 1, 1]], "is grey"),
        (lambda photo: np.concatenate([photo[:500], np.full_like(photo[500:], 128)]), "cut-off"),
        (lambda photo: np.tile(photo, (1, 9, 1)), "as long as"),
    ],
)
def test_a_refused_picture_has_no_outcome(spoil, words, session, screener, photo):
    outputs, labels = run(session, spoil(photo)), screener.bundle.manifest.labels
    assert words in labels["refusals"][outputs["refusal"]]
    assert labels["outcomes"][outputs["outcome"]] is None and np.isnan(outputs["quality_score"])


@pytest.mark.parametrize("picture", [NOISE, np.zeros((1, 1, 3), np.uint8)])
def test_a_picture_of_no_retina_exits_early_and_nothing_reads_as_healthy(picture, session, screener):
    outputs = run(session, picture)
    assert screener.bundle.manifest.labels["outcomes"][outputs["outcome"]] == "not_fundus"
    assert np.isnan(outputs["probabilities"][0]) and outputs["dr_grade"] == -1
    assert outputs["measurement_reasons"].all() and not outputs["disc_found"]
    assert outputs["segment_classes"].size == 0


def small_bundle(bundle, body, opset):
    """Three graphs that the default bundle lacks. The network's `body` reads the brightest level, `x`."""
    texts = {
        "look": """(uint8[h,w,3] photo, float[2] photo_size) => (float x, uint8 lit) {
            f = Cast<to=1>(photo)  x = ReduceMax<keepdims=0>(f)  lit = Cast<to=2>(x) }""",
        "mine": f"(float x) => (float y) {{ {body} }}",
        "decide": """(float y) => (int32 outcome, float z) {
            outcome = Constant<value=int32{4}>()  z = Neg(y) }""",
    }
    files = {
        name: onnx.parser.parse_model(
            f'<ir_version: 10, opset_import: ["": {opset if name == "mine" else 18}]> {name} {text}'
        ).SerializeToString()
        for name, text in texts.items()
    }
    graphs = [
        Graph("look", "look", "prepare", ["photo", "photo_size"], ["x", "lit"]),
        Graph("mine", "mine", "network", ["x"], ["y"], "lit"),
        Graph("decide", "decide", "interpret", ["y"], ["outcome", "z"], "lit"),
    ]
    manifest = replace(bundle.manifest, graphs=graphs, tasks={"all": list(texts)})
    return Bundle(manifest, {**bundle.files, **files})


@pytest.mark.parametrize(("body", "opset"), [("y = ReduceMax<keepdims=0>(x)", 13), ("y = Gelu(x)", 20)])
def test_a_network_of_another_opset_is_joined(body, opset, screener):
    model = single_model(small_bundle(screener.bundle, body, opset))
    outputs = load_model(model.SerializeToString(), "small", 1)({"photo": NOISE})
    assert (outputs["z"], outputs["outcome"], outputs["not_finite"]) == (-255, 4, 0)


@pytest.mark.parametrize("body", ["y = Exp(x)", "y = Acos(x)"])
def test_a_network_that_gives_infinity_or_nan_clears_nobody(body, screener):
    model = single_model(small_bundle(screener.bundle, body, 18))
    outputs = load_model(model.SerializeToString(), "small", 1)({"photo": NOISE})
    assert (outputs["outcome"], outputs["not_finite"]) == (0, 1)


def test_a_conjunctiva_bundle_of_format_1_is_joined_and_held_to_its_golden_case(tmp_path):
    shutil.unpack_archive(REPOSITORY / "tests/format1/conjunctiva-bundle.zip", tmp_path)
    bundle = Bundle.open(tmp_path)
    assert "probabilities" in [
        each.name for each in onnx.load_from_string(to_single_file(bundle)).graph.output
    ]
    with pytest.raises(ExportError, match="fails its golden case"):
        to_single_file(replace(bundle, files={**bundle.files, PIXELS: bundle.files[PIXELS][::-1]}))


@pytest.mark.parametrize("name", ["bundle/prepare.onnx", "photo.jpg"])
def test_it_is_never_written_over_a_bundles_graph_or_another_kind_of_file(name, screener, tmp_path):
    saved = screener.bundle.save(tmp_path / "bundle")
    assert main(["mobile", "--single-file", str(tmp_path / name)]) == 2
    assert Bundle.open(saved.folder).sha256 == saved.sha256 and not (tmp_path / "photo.jpg").exists()


def test_it_passes_the_golden_case_in_onnx_runtime_1_23(file, screener, photo, tmp_path):
    script = """
import sys, numpy, onnxruntime
assert onnxruntime.__version__.startswith("1.23.")
session = onnxruntime.InferenceSession(sys.argv[1])
names = [each.name for each in session.get_outputs()]
numpy.savez("outputs.npz", **dict(zip(names, session.run(names, {"photo": numpy.load("photo.npy")}))))
"""
    oldest = part("oldest")
    np.save(tmp_path / "photo.npy", photo)
    environment = os.environ | {"PYTHONPATH": str(oldest / "site")}
    subprocess.run(
        [oldest / "python/bin/python3.10", "-c", script, file], env=environment, cwd=tmp_path, check=True
    )
    assert not golden_failures(screener.bundle, dict(np.load(tmp_path / "outputs.npz")))


@pytest.fixture(scope="module")
def cpp_host(file, tmp_path_factory):
    libraries, program = part("cpp") / "libraries", tmp_path_factory.mktemp("cpp") / "screen"
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    headers = [f"-isystem{libraries}/include{folder}" for folder in ("", "/onnxruntime/core/session")]
    link = [f"-L{libraries}/lib", f"-Wl,-rpath,{libraries}/lib", "-lonnxruntime"]
    source = REPOSITORY / "runtime/cpp/screen.cpp"
    subprocess.run(
        ["g++", "-std=c++17", "-Wall", "-Werror", source, *headers, *link, "-o", program], check=True
    )
    return lambda *words: subprocess.run([program, file, *words], capture_output=True, text=True)


def test_the_cpp_host_gives_the_golden_answers_and_stops_at_a_refusal(cpp_host, screener, photo, tmp_path):
    pictures = {
        tmp_path / "eye.ppm": photo,
        tmp_path / "noise.ppm": NOISE,
        tmp_path / "bgr.ppm": photo[..., ::-1],
    }
    for path, pixels in pictures.items():
        Image.fromarray(pixels).save(path)
    done = cpp_host(screener.bundle.folder, *pictures)
    assert done.returncode == 1 and "bgr.ppm is blue" in done.stderr, done.stderr
    eye, noise = map(json.loads, done.stdout.splitlines())
    assert (eye["outcome"], noise["outcome"]) == ("no_finding", "not_fundus")
    assert not golden_failures(screener.bundle, eye["outputs"]) and "line_steps" not in eye["outputs"]


def test_the_cpp_host_screens_nothing_when_the_self_test_fails(cpp_host, screener, photo, tmp_path):
    shutil.copytree(screener.bundle.folder / "golden", tmp_path / "golden")
    case = golden_case(screener.bundle)
    case["diseased"]["decisions"] = case["decisions"]
    (tmp_path / CASE).write_text(json.dumps(case))
    Image.fromarray(photo).save(tmp_path / "eye.ppm")
    done = cpp_host(tmp_path, tmp_path / "eye.ppm")
    assert (done.returncode, done.stdout) == (1, "") and "fails the self-test" in done.stderr
