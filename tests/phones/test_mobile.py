from dataclasses import replace

import onnx
import pytest
from onnx import TensorProto, helper

from edgeretina import Screener
from edgeretina.cli import main
from edgeretina_export.package import mobile
from edgeretina_runtime.backends.interface import Graph
from edgeretina_runtime.bundle.folder import Bundle
from edgeretina_runtime.bundle.golden import PIXELS
from edgeretina_runtime.errors import ExportError
from edgeretina_runtime.parity.golden import check_golden


def one_network(bundle, operators):
    names = [f"t{index}" for index in range(len(operators) + 1)]
    nodes = [
        helper.make_node(kind, [names[at]], [names[at + 1]], f"n{at}") for at, kind in enumerate(operators)
    ]
    ends = [[helper.make_tensor_value_info(names[at], TensorProto.FLOAT, [1, 3, 8, 8])] for at in (0, -1)]
    model = helper.make_model(
        helper.make_graph(nodes, "net", *ends), opset_imports=[helper.make_opsetid("", 18)], ir_version=8
    )
    onnx.checker.check_model(model)
    graphs = [Graph("net", "net.onnx", "network", names[:1], names[-1:])]
    return Bundle(replace(bundle.manifest, graphs=graphs), {"net.onnx": model.SerializeToString()})


@pytest.mark.parametrize(
    ("operators", "verdict", "partitions", "unsupported"),
    [(["Sigmoid", "Tanh"], "yes", 1, []), (["Sigmoid", "Acosh", "Tanh"], "no", 2, ["Acosh"])],
)
def test_an_operator_that_a_provider_lacks_splits_the_network(
    screener, operators, verdict, partitions, unsupported
):
    found = mobile.check_usability(one_network(screener.bundle, operators))
    assert [(row.provider, row.verdict, row.partitions, row.unsupported_operators) for row in found] == [
        ("Core ML", verdict, partitions, unsupported)
    ]


def test_the_command_writes_a_bundle_of_ort_files_that_any_processor_runs(screener, tmp_path, capsys):
    assert main(["mobile", "--out", str(tmp_path / "ort")]) == 0
    printed = capsys.readouterr().out
    assert all(graph.name in printed for graph in screener.bundle.manifest.graphs if graph.stage == "network")

    written = Bundle.open(tmp_path / "ort")
    assert all(written.files[graph.file][4:8] == b"ORTM" for graph in written.manifest.graphs)
    assert not [name for name in written.files if name.endswith(".onnx")]
    operators = written.files[mobile.OPERATORS].decode()
    assert "Conv" in operators and "Compress" in operators and "nchwc" not in operators
    assert check_golden(Screener(written, "onnxruntime", threads=1).pipeline).passed
    assert main(["mobile", "--bundle", str(tmp_path / "ort")]) == 2


def test_a_conversion_that_fails_the_golden_case_is_refused(screener):
    files = screener.bundle.files
    turned = replace(screener.bundle, files={**files, PIXELS: files[PIXELS][::-1]})
    with pytest.raises(ExportError, match="fails its golden case"):
        mobile.to_ort_format(turned)


def test_the_source_bundle_is_never_replaced(screener, tmp_path):
    saved = screener.bundle.save(tmp_path / "bundle")
    assert main(["mobile", "--bundle", str(saved.folder), "--out", str(saved.folder)]) == 2
    assert Bundle.open(saved.folder).sha256 == saved.sha256
