"""A user's own networks and backend, which nothing in the source knows of."""

import csv
import json
import re
import shlex
import shutil
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
import torch
import torch.nn.functional as F
from in_chromium import trace_in_chromium
from PIL import Image
from sample_photo import demo_photo
from tiny_data import write_manifest
from torch import nn

from edgeretina import Screener, UsageError
from edgeretina.cli import main
from edgeretina_runtime.bundle import Bundle
from edgeretina_training.engine.run import Run
from edgeretina_training.graphs.steps.imported import interpret_mask

GUIDE = (Path(__file__).parents[2] / "docs" / "own-model.md").read_text()
MAKE_MODEL, USE_RESULT, OWN_BACKEND = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)
IMAGENET = ["--mean", 0.485, 0.456, 0.406, "--std", 0.229, 0.224, 0.225]
PLAIN = ["--mean", 0, 0, 0, "--std", 1, 1, 1]


def run(*words):
    return main(list(map(str, words)))


class UNet(nn.Module):
    def __init__(self):
        super().__init__()

        def block(inputs, outputs):
            return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU())

        self.down, self.bottom, self.merge = block(3, 8), block(8, 16), block(16, 8)
        self.up, self.head = nn.ConvTranspose2d(16, 8, 2, 2), nn.Conv2d(8, 3, 1)

    def forward(self, x):
        skip = self.down(x)
        return self.head(self.merge(torch.cat([skip, self.up(self.bottom(F.max_pool2d(skip, 2)))], 1)))


def trained_unet(pixels):
    """It finds the bright disc, and the retina around it."""
    torch.manual_seed(0)
    picture = torch.tensor(np.array(Image.fromarray(pixels).resize((64, 64)))).permute(2, 0, 1)[None] / 255
    label = (picture[:, 0] > 0.2).long() + (picture[:, 1] > 0.55).long()
    network = UNet()
    optimiser = torch.optim.Adam(network.parameters(), 0.02)
    for _ in range(80):
        optimiser.zero_grad()
        F.cross_entropy(network(picture), label, torch.tensor([1.0, 1, 20])).backward()
        optimiser.step()
    return network.eval()


@pytest.fixture(scope="module")
def project(tmp_path_factory, tiny_manifest, demo_pixels):
    """The guide's commands, with a U-Net beside its ResNet-18."""
    folder = tmp_path_factory.mktemp("own-model")
    (folder / "photos").mkdir()
    shutil.copy(demo_photo(), folder / "photos" / "eye.jpg")
    write_manifest(
        folder / "photos.csv", [{"image": path} for path in sorted(tiny_manifest.parent.glob("[0-3]-*.jpg"))]
    )
    with chdir(folder):
        torch.manual_seed(0)
        exec(MAKE_MODEL, {})
        any_size = ({0: torch.export.Dim.DYNAMIC},)
        torch.onnx.export(
            trained_unet(demo_pixels), (torch.zeros(2, 3, 96, 96),), "unet.onnx", dynamic_shapes=any_size
        )
        classes = ["--classes", "background", "retina", "bright"]
        assert (
            run(
                "import",
                "unet.onnx",
                "--name",
                "parts",
                "--output",
                "mask",
                *classes,
                *PLAIN,
                "--out",
                "parts",
            )
            == 0
        )
        for command in re.findall(r"^edgeretina (.*)", GUIDE, re.MULTILINE):
            both = re.sub(r"(export|--run) run", r"\1 run parts", command)
            assert run(*shlex.split(both)) == 0, both
    return folder


@pytest.fixture(scope="module")
def own(project):
    return Screener(project / "bundle", threads=1)


def test_both_networks_are_int8_and_were_held_to_their_float_selves(project, own):
    for name, folder in (("mine", "run"), ("parts", "parts")):
        operators = {
            node.op_type for node in onnx.load_from_string(own.bundle.files[f"{name}.onnx"]).graph.node
        }
        assert "QuantizeLinear" in operators
        assert (
            own.bundle.manifest.training[name]["weights_sha256"]
            == Run.open(project / folder).weights_sha256()
        )
    assert len(own.bundle.files["mine.onnx"]) < 0.3 * (project / "mine.onnx.data").stat().st_size
    report = json.loads((project / "parity" / "parity.json").read_text())
    assert report["passed"] and report["figures"]["mine"]["worst"] > 0
    assert report["figures"].keys() >= {"parts_retina_dice", "parts_bright_dice"}


