"""One module for each command, with `add_arguments(parser)` and `run(options)`; its docstring is its help.

Every module here is imported at each start, so each keeps its slow imports inside `run`.
"""

from __future__ import annotations

import argparse
import contextlib
from collections.abc import Iterator
from pathlib import Path

from edgeretina_runtime.backends.choose import BACKENDS
from edgeretina_runtime.errors import UsageError
from edgeretina_runtime.python_version import too_old_for


def add_bundle_folder(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--bundle", type=Path, help="a bundle's folder (default: the one that ships)")


def add_bundle_arguments(parser: argparse.ArgumentParser) -> None:
    add_bundle_folder(parser)
    parser.add_argument(
        "--backend",
        default="auto",
        help=f"{', '.join(BACKENDS)}, or your own as MODULE:CLASS; auto takes TensorRT if a GPU opens",
    )


def add_refer(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--refer", nargs="+", metavar="DISEASE", help="the diseases whose flag refers")


@contextlib.contextmanager
def needs_extra(extra: str, any_python: bool = False) -> Iterator[None]:
    """Wraps imports that a plain install lacks, and turns their failure into advice on what to install."""
    if not any_python and (problem := too_old_for("This command")):
        raise UsageError(problem)
    try:
        yield
    except ModuleNotFoundError as error:
        raise UsageError(
            f"This command needs {error.name}, which is not installed. "
            f"In a clone, run: pip install '.[{extra}]'"
        ) from error
