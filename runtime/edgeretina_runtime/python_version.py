"""The runtime works on a Jetson's Python 3.10. Training, export, the tests and the benchmarks do not."""

from __future__ import annotations

import platform
import sys

LEAST = (3, 14)


def too_old_for(what: str) -> str | None:
    """One line that says so, if this Python is too old for all but the runtime."""
    if sys.version_info >= LEAST:
        return None
    return f"{what} needs Python {LEAST[0]}.{LEAST[1]} or later, and this is {platform.python_version()}."
