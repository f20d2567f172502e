"""Compares one candidate bundle with the reference, in each form in which a device may run it."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

import torch

from edgeretina_runtime.backends.interface import Graph, Runner, weights_file
from edgeretina_runtime.bundle.folder import Bundle
from edgeretina_runtime.parity.blame import Problem
from edgeretina_runtime.parity.budget import with_changes
from edgeretina_runtime.parity.compare import Compared, Verdict, compare_photo, judge
from edgeretina_runtime.parity.decisions import Rules
from edgeretina_runtime.parity.golden import check_golden
from edgeretina_runtime.screening.screener import Screener

from .evaluation_run import EvaluationRun

# The hosts load int8 activations as uint8, which rounds and clips a little differently.
AS_LOADED, AS_STORED = "as ONNX Runtime loads it", "as TensorRT gets it"
Loader = Callable[[bytes, str, int, bytes | None, bool], Runner]  # `load_model`, or a cache of it


@dataclass
class _Backend:
    bundle: Bundle
    loader: Loader
    as_stored: Collection[str]  # the networks that run in their stored form
    name: str = "onnxruntime"

    def load(self, graph: Graph) -> Runner:
        files, threads = self.bundle.files, 1 if graph.stage == "interpret" else torch.get_num_threads()
        weights = files.get(weights_file(graph.file))
        return self.loader(files[graph.file], graph.file, threads, weights, graph.name in self.as_stored)

    def close(self) -> None:
        """The loader holds the sessions."""


class Trial:
    """Photos are added one at a time, so that a search can drop a candidate at its first failure."""

    def __init__(
        self, bundle: Bundle, int8: Collection[str], reference: EvaluationRun, loader: Loader
    ) -> None:
        """`int8` names the networks that this export has quantized."""
        self.bundle, self.reference = bundle, reference
        forms: dict[str, Collection[str]] = {AS_LOADED: ()} | ({AS_STORED: int8} if int8 else {})
        self.runs = {
            form: EvaluationRun(Screener(bundle, _Backend(bundle, loader, stored)), reference.samples)
            for form, stored in forms.items()
        }
        budget = with_changes(bundle.manifest.parity_budget, [])
        self.rules = Rules(self.runs[AS_LOADED].screener.pipeline, bundle.manifest.settings, budget)
        self._compared: dict[int, dict[str, Compared]] = {}

    def add(self, at: int) -> list[Problem]:
        """Checks one photo, unless that is done, and returns its problems in any form."""
        if at not in self._compared:
            photo, reference = self.reference.decode(at), self.reference.answers[at]
            self._compared[at] = {}
            for form, run in self.runs.items():
                run.add(at, photo)
                comparison = compare_photo(reference, run.answers[at], self.rules)
                self._compared[at][form] = comparison, reference, run.answers[at]
        return [problem for comparison, *_ in self._compared[at].values() for problem in comparison.found]

    def verdicts(self, photos: Iterable[int] | None = None) -> dict[str, Verdict]:
        """For each form, the verdict on `photos`; by default, on all that were added."""
        chosen = [self._compared[at] for at in sorted(self._compared if photos is None else photos)]
        return {form: judge((each[form] for each in chosen), self.rules) for form in self.runs}

    def golden(self) -> dict[str, Verdict]:
        return {form: check_golden(run.screener.pipeline) for form, run in self.runs.items()}
