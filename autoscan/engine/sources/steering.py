"""Under a time budget: which checks of a catalogue's tester are run, and what it learns from them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from autoscan.engine.results import Result, Verdict
from autoscan.engine.sources.statistics import RemarkedTrial
from autoscan.engine.trial import Task
from autoscan.oracle.failure import WRONG_OUTPUTS
from autoscan.oracle.status import DECLINED, Status
from autoscan.tester.steered import Candidate, Lesson


@dataclass(kw_only=True)
class SteeredTrial(RemarkedTrial):
    """It is drawn without checks: most are passed over, and those would cost as much to make as the program."""

    candidate: Candidate


def chosen_tasks(
    candidate: Candidate, targets: Sequence[str], tasks_on: Callable[[str], list[Task]]
) -> list[Task] | None:
    """Two programs with one check each show more than one with two, so each target keeps at most one variant."""
    offered = cache(lambda target: {task.check.variant: task for task in tasks_on(target)})
    chosen = candidate.choose(targets, lambda target: list(offered(target)))
    return None if chosen is None else [offered(target)[variant] for target, variant in chosen.items()]


def lessons_of(result: Result) -> list[Lesson]:
    if result.invalid:
        return [Lesson(task.check.target, task.check.variant, was_tested=False) for task in result.trial.tasks]
    return [
        Lesson(v.check.target, v.check.variant, _tests(v), v.excuse.faults if v.excuse else (), v.passes, v.seconds)
        for v in result.verdicts
    ]


def _tests(verdict: Verdict) -> bool:
    """A known fault whose outputs were predicted hides nothing."""
    if verdict.failure is not None:
        return verdict.excuse is None or (verdict.failure.kind in WRONG_OUTPUTS and not verdict.is_on_trust)
    return verdict.status not in (*DECLINED, Status.SKIPPED) and (verdict.reached or verdict.nodes_compared)