def test_the_scores_are_those_of_the_users_own_preprocessing(project, own, demo_pixels, capsys):
    import onnxruntime

    result = own.screen(demo_pixels)
    left, top, side = map(round, result.field_box)
    square = (
        Image.fromarray(demo_pixels).crop((left, top, left + side, top + side)).resize((224, 224), Image.BOX)
    )
    view = (np.asarray(square, np.float32) / 255 - np.float32(IMAGENET[1:4])) / np.float32(IMAGENET[5:])
    session = onnxruntime.InferenceSession(project / "mine.onnx")
    (logits,) = session.run(None, {session.get_inputs()[0].name: view.transpose(2, 0, 1)[None]})
    expected = dict(zip(("scar", "drusen", "naevus"), 1 / (1 + np.exp(-logits[0])), strict=True))
    assert result.outputs["mine"] == pytest.approx(expected, abs=0.02)
    with chdir(project):
        exec(USE_RESULT, {})
    assert float(capsys.readouterr().out) == pytest.approx(expected["scar"], abs=0.02)


def test_the_mask_lies_on_the_photo_and_ours_are_unchanged(own, demo_pixels, demo_result):
    result = own.screen(demo_pixels)
    mask = result.outputs["parts"]
    assert mask.shape == demo_pixels.shape[:2] and (mask[5, 5], mask[705, 700], mask[645, 220]) == (0, 1, 2)
    shares = result.to_dict()["outputs"]["parts"]
    assert shares["retina"] + shares["bright"] == pytest.approx(np.pi / 4, abs=0.04)
    assert result.outcome == demo_result.outcome
    assert result.outputs["diseases"] == pytest.approx(demo_result.outputs["diseases"], abs=1e-3)
    assert (result.overlay() != demo_result.overlay()).any(2)[mask > 0].mean() > 0.8


def test_a_network_is_a_task_and_stands_behind_the_quality_gate(own, demo_pixels):
    assert set(own.screen(demo_pixels, ["mine"]).outputs) == {"quality", "mine"}
    assert set(own.screen(np.full((300, 400, 3), (90, 140, 200), np.uint8)).outputs) == {"quality"}


def test_a_batch_has_its_columns_and_its_mask(project):
    with (project / "results" / "results.csv").open(encoding="utf-8-sig") as file:
        (row,) = csv.DictReader(file)
    assert 0 < float(row["mine_scar"]) < 1 and float(row["parts_retina"]) > 0.5
    assert set(np.unique(Image.open(project / "results" / row["parts_mask"]))) == {0, 1, 2}
    assert "naevus" in (project / "results" / "report.html").read_text().lower()


def test_the_javascript_host_gives_the_same_outputs(own, tmp_path):
    (trace,) = trace_in_chromium(own.bundle, [demo_photo()], tmp_path)
    expected = own.screen(demo_photo()).to_dict()["outputs"]
    assert trace.result["outputs"].keys() == expected.keys() == {"mine", "parts"}
    for name, values in expected.items():
        assert trace.result["outputs"][name] == pytest.approx(values, abs=0.02)


def test_it_is_timed_and_compiled(project, tmp_path, capsys):
    assert (
        run("bench", "--bundle", project / "bundle", "--runs", 1, "--tasks", "mine", "parts", "--json") == 0
    )
    assert json.loads(capsys.readouterr().out)["stages"].keys() >= {"mine", "parts"}
    pytest.importorskip("tensorrt_rtx")
    assert run("compile", "--bundle", project / "bundle", "--out", tmp_path) == 0
    assert {path.name.partition("-")[0] for path in tmp_path.glob("*.engine")} >= {"mine", "parts"}


def test_parity_blames_a_wrong_import_by_its_name(project, own, tmp_path):
    model = onnx.load_from_string(own.bundle.files["prepare_parts.onnx"])
    for node in model.graph.node:
        node.op_type = "Mul" if node.op_type == "Div" else node.op_type
    files = {**own.bundle.files, "prepare_parts.onnx": model.SerializeToString()}
    faulty = Bundle(own.bundle.manifest, files).save(tmp_path / "bundle")
    assert run("parity", project / "reference.zip", "--bundle", faulty.folder, "--out", tmp_path) == 1
    assert json.loads((tmp_path / "parity.json").read_text())["stages_diverged"] == ["prepare_parts"]
    assert run("parity", project / "reference.zip", "--out", tmp_path) == 1  # the shipped bundle lacks both


