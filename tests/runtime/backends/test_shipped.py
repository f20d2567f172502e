"""The shipped bundle through TensorRT: compiled by the real thing, run on a fake GPU, and on a real one."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import onnx.parser
import pytest
from sample_photo import demo_photo

from edgeretina import Screener
from edgeretina.cli import main
from edgeretina_export.lint import lint
from edgeretina_runtime.backends.tensorrt.backend import compile_engines, networks_of
from edgeretina_runtime.backends.tensorrt.cuda import Device, NoDeviceError
from edgeretina_runtime.backends.tensorrt.library import Library
from edgeretina_runtime.bundle.folder import Bundle
from edgeretina_runtime.errors import BackendError
from edgeretina_runtime.parity.golden import check_golden


def test_every_shipped_network_compiles_with_no_gpu_and_is_not_yet_trusted(no_gpu, tmp_path, capsys):
    rtx = pytest.importorskip("tensorrt_rtx")
    assert main(["compile", "--out", str(tmp_path)]) == 0
    assert "have not run" in capsys.readouterr().out
    for graph in networks_of(Bundle.open()):
        (engine,) = tmp_path.glob(f"{graph.name}-*.engine")
        assert engine.stat().st_size > len(Bundle.open().files[graph.file]) / 4  # the weights are in it
        assert rtx.__version__ in engine.with_suffix(".json").read_text()
    assert not list(tmp_path.glob("*.passed"))


def test_a_network_that_the_real_parser_refuses_is_named_with_its_cause(no_gpu):
    pytest.importorskip("tensorrt_rtx")
    bundle = Bundle.open()
    first = networks_of(bundle)[0]
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 18]> net (float[2,2] x) => (float y) { y = Det(x) }'
    )
    with pytest.raises(BackendError, match=rf"(?s)failed to read {first.file}.*Det"):
        compile_engines(
            replace(bundle, files={**bundle.files, first.file: model.SerializeToString()}), prove=None
        )


def test_the_networks_as_tensorrt_reads_them_pass_the_golden_case(gpu, engines):
    with Screener(backend="tensorrt", threads=1) as screener:
        assert gpu.runs > gpu.builds == len(networks_of(screener.bundle))  # the case has two photos
        assert screener.screen(demo_photo(), ["quality"]).to_dict()["backend"] == "tensorrt"
    assert (len(list(engines.glob("*.passed"))), gpu.holds) == (1, [])


def has_weight_only_layer(model):
    dequantized = {node.output[0] for node in model.graph.node if node.op_type == "DequantizeLinear"}
    convolutions = [node.input for node in model.graph.node if node.op_type == "Conv"]
    return any(weights in dequantized and x not in dequantized for x, weights, *_ in convolutions)


def test_a_tensorrt_that_refuses_int8_weights_with_float_activations_still_screens(gpu, monkeypatch):
    built, refused, build = {}, [], Library.build

    def strict(library, model, name, weights):
        if has_weight_only_layer(onnx.load_from_string(model)):
            refused.append(name)
            raise BackendError("No implementation.")
        built[name] = model
        return build(library, model, name, weights)

    monkeypatch.setattr(Library, "build", strict)
    with Screener(backend="tensorrt", threads=1) as screener:  # which proves the golden case
        for graph in networks_of(screener.bundle):
            stored = screener.bundle.files[graph.file]
            model = onnx.load_from_string(stored)
            is_int8 = any(node.op_type == "QuantizeLinear" for node in model.graph.node)
            assert (built[graph.file] != stored) == has_weight_only_layer(model)
            assert (graph.file in refused) == (is_int8 and has_weight_only_layer(model))
            assert lint(onnx.load_from_string(built[graph.file])) == []


@pytest.mark.parametrize("fault", [lambda output: output[..., ::-1], lambda output: output * np.nan])
def test_engines_that_give_wrong_answers_never_screen(gpu, engines, fault):
    gpu.distort = fault
    with pytest.raises(BackendError, match="does not give the reference's answers"):
        Screener(backend="tensorrt", threads=1)
    assert {path.name for path in engines.iterdir()} <= {"build.lock"}


def test_auto_loads_no_gpu_code_where_tensorrt_is_not_installed():
    program = (
        "import sys; sys.modules['tensorrt'] = None; from edgeretina import Screener; Screener();"
        "print([name for name in sys.modules if 'tensorrt' in name or 'filelock' in name])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "['tensorrt']"


@pytest.mark.gpu
def test_a_real_gpu_gives_the_references_answers_from_any_thread(engines, demo_result):
    try:
        Device().close()
    except NoDeviceError as error:
        pytest.skip(str(error))
    with Screener(backend="tensorrt") as screener:
        assert check_golden(screener.pipeline).problems == []
    built = {path: path.stat().st_mtime_ns for path in engines.glob("*.engine")}
    with Screener(backend="tensorrt") as screener, ThreadPoolExecutor(3) as pool:
        results = list(pool.map(screener.screen, [demo_photo()] * 6))
    assert {path: path.stat().st_mtime_ns for path in engines.glob("*.engine")} == built
    for result in results:
        assert result.backend == "tensorrt"
        assert np.array_equal(result.vessels.mask, results[0].vessels.mask)
        for name, disease in result.diseases.items():
            # Each backend may be .08 from the reference.
            assert disease.probability == pytest.approx(demo_result.diseases[name].probability, abs=0.16)
