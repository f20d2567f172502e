"""Where .ci/platforms puts what it sets up."""

import os
from pathlib import Path

import pytest

CACHE = Path(
    os.environ.get("EDGERETINA_PLATFORMS")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "edgeretina-platforms"
)


def part(name):
    if not (CACHE / name / "ready").is_file():
        pytest.skip(f"needs {name}, which .ci/platforms sets up")
    return CACHE / name
