"""Keeps web pages out. Any page that is open in a browser on this machine can send requests to loopback."""

from __future__ import annotations

import ipaddress
import re

from aiohttp import web

from .config import ServiceConfig

_HOST = re.compile(r"(?:\[(?P<ipv6>[^\]]+)\]|(?P<name>[^:\[\]]+))(?::\d*)?")


def check_access(request: web.Request, config: ServiceConfig) -> None:
    """Refuses a request that a page of another origin has sent.

    A browser names such a page in `Origin`, or for a plain GET marks it in `Sec-Fetch-Site`. With DNS
    rebinding, a page points its own domain at this machine, so the origins agree; `Host` then holds that
    domain. An IP address cannot be rebound.
    """
    host = request.headers.get("Host", "")
    parts = _HOST.fullmatch(host)
    name = (parts["ipv6"] or parts["name"]).lower() if parts else ""
    known = {each.lower() for each in ("localhost", config.host, *config.allowed_hosts)}
    if not parts or not (name in known or _is_address(name)):
        raise web.HTTPForbidden(
            text=f"The host {host!r} is not this service's. "
            "Use its IP address or localhost, or start it with --allow-host NAME."
        )
    is_cross_site = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
    if is_cross_site or any(origin != f"http://{host}" for origin in request.headers.getall("Origin", ())):
        raise web.HTTPForbidden(text="Web pages may not call this service. Call it from a program.")


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