def written(path, body, takes="float[N,3,32,32] x", gives="float[N,3] y", opset=18):
    text = f'<ir_version: 9, opset_import: ["" : {opset}]> net ({takes}) => ({gives}) {{ {body} }}'
    onnx.save(onnx.parser.parse_model(text), path)
    return path


MEAN_COLOUR = "pooled = GlobalAveragePool(x) y = Flatten(pooled)"
MASK = {"body": "y = Neg(x)", "gives": "float[N,3,32,32] y"}


@pytest.mark.parametrize("activation", ["Sigmoid", "Softmax<axis=1>"])
def test_a_last_activation_is_removed_though_the_output_is_reshaped_after_it(activation, tmp_path):
    model = written(tmp_path / "m.onnx", f"z = GlobalAveragePool(x) p = {activation}(z) y = Flatten(p)")
    options = ["--name", "mine", "--output", "scores", "--classes", "a", "b", "c", *PLAIN]
    assert run("import", model, *options, "--out", tmp_path / "run") == 0
    imported = Run.open(tmp_path / "run")
    assert not {"Sigmoid", "Softmax"} & {node.op_type for node in onnx.load(imported.weights_file).graph.node}
    assert imported.recipe.settings["single_label"] == (activation != "Sigmoid")


def test_a_run_cannot_name_a_file_outside_the_bundle(tiny_manifest, tmp_path, capsys):
    options = ["--name", "mine", "--output", "scores", "--classes", "a", "b", "c", *PLAIN]
    run("import", written(tmp_path / "m.onnx", MEAN_COLOUR), *options, "--out", tmp_path / "run")
    record = tmp_path / "run" / "run.json"
    record.write_text(record.read_text().replace('"mine"', '"../../mine"'))
    assert run("export", tmp_path / "run", "--data", tiny_manifest, "--out", tmp_path / "bundle") == 1
    assert "small letters" in capsys.readouterr().err


@pytest.mark.parametrize(("output", "model"), [("scores", {"body": MEAN_COLOUR}), ("mask", MASK)])
def test_a_network_cannot_take_the_name_of_our_lesions(output, model, tmp_path, capsys):
    options = ["--name", "lesions", "--output", output, "--classes", "a", "b", "c", *PLAIN]
    assert run("import", written(tmp_path / "m.onnx", **model), *options, "--out", tmp_path / "run") == 2
    assert "Give another name than lesions" in capsys.readouterr().err and not (tmp_path / "run").exists()


def test_a_classifier_takes_our_place_behind_our_checks(tiny_manifest, demo_pixels, tmp_path):
    """Its three logits are the mean red, green and blue, so a red retina is `normal`."""
    body = "pooled = GlobalAveragePool(x) logits = Flatten(pooled) y = Softmax(logits)"
    options = ["--name", "diseases", "--output", "scores", "--classes", "Normal", "Green spots", "blue"]
    scaled = ["--mean", 0, 0, 0, "--std", 25.5, 25.5, 25.5]
    model = written(tmp_path / "m.onnx", body, opset=11)
    assert run("import", model, *options, *scaled, "--out", tmp_path / "run") == 0
    more = ["--data", tiny_manifest, "--max-checked", 2, "--precision", "float32"]
    assert run("export", tmp_path / "run", *more, "--out", tmp_path / "bundle") == 0

    screener = Screener(tmp_path / "bundle", threads=1)
    result = screener.screen(demo_pixels)
    expected = torch.tensor(demo_pixels.mean((0, 1)) / 25.5).softmax(0).tolist()
    assert list(result.diseases) == ["normal", "green_spots", "blue"]
    assert [each.probability for each in result.diseases.values()] == pytest.approx(expected, abs=0.005)
    assert result.outcome == "no_finding" and result.diseases["blue"].activation_map is None
    assert screener.screen(demo_pixels[:900]).outcome == "retake"


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        ({}, ["--classes", "a", "b"], "gives 3 classes, and --classes names 2"),
        ({}, ["--classes", "a", "b", "A"], "one name twice"),
        ({}, ["--size", 224], r"shape \[N,3,32,32\].*\[1, 3, 224, 224\]"),
        ({"takes": "float[1,32,32,3] x"}, ["--size", 32], r"shape \[1,32,32,3\]"),
        ({"takes": "float[1,3,H,W] x"}, [], "takes any size. Give --size"),
        ({"takes": "float[1,3,32,32] x, float z"}, [], r"inputs \['x', 'z'\]"),
        ({}, ["--output", "mask"], r"gives the shape \(1, 3\), and a mask is"),
        (
            {"body": "y = Relu(x)", "gives": "float[N,3,32,32] y"},
            [],
            r"shape \(1, 3, 32, 32\), and scores are",
        ),
        ({"body": "y = Det(x)"}, [], "Det.*no such operator"),
        (
            {"body": "y = ArgMax<axis=1>(x)", "gives": "int64[N,1,32,32] y"},
            ["--output", "mask"],
            "gives int64",
        ),
        ({}, ["--name", "vessels"], "uses the name .*vessels already"),
        ({}, ["--name", "measurements"], "uses the name .*measurements already"),
        ({}, ["--name", "disease"], "uses the name disease_.* already"),
        ({}, ["--name", "probability"], "uses the name probability already"),
        ({}, ["--name", "../mine"], "small letters"),
        ({}, ["--name", "diseases", "--output", "mask"], "must give scores"),
        ({"takes": "float[1,32,32,3] x"}, [], "channels last"),
        (
            {"body": f"{MEAN_COLOUR.replace('y =', 'z =')} p = Sigmoid(z) y = Mul(p, p)"},
            [],
            "gives probabilities",
        ),
        (MASK, ["--output", "mask", "--classes", "a", "b", "background"], "must be the first channel"),
        ({**MASK, "body": "y = Softmax<axis=1>(x)"}, ["--output", "mask"], "Name it `background`"),
        ({}, ["--std", 1, 0, 1], "above 0"),
        (None, [], "cannot be read as an ONNX model"),
    ],
)
def test_a_model_that_cannot_work_is_refused_by_its_fault(model, options, cause, tmp_path, capsys):
    file = demo_photo() if model is None else written(tmp_path / "m.onnx", **{"body": MEAN_COLOUR} | model)
    usual = ["--name", "mine", "--output", "scores", "--classes", "a", "b", "c", *PLAIN]
    assert run("import", file, *usual, *options, "--out", tmp_path / "run") == 2
    assert re.search(cause, capsys.readouterr().err, re.DOTALL) and not (tmp_path / "run").exists()


