"""Caching, locking, release and failure, on a fake GPU and a bundle whose networks multiply by a constant."""

import contextlib
import os
import platform
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import onnx.parser
import pytest
from fake_gpu import ILLEGAL_ADDRESS, NO_DEVICE, OUT_OF_MEMORY

from edgeretina import Screener
from edgeretina.cli import main
from edgeretina_runtime.backends.interface import Graph
from edgeretina_runtime.backends.tensorrt import library
from edgeretina_runtime.bundle.folder import Bundle
from edgeretina_runtime.bundle.manifest import BundleManifest
from edgeretina_runtime.bundle.pipeline import Pipeline
from edgeretina_runtime.errors import BackendError, BundleError, UsageError
from edgeretina_runtime.parity import golden

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def times(factor, takes, gives, shape="2,3"):
    return onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["" : 18]> net (float[{shape}] {takes}) => (float[{shape}] {gives})'
        f"{{ k = Constant<value_float={factor:.1f}>() {gives} = Mul({takes}, k) }}"
    ).SerializeToString()


def make_bundle(folder, last=5, shape="2,3", first_name="first", **changes):
    """x times 2, times 3 and times `last`; the middle graph is no network."""
    graphs = [
        Graph(first_name, "first.onnx", "network", ["x"], ["a"]),
        Graph("middle", "middle.onnx", "interpret", ["a"], ["b"]),
        Graph("last", "last.onnx", "network", ["b"], ["y"]),
    ]
    files = {
        "first.onnx": times(2, "x", "a", shape),
        "middle.onnx": times(3, "a", "b"),
        "last.onnx": times(last, "b", "y"),
    }
    return Bundle(
        replace(
            BundleManifest(
                "fundus",
                "float32",
                8,
                graphs,
                {"quality": [graph.name for graph in graphs]},
                {},
                {"eyes": [None]},
            ),
            **changes,
        ),
        files,
    ).save(folder)


def answer(screener, x=X):
    return screener.pipeline.run(screener.bundle.manifest.graphs, {"x": x})["y"]


def start(bundle):
    Screener(bundle, "tensorrt").close()


@pytest.fixture
def bundle(tmp_path):
    return make_bundle(tmp_path / "bundle")


@pytest.fixture(autouse=True)
def proofs(monkeypatch):
    """Stands for the golden case, which test_shipped.py runs for real."""
    proved = []

    def require_golden(bundle, backend):
        if not np.array_equal(Pipeline(bundle, backend).run(bundle.graphs, {"x": X})["y"], 30 * X):
            raise BackendError("The golden case failed.")
        proved.append(backend.name)

    monkeypatch.setattr(golden, "require_golden", require_golden)
    return proved


def test_networks_run_on_the_gpu_and_the_other_graphs_on_the_cpu(gpu, bundle):
    with Screener(bundle, "tensorrt") as screener:
        before = gpu.runs
        assert np.array_equal(answer(screener), 30 * X)
        assert (screener.backend, gpu.builds, gpu.runs - before) == ("tensorrt", 2, 2)


def test_the_parser_gets_the_weights_that_were_checked_and_not_those_on_the_disk(gpu, bundle):
    heavy = replace(bundle, files={**bundle.files, "last.onnx.data": b"checked"}).save(bundle.folder)
    for name in ("last.onnx.data", "first.onnx.data"):
        (heavy.folder / name).write_bytes(b"changed since")
    start(heavy)
    assert gpu.external_data == {"last.onnx.data": b"checked"}


def test_buffers_are_allocated_once_and_outputs_are_the_callers_own(gpu, bundle):
    with Screener(bundle, "tensorrt") as screener:
        allocated = gpu.allocations
        first, second = answer(screener), answer(screener, np.asfortranarray(-X))
        assert gpu.allocations == allocated
    assert np.array_equal(first, 30 * X) and np.array_equal(second, -30 * X)


