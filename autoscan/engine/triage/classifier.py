"""Whose a failure is: a known fault's, the other build's too, the baseline's, or the user's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from autoscan import catalogue
from autoscan.engine.check.runner import Runner, target_for
from autoscan.engine.pool import WorkerPool
from autoscan.engine.results import (
    Comparison,
    Failures,
    There,
    Verdict,
)
from autoscan.engine.triage.copies import failing_copy, rounding_in
from autoscan.engine.triage.file_entries import entries_for, is_recorded
from autoscan.engine.triage.file_proof import excuse_of_file
from autoscan.engine.triage.needs import attempt_with_needed_settings
from autoscan.engine.triage.other_build import OtherBuild
from autoscan.engine.triage.proof import Proof, Unexplained
from autoscan.engine.triage.rule_cases import CaseEnd, RuleCases
from autoscan.engine.trial import Task
from autoscan.faults.entry import Entry
from autoscan.faults.rule import Excuse, KnownFault, Rule
from autoscan.oracle.failure import Failure
from autoscan.oracle.status import DECLINED, Status
from autoscan.program.saved import SavedProgram
from autoscan.targets.registry import load_target


class Classifier:
    def __init__(
        self, pool: WorkerPool, shows_known: bool, cases: RuleCases, entries: list[Entry], other: OtherBuild | None
    ) -> None:
        self._pool, self._shows_known = pool, shows_known
        self._cases, self._entries, self._other = cases, entries, other

    def classified(self, runner: Runner, task: Task, is_thorough: bool = False) -> Verdict:
        """Known faults come first, then the other build, and the baseline has the last word on a finding."""
        attempt = attempt_with_needed_settings(runner, task.check)
        verdict, failures = attempt.verdict, attempt.failures
        for entry in entries_for(self._entries, runner.program, task.check):
            if entry.saved.check and entry.saved.check.options == task.check.options and verdict.status not in DECLINED:
                self._cases.note(entry, task.check.target, CaseEnd.FAILS if failures else CaseEnd.PASSES)
        if not failures:
            return verdict
        if isinstance(runner.program, SavedProgram):
            return self._classified_file(runner, task, verdict, failures, is_thorough)
        found = self._proof(runner, task).explain(failures)
        if isinstance(found, Unexplained):
            verdict.status, verdict.note, verdict.failure, verdict.evidence = Status.FAILED, "", *found
            tried = failures if any(found.evidence is e for _, e in failures) else [(found.failure, found.evidence)]
        else:
            _mark_known(verdict, found, is_finding=self._shows_known or self._blames_own_pass(runner, task, found))
            verdict.failure, verdict.evidence = failures[0]
            tried = failures
        if self._other is not None:
            _apply(verdict, self._other.compare(runner, tried, is_thorough))
        if self._entries and verdict.status is Status.FAILED:
            self._hold_against_baseline(verdict, runner, task, failures)
        return verdict

    def _classified_file(
        self, runner: Runner, task: Task, verdict: Verdict, failures: Failures, is_thorough: bool
    ) -> Verdict:
        """Rules speak of ops, so they are held against a copy, and only where that could change the verdict."""
        verdict.status, verdict.note, (verdict.failure, verdict.evidence) = Status.FAILED, "", failures[0]
        # A whole model is cut into parts, which then get the names. A tester has too many programs for that.
        seeks_faults = not self._shows_known or runner.is_traced
        own_faults = [self._expected(runner, task, failure) for failure, _ in failures]
        if all(own_faults):
            excuse = Excuse(tuple(dict.fromkeys(filter(None, own_faults))), on_trust=True)
            _mark_known(verdict, excuse, is_finding=self._shows_known)
        elif failures[0][0].settings:  # A fault of a setting lies at no op, and so needs no copy.
            moved = replace(task, check=replace(task.check, target=target_for(task.check.target, runner.program).name))
            excuses = [self._proof(runner, moved).of_settings(*pair) for pair in failures]
            if excuses[0] and all(excuses):
                _mark_known(verdict, excuses[0], is_finding=self._shows_known)
        needs_copy = verdict.status is Status.FAILED and (self._entries or seeks_faults)
        copy = failing_copy(runner, *failures[0]) if needs_copy else None
        if copy is not None:
            own_check, task = task.check, replace(task, check=copy.failures[0][1].check)
            if isinstance(found := self._proof(copy.runner, task).explain(copy.failures), Excuse):
                _mark_known(verdict, found, self._shows_known or self._blames_own_pass(copy.runner, task, found))
            elif len(failures) == 1 and (note := rounding_in(copy, own_check)):
                verdict.status, verdict.note, verdict.values_compared = Status.SET_ASIDE, note, False
                verdict.failure = verdict.evidence = None
                return verdict
        if verdict.excuse is None and seeks_faults:
            holds = partial(self._cases.holds, runner, target_for(task.check.target, runner.program).name)
            if of_file := excuse_of_file(runner, *failures[0], catalogue.known_faults(), holds):
                _mark_known(verdict, of_file, is_finding=self._shows_known)
        if self._other is not None:
            _apply(verdict, self._other.compare(runner, failures, is_thorough))
        if verdict.status is Status.FAILED:
            own = entries_for(self._entries, runner.program, verdict.check)
            if entry := next((entry for entry in own if is_recorded(entry, *failures[0])), None):
                _accept(verdict, entry, on_trust=False)
            elif copy is not None and self._entries:
                self._hold_against_baseline(verdict, copy.runner, task, copy.failures)
        return verdict

    def _hold_against_baseline(self, verdict: Verdict, runner: Runner, task: Task, failures: Failures) -> None:
        rules = [*self._entries, *([] if verdict.excuse else catalogue.known_faults())]
        found = self._proof(runner, replace(task, known_faults=()), rules).explain(failures)
        if isinstance(found, Excuse) and (entry := next((f for f in found.faults if isinstance(f, Entry)), None)):
            _accept(verdict, entry, found.on_trust)

    def _proof(self, runner: Runner, task: Task, rules: Sequence[Rule] | None = None) -> Proof:
        return Proof(
            runner,
            catalogue.known_faults() if rules is None else rules,
            partial(self._cases.holds, runner, task.check.target),
            partial(self._expected, runner, task),
        )

    def _expected(self, runner: Runner, task: Task, failure: Failure) -> KnownFault | None:
        """The tester's own known fault for a failure."""
        # An error or a crash does not say in which run it happened.
        check, runs = task.check, runner.runs_of(task.check)
        variant = replace(check.variant, settings=failure.settings)
        programs = [runner.program.with_inputs(run.feeds) for run in runs if failure.run in (None, run.label)]
        for fault in task.known_faults:
            is_in_force = fault.is_on(check.target, failure) and fault.versions.hold_for(self._pool.machine.versions)
            holds = (fault.condition(program, variant) for program in programs or [runner.program])
            if is_in_force and failure.kind in fault.kinds and any(holds):
                return fault
        return None

    def _blames_own_pass(self, runner: Runner, task: Task, excuse: Excuse) -> bool:
        """Whether one of the catalogue's faults goes away without the passes that the tester is about."""
        check, rules = task.check, {fault for fault in excuse.faults if isinstance(fault, Rule)}
        named = [name for name in check.options.passes or () if name not in load_target(check.target).handover_passes]
        if not (named and rules):
            return False
        options = replace(check.options, deleted_passes=(*check.options.deleted_passes, *named), ops_after=None)
        failures = runner.attempt(replace(check, options=options, expected_ops=None, expected_nodes=None)).failures
        found = self._proof(runner, task).explain(failures)
        return not (isinstance(found, Excuse) and rules <= set(found.faults))


def _mark_known(verdict: Verdict, excuse: Excuse, is_finding: bool) -> None:
    verdict.status = Status.FAILED if is_finding else Status.KNOWN
    verdict.excuse, verdict.is_on_trust = excuse, excuse.on_trust
    verdict.note = f"{excuse.faults[0].name}: {excuse.faults[0].note}"


def _accept(verdict: Verdict, entry: Entry, on_trust: bool) -> None:
    verdict.status, verdict.note = Status.ACCEPTED, ": ".join(filter(None, [entry.name, entry.note]))
    verdict.entry, verdict.is_on_trust = entry, on_trust


def _apply(verdict: Verdict, comparison: Comparison) -> None:
    verdict.comparison = comparison
    if comparison.there is There.PASSES:
        verdict.status = Status.FAILED
    elif comparison.there is There.FAILS_ALIKE and verdict.status is Status.FAILED:
        verdict.status, verdict.note = Status.ACCEPTED, comparison.text
    elif comparison.there is There.UNTRIED and verdict.known:
        verdict.remarks.append(f"a known fault was not compared: {comparison.text}")
