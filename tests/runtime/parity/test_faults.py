"""Each planted fault must fail the golden case and a recorded reference, and be blamed on its own stage."""

import json
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from onnx import helper, numpy_helper
from PIL import Image

from edgeretina import BackendError, Screener
from edgeretina_export.specs.examination import Examination
from edgeretina_export.specs.trace import trace
from edgeretina_runtime.measurements import table
from edgeretina_runtime.parity import replay
from edgeretina_runtime.parity.budget import DEFAULT_BUDGET
from edgeretina_runtime.parity.check import check_parity
from edgeretina_runtime.parity.golden import check_golden, require_golden, with_settings
from edgeretina_training.graphs import field

NETWORKS = ["survey", "vessels", "disc", "diseases"]


@pytest.fixture(scope="module")
def steps(shipped_runs):
    return {step.graph.name: step for step in Examination.from_runs(shipped_runs.values()).steps}


@pytest.fixture(scope="module")
def examples(screener, demo_pixels):
    return screener.trace(demo_pixels)[1]


def with_graph(screener, name, model):
    files = {**screener.bundle.files, screener.bundle.manifest.graph(name).file: model.SerializeToString()}
    return Screener(replace(screener.bundle, files=files), "onnxruntime", threads=1)


def graph_of(screener, name):
    return onnx.load_from_string(screener.bundle.files[screener.bundle.manifest.graph(name).file])


def reorder_input(model, name, order, axis):
    for node in model.graph.node:
        node.input[:] = ["reordered" if each == name else each for each in node.input]
    model.graph.initializer.append(numpy_helper.from_array(np.array(order), "order"))
    model.graph.node.insert(0, helper.make_node("Gather", [name, "order"], ["reordered"], axis=axis))
    return model


def assert_blamed(faulty, reference, stage):
    for verdict in (check_golden(faulty.pipeline), check_parity(faulty.pipeline, reference)):
        assert not verdict.passed
        assert verdict.stages == [stage], "\n".join(verdict.problems)
        assert all(stage in each.partition("First stage that diverged:")[2] for each in verdict.problems)


def failed_host_checks(screener):
    """The self-test of a host with no Python, from golden.json and the raw pixels alone."""
    files = screener.bundle.files
    case = json.loads(files["golden/golden.json"])

    def pixels_of(picture):
        return np.frombuffer(files[picture["file"]], np.uint8).reshape(picture["height"], picture["width"], 3)

    healthy, patch = pixels_of(case["photo"]), case["diseased"]["patch"]
    diseased = healthy.copy()
    diseased[patch["top"] :, patch["left"] :][: patch["height"], : patch["width"]] = pixels_of(patch)
    inputs = {"photo_size": healthy.shape[1::-1], "stated_eye": 0, "microns_per_px": 0}
    inputs = {name: np.array(value, np.float32) for name, value in inputs.items()}
    failed = []
    for photo, entry in ((healthy, case), (diseased, case["diseased"])):
        graphs = screener.pipeline.plan(entry.get("tasks", screener.bundle.manifest.tasks))
        tensors = screener.pipeline.run(graphs, inputs | {"photo": photo})
        failed += [
            check["tensor"]
            for check in entry.get("settings", []) + entry["checks"] + entry["decisions"]
            if check["tensor"] not in tensors
            or not (np.abs(tensors[check["tensor"]].ravel() - check["expected"]) <= check["tolerance"]).all()
        ]
    return failed


def test_with_no_fault_everything_passes(screener, demo_reference):
    assert check_golden(screener.pipeline).problems == []
    assert check_parity(screener.pipeline, demo_reference).problems == []
    assert failed_host_checks(screener) == []
    require_golden(screener.bundle, screener.pipeline.backend)


def test_the_graph_edits_of_these_tests_are_no_fault_in_themselves(screener, steps, examples):
    traced = reorder_input(trace(steps["prepare"], examples), "photo", [0, 1, 2], axis=2)
    assert check_golden(with_graph(screener, "prepare", traced).pipeline).problems == []