def test_threads_that_share_a_screener_each_get_their_own_answer(gpu, bundle):
    with Screener(bundle, "tensorrt") as screener, ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda step: answer(screener, X + step), range(200)))
    assert all(np.array_equal(given, 30 * (X + step)) for step, given in enumerate(answers))


@pytest.mark.parametrize("wrong", [X[:1], X.astype(np.float64)])
def test_an_input_of_another_shape_or_type_is_not_stretched_to_fit(gpu, bundle, wrong):
    with Screener(bundle, "tensorrt") as screener, pytest.raises(BackendError, match="takes x as float32"):
        answer(screener, wrong)


def test_a_second_start_builds_nothing_proves_nothing_and_writes_nothing(gpu, bundle, proofs, engines):
    start(bundle)
    (engines / "build.lock").unlink(missing_ok=True)
    before = {path: path.stat().st_mtime_ns for path in engines.iterdir()}
    with Screener(bundle, "tensorrt") as screener:
        assert np.array_equal(answer(screener), 30 * X)
    assert (gpu.builds, proofs) == (2, ["tensorrt"])
    assert {path: path.stat().st_mtime_ns for path in engines.iterdir()} == before


@pytest.mark.parametrize("change", ["platform", "version", "name", "processors"])
def test_engines_are_built_again_for_another_platform_tensorrt_or_gpu(
    gpu, bundle, proofs, monkeypatch, change
):
    start(bundle)
    if change == "platform":
        monkeypatch.setattr(platform, "machine", lambda: "riscv64")
    elif change == "version":
        gpu.tensorrt.__version__ = "10.13.2.6"
        monkeypatch.setattr(library, "_library_of", library.Library)
    else:
        setattr(gpu, change, 2 * getattr(gpu, change))
    start(bundle)
    assert (gpu.builds, len(proofs)) == (4, 2)


def test_only_a_changed_network_is_built_again(gpu, bundle, monkeypatch):
    start(bundle)
    monkeypatch.setattr(golden, "require_golden", lambda bundle, backend: None)
    with Screener(make_bundle(bundle.folder, last=7), "tensorrt") as screener:
        assert np.array_equal(answer(screener), 42 * X)
    assert gpu.builds == 3


def test_a_new_driver_or_budget_is_proved_without_building(gpu, bundle, proofs):
    start(bundle)
    gpu.driver_version += 10
    start(bundle)
    start(make_bundle(bundle.folder, parity_budget={"probability": 0.01}))
    assert (gpu.builds, len(proofs)) == (2, 3)


def test_a_bundle_that_is_not_saved_is_proved_each_time(gpu, bundle, proofs):
    start(replace(bundle, sha256=""))
    start(replace(bundle, sha256=""))
    assert len(proofs) == 2


DAMAGE = {
    "a changed byte": lambda path: path.write_bytes(path.read_bytes()[:-1] + b"?"),
    "cut short": lambda path: os.truncate(path, 9),
    "empty": lambda path: os.truncate(path, 0),
    "missing": lambda path: path.unlink(),
    "another network's": lambda path: path.write_bytes(
        next(path.parent.glob(f"first*{path.suffix}")).read_bytes()
    ),
}


