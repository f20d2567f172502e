import json
from pathlib import Path

import numpy as np
import pytest
from sample_photo import demo_photo

from edgeretina import Screener
from edgeretina.cli import main
from edgeretina_export.validate.samples import Samples
from edgeretina_export.validate.signoff import gate_problems, label_gates
from edgeretina_runtime.bundle.folder import Bundle
from edgeretina_runtime.evaluation.subjects import Subjects
from edgeretina_runtime.parity.budget import DEFAULT_BUDGET
from edgeretina_runtime.parity.golden import check_golden
from edgeretina_training.engine.run import Run

PRETRAINED = Path(__file__).parents[2] / "training" / "pretrained"


def export(run, manifest, out, *more):
    return main(["export", str(run), "--data", str(manifest), "--out", str(out), "--max-checked", "3", *more])


def test_one_run_becomes_a_whole_signed_bundle(tiny_manifest, tmp_path):
    assert export(PRETRAINED / "diseases", tiny_manifest, tmp_path / "out") == 0
    screener = Screener(tmp_path / "out", threads=1)
    assert check_golden(screener.pipeline).passed and len(screener.screen(demo_photo()).diseases) == 9
    assert screener.bundle.files["vessels.onnx"] == Bundle.open().files["vessels.onnx"]

    signed = json.loads((tmp_path / "out" / "sign-off.json").read_text())
    assert (
        signed["reference_weights_sha256"]["diseases"] == Run.open(PRETRAINED / "diseases").weights_sha256()
    )
    assert signed["parity"]["photos"] == 3 and 0 < signed["parity"]["figures"]["probability"]["worst"] <= 0.08
    assert "too few positives" in signed["label_gates"]["sensitivity for glaucoma"]["verdict"]


def test_pruning_writes_a_new_run_that_is_the_smaller_bundles_reference(tiny_manifest, tmp_path):
    options = ["--prune", "0.25", "--tune-steps", "12", "--precision", "float32"]
    assert export(PRETRAINED / "disc", tiny_manifest, tmp_path / "out", *options) == 0
    (folder,) = (tmp_path / "out-runs").glob("disc-pruned-*")
    bundle, pruned = Bundle.open(tmp_path / "out"), Run.open(folder)
    assert bundle.manifest.training["disc"]["weights_sha256"] == pruned.weights_sha256()
    assert Run.open(PRETRAINED / "disc").weights_sha256() in pruned.origin
    assert len(bundle.files["disc.onnx"]) < 0.7 * (PRETRAINED / "disc" / "weights.safetensors").stat().st_size


def test_an_export_over_budget_tries_tuning_then_fails_with_the_cause_and_writes_nothing(
    tiny_manifest, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr("edgeretina_export.compress.precision.FLOAT_TENSOR_COUNTS", (1,))
    monkeypatch.setattr("edgeretina_export.validate.samples.RANGE_PHOTOS", 4)
    options = ["--budget", "disc_dice=1", "--tune-steps", "2"]
    assert export(PRETRAINED / "disc", tiny_manifest, tmp_path / "out", *options) == 1
    assert "disc_dice=1" in capsys.readouterr().err.partition("No bundle was written")[2]
    assert not (tmp_path / "out").exists()
    (tuned,) = (tmp_path / "out-runs").glob("disc-tuned-*")
    assert Run.open(tuned).recipe.quantization_aware


def test_an_export_never_looks_at_test_rows_and_draws_on_every_camera(shared_data):
    manifests = [shared_data / name / "manifest.csv" for name in ("odir", "drive", "hrf")]
    samples = Samples.from_manifests(manifests, 1000)
    assert all(row.split != "test" for row in samples.range_photos + samples.validation + samples.checking)
    assert {row.manifest for row in samples.range_photos} == set(manifests)
    assert not {row.photo for row in samples.range_photos} & {row.photo for row in samples.checking}


def photos_with(positives, missed):
    flags = np.arange(positives)[:, None] >= missed
    outcomes = np.where(flags[:, 0], "refer", "no_finding")
    return Subjects(["glaucoma"], np.ones((positives, 1)), flags.astype(float), flags, outcomes)


@pytest.mark.parametrize(
    ("positives", "missed", "failures"), [(100, 2, 0), (100, 4, 1), (100, 6, 2), (10, 5, 0)]
)
def test_the_label_gates_count_lost_flags_and_newly_cleared_photos(positives, missed, failures):
    gates = label_gates(photos_with(positives, 0), photos_with(positives, missed), DEFAULT_BUDGET)
    assert len(gate_problems(gates)) == failures
    assert all(("too few" in gate["verdict"]) == (positives < 20) for gate in gates.values())
