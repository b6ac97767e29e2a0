"""Two programs with one check each show more than one with two, so a timed scan of the catalogue leaves some out."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from autoscan.engine.results import Result
from autoscan.engine.trial import Task, Trial

#: So many of a tester's first programs get every check, since a short scan may have no more.
_IN_FULL = 2
#: A target that took no part in this many programs on end gets only one in as many.
_IDLE = 4


class Thinning:
    """One tester's."""

    def __init__(self) -> None:
        self._programs = 0
        self._idle: Counter[str] = Counter()

    def observe(self, result: Result) -> None:
        verdicts = result.verdicts
        active = {v.check.target for v in verdicts if v.reached or v.nodes_compared or v.failure}
        for target in {verdict.check.target for verdict in verdicts}:
            self._idle[target] = 0 if target in active else self._idle[target] + 1

    def applied_to(self, trial: Trial) -> Trial:
        """Each target keeps one variant: that with a setting, or else each in its turn."""
        self._programs += 1
        if self._programs <= _IN_FULL:
            return replace(trial, avoids_known_crashes=True)
        by_target: dict[str, list[Task]] = {}
        for task in trial.tasks:
            by_target.setdefault(task.check.target, []).append(task)
        kept = list(filter(None, (self._one_of(tasks, self._idle[target]) for target, tasks in by_target.items())))
        return replace(trial, tasks=kept or trial.tasks[:1], avoids_known_crashes=True)

    def _one_of(self, tasks: list[Task], idle_for: int) -> Task | None:
        turn, rest = divmod(self._programs, _IDLE if idle_for >= _IDLE else 1)
        with_setting = (task for task in tasks if task.check.variant.settings)
        return None if rest else next(with_setting, tasks[turn % len(tasks)])
