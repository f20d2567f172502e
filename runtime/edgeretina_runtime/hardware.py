"""What the system says of its processor, heat and memory. A figure that it does not give is None."""

from __future__ import annotations

import contextlib
import os
import platform
import sys
from pathlib import Path

ROOT = Path("/")


def processor() -> str:
    """A Jetson or a Raspberry Pi names its board, and not its processor."""
    board = _read(ROOT / "proc/device-tree/model").rstrip("\0")
    return board or _field("proc/cpuinfo", "model name") or platform.processor() or platform.machine()


def cores() -> int | None:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def core_list(state: str) -> str | None:
    """The cores that are `online` or `present`, as Linux lists them: `0-3`."""
    return _read(ROOT / "sys/devices/system/cpu" / state).strip() or None


def hottest_celsius() -> float | None:
    readings = [_read(path).strip() for path in ROOT.glob("sys/class/thermal/thermal_zone*/temp")]
    return max((int(reading) / 1000 for reading in readings if reading.isdigit()), default=None)


def peak_memory_mb() -> float | None:
    """The most that this process has held resident."""
    # Not getrusage on Linux, where a process starts with the peak of the one that launched it.
    if kibibytes := _field("proc/self/status", "VmHWM"):
        return int(kibibytes.split()[0]) * 1024 / 1e6
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return None


def _field(file: str, name: str) -> str:
    lines = (line.partition(":") for line in _read(ROOT / file).splitlines())
    return next((value.strip() for key, _, value in lines if key.strip() == name), "")


def _read(path: Path) -> str:
    # A Jetson's sensors refuse to be read while their part of the chip is powered down.
    with contextlib.suppress(OSError), path.open("rb") as file:
        return os.read(file.fileno(), 1 << 16).decode(errors="replace")
    return ""
