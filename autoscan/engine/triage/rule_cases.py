"""Which rules hold on this build: those whose case fails here as they state."""

from __future__ import annotations

import enum
import threading
from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from itertools import product

from autoscan import catalogue
from autoscan.engine.check.agreement import differing_outputs
from autoscan.engine.check.runner import Invalid, Runner
from autoscan.engine.pool import WorkerPool
from autoscan.engine.results import Evidence
from autoscan.engine.sources.cases import case_trial
from autoscan.engine.triage.file_proof import excuse_of_file
from autoscan.engine.triage.proof import Proof
from autoscan.engine.trial import Trial
from autoscan.faults.entry import Entry
from autoscan.faults.memory import Memory
from autoscan.faults.rule import REFERENCE, Excuse, Rule
from autoscan.oracle.status import Status
from autoscan.program.saved import SavedProgram
from autoscan.targets.registry import load_target

_TRIES_IF_INTERMITTENT, _TRIES_IF_UNPREDICTABLE = 8, 3


class CaseEnd(str, enum.Enum):
    FAILS = "fails"
    PASSES = "passes"
    FAILS_OTHERWISE = "fails otherwise"
    UNDECIDED = "undecided"


class RuleCases:
    def __init__(self, pool: WorkerPool) -> None:
        self._pool = pool
        self._ends: dict[tuple[Rule, str], CaseEnd] = {}
        self._locks: defaultdict[tuple[Rule, str], threading.Lock] = defaultdict(threading.Lock)

    @property
    def fixed(self) -> list[str]:
        """The rules whose case has passed. A build that is older than a fault has not fixed it."""
        ends, versions = self._ends.copy(), self._pool.machine.versions
        failing = {rule for (rule, _), end in ends.items() if end is CaseEnd.FAILS}
        passing = (rule for (rule, _), end in ends.items() if end is CaseEnd.PASSES and rule not in failing)
        return sorted({rule.name for rule in passing if not rule.versions.are_newer_than(versions)})

    @property
    def outdated(self) -> list[str]:
        """The baseline's entries whose case passes, or shows another fault."""
        is_outdated = (CaseEnd.PASSES, CaseEnd.FAILS_OTHERWISE)
        return [
            rule.name for (rule, _), end in self._ends.copy().items() if isinstance(rule, Entry) and end in is_outdated
        ]

    def forget_entries(self) -> None:
        self._ends = {key: end for key, end in self._ends.items() if not isinstance(key[0], Entry)}

    def note(self, entry: Entry, target: str, end: CaseEnd) -> None:
        """For an entry that has only a model's digest, and so no case to run. One failing check is enough."""
        if self._ends.get((entry, target)) is not CaseEnd.FAILS:
            self._ends[entry, target] = end

    def holds(self, runner: Runner, target: str, rule: Rule) -> bool:
        """The case runs on the runner's workers, when the rule is first needed."""
        if isinstance(rule, Entry) and isinstance(rule.saved.program, SavedProgram):
            return False
        key = rule, REFERENCE if REFERENCE in rule.targets else target
        with self._locks[key]:
            if key not in self._ends:
                find_out = self.run_case if isinstance(rule, Entry) else self._remembered
                self._ends[key] = find_out(runner, target, rule)
        return self._ends[key] is CaseEnd.FAILS

    def _remembered(self, runner: Runner, target: str, rule: Rule) -> CaseEnd:
        memory, key = self._memory, f"{rule.name}.{target}"
        if (word := memory.recall(key)) in (CaseEnd.FAILS, CaseEnd.PASSES):
            return CaseEnd(word)
        end = self.run_case(runner, target, rule)
        # A fault that hides at times must not be taken for fixed for good.
        if end is CaseEnd.FAILS or (end is CaseEnd.PASSES and not (rule.intermittent or rule.unpredictable)):
            memory.keep(key, end.value)
        return end

    def run_case(self, runner: Runner, target: str, rule: Rule) -> CaseEnd:
        """Many faults depend on stale memory, so one that was seen on this line of Paddle gets fresh workers too."""
        # A case holds the runs that its fault needs. Others could only bring in more faults.
        trial, pair = case_trial(rule.load_case(), [load_target(target)], reruns=False), runner.pair
        tries = _TRIES_IF_INTERMITTENT if rule.intermittent else _TRIES_IF_UNPREDICTABLE if rule.unpredictable else 2
        for attempt in range(tries if rule.versions.share_line_with(self._pool.machine.versions) else 1):
            if attempt:
                pair.replace_workers(target)
            if (end := _end_of(runner, trial, rule)) is CaseEnd.FAILS:
                break
        if rule.damages_heap:
            pair.cpu.stop()
        return end

    @cached_property
    def _memory(self) -> Memory:
        return Memory(self._pool.build)


def _end_of(runner: Runner, trial: Trial, rule: Rule) -> CaseEnd:
    assert trial.program is not None
    runner, ends = runner.of(trial.program, [task.check for task in trial.tasks]), set()
    for task in trial.tasks:
        try:
            attempt = runner.attempt(task.check)
        except Invalid:
            return CaseEnd.UNDECIDED
        is_pass = attempt.verdict.status is Status.PASSED
        ends.add(CaseEnd.FAILS_OTHERWISE if attempt.failures else CaseEnd.PASSES if is_pass else CaseEnd.UNDECIDED)
        for failure, rules in product(attempt.failures, ([rule], [rule, *catalogue.known_faults()])):
            found = (
                excuse_of_file(runner, *failure, rules) if rule.is_native else Proof(runner, rules).explain([failure])
            )
            if isinstance(found, Excuse) and rule in found.faults and _is_as_recorded(rule, failure[1]):
                return CaseEnd.FAILS
    return next((end for end in (CaseEnd.FAILS_OTHERWISE, CaseEnd.UNDECIDED) if end in ends), CaseEnd.PASSES)


def _is_as_recorded(rule: Rule, evidence: Evidence) -> bool:
    return not (isinstance(rule, Entry) and rule.gives and differing_outputs(replace(evidence, expected=rule.gives)))
