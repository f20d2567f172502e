"""Where the service listens, and its limits. The command reads its defaults here, without loading aiohttp."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import UsageError

UPLOADS_HELD = 3  # all requests together may hold as many bytes as this many of the largest uploads


@dataclass(frozen=True)
class ServiceConfig:
    host: str = "127.0.0.1"
    port: int = 8470
    allowed_hosts: Sequence[str] = ()  # names that clients may use, beside localhost and `host`
    max_upload_mb: int = 100  # a 12 MP photo as an uncompressed 16-bit TIFF has 72 MB
    max_queue: int = 32  # photos that wait or are being screened
    stall_seconds: float = 10  # an upload that sends nothing for this long is dropped
    idle_seconds: float = 75  # a connection that brings no request for this long is closed
    stop_seconds: float = 8  # for the requests under way to finish; `docker stop` kills after 10

    def __post_init__(self) -> None:
        if not self.host:  # which sockets take to mean every network
            raise UsageError("The host is empty. Give an address, such as 127.0.0.1.")
        if not 0 <= self.port < 2**16:
            raise UsageError(f"The port is {self.port}. Give 1 to 65535, or 0 for any free one.")
        if min(self.max_upload_mb, self.max_queue) < 1:
            raise UsageError("A limit of 0 or less would refuse every photo. Give 1 or more.")

    @property
    def max_upload_bytes(self) -> int:
        return self.max_upload_mb * 10**6
