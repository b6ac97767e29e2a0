"""From a trial to its verdicts: each check runs, and a failure is excused or confirmed."""

from __future__ import annotations

import copy
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from autoscan import catalogue
from autoscan.engine.check.runner import Invalid, Runner, Timeouts, target_for
from autoscan.engine.pool import WorkerPair, WorkerPool
from autoscan.engine.results import (
    Comparison,
    Evidence,
    Failures,
    Frequency,
    Result,
    There,
    Unconfirmed,
    Verdict,
    failed_parts,
)
from autoscan.engine.triage.copies import failing_copy
from autoscan.engine.triage.file_entries import entries_for, is_recorded
from autoscan.engine.triage.file_proof import excuse_of_file
from autoscan.engine.triage.foresight import add_foreseen
from autoscan.engine.triage.identity import identity, symptom
from autoscan.engine.triage.needs import attempt_with_needed_settings, with_needed_runs
from autoscan.engine.triage.other_build import OtherBuild
from autoscan.engine.triage.proof import Proof, Unexplained
from autoscan.engine.triage.refusals import refused_ops
from autoscan.engine.triage.rule_cases import CaseEnd, RuleCases
from autoscan.engine.trial import KnownCase, Task, Trial
from autoscan.faults.entry import Entry
from autoscan.faults.rule import Excuse, KnownFault, Rule
from autoscan.oracle.failure import Failure
from autoscan.oracle.status import DECLINED, Status
from autoscan.program.saved import SavedProgram
from autoscan.program.traced import TracedProgram
from autoscan.targets.registry import load_target

#: A fault that depends on stale memory or on timing gets this many fresh workers to show itself in.
_CONFIRMATIONS = 2


