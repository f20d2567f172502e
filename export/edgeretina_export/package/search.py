"""Finds, for each network, the fastest conversion with which the bundle passes."""

import functools
import itertools
import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

from tqdm import tqdm

from edgeretina_runtime.backends.onnx_cpu import load_model
from edgeretina_runtime.bundle.folder import Bundle
from edgeretina_runtime.parity.blame import Problem
from edgeretina_runtime.parity.compare import Verdict

from ..compress.precision import Converted
from ..validate.evaluation_run import EvaluationRun
from ..validate.gates import gate_problems, label_gates
from ..validate.trial import Trial

MEDIAN_PHOTOS = 48  # the medians are first judged on this many, so that a poor candidate is dropped early
_SESSIONS_KEPT = 48
log = logging.getLogger(__name__)


class Search:
    """A candidate is dropped at its first failure. The next one starts on the photos that have failed, and
    goes on with those that no candidate has seen, so the whole search takes about two passes over them."""

    def __init__(
        self,
        conversions: Mapping[str, Iterator[Converted]],
        bundle_of: Callable[[Mapping[str, Converted]], Bundle],
        reference: EvaluationRun,
    ) -> None:
        """`bundle_of` gives the bundle with some networks converted, and the others in float32."""
        self._bundle_of, self._reference = bundle_of, reference
        self._loader = functools.lru_cache(_SESSIONS_KEPT)(load_model)
        self._hard: list[int] = []  # the photos on which some candidate failed
        self._others = list(range(len(reference.samples.rows)))
        self.networks = {name: next(each) for name, each in conversions.items()}
        self.out_of_conversions: list[str] = []
        self._times_blamed: Counter[str] = Counter()
        while not self.out_of_conversions:
            self.trial = self._trial(self.networks)
            if not (blamed := self._at_fault()):
                break
            self._times_blamed.update(blamed)
            following = {name: next(conversions[name], None) for name in blamed}
            self.out_of_conversions = [name for name, each in following.items() if each is None]
            if not self.out_of_conversions:
                self.networks |= {name: each for name, each in following.items() if each}

    def finished_trial(self) -> Trial:
        """The last candidate on every photo, even if it has failed."""
        for at in self._hard + self._others:
            self.trial.add(at)
        return self.trial

    def _trial(self, names: Collection[str]) -> Trial:
        bundle = self._bundle_of({name: self.networks[name] for name in names})
        return Trial(
            bundle, names if bundle.manifest.precision == "int8" else (), self._reference, self._loader
        )

    def _at_fault(self) -> list[str]:
        """Runs the trial until it fails, and returns the networks that need their next conversion."""
        trial = self.trial
        if problems := _problems_in(trial.golden().values()):
            return self._blamed(problems)
        if failed := [at for at in self._hard if trial.add(at)]:
            return self._blamed_on_photos(failed)
        for count, at in enumerate(tqdm(self._others, "check", unit="photo", delay=2, leave=False), start=1):
            if trial.add(at):
                self._hard.append(at)
                self._others = self._others[count:] + self._others[: count - 1]
                return self._blamed_on_photos([at])
            if count == MEDIAN_PHOTOS and (
                problems := _problems_in(trial.verdicts(self._others[:count]).values())
            ):
                return self._blamed(problems)
        problems, before = _problems_in(trial.verdicts().values()), self._reference.photos()
        for run in trial.runs.values():
            lost = gate_problems(label_gates(before, run.photos(), trial.rules.budget))
            problems += [Problem(text.removesuffix("."), "diseases", networks=["diseases"]) for text in lost]
        return self._blamed(problems) if problems else []

    def _blamed_on_photos(self, failed: Sequence[int]) -> list[str]:
        """Converts each suspect alone, since one network's error can show up in another."""
        log.info("Over budget: %s.", ", ".join(str(self._reference.samples.rows[at].photo) for at in failed))
        problems = [problem for at in failed for problem in self.trial.add(at)]
        suspects = [name for name in self.networks if any(name in each.networks for each in problems)]
        alone = [name for name in suspects if len(suspects) > 1 and any(map(self._trial([name]).add, failed))]
        if alone or len(suspects) < 2:
            return self._blamed(problems, alone)
        # The errors of several add up. Those that matter take turns, from the earliest, which costs least.
        suspects.sort(key=self._times_blamed.__getitem__)
        others = ([other for other in suspects if other != name] for name in suspects)
        mending = (
            name
            for name, rest in zip(suspects, others, strict=True)
            if not any(map(self._trial(rest).add, failed))
        )
        return self._blamed(problems, list(itertools.islice(mending, 1)))

    def _blamed(self, problems: Sequence[Problem], proven: Sequence[str] = ()) -> list[str]:
        """Those `proven` to be at fault, or else each problem's suspect or the last network before it."""
        likely: set[str] = set()
        for problem in problems:
            feeding = [name for name in problem.networks if name in self.networks]
            if problem.suspect not in problem.inputs:  # no conversion mends a network's input
                likely.update([problem.suspect] if problem.suspect in feeding else feeding[-1:])
        blamed = [name for name in self.networks if name in (proven or likely)]
        first = ": ".join(filter(None, [problems[0].source, problems[0].text]))
        log.info("%s. At fault: %s.", first, ", ".join(blamed) or "no network")
        return blamed


def _problems_in(verdicts: Iterable[Verdict]) -> list[Problem]:
    return [problem for verdict in verdicts for problem in verdict.found]
