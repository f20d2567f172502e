"""A scripted ARM board, with an `onnxruntime` that aborts or not when it is imported."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import pathlib, platform
platform.machine = lambda: {machine!r}
read = pathlib.Path.open
def board(path, *arguments, **named):
    is_system = path.parent == pathlib.Path("/sys/devices/system/cpu")
    return read(pathlib.Path(path.name) if is_system else path, *arguments, **named)
pathlib.Path.open = board
import edgeretina_runtime
"""


@pytest.mark.parametrize(
    ("machine", "online", "version", "aborts", "is_tried"),
    [
        ("aarch64", "0-3", "1.23.2", True, True),
        ("aarch64", "0-3", "1.23.2", False, True),
        ("aarch64", "0-3", "1.32.0", False, False),
        ("aarch64", "0-5", "1.23.2", False, False),
        ("x86_64", "0-3", "1.23.2", False, False),
    ],
)
def test_an_abort_on_offline_cores_becomes_an_error(tmp_path, machine, online, version, aborts, is_tried):
    (tmp_path / "online").write_text(f"{online}\n")
    (tmp_path / "present").write_text("0-5\n")
    (tmp_path / "onnxruntime.py").write_text(f"import os; os.mkdir('tried'); {aborts} and os.abort()")
    (tmp_path / "onnxruntime.dist-info").mkdir()
    (tmp_path / "onnxruntime.dist-info/METADATA").write_text(f"Name: onnxruntime\nVersion: {version}\n")
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM.format(machine=machine)],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, (tmp_path / "tried").exists()) == (aborts, is_tried), done.stderr
    assert ("only cores 0-3 of 0-5 are online" in done.stderr) == aborts
