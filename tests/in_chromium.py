"""Photo files through the JavaScript host in Chromium, with its results and tensors handed back."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

from edgeretina_runtime.parity.answers import Answers
from edgeretina_runtime.photo import Photo
from edgeretina_runtime.results.naming import name_outputs

PACKAGE = Path(__file__).parent.parent / "runtime" / "js"


@dataclass(frozen=True)
class Traced:
    result: dict | None = None
    patient: dict | None = None  # of this photo and the one before
    tensors: dict | None = None
    error: str | None = None

    def named_by_python(self, bundle):
        photo = Photo(
            self.tensors["photo"], self.result["width"], self.result["height"], self.result["source"]
        )
        tasks = list(bundle.manifest.tasks)
        return name_outputs(self.tensors, photo, tasks, bundle, "onnxruntime")

    def answers(self, bundle):
        """The browser's own result. From its tensors, Python adds the masks and the measurements it lacks."""
        answers = Answers.from_trace(self.named_by_python(bundle), self.tensors, bundle.manifest)
        measurements = answers.result["measurements"] | self.result["measurements"]
        return replace(answers, result=self.result | {"measurements": measurements})


def trace_in_chromium(bundle, photos, scratch):
    """Lazily, a `Traced` for each photo."""
    if not (shutil.which("node") and (PACKAGE / "node_modules").is_dir()):
        pytest.skip("needs Node.js, and `npm ci` in runtime/js")
    if not (os.environ.get("CHROMIUM") or shutil.which("chromium")):
        pytest.skip("needs Chromium on PATH, or its path in CHROMIUM")
    command = ["node", PACKAGE / "scripts" / "trace.js", bundle.folder, scratch]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as node:
        for photo in photos:
            node.stdin.write(json.dumps({"photo": str(photo), "tensors": True}).encode() + b"\n")
            record = json.loads(node.stdout.readline())
            record["tensors"] = {
                name: np.fromfile(scratch / name, layout["type"]).reshape(layout["dims"])
                for name, layout in record.get("tensors", {}).items()
            }
            yield Traced(**record)
    assert node.returncode == 0
