"""The cells of a manifest that say who a patient is. Where they differ, one ID stands for two people."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache

_HEADER = re.compile(
    "(patient)?((full|first|fore|last|sur|given|family)?name|dob|dateofbirth|birthdate|sex|gender)"
    "|(site|clinic|hospital|facility|center|centre)(id|name|code)?"
)


def person(cells: Mapping[str, str]) -> dict[str, str]:
    """Those that are filled in, such as a name, a date of birth or a site, all in lower case."""
    found = {
        name: " ".join(text.casefold().split())
        for header, text in cells.items()
        if (name := _personal(header)) and text.strip()
    }
    # A column that is headed just "name" may be the photo's.
    if "name" in found and re.search(r"[\d_/\\]", found["name"]):
        del found["name"]
    return found


@cache
def _personal(header: str) -> str | None:
    letters = re.sub(r"[(\[].*|[\W_]", "", header.lower())
    return letters if _HEADER.fullmatch(letters) else None
