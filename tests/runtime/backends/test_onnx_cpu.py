"""ONNX Runtime reads only the bytes that the bundle has checked."""

import numpy as np
import onnx
import onnx.parser
import pytest

from edgeretina import BundleError
from edgeretina_runtime.backends.onnx_cpu import load_model


def test_a_graph_takes_its_weights_from_memory_and_never_from_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["" : 18]> net (float[64] x) => (float[64] y) { y = Add(x, w) }'
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(64, np.float32), "w"))
    onnx.save(model, "net.onnx", save_as_external_data=True, location="net.onnx.data", size_threshold=0)
    graph = (tmp_path / "net.onnx").read_bytes()

    runner = load_model(graph, "net.onnx", 1, np.full(64, 2, np.float32).tobytes())
    assert runner({"x": np.zeros(64, np.float32)})["y"].tolist() == [2] * 64
    with pytest.raises(BundleError, match="cannot load"):
        load_model(graph, "net.onnx", 1)