@pytest.mark.parametrize("suffix", ["engine", "json"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_engine_is_built_and_proved_again(gpu, bundle, proofs, engines, damage, suffix):
    start(bundle)
    DAMAGE[damage](next(engines.glob(f"last-*.{suffix}")))
    with Screener(bundle, "tensorrt") as screener:
        assert np.array_equal(answer(screener), 30 * X)
    assert (gpu.builds, len(proofs)) == (3, 2)


def test_a_whole_engine_that_tensorrt_refuses_is_built_again(gpu, bundle, proofs):
    start(bundle)
    gpu.failing["plans"] = [1]  # the first that was built
    start(bundle)
    assert (gpu.builds, len(proofs), gpu.holds) == (3, 2, [])


def test_engines_that_fail_the_golden_case_are_refused_and_deleted(gpu, bundle, engines):
    gpu.distort = np.sqrt
    with pytest.raises(BackendError, match="golden case failed"):
        Screener(bundle, "tensorrt")
    assert {path.name for path in engines.iterdir()} <= {"build.lock"}
    assert gpu.holds == []
    gpu.distort = None
    with Screener(bundle, "tensorrt") as screener:
        assert np.array_equal(answer(screener), 30 * X)


def test_engines_left_by_an_interrupted_start_are_kept_but_not_trusted(gpu, bundle, monkeypatch):
    def interrupt(bundle, backend):
        raise KeyboardInterrupt

    gpu.distort = np.sqrt
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(golden, "require_golden", interrupt)
        Screener(bundle, "tensorrt")
    with pytest.raises(BackendError, match="golden case failed"):
        Screener(bundle, "tensorrt")
    assert (gpu.builds, gpu.holds) == (2, [])


def test_a_full_disk_leaves_no_part_of_an_engine(gpu, bundle, engines, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(BackendError, match=r"No space left on device\. Set EDGERETINA_ENGINES"):
        Screener(bundle, "tensorrt")
    assert {path.name for path in engines.iterdir()} <= {"build.lock"}


def test_two_starts_at_once_build_each_engine_once(gpu, bundle, proofs):
    # Without the lock, the two builds meet here. With it, the first gives up waiting.
    meeting = threading.Barrier(2, timeout=0.3)

    def wait():
        with contextlib.suppress(threading.BrokenBarrierError):
            meeting.wait()

    gpu.while_building = wait
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(start, [bundle, bundle]))
    assert (gpu.builds, len(proofs)) == (2, 1)


@pytest.mark.parametrize("inside", ["", "engines"])
def test_engines_are_never_loaded_from_a_bundle(gpu, bundle, monkeypatch, inside):
    monkeypatch.setenv("EDGERETINA_ENGINES", str(bundle.folder / inside))
    with pytest.raises(UsageError, match="is in a bundle"):
        Screener(bundle, "tensorrt")


def test_a_graphs_name_cannot_put_its_engine_in_another_folder(gpu, tmp_path, engines):
    with pytest.raises(BundleError, match="graphs has a value that cannot work"):
        start(make_bundle(tmp_path / "bundle", first_name="../first"))
    assert not list(tmp_path.rglob("*.engine"))


def test_closing_frees_everything_and_may_be_repeated(gpu, bundle):
    screener = Screener(bundle, "tensorrt")
    assert gpu.holds
    screener.close()
    screener.close()
    assert gpu.holds == []
    with pytest.raises(BackendError, match="is closed"):
        answer(screener)


def test_a_screener_that_is_dropped_frees_everything(gpu, bundle):
    Screener(bundle, "tensorrt")
    assert gpu.holds == []


@pytest.mark.parametrize(
    ("call", "status", "cause"),
    [
        ("cuInit", NO_DEVICE, "No CUDA device opens: cuInit gave CUDA_ERROR_NO_DEVICE"),
        ("cuMemAlloc_v2", OUT_OF_MEMORY, "first.onnx got no memory.*OUT_OF_MEMORY"),
        ("parse", True, "failed to read first.onnx: In node 3"),
        ("build_serialized_network", True, "failed to build first.onnx: Error Code 1: build"),
        ("deserialize_cuda_engine", True, "failed to load first.onnx: Error Code 1: deserialize"),
        ("create_execution_context", True, "failed to start first.onnx: Error Code 1: create"),
        ("execute_async_v3", True, "failed to run first.onnx: Error Code 1: execute"),
    ],
)
def test_asking_for_tensorrt_fails_at_once_with_the_cause_and_frees_everything(
    gpu, bundle, call, status, cause
):
    gpu.failing[call] = status
    with pytest.raises(BackendError, match=cause):
        Screener(bundle, "tensorrt")
    assert gpu.holds == []


def test_a_fault_on_the_gpu_is_an_error_and_never_the_last_photos_answer(gpu, bundle):
    with Screener(bundle, "tensorrt") as screener:
        gpu.failing["cuStreamSynchronize"] = ILLEGAL_ADDRESS
        with pytest.raises(BackendError, match=r"GPU failed in first.onnx.*ILLEGAL_ADDRESS"):
            answer(screener, -X)
    assert gpu.holds == []


def test_a_network_with_a_free_axis_is_refused(gpu, tmp_path):
    with pytest.raises(BundleError, match="no fixed shape"):
        Screener(make_bundle(tmp_path / "bundle", shape="n,3"), "tensorrt")


def test_a_network_that_disagrees_with_the_manifest_is_refused(gpu, bundle):
    with pytest.raises(BundleError, match="unlike the manifest"):
        Screener(replace(bundle, files={**bundle.files, "last.onnx": times(5, "b", "z")}), "tensorrt")


def test_asking_for_tensorrt_names_a_missing_driver(no_gpu, bundle):
    with pytest.raises(BackendError, match=r"No CUDA device opens.*no-such-driver"):
        Screener(bundle, "tensorrt")


def test_asking_for_tensorrt_names_a_missing_library(gpu, bundle, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    monkeypatch.setitem(sys.modules, "tensorrt_rtx", None)
    with pytest.raises(BackendError, match=r"not installed.*--system-site-packages"):
        Screener(bundle, "tensorrt")


def test_a_jetson_without_the_dla_compiler_is_told_its_package(gpu, bundle, monkeypatch, tmp_path):
    (tmp_path / "tensorrt.py").write_text("raise ImportError('libnvdla_compiler.so: cannot open')")
    monkeypatch.delitem(sys.modules, "tensorrt")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(BackendError, match="apt install nvidia-l4t-dla-compiler"):
        Screener(bundle, "tensorrt")


@pytest.mark.parametrize("version", ["8.6.2", "10.2.0.post1"])
def test_a_tensorrt_before_10_3_is_refused(gpu, bundle, version):
    gpu.tensorrt.__version__ = version
    with pytest.raises(BackendError, match="too old"):
        Screener(bundle, "tensorrt")


def test_auto_takes_a_gpu_that_works(gpu, bundle):
    with Screener(bundle) as screener:
        assert screener.backend == "tensorrt"


@pytest.mark.parametrize("lacking", ["device", "tensorrt"])
def test_auto_quietly_takes_the_cpu_without_a_device_or_tensorrt(gpu, bundle, monkeypatch, engines, lacking):
    if lacking == "device":
        gpu.failing["cuInit"] = NO_DEVICE
    else:
        monkeypatch.setitem(sys.modules, "tensorrt", None)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert Screener(bundle).backend == "onnxruntime"
    assert not engines.exists()


def test_auto_says_why_it_leaves_a_gpu_unused(gpu, bundle):
    gpu.distort = np.sqrt
    with pytest.warns(RuntimeWarning, match="Running on the CPU.*golden case failed"):
        screener = Screener(bundle)
    assert screener.backend == "onnxruntime"
    assert np.array_equal(answer(screener), 30 * X)


def test_what_compile_writes_is_used_as_it_says(gpu, bundle, proofs, tmp_path, monkeypatch, capsys):
    out = tmp_path / "built"
    assert main(["compile", "--bundle", str(bundle.folder), "--out", str(out)]) == 0
    printed = capsys.readouterr().out
    assert "passed the golden case on Orin" in printed and f"EDGERETINA_ENGINES={out} " in printed
    assert (len(list(out.glob("*.engine"))), gpu.holds) == (2, [])
    monkeypatch.setenv("EDGERETINA_ENGINES", str(out))
    start(bundle)
    assert (gpu.builds, len(proofs)) == (2, 1)


def test_compile_with_no_gpu_says_what_to_install(no_gpu, bundle, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "tensorrt_rtx", None)
    assert main(["compile", "--bundle", str(bundle.folder)]) == 1
    assert "pip install tensorrt-rtx" in capsys.readouterr().err
