"""Under a time budget: which checks of a catalogue's tester are run, and what it learns from them."""

from __future__ import annotations

from collections.abc import Sequence

from autoscan.engine.results import Result, Verdict
from autoscan.engine.trial import Task
from autoscan.oracle.failure import WRONG_OUTPUTS
from autoscan.oracle.status import DECLINED, Status
from autoscan.program.config import ProgramConfig
from autoscan.tester.steered import Lesson, SteeredTester

#: So many of a tester's first programs get every check, since a short scan may have no more.
_IN_FULL = 2


class Steering:
    def __init__(self, tester: SteeredTester) -> None:
        self._tester, self._programs = tester, 0

    def targets_for(self, program: ProgramConfig, targets: Sequence[str]) -> Sequence[str]:
        """Those to check a drawn program on. With none, the next is drawn."""
        chosen = self._tester.targets_worth_the_time(program, targets)
        self._programs += bool(chosen)
        return targets if chosen and self._programs <= _IN_FULL else chosen

    def thinned(self, tasks: list[Task]) -> list[Task]:
        """Two programs with one check each show more than one with two, so each target keeps one variant."""
        by_target: dict[str, list[Task]] = {}
        for task in tasks:
            by_target.setdefault(task.check.target, []).append(task)
        return tasks if self._programs <= _IN_FULL else list(map(self._one_of, by_target.values()))

    def observe(self, result: Result) -> None:
        refused = result.trial.tasks if result.invalid else []
        lessons = {task.check.target: Lesson(False, {}) for task in refused}
        for verdict in result.verdicts:
            was_tested, passes = lessons.get(verdict.check.target, Lesson(False, {}))
            changed = {name: True for name, has_changed in passes.items() if has_changed}
            lessons[verdict.check.target] = Lesson(
                was_tested or _tests(verdict), {**passes, **verdict.passes, **changed}
            )
        if result.trial.program is not None:
            self._tester.observe(result.trial.program, lessons)

    def _one_of(self, tasks: list[Task]) -> Task:
        """That with a setting, or else each in its turn."""
        return next((task for task in tasks if task.check.variant.settings), tasks[self._programs % len(tasks)])


def _tests(verdict: Verdict) -> bool:
    """A known fault whose outputs were predicted hides nothing."""
    if verdict.failure is not None:
        return verdict.excuse is None or (verdict.failure.kind in WRONG_OUTPUTS and not verdict.is_on_trust)
    return verdict.status not in (*DECLINED, Status.SKIPPED) and (verdict.reached or verdict.nodes_compared)
