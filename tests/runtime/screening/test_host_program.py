"""A screener inside someone else's program, which may fork or import ONNX Runtime first."""

import subprocess
import sys

from sample_photo import demo_photo

FORKING = """
import os, sys
from edgeretina import Screener

screener = Screener(threads=2)
before = screener.screen(sys.argv[1])
if not (child := os.fork()):
    after = screener.screen(sys.argv[1])
    screener.close()
    sys.exit(0 if after.outputs["diseases"] == before.outputs["diseases"] else 3)
assert screener.screen(sys.argv[1]).outcome == before.outcome
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""

ONNX_RUNTIME_FIRST = """
import onnxruntime

calls = []
onnxruntime.disable_telemetry_events = lambda: calls.append("off")
import edgeretina

edgeretina.Screener
assert calls
"""


def test_a_forked_child_gets_its_parents_answer_and_exits():
    subprocess.run([sys.executable, "-c", FORKING, demo_photo()], check=True, timeout=120)


def test_telemetry_is_turned_off_though_onnx_runtime_was_imported_first():
    subprocess.run([sys.executable, "-c", ONNX_RUNTIME_FIRST], check=True, timeout=120)
