"""Judges a finished trial by every gate, and records all that was checked."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from edgeretina_runtime.datasets.splits import data_name
from edgeretina_runtime.parity.compare import MIN_PHOTOS_FOR_MEDIAN, Verdict, compare

from .float_model import FloatModel
from .gates import FAILED, PASSED, Gates, gate_problems, label_gates, outcome_gates, score_gates
from .thresholds import caveats
from .trial import AS_LOADED, AS_STORED, Trial

FORMAT_VERSION = 1


@dataclass(frozen=True)
class SignOff:
    given: FloatModel  # the model that the user gave
    reference: FloatModel  # the one that was converted: the same, unless it was pruned or tuned
    trial: Trial
    parity: dict[str, Verdict]  # by form
    conversion_gates: dict[str, Gates]  # by form
    accuracy_gates: Gates  # against `given`

    @classmethod
    def of(cls, given: FloatModel, reference: FloatModel, trial: Trial) -> SignOff:
        budget, exported = trial.rules.budget, trial.runs[AS_LOADED]
        conversion = {
            form: label_gates(reference.run.photos(), run.photos(), budget)
            for form, run in trial.runs.items()
        }
        accuracy = score_gates(given.run, exported, budget)
        accuracy |= outcome_gates(given.run.photos(), exported.photos(), budget)
        if given is reference:  # the same weights must agree, with no allowance for chance
            accuracy |= conversion[AS_LOADED]
        return cls(given, reference, trial, trial.verdicts(), conversion, accuracy)

    @property
    def retrained(self) -> list[str]:
        """The networks that were pruned or tuned."""
        return [
            name for name, weights in self.reference.weights.items() if weights != self.given.weights[name]
        ]

    def problems(self) -> list[str]:
        problems = gate_problems(self.accuracy_gates) + self._unproven_retraining()
        for form, golden in self.trial.golden().items():
            found = gate_problems(self.conversion_gates[form]) + self.parity[form].problems + golden.problems
            problems += [
                each if form == AS_LOADED else f"{each} ({form})" for each in found if each not in problems
            ]
        return problems

    def not_judged(self) -> Iterator[str]:
        """A sentence for each thing that this export does not show."""
        samples, manifest, runs = (
            self.trial.reference.samples,
            self.trial.bundle.manifest,
            self.given.examination.runs,
        )
        by_cause: dict[str, list[str]] = {}
        for title, gate in self.accuracy_gates.items():
            if gate["verdict"] not in (PASSED, FAILED):
                by_cause.setdefault(gate["verdict"], []).append(f"{title} ({gate['positives']})")
        for cause, titles in by_cause.items():
            yield f"{cause.capitalize()}. This holds for: {', '.join(titles)}."
        if unscored := [name for name in runs if name not in self._scored()]:
            yield f"The accuracy of these networks, which too few labels score: {', '.join(unscored)}."
        if "diseases" in runs:
            validation = self.trial.runs[AS_LOADED].photos(only_validation=True)
            yield from caveats(manifest, validation, "diseases" in self.retrained)
        trained = {row.photo for row in samples.training}
        if count := sum(row.photo in trained for row in samples.rows):
            yield f"{count} checked photos are training rows. They count in no score, but flatter the shares."
        photos = self.parity[AS_LOADED].photos
        if len(photos) < MIN_PHOTOS_FOR_MEDIAN:
            yield f"The median gap and the measurements' bias, which take {MIN_PHOTOS_FOR_MEDIAN} photos."
        if sparse := sum(bool(each.measurements.gaps) and not each.measurements.is_judged for each in photos):
            yield f"Most measurements on {sparse} photos with few vessels, which count only towards the bias."
        if lent := [name for name in manifest.training if name not in runs]:
            yield f"The networks that come unchanged from another bundle: {', '.join(lent)}."
        yield "Any device but this one. Run `edgeretina parity` and `edgeretina bench` there."

    def record(self) -> dict[str, Any]:
        """The contents of `sign-off.json`."""
        bundle, rows = self.trial.bundle, self.trial.reference.samples.rows
        forms = {
            form: {"parity": verdict.to_dict(), "label_gates": self.conversion_gates[form]}
            for form, verdict in self.parity.items()
        }
        return {
            "format_version": FORMAT_VERSION,
            "precision": bundle.manifest.precision,
            "given_weights_sha256": self.given.weights,
            "reference_weights_sha256": self.reference.weights,
            "graphs_sha256": {
                graph.file: hashlib.sha256(bundle.files[graph.file]).hexdigest() for graph in bundle.graphs
            },
            "settings": bundle.manifest.settings,
            "photos": Counter(data_name(row.manifest) for row in rows),
            **forms[AS_LOADED],
            "stored_form": forms.get(AS_STORED),
            "accuracy_gates": self.accuracy_gates,
            "reference_scores": self.reference.run.scores,
            "not_judged": list(self.not_judged()),
        }

    def _scored(self) -> set[str]:
        judged = (gate for gate in self.accuracy_gates.values() if gate["verdict"] in (PASSED, FAILED))
        return {name for gate in judged for name in gate.get("networks", ())}

    def _unproven_retraining(self) -> list[str]:
        """A pruned or tuned network that no labels score must stay within the budget of the given one."""
        if not (unscored := [name for name in self.retrained if name not in self._scored()]):
            return []
        rules, exported = self.trial.rules, self.trial.runs[AS_LOADED].answers
        pairs = [(answers, exported[at]) for at, answers in self.given.run.answers.items()]
        verdict = compare(pairs, rules.pipeline, rules.settings, rules.budget)
        found = [problem for problem in verdict.found if {*problem.networks} & {*unscored}]
        cause = (
            f"Too few labels score the retrained networks ({', '.join(unscored)}), and they differ from "
            "those that you gave. Add labelled validation rows to --data."
        )
        return [cause, *replace(verdict, found=found).problems] if found else []
