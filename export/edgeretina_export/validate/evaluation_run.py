"""Compares a bundle with the reference, on the same labelled photos."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tqdm import tqdm

from edgeretina_runtime.datasets.manifests import Row
from edgeretina_runtime.datasets.splits import data_name
from edgeretina_runtime.errors import PhotoError
from edgeretina_runtime.evaluation.scorecard import Scorecard
from edgeretina_runtime.evaluation.subjects import Subjects, photos_of
from edgeretina_runtime.parity.answers import Answers
from edgeretina_runtime.parity.compare import Verdict, compare
from edgeretina_runtime.screening.screener import Screener


@dataclass(frozen=True)
class EvaluationRun:
    """One screener's answers to a list of photos."""

    screener: Screener
    answers: list[Answers]
    cards: dict[str, Scorecard]  # by manifest

    @classmethod
    def of(cls, screener: Screener, rows: Sequence[Row], title: str) -> EvaluationRun:
        answers: list[Answers] = []
        cards: dict[str, Scorecard] = {}
        for row in tqdm(rows, title, unit="photo", mininterval=2, delay=2, leave=False):
            try:
                result, tensors = screener.trace(row.photo)
            except PhotoError as error:
                raise row.error(str(error)) from error
            name = data_name(row.manifest)
            # These names are saved in the bundle, so they give a manifest and a row, never a photo's path.
            answers.append(
                Answers.from_trace(result, tensors, screener.bundle.manifest).named(f"{name}, row {row.line}")
            )
            cards.setdefault(name, Scorecard(screener.pipeline)).add(row, result, tensors)
        return cls(screener, answers, cards)

    def against(self, reference: EvaluationRun, budget: Mapping[str, float]) -> Verdict:
        manifest = self.screener.bundle.manifest
        return compare(
            zip(reference.answers, self.answers, strict=True),
            self.screener.pipeline,
            manifest.settings,
            budget,
        )

    def photos(self) -> Subjects:
        cases = [case for card in self.cards.values() for case in card.cases]
        return photos_of(cases, self.screener.bundle.manifest.labels["diseases"])

    def scores(self) -> dict[str, Any]:
        return {name: card.figures() for name, card in self.cards.items()}
