"""Bundles of format 1, brought up to today's format as they are opened. Their files stay as they are.

`additions.json` holds what their manifests lack. The JavaScript package is built from the same file.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

_FOLDER = Path(__file__).parent


def migrate(record: dict[str, Any], files: dict[str, bytes]) -> None:
    """Upgrades both arguments in place. It adds `check_pixels`, since format 1 left those checks to hosts."""
    additions = json.loads((_FOLDER / "additions.json").read_bytes())
    check, own = additions["graph"], additions["kinds"][record["kind"]]
    files[check["file"]] = (_FOLDER / check["file"]).read_bytes()
    record["graphs"].insert(0, check)
    record["tasks"] = {task: [check["name"], *graphs] for task, graphs in record["tasks"].items()}
    record["settings"] |= additions["settings"]
    record["labels"] |= additions["labels"] | own["labels"]
    # Its outputs are the same in every such bundle, but for the disease classes.
    classes = {"names": record["labels"]["diseases"]}
    record["outputs"] = [each | classes if each["type"] == "scores" else each for each in own["outputs"]]
