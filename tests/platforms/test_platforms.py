"""The shipped bundle against PyTorch's answers, on each platform that .ci/platforms sets up."""

import json
import os
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import sweeps
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from platform_parts import part
from running_service import call, started
from sample_photo import demo_photo

from edgeretina.cli import main

REPOSITORY = Path(__file__).parents[2]
# 64 products of 255 and 127. Without VNNI, x86 adds them in pairs in 16 bits, and each pair saturates.
EXACT, SATURATED = 64 * 255 * 127, 32 * 32767


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    path = tmp_path_factory.mktemp("reference") / "demo.zip"
    runs = map(str, REPOSITORY.glob("training/pretrained/*/"))
    assert main(["record", str(demo_photo()), "--run", *runs, "--out", str(path)]) == 0
    return path


@pytest.fixture
def parity_on(tmp_path):
    """Asserts that parity passes under the `python` command, and returns what that process ran on."""
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["row", "weights"], ["product"])],
        "probe",
        [helper.make_tensor_value_info("row", TensorProto.UINT8, [4, 64])],
        [helper.make_tensor_value_info("product", TensorProto.INT32, [4, 16])],
        [numpy_helper.from_array(np.full((64, 16), 127, np.int8), "weights")],
    )
    probe = tmp_path / "probe.onnx"
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 18)]), probe)

    def run(python, *arguments, site=None):
        folders = [REPOSITORY, REPOSITORY / "runtime", *([site] if site else [])]
        script = Path(__file__).with_name("on_device.py")
        done = subprocess.run(
            [*python, script, probe, *arguments, "--backend", "onnxruntime", "--out", tmp_path],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))},
            capture_output=True,
            text=True,
            timeout=1200,
        )
        print(done.stdout)
        assert done.returncode == 0, done.stderr
        report = json.loads((tmp_path / "parity.json").read_bytes())
        facts = report["device"] | json.loads(done.stdout.splitlines()[-1])
        assert (report["passed"], report["photos"], facts["precision"]) == (True, 1, "int8")
        assert not facts["imported_torch"]
        return facts

    return run


def test_parity_passes_on_this_x86_with_or_without_vnni(parity_on, reference):
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        pytest.skip("needs Linux on x86-64")
    has_vnni = "_vnni" in Path("/proc/cpuinfo").read_text()
    facts = parity_on([sys.executable], reference)
    assert (facts["processor"], facts["product"]) == ("x86_64", EXACT if has_vnni else SATURATED)


def test_parity_passes_on_x86_without_vnni(parity_on, reference):
    qemu = part("qemu") / "usr/bin/qemu-x86_64-static"
    facts = parity_on([qemu, "-cpu", "Haswell", sys.executable], reference)
    assert (facts["processor"], facts["product"]) == ("x86_64", SATURATED)


def test_parity_passes_on_aarch64(parity_on, reference):
    qemu, root = part("qemu") / "usr/bin/qemu-aarch64-static", part("aarch64") / "root"
    python = [qemu, "-cpu", "cortex-a76", "-L", root, root / "usr/bin/python3.11"]
    facts = parity_on(python, reference, site=root.with_name("site"))
    assert (facts["processor"], facts["product"]) == ("aarch64", EXACT)


@pytest.mark.parametrize("against", ["a reference file", "the golden case"])
def test_parity_passes_on_the_oldest_supported_versions(parity_on, reference, against):
    oldest = part("oldest")
    arguments = [reference] if against == "a reference file" else []
    facts = parity_on([oldest / "python/bin/python3.10"], *arguments, site=oldest / "site")
    versions = {"python": "3.10", "numpy": "1.24", "opencv": "4.8", "onnxruntime": "1.23", "pillow": "10.3"}
    assert {name: ".".join(facts[name].split(".")[:2]) for name in versions} == versions


def test_on_jetpack_6_the_demo_runs_and_training_says_what_it_needs(tmp_path):
    oldest = part("oldest")
    folders = [REPOSITORY, REPOSITORY / "runtime", REPOSITORY / "training", oldest / "site"]

    def edgeretina(*arguments):
        return subprocess.run(
            [oldest / "python/bin/python3.10", "-m", "edgeretina", *arguments, "--out", tmp_path / "out"],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))},
            capture_output=True,
            text=True,
        )

    demo = edgeretina("demo")
    assert demo.returncode == 0 and "glaucoma" in demo.stdout, demo.stderr
    for command in (["train", "disc", "--data", "m.csv"], ["export", "run"]):
        refused = edgeretina(*command)
        (line,) = refused.stderr.splitlines()
        assert refused.returncode == 2 and "needs Python 3.14 or later, and this is 3.10" in line


def test_on_jetpack_6_the_viewfinder_finds_a_videos_best_frame(tmp_path, demo_pixels):
    oldest, frame = part("oldest"), sweeps.framed(demo_pixels)
    video = sweeps.write_video(tmp_path / "eye.avi", [sweeps.grey(frame), sweeps.blurred(frame, 2), frame])
    folders = [REPOSITORY, REPOSITORY / "runtime", oldest / "site"]
    subprocess.run(
        [oldest / "python/bin/python3.10", "-m", "edgeretina", "screen", video, "--out", tmp_path / "out"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))},
        check=True,
    )
    (saved,) = (tmp_path / "out" / "best-frames").iterdir()
    assert np.array_equal(Image.open(saved), frame)


def test_on_jetpack_6_the_service_runs_with_its_extra_and_asks_for_it_without():
    oldest = part("oldest")
    python = oldest / "python/bin/python3.10"

    def environment(*extras):
        folders = [REPOSITORY, REPOSITORY / "runtime", oldest / "site", *extras]
        return os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}

    command = [python, "-m", "edgeretina", "serve", "--port", "0"]
    plain = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=60)
    assert plain.returncode == 2 and "pip install '.[serve]'" in plain.stderr
    with started(python=python, env=environment(oldest / "serve")) as (process, port):
        assert "glaucoma" in call(port, demo_photo().read_bytes()).body["diseases"]
        assert call(port, b"no photo").status == 422
        process.terminate()
        assert process.wait(60) == 0
