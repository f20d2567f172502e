"""Build a bundle's TensorRT engines ahead of first use.

On a GPU they are also proved on the bundle's golden case. With tensorrt-rtx they build with no GPU.
"""

from __future__ import annotations

import argparse
import shlex
from functools import partial
from pathlib import Path

from . import add_bundle_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_bundle_folder(parser)
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="default: where the runtime looks, which is $EDGERETINA_ENGINES or ~/.cache/edgeretina/engines",
    )


def run(options: argparse.Namespace) -> int:
    from edgeretina_runtime.backends.tensorrt.backend import compile_engines
    from edgeretina_runtime.backends.tensorrt.cache import FOLDER_VARIABLE, default_folder
    from edgeretina_runtime.bundle.folder import Bundle
    from edgeretina_runtime.parity.golden import require_golden

    bundle = Bundle.open(options.bundle)
    compiled = compile_engines(bundle, partial(require_golden, bundle), options.out)
    for engine in compiled.engines:
        print(f"{engine}  {engine.stat().st_size / 1e6:.1f} MB")
    if compiled.proved_on:
        print(f"They passed the golden case on {compiled.proved_on}.")
    else:
        print("There is no GPU here, so they have not run. They must pass the golden case at first use.")
    is_default = compiled.folder == default_folder()
    setting = "" if is_default else f"{FOLDER_VARIABLE}={shlex.quote(str(compiled.folder))} "
    print(f"To use them: {setting}edgeretina screen --backend tensorrt ...")
    return 0
