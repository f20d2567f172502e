"""Screen the public-domain fundus photo that the bundle holds."""

from __future__ import annotations

import argparse
from pathlib import Path

from edgeretina_runtime.errors import PhotoError

from . import add_bundle_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("demo"), metavar="DIR", help="default: demo")
    add_bundle_arguments(parser)


def run(options: argparse.Namespace) -> int:
    from edgeretina_runtime.batch.folder import claim
    from edgeretina_runtime.batch.inputs import locate
    from edgeretina_runtime.batch.log import ResultLog
    from edgeretina_runtime.batch.run import BatchConfig, run_batch
    from edgeretina_runtime.batch.text import row_lines
    from edgeretina_runtime.bundle.folder import Bundle
    from edgeretina_runtime.bundle.golden import save_demo_photo

    bundle = Bundle.open(options.bundle)
    bundle.require_kind("fundus")
    with claim(options.out, "fundus"):
        photo = save_demo_photo(bundle, options.out)
    result = run_batch(BatchConfig([photo], options.out, bundle=options.bundle, backend=options.backend))
    if result.errors:
        raise PhotoError(result.errors[0])
    with claim(options.out, "fundus"):
        log = ResultLog(options.out)
        *_, last = (each for each in log.identities() if each.location == locate(photo))
        row = log.read(last.photo_id)
    print(*row_lines(row), sep="\n")
    print(f"Arteries and veins: {options.out / row['files']['overlay']}")
    print(f"Open {options.out / 'report.html'}")
    return 0
