"""Chooses the photos that set an export's int8 ranges, and those that check it. Never a `test` row."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from edgeretina_runtime.batch.inputs import find_photos
from edgeretina_runtime.datasets.labels import eye_labels
from edgeretina_runtime.datasets.manifests import Row
from edgeretina_runtime.datasets.splits import data_name, in_turns, split_rows
from edgeretina_runtime.errors import UsageError

RANGE_PHOTOS = 48
MIN_CHECKED_PHOTOS = 16
MIN_POSITIVES = 20  # with fewer, one photo is more than a sensitivity gate's whole budget


@dataclass(frozen=True)
class Samples:
    range_photos: list[Row]
    training: list[Row]
    validation: list[Row]  # all of them
    checking: list[Row]  # validation rows and unlabelled photos, and training rows when those are few
    top_up: list[Row] = field(default_factory=list)  # more positives, on which only `diseases` is run

    @classmethod
    def from_data(cls, data: Sequence[Path], max_checked: int) -> Samples:
        """`data` holds manifests, and folders of unlabelled photos."""
        for path in data:
            if not path.exists():
                raise UsageError(
                    f"{path} is missing. Give manifests or folders of some real photos with --data."
                )
        splits = split_rows(path for path in data if not path.is_dir())
        for_ranges, for_checks = list(splits["train"]), list(splits["val"])
        for folder in filter(Path.is_dir, data):
            rows = _unlabelled(folder)
            count = min(RANGE_PHOTOS, len(rows) // 2)
            for_ranges, for_checks = for_ranges + rows[:count], for_checks + rows[count:]
        for_ranges, for_checks = in_turns(for_ranges), in_turns(for_checks)
        if not for_ranges and not for_checks:
            raise UsageError(
                "The manifests have only `test` rows, which an export never uses. Add other rows."
            )
        spare = for_ranges[::-1][: max(0, MIN_CHECKED_PHOTOS - len(for_checks))]
        return cls(
            (for_ranges or for_checks)[:RANGE_PHOTOS],
            in_turns(splits["train"]),
            in_turns(splits["val"]),
            (for_checks + spare)[:max_checked],
        )

    def topped_up(self, classes: Sequence[str], most: int) -> Samples:
        """Adds up to `most` photos, so that as many diseases as possible have MIN_POSITIVES.

        Validation rows come before training rows. A disease that cannot reach that number gets none.
        """
        rows = list({row.photo: row for row in [*self.checking, *self.validation, *self.training]}.values())
        has = np.array([eye_labels(row, classes) == 1 for row in rows])[:, np.not_equal(classes, "normal")]
        first = len({row.photo for row in self.checking})
        is_chosen = np.arange(len(rows)) < first
        for positives in sorted(has.T, key=lambda column: -column[:first].sum()):
            lacking = MIN_POSITIVES - positives[is_chosen].sum()
            spare = np.flatnonzero(positives & ~is_chosen)
            if 0 < lacking <= min(len(spare), most + first - is_chosen.sum()):
                is_chosen[spare[:lacking]] = True
        return replace(self, top_up=[rows[at] for at in np.flatnonzero(is_chosen)[first:]])

    @cached_property
    def rows(self) -> list[Row]:
        """All that are checked. The rest of an export knows a photo by its place in this list."""
        return self.checking + self.top_up

    def tasks(self, at: int) -> list[str] | None:
        return None if at < len(self.checking) else ["diseases"]

    def is_validation(self, at: int) -> bool:
        return self.rows[at].photo in self._validation_photos

    def name(self, at: int) -> str:
        """It is saved in the bundle, so it gives a manifest and a row, and never a photo's path."""
        row = self.rows[at]
        return f"{data_name(row.manifest)}, {'photo' if row.manifest.is_dir() else 'row'} {row.line}"

    @cached_property
    def _validation_photos(self) -> set[Path]:
        return {row.photo for row in self.validation}


def _unlabelled(folder: Path) -> list[Row]:
    """A row for each photo, numbered in the order of their paths, and then shuffled."""
    photos = enumerate(sorted(find_photos([folder])), start=1)
    rows = [Row(folder, number, {"image": photo.name}, located=photo) for number, photo in photos]
    return random.Random(0).sample(rows, len(rows))