class Examiner:
    def __init__(
        self,
        pool: WorkerPool,
        timeouts: Timeouts,
        shows_known: bool,
        cases: RuleCases,
        entries: list[Entry],
        other: OtherBuild | None,
    ) -> None:
        """`entries` are those of the baseline, and `other` is the build to compare with."""
        self.pool, self.timeouts, self._shows_known = pool, timeouts, shows_known
        self.cases, self.entries, self._other = cases, entries, other
        #: The identities of the failures that a fresh worker has repeated.
        self._confirmed: set[str] = set()
        #: (tester, known fault) for each that has cost a worker.
        self._known_crashes: set[tuple[str, KnownFault]] = set()

    def within(self, timeout: float) -> Examiner:
        """The same under another time-out, and with nothing confirmed yet."""
        other = copy.copy(self)
        other.timeouts, other._confirmed = self.timeouts._replace(check=timeout), set()
        return other

    def examine(self, tester: str, trial: Trial, confirms: bool = True, deadline: float = math.inf) -> Result:
        """Run a trial's checks on the next free pair of workers. None is begun after the deadline."""
        if trial.program is None or trial.filtered:
            return Result(trial)
        with self.pool.pair() as pair:
            return self._examine(pair, tester, trial, confirms, deadline)

    def examine_known_case(self, tester: str, known: KnownCase, deadline: float = math.inf) -> Result:
        """A tester's fault is gone only if a fresh worker does not show it either: many depend on stale memory."""
        fault, trial = known
        assert trial.program is not None
        with self.pool.pair() as pair:
            target = trial.tasks[0].check.target
            if isinstance(fault, Rule):
                runner = Runner(pair, self.timeouts, trial.program)
                if time.monotonic() < deadline:
                    self.cases.holds(runner, target, fault)
                return Result(trial, notices=runner.notices)
            result = self._examine(pair, tester, trial, False, deadline)
            if not is_gone(fault, result):
                return result
            pair.replace_workers(target)
            again = self._examine(pair, tester, trial, False, deadline)
        return replace(again, notices=result.notices + again.notices)

    def _examine(self, pair: WorkerPair, tester: str, trial: Trial, confirms: bool, deadline: float) -> Result:
        assert trial.program is not None
        started, were_warm = time.monotonic(), [worker for worker in pair.workers() if worker.warmed]
        checks = [task.check for task in trial.tasks if task.withheld is None]
        runner = Runner(pair, self.timeouts, trial.program, checks)
        result, refusals = Result(trial, notices=runner.notices), dict[tuple[str, str], str | None]()
        try:
            for task in trial.tasks:
                if (begun := time.monotonic()) > deadline:
                    break
                own = runner if task.withheld else runner.for_check(task.check)
                result.verdicts.append(self._verdict(own, tester, task, confirms))
                if trial.is_deployed:
                    self._follow_up(runner, trial, task, result.verdicts[-1], refusals)
                result.verdicts[-1].seconds = time.monotonic() - begun
        except Invalid as refusal:
            result.verdicts, result.invalid = [], str(refusal)
            if isinstance(trial.program, TracedProgram) and trial.program.call.is_generated:
                return replace(result, trial=replace(trial, program=None))  # It may have no model to ask about.
        _add_remarks(result.verdicts)
        pair.recent.append(trial.program)
        for worker in pair.workers():
            worker.recycle_if_grown()
        # A worker's start is charged to the program that lost the last one, and not to the one that came next.
        starts = (w.warm_up_seconds * ((w in were_warm) - bool(w.warmed)) for w in pair.workers())
        result.cost = time.monotonic() - started + sum(starts)
        return result

    def _follow_up(
        self, runner: Runner, trial: Trial, task: Task, verdict: Verdict, refusals: dict[tuple[str, str], str | None]
    ) -> None:
        """What the owner of a model wants to know beside the verdict. `refusals` has those that are explained."""
        if verdict.is_refusal_vague:
            if (key := (task.check.target, verdict.note)) not in refusals:
                refusals[key] = refused_ops(runner, task.check)
            verdict.note = refusals[key] or verdict.note
        add_foreseen(runner, verdict, self.pool.machine.versions)
        queued = [(other.check.target, other.check.variant) for other in trial.tasks]
        if verdict.instead and (task.check.target, verdict.instead) not in queued:
            trial.tasks.append(replace(task, check=replace(task.check, variant=verdict.instead)))
        if trial.is_stand_in and verdict.failure:
            known = f" ({verdict.known.name}: {verdict.known.note})" if verdict.known else ""
            verdict.note = f"the copy fails, which the file may not: {verdict.failure.headline.splitlines()[0]}{known}"
            verdict.status, verdict.values_compared = Status.UNDECIDED, False
            verdict.failure = verdict.entry = verdict.comparison = verdict.unconfirmed = None

    def _verdict(self, runner: Runner, tester: str, task: Task, confirms: bool) -> Verdict:
        if withheld := task.withheld or self._costly_known_crash(runner, tester, task):
            return Verdict(task.check, *withheld)
        verdict = self._classified(runner, task)
        if verdict.known and verdict.failure and verdict.failure.kind in ("crash", "timeout"):
            self._known_crashes.add((tester, verdict.known))
        if verdict.excuse and any(isinstance(fault, Rule) and fault.damages_heap for fault in verdict.excuse.faults):
            runner.pair.cpu.stop()
        if verdict.status is Status.FAILED:
            verdict.evidence = with_needed_runs(*failed_parts(verdict))
        if confirms and verdict.status is Status.FAILED:
            return self._confirmed_verdict(runner.pair, tester, task, verdict)
        return verdict

    def _classified(self, runner: Runner, task: Task, is_thorough: bool = False) -> Verdict:
        """Known faults come first, then the other build, and the baseline has the last word on a finding."""
        attempt = attempt_with_needed_settings(runner, task.check)
        verdict, failures = attempt.verdict, attempt.failures
        for entry in entries_for(self.entries, runner.program, task.check):
            if entry.saved.check and entry.saved.check.options == task.check.options and verdict.status not in DECLINED:
                self.cases.note(entry, task.check.target, CaseEnd.FAILS if failures else CaseEnd.PASSES)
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
        if self.entries and verdict.status is Status.FAILED:
            self._hold_against_baseline(verdict, runner, task, failures)
        return verdict

    def _classified_file(
        self, runner: Runner, task: Task, verdict: Verdict, failures: Failures, is_thorough: bool
    ) -> Verdict:
        """Rules speak of ops, so they are held against a copy, and only where that could change the verdict."""
        verdict.status, verdict.note, (verdict.failure, verdict.evidence) = Status.FAILED, "", failures[0]
        own_faults = [self._expected(runner, task, failure) for failure, _ in failures]
        if all(own_faults):
            excuse = Excuse(tuple(dict.fromkeys(filter(None, own_faults))), on_trust=True)
            _mark_known(verdict, excuse, is_finding=self._shows_known)
        elif failures[0][0].settings:  # A fault of a setting lies at no op, and so needs no copy.
            moved = replace(task, check=replace(task.check, target=target_for(task.check.target, runner.program).name))
            excuses = [self._proof(runner, moved).of_settings(*pair) for pair in failures]
            if excuses[0] and all(excuses):
                _mark_known(verdict, excuses[0], is_finding=self._shows_known)
        needs_copy = verdict.status is Status.FAILED and (self.entries or not self._shows_known)
        copy = failing_copy(runner, *failures[0]) if needs_copy else None
        if copy is not None:
            task = replace(task, check=copy.failures[0][1].check)
            if isinstance(found := self._proof(copy.runner, task).explain(copy.failures), Excuse):
                _mark_known(verdict, found, self._shows_known or self._blames_own_pass(copy.runner, task, found))
        if verdict.excuse is None and not self._shows_known:
            holds = partial(self.cases.holds, runner, target_for(task.check.target, runner.program).name)
            if of_file := excuse_of_file(runner, *failures[0], catalogue.known_faults(), holds):
                _mark_known(verdict, of_file, is_finding=False)
        if self._other is not None:
            _apply(verdict, self._other.compare(runner, failures, is_thorough))
        if verdict.status is Status.FAILED:
            own = entries_for(self.entries, runner.program, verdict.check)
            if entry := next((entry for entry in own if is_recorded(entry, *failures[0])), None):
                _accept(verdict, entry, on_trust=False)
            elif copy is not None and self.entries:
                self._hold_against_baseline(verdict, copy.runner, task, copy.failures)
        return verdict

    def _hold_against_baseline(self, verdict: Verdict, runner: Runner, task: Task, failures: Failures) -> None:
        rules = [*self.entries, *([] if verdict.excuse else catalogue.known_faults())]
        found = self._proof(runner, replace(task, known_faults=()), rules).explain(failures)
        if isinstance(found, Excuse) and (entry := next((f for f in found.faults if isinstance(f, Entry)), None)):
            _accept(verdict, entry, found.on_trust)

    def _proof(self, runner: Runner, task: Task, rules: Sequence[Rule] | None = None) -> Proof:
        return Proof(
            runner,
            catalogue.known_faults() if rules is None else rules,
            partial(self.cases.holds, runner, task.check.target),
            partial(self._expected, runner, task),
        )

    def _expected(self, runner: Runner, task: Task, failure: Failure) -> KnownFault | None:
        """The tester's own known fault for a failure."""
        # An error or a crash does not say in which run it happened.
        check, runs = task.check, runner.runs_of(task.check)
        variant = replace(check.variant, settings=failure.settings)
        programs = [runner.program.with_inputs(run.feeds) for run in runs if failure.run in (None, run.label)]
        for fault in task.known_faults:
            is_in_force = fault.is_on(check.target, failure) and fault.versions.hold_for(self.pool.machine.versions)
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

    def _costly_known_crash(self, runner: Runner, tester: str, task: Task) -> tuple[Status, str] | None:
        """A GPU worker takes some 10 s to replace, so each tester shows a known crash there only once."""
        seen = [fault for owner, fault in self._known_crashes.copy() if owner == tester]
        if (
            not seen
            or isinstance(runner.program, SavedProgram)
            or runner.pair.worker_for(task.check.target) is runner.pair.cpu
        ):
            return None
        rules, evidence = [f for f in seen if isinstance(f, Rule) and f.op_types], Evidence(runner.program, task.check)
        faults = [suspect.rule for suspect in Proof(runner, rules).suspects(Failure("crash", ""), evidence)] + [
            fault
            for fault in task.known_faults
            if fault in seen and fault.condition(runner.program, task.check.variant)
        ]
        return (Status.SKIPPED, f"{faults[0].name} has already killed a GPU worker in this scan") if faults else None

    def _confirmed_verdict(self, pair: WorkerPair, tester: str, task: Task, first: Verdict) -> Verdict:
        """Run a failed check again in fresh workers, since an earlier program may have damaged these."""
        (failure, evidence), target = failed_parts(first), task.check.target
        marks = [first.comparison.there.name] if first.comparison else []
        key = identity(tester, target, failure, evidence.program, first.known, marks=marks)
        # Two answers from one worker need no confirming, and a race may not show again.
        if key in self._confirmed or failure.unstable:
            return first
        earlier, exact = list(pair.recent), replace(task, check=evidence.check)
        for tries in range(2, 2 + _CONFIRMATIONS):
            pair.replace_workers(target)
            runner = Runner(pair, self.timeouts, evidence.program)
            runner.is_confirming = True
            again = self._classified(runner, exact, is_thorough=True)
            again.check = task.check
            if again.status is Status.FAILED and again.failure is not None:
                if symptom(target, again.failure, again.known) == symptom(target, failure, first.known):
                    self._confirmed.add(key)
                return replace(again, frequency=Frequency(2, tries))
            if again.accepted_by or (again.known and first.known):
                return again
        return replace(again, unconfirmed=Unconfirmed(failure, evidence, earlier, Frequency(1, 1 + _CONFIRMATIONS)))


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


def is_gone(fault: KnownFault, result: Result) -> bool:
    """Whether the fault's case was decided, and did not show it."""
    if any(verdict.excuse and fault in verdict.excuse.faults for verdict in result.verdicts):
        return False
    is_decided = (verdict.status not in (Status.UNDECIDED, Status.SKIPPED) for verdict in result.verdicts)
    return result.invalid is not None or any(is_decided)


def _add_remarks(verdicts: list[Verdict]) -> None:
    for verdict in verdicts:
        if verdict.partition is not None:
            alike = (other for other in verdicts if other.check.variant == verdict.check.variant)
            others = {other.check.target: other.partition for other in alike if other.partition}
            verdict.remarks += load_target(verdict.check.target).remarks_on(verdict.partition, others)
