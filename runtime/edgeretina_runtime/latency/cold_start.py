"""Times a new process up to its first result. That process imports this module, so keep its imports few."""

from __future__ import annotations

import json
import subprocess
import sys
import time
from typing import Any

from ..errors import EdgeRetinaError

# Python puts the working folder first on the path, and it is removed: it may hold untrusted files.
_PROGRAM = f"import sys; sys.path[:] = filter(None, sys.path); import {__name__} as cold; cold.first_result()"


def time_cold_start(photo: str, tasks: list[str], **screener: Any) -> dict[str, float]:
    """Seconds in `total`, and its parts. `screener` holds the arguments of `Screener`."""
    start = time.time()  # the one clock that two processes share on every system
    child = subprocess.run(
        [sys.executable, "-c", _PROGRAM, json.dumps([photo, tasks, screener])],
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if child.returncode:
        cause = child.stderr.strip().rpartition("\n")[2] or f"it ended with status {child.returncode}"
        raise EdgeRetinaError(f"A new process could not screen {photo}: {cause}")
    imported, opened, screened = json.loads(child.stdout.splitlines()[-1])
    return {
        "total": screened - start,
        "imports": imported - start,
        "open": opened - imported,
        "first_photo": screened - opened,
    }


def first_result() -> None:
    from ..screening.screener import Screener

    photo, tasks, arguments = json.loads(sys.argv[1])
    imported = time.time()
    with Screener(**arguments) as screener:
        opened = time.time()
        screener.screen(photo, tasks).to_dict()
        print(json.dumps([imported, opened, time.time()]))