def test_swapped_channels_in_the_bundle_are_blamed_on_prepare(screener, demo_reference):
    swapped = reorder_input(graph_of(screener, "prepare"), "photo", [2, 1, 0], axis=2)
    faulty = with_graph(screener, "prepare", swapped)
    assert_blamed(faulty, demo_reference, "prepare")
    assert failed_host_checks(faulty)
    with pytest.raises(BackendError, match=r"must not screen.*prepare"):
        require_golden(faulty.bundle, faulty.pipeline.backend)


def swap_channels(pixels):
    return np.ascontiguousarray(pixels[..., ::-1])


def halve_by_skipping(pixels):
    return np.ascontiguousarray(pixels[::2, ::2])


def resize_down_and_up(pixels):
    image = Image.fromarray(pixels)
    return np.asarray(image.resize((448, 448)).resize(image.size))


@pytest.mark.parametrize("fault", [swap_channels, halve_by_skipping, resize_down_and_up])
def test_a_faulty_decoder_is_blamed_on_decode(screener, demo_reference, monkeypatch, fault):
    def read_wrongly(*arguments, read=replay.read_photo):
        photo = read(*arguments)
        return replace(photo, pixels=fault(photo.pixels))

    monkeypatch.setattr(replay, "read_photo", read_wrongly)
    assert_blamed(screener, demo_reference, "decode")


def test_a_nearest_neighbour_resize_is_blamed_on_prepare(
    screener, demo_reference, steps, examples, monkeypatch
):
    def nearest_rows(rows, start, length, count):
        places = (start + length / count * (torch.arange(count) + 0.5)).floor()
        inside = places.clamp(min=0).minimum(field.size_of(rows, 0) - 1)
        return rows.index_select(0, inside.long()) * (inside == places)[:, None].byte()

    monkeypatch.setattr(field, "resample_rows", nearest_rows)
    changed = replace(steps["prepare"], identity="with nearest rows")
    faulty = with_graph(screener, "prepare", trace(changed, examples))
    assert_blamed(faulty, demo_reference, "prepare")


@pytest.mark.parametrize("network", NETWORKS)
def test_one_wrong_quantization_scale_is_blamed_on_its_network(screener, demo_reference, network):
    model = graph_of(screener, network)
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    weights = [
        node for node in model.graph.node if node.op_type == "DequantizeLinear" and node.input[0] in constants
    ]
    # A gate's weights pass through a clamp, so a fault there may leave the answers as they were.
    weights = [node for node in weights if "/se/" not in node.output[0]]
    # The mistake of reading an int8 range as uint8, in the second quantized layer alone.
    first_use = {name: index for index, node in enumerate(model.graph.node) for name in node.input}
    scale = constants[sorted(weights, key=lambda node: first_use[node.output[0]])[1].input[1]]
    scale.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(scale) * np.float32(255 / 127), scale.name))
    faulty = with_graph(screener, network, model)
    by_default = replace(
        faulty.bundle, manifest=replace(faulty.bundle.manifest, parity_budget=DEFAULT_BUDGET)
    )
    assert_blamed(Screener(by_default, "onnxruntime", threads=1), demo_reference, network)


def test_a_wrong_scale_in_the_lesion_output_alone_fails_even_on_a_healthy_eye(screener, demo_reference):
    model = graph_of(screener, "vessels")
    last = next(node for node in model.graph.node if "lesion_logits" in node.output)
    last.output[0] = "unscaled"
    model.graph.initializer.append(numpy_helper.from_array(np.float32(1.05), "wrong_scale"))
    model.graph.node.append(helper.make_node("Mul", ["unscaled", "wrong_scale"], ["lesion_logits"]))
    assert_blamed(with_graph(screener, "vessels", model), demo_reference, "vessels")


@pytest.mark.parametrize("network", NETWORKS)
def test_a_different_model_is_blamed_on_its_network(
    screener, demo_reference, steps, examples, other_network, network
):
    model = trace(replace(steps[network], function=other_network(network)), examples)
    faulty = with_graph(screener, network, model)
    assert_blamed(faulty, demo_reference, network)
    assert failed_host_checks(faulty)


