"""Screen photos of the conjunctiva with an HMT-Net bundle, into the same result files as `screen`.

No such bundle ships. Train one with `edgeretina train hmt-net-edge`, and export it.
"""

from __future__ import annotations

import argparse

from edgeretina_runtime.errors import UsageError

from . import screen


def add_arguments(parser: argparse.ArgumentParser) -> None:
    screen.add_batch_arguments(parser)


def run(options: argparse.Namespace) -> int:
    if options.bundle is None:
        raise UsageError("No conjunctiva bundle ships. Give --bundle, from `edgeretina train hmt-net-edge`.")
    return screen.run(options, "conjunctiva")
