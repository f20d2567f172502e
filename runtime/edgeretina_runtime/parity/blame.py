"""Puts each problem down to a stage, so that one fault names one stage however many figures it moves."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

INTERPRET = "interpret"


@dataclass(frozen=True)
class Problem:
    text: str
    suspect: str  # the stage that this problem points to by itself
    inputs: Sequence[str] = ()  # the stages before the networks that drifted on its photo
    networks: Sequence[str] = ()  # those that feed it, in running order
    is_derived: bool = False  # it is about a measurement or a decision, which `interpret` can get wrong alone
    is_sure: bool = False  # the suspect itself was seen to be wrong
    source: str = ""  # its photo, or the set of photos

    @property
    def upstream(self) -> list[str]:
        """The stages that could have caused it, in running order."""
        stages = [*self.inputs, *self.networks, *[INTERPRET] * self.is_derived, self.suspect]
        return list(dict.fromkeys(stages))

    def sentence(self, stage: str) -> str:
        described = f"the {stage} network" if stage in self.networks else stage
        return f"{self.text}. First stage that diverged: {described}."


def stages_to_blame(problems: Sequence[Problem]) -> list[str]:
    """A stage for each problem.

    A problem goes to the first stage upstream of it that was seen to be wrong. The others go to as few of
    their suspects as can explain them.
    """
    wrong = {problem.suspect for problem in problems if problem.is_sure}
    blamed = [next((stage for stage in problem.upstream if stage in wrong), "") for problem in problems]
    while left := [at for at, stage in enumerate(blamed) if not stage]:
        votes = Counter(problems[at].suspect for at in left)
        explains = Counter(stage for at in left for stage in problems[at].upstream)
        *_, best = max((explains[stage], stage == INTERPRET, votes[stage], stage) for stage in votes)
        for at in left:
            blamed[at] = best if best in problems[at].upstream else ""
    return blamed
