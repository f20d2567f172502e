"""Screen photos over HTTP, for programs on this machine.

POST a photo's bytes to /screen. GET /health and /openapi.json. SIGTERM or Ctrl-C stops it.
"""

from __future__ import annotations

import argparse
import ipaddress
import signal
import sys

from edgeretina_runtime.service.config import ServiceConfig

from . import add_bundle_arguments, add_refer, needs_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    usual, default = ServiceConfig(), " (default: %(default)s)"
    parser.add_argument("--port", type=int, default=usual.port, metavar="N", help="0 for any" + default)
    parser.add_argument("--host", default=usual.host, metavar="ADDRESS", help="where to listen" + default)
    parser.add_argument(
        "--allow-host", nargs="+", action="extend", default=[], metavar="NAME", help="names that clients use"
    )
    add_bundle_arguments(parser)
    parser.add_argument("--threads", type=int, metavar="N", help="for one photo (default: every core)")
    add_refer(parser)
    parser.add_argument(
        "--max-upload-mb", type=int, default=usual.max_upload_mb, metavar="MB", help="of one photo" + default
    )
    parser.add_argument(
        "--max-queue", type=int, default=usual.max_queue, metavar="N", help="photos at a time" + default
    )


def run(options: argparse.Namespace) -> int:
    config = ServiceConfig(
        options.host, options.port, options.allow_host, options.max_upload_mb, options.max_queue
    )
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # until the service takes it over
    from edgeretina_runtime.screening.screener import Screener

    with needs_extra("serve", any_python=True):
        from edgeretina_runtime.service.server import serve

    with Screener(options.bundle, options.backend, options.threads, options.refer) as screener:
        serve(screener, config, _announce)
    return 0


def _announce(address: str, port: int) -> None:
    if not ipaddress.ip_address(address).is_loopback:
        print("edgeretina: other machines can call this service, with no password or TLS.", file=sys.stderr)
    print(f"Listening on http://{f'[{address}]' if ':' in address else address}:{port}", flush=True)
