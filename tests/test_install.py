"""The package as a user gets it: in a clean environment, outside the checkout."""

import json
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
from drawn_results import CLASS_COUNT
from PIL import Image

REPOSITORY = Path(__file__).parent.parent


def test_the_wheel_and_a_git_url_each_run_the_demo_without_torch(tmp_path):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout

    venv.create(tmp_path / "env")
    python = tmp_path / "env" / "bin" / "python"
    pip = [sys.executable, "-m", "pip", "--python", python]
    run(sys.executable, "-m", "build", "--wheel", "--outdir", "dist", REPOSITORY)
    (wheel,) = (tmp_path / "dist").glob("*.whl")

    for out, source in (
        ("wheel", [wheel]),
        ("git", ["--force-reinstall", "--no-deps", f"git+{REPOSITORY.as_uri()}"]),
    ):
        run(*pip, "install", "--quiet", "--no-compile", *source)
        assert "glaucoma" in run(python.with_name("edgeretina"), "demo", "--out", out)
        row = json.loads((tmp_path / out / "results.jsonl").read_text())
        assert len(row["diseases"]) == CLASS_COUNT
        files = (tmp_path / out / "masks").glob("*.png")
        labels = {file.stem.rpartition("_")[2]: set(np.unique(Image.open(file))) for file in files}
        assert labels["vessel"] == labels["disc"] == {0, 1, 2}
        assert labels.keys() == {"vessel", "disc", "lesion"} and labels["lesion"] <= {0, 1, 2, 3, 4}

    installed = {package["name"] for package in json.loads(run(*pip, "list", "--format", "json"))}
    assert "edgeretina" in installed and not installed & {
        "torch",
        "timm",
        "onnx",
        "nncf",
        "scipy",
        "scikit-image",
    }
    (site,) = (tmp_path / "env").glob("lib/*/site-packages")
    assert not {"training", "export", "runtime", "tests"} & {folder.name for folder in site.iterdir()}
    assert sum(file.stat().st_size for file in site.rglob("*")) < 400e6