def test_an_import_replaces_only_an_earlier_import_and_needs_photos_to_export(tmp_path, capsys):
    model = written(tmp_path / "m.onnx", MEAN_COLOUR)
    words = [
        "import",
        model,
        "--name",
        "mine",
        "--output",
        "scores",
        "--classes",
        "a",
        "b",
        "c",
        *PLAIN,
        "--out",
    ]
    assert (run(*words, tmp_path / "run"), run(*words, tmp_path / "run"), run(*words, tmp_path)) == (0, 0, 2)
    assert run("export", tmp_path / "run", "--out", tmp_path / "bundle") == 2
    assert "--data" in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize("channels", [1, 2, 5])
def test_a_pixel_takes_its_highest_class(channels):
    logits = torch.randn(1, channels + 1, 9, 9, generator=torch.Generator().manual_seed(channels))
    assert torch.equal(interpret_mask(logits, has_background=True).mask, logits[0].argmax(0).byte())
    assert torch.equal(interpret_mask(logits[:, 0], has_background=False).mask, (logits[0, 0] > 0).byte())
    best = logits[0, 1:].max(0)
    assert torch.equal(
        interpret_mask(logits[:, 1:], has_background=False).mask,
        ((best.indices + 1) * (best.values > 0)).byte(),
    )


@pytest.fixture
def own_backend(tmp_path, monkeypatch):
    (tmp_path / "my_module.py").write_text(OWN_BACKEND)
    monkeypatch.syspath_prepend(tmp_path)
    return __import__("my_module").Backend


def test_the_guides_backend_passes_parity(own_backend):
    assert run("parity", "--backend", "my_module:Backend") == 0


def test_a_users_backend_runs_in_a_batchs_workers(own_backend, tmp_path):
    assert run("screen", demo_photo(), "--backend", "my_module:Backend", "--out", tmp_path / "out") == 0
    assert json.loads((tmp_path / "out" / "results.jsonl").read_text())["backend"] == "mine"
    assert run("screen", demo_photo(), "--backend", "my_module:Absent", "--out", tmp_path / "other") == 2


def test_a_users_backend_runs_in_an_executors_processes(own_backend):
    bundle = Bundle.open()
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        for backend in (own_backend, own_backend(bundle, 1)):
            (result,) = Screener(bundle, backend).screen_many([demo_photo()], ["quality"], executor)
            assert result.backend == "mine"
        with pytest.raises(UsageError, match="cannot be sent"):
            Screener(bundle, lambda *given: own_backend(*given)).screen_many([demo_photo()], None, executor)
