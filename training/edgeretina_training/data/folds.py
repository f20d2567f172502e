"""Cross-validation folds that keep each patient, or each hospital, together. `test` rows are in none."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from edgeretina_runtime.datasets.manifests import Row
from edgeretina_runtime.datasets.splits import person_of
from edgeretina_runtime.errors import UsageError


@dataclass(frozen=True)
class Fold:
    number: int  # from 1
    count: int
    by: str  # a column

    def split(self, rows: Sequence[Row]) -> tuple[list[Row], list[Row]]:
        """The rows that train, and those that validate."""
        groups: dict[str, list[Row]] = {}
        for row in rows:
            groups.setdefault(self._group(row), []).append(row)
        if not 2 <= self.count <= len(groups):
            raise UsageError(f"Give from 2 to {len(groups)} folds, which is how many there are by {self.by}.")
        folds: list[list[Row]] = [[] for _ in range(self.count)]
        for name in sorted(
            groups, key=lambda name: (-len(groups[name]), hashlib.sha256(name.encode()).digest())
        ):
            min(folds, key=len).extend(groups[name])
        held_out = folds.pop(self.number - 1)
        people = {(row.manifest, person_of(row)) for row in held_out}
        kept = [row for fold in folds for row in fold]
        for row in kept:
            if (row.manifest, person_of(row)) in people:
                raise row.error(f"{person_of(row)} has two values of {self.by}, and would be in two folds.")
        return kept, held_out

    def _group(self, row: Row) -> str:
        if self.by == "patient":
            return person_of(row)
        if not row.text(self.by):
            raise row.error(
                f"{self.by} is empty, so the row has no fold. Fill it, or give another --fold-by."
            )
        return row.text(self.by)


def usual_grouping(rows: Sequence[Row]) -> str:
    """Groups by hospital where it can, since folds by patient would share each hospital's camera."""
    hospitals = {row.text("hospital") for row in rows}
    return "hospital" if len(hospitals) > 1 and all(hospitals) else "patient"
