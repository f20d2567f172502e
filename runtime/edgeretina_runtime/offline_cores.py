"""Explains, before it happens, an abort of ONNX Runtime on ARM boards with some cores switched off.

ONNX Runtime 1.23, the last for JetPack 6's Python, indexes past its table of cores while it is imported.
That kills the process, so no `except` can catch it. A Jetson's lower power modes switch cores off.
"""

from __future__ import annotations

import platform
import signal
import sys

from . import hardware
from .errors import BackendError

FIXED_BY = (1, 32)
TRIAL = "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); import onnxruntime"


def check_onnxruntime_starts() -> None:
    """Where the abort may happen, tries the import in another process. Not every board or build has it."""
    if platform.machine() != "aarch64" or "onnxruntime" in sys.modules:
        return
    online, present = hardware.core_list("online"), hardware.core_list("present")
    # A frozen program's executable is the program itself.
    if online == present or not sys.executable or getattr(sys, "frozen", False):
        return
    import subprocess
    from importlib import metadata

    found = next(iter(metadata.distributions(name="onnxruntime")), None)
    if found and tuple(map(int, found.version.split(".")[:2])) >= FIXED_BY:
        return
    if subprocess.run([sys.executable, "-c", TRIAL], capture_output=True).returncode == -signal.SIGABRT:
        raise BackendError(
            f"ONNX Runtime aborts here, because only cores {online} of {present} are online. Choose a power "
            "mode with every core (sudo nvpmodel -m N), or hide the offline cores as docs/jetson.md shows."
        )
