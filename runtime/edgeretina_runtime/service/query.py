"""The query of `POST /screen`, as the arguments of `Screener.screen`."""

from __future__ import annotations

from typing import Any

from aiohttp import web

from ..bundle.pipeline import Pipeline
from ..errors import UsageError
from ..results.examine import Stated

PARAMETERS = ("eye", "orientation", "tasks", "microns_per_px")


def screen_arguments(request: web.Request, pipeline: Pipeline) -> dict[str, Any]:
    """Raises `UsageError`. Nothing is ignored: a misspelt `orientation` would give a wrong result."""
    arguments: dict[str, Any] = {}
    for name, value in request.query.items():
        if name not in PARAMETERS:
            raise UsageError(f"There is no parameter {name!r}. Give any of: {', '.join(PARAMETERS)}.")
        if name == "tasks":
            arguments.setdefault(name, []).extend(task.strip() for task in value.split(","))
        elif name in arguments:
            raise UsageError(f"{name} is given twice. Give it once.")
        else:
            arguments[name] = _number(name, value) if name == "microns_per_px" else value
    # These two check the values, so that a wrong one is refused before the photo is read.
    pipeline.plan(arguments.get("tasks", ()))
    Stated(**{name: value for name, value in arguments.items() if name != "tasks"})
    return arguments


def _number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise UsageError(f"{name} is {text!r}. Give a number, such as 6.5.") from None