@pytest.mark.parametrize("threshold", [0, 2])
def test_a_rule_that_ignores_its_thresholds_is_blamed_on_interpret(screener, threshold):
    """With 2 it flags nothing, which only the diseased photo can show."""
    model = graph_of(screener, "interpret_diseases")
    for node in model.graph.node:
        node.input[:] = ["nothing" if each == "thresholds" else each for each in node.input]
    classes = len(screener.bundle.manifest.labels["diseases"])
    model.graph.initializer.append(
        numpy_helper.from_array(np.full(classes, threshold, np.float32), "nothing")
    )
    faulty = with_graph(screener, "interpret_diseases", model)
    assert check_golden(faulty.pipeline).stages == ["interpret"]
    assert "flags" in failed_host_checks(faulty)
    assert not check_golden(faulty.pipeline, ["probability=0.09"]).passed


def test_a_rule_that_never_grades_retinopathy_fails_in_every_host(screener):
    model = graph_of(screener, "interpret_diseases")
    for node in model.graph.node:
        node.output[:] = ["right" if each == "dr_grade" else each for each in node.output]
    model.graph.node.append(helper.make_node("Sub", ["right", "right"], ["dr_grade"]))
    faulty = with_graph(screener, "interpret_diseases", model)
    assert check_golden(faulty.pipeline).stages == ["interpret"]
    assert failed_host_checks(faulty) == ["dr_grade"]


@pytest.mark.parametrize("name", ["thresholds", "calibration_bias", "min_normal"])
def test_a_changed_setting_fails_unless_it_is_changed_as_calibrate_changes_it(screener, name):
    manifest = screener.bundle.manifest
    settings = manifest.settings | {name: np.add(manifest.settings[name], 0.3).tolist()}
    by_hand = replace(screener.bundle, manifest=replace(manifest, settings=settings))
    faulty, refitted = (
        Screener(bundle, "onnxruntime", threads=1)
        for bundle in (by_hand, with_settings(screener.pipeline, settings))
    )
    assert f"The setting {name} is off by 0.3," in check_golden(faulty.pipeline).problems[0]
    assert name in failed_host_checks(faulty)
    assert check_golden(refitted.pipeline).problems == failed_host_checks(refitted) == []


def test_a_crae_that_is_too_high_is_blamed_on_interpret(screener, demo_reference, tmp_path):
    model = graph_of(screener, "interpret_measurements")
    for node in model.graph.node:
        node.output[:] = ["right" if each == "measurement_values" else each for each in node.output]
    model.graph.initializer.append(numpy_helper.from_array(np.float32([1.3, 1, 1, 1]), "factors"))
    model.graph.node.append(helper.make_node("Mul", ["right", "factors"], ["measurement_values"]))
    faulty = with_graph(screener, "interpret_measurements", model)
    assert_blamed(faulty, demo_reference, "interpret")
    assert failed_host_checks(faulty) == ["measurement_values"]
    check_parity(faulty.pipeline, out=tmp_path)
    page = (tmp_path / "parity.html").read_text()
    assert "Crae is off by 0." in page and "<strong>interpret</strong>" in page and "beading_index" in page


def test_a_measurement_that_python_makes_is_checked_too(screener, demo_reference, monkeypatch):
    right = table.fractal_dimensions
    monkeypatch.setattr(table, "fractal_dimensions", lambda *given: np.multiply(right(*given), 1.1))
    assert_blamed(screener, demo_reference, "interpret")


def test_a_network_that_gives_no_number_fails(screener, steps, examples, other_network):
    network = other_network("diseases")
    list(network.parameters())[-1].data.fill_(np.nan)
    model = trace(replace(steps["diseases"], function=network), examples)
    verdict = check_golden(with_graph(screener, "diseases", model).pipeline)
    assert any("the diseases network gave a value that is not a number" in each for each in verdict.problems)
