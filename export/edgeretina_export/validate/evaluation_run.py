"""One screener's answers to the photos that check an export, and its scores on their labels."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

from edgeretina_runtime.backends.interface import Tensors
from edgeretina_runtime.datasets.splits import data_name
from edgeretina_runtime.errors import PhotoError
from edgeretina_runtime.evaluation.scorecard import Scorecard
from edgeretina_runtime.evaluation.subjects import Case, Subjects, photos_of
from edgeretina_runtime.parity.answers import Answers
from edgeretina_runtime.photo import Photo, read_photo
from edgeretina_runtime.screening.screener import Screener

from .samples import Samples


class EvaluationRun:
    """Each photo is known by its place in `samples.rows`, and they may be added in any order."""

    def __init__(self, screener: Screener, samples: Samples) -> None:
        self.screener, self.samples = screener, samples
        self.answers: dict[int, Answers] = {}
        self._cards: dict[str, Scorecard] = {}  # by manifest
        self._scored: dict[int, tuple[Scorecard, int]] = {}  # a photo's card, and its place among the cases

    def decode(self, at: int) -> Photo:
        row = self.samples.rows[at]
        try:
            return read_photo(row.photo, self.screener.bundle.manifest.working_size_px)
        except PhotoError as error:
            raise row.error(str(error)) from error

    def add(self, at: int, photo: Photo) -> Tensors:
        row, manifest = self.samples.rows[at], self.screener.bundle.manifest
        try:
            result, tensors = self.screener.trace(photo, self.samples.tasks(at))
        except PhotoError as error:
            raise row.error(str(error)) from error
        self.answers[at] = Answers.from_trace(result, tensors, manifest).named(self.samples.name(at))
        # Training rows would flatter the scores, and the top-up is chosen by its labels.
        if self.samples.is_validation(at) and at < len(self.samples.checking):
            card = self._cards.setdefault(data_name(row.manifest), Scorecard(self.screener.pipeline))
            self._scored[at] = card, len(card.cases)
            card.add(row, result, tensors)
        return tensors

    def revise(self, screener: Screener, results: Iterable[dict[str, Any]]) -> None:
        """Takes `screener`, which has other thresholds, and its results in the rows' order."""
        self.screener = screener
        for at, result in enumerate(results):
            self.answers[at] = replace(self.answers[at], result=result).named(self.samples.name(at))
        for at, (card, place) in self._scored.items():
            card.pipeline = screener.pipeline
            card.cases[place] = Case(self.samples.rows[at], self.answers[at].result)

    def cases(self, *, only_validation: bool = False) -> list[Case]:
        return [
            Case(self.samples.rows[at], self.answers[at].result)
            for at in sorted(self.answers)
            if self.samples.is_validation(at) or not only_validation
        ]

    def photos(self, *, only_validation: bool = False) -> Subjects:
        classes = self.screener.bundle.manifest.labels["diseases"]
        return photos_of(self.cases(only_validation=only_validation), classes)

    @cached_property
    def scores(self) -> dict[str, Any]:
        """Each manifest's figures on its validation rows. Read it only once every photo is added."""
        return {name: card.figures() for name, card in sorted(self._cards.items())}
