"""Chooses the photos that set an export's int8 ranges, and those that check it. Never a `test` row."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from edgeretina_runtime.datasets.manifests import Row
from edgeretina_runtime.datasets.splits import in_turns, split_rows
from edgeretina_runtime.errors import UsageError

RANGE_PHOTOS = 48
MIN_CHECKED_PHOTOS = 16


@dataclass(frozen=True)
class Samples:
    range_photos: list[Row]
    validation: list[Row]  # all of them
    checking: list[Row]  # validation rows, topped up with training rows when there are few

    @classmethod
    def from_manifests(cls, manifests: Sequence[Path], max_checked: int) -> Samples:
        for manifest in manifests:
            if not manifest.is_file():
                raise UsageError(
                    f"{manifest} is missing. Give the manifests of some real photos with --data."
                )
        splits = split_rows(manifests)
        train, val = in_turns(splits["train"]), in_turns(splits["val"])
        if not train and not val:
            raise UsageError(
                "The manifests have only `test` rows, which an export never uses. Add other rows."
            )
        spare = train[::-1][: max(0, MIN_CHECKED_PHOTOS - len(val))]
        return cls((train or val)[:RANGE_PHOTOS], val, (val + spare)[:max_checked])
