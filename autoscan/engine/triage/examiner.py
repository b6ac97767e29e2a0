"""From a trial to its verdicts: each check runs, and a failure is excused or confirmed."""

from __future__ import annotations

import copy
import math
import time
from dataclasses import replace
from functools import cache
from itertools import chain

from autoscan import catalogue
from autoscan.engine.check.runner import Invalid, Runner, Timeouts
from autoscan.engine.pool import WorkerPair, WorkerPool
from autoscan.engine.results import (
    Evidence,
    Frequency,
    Result,
    Unconfirmed,
    Verdict,
    failed_parts,
)
from autoscan.engine.triage.classifier import Classifier
from autoscan.engine.triage.foresight import add_foreseen
from autoscan.engine.triage.identity import identity, symptom
from autoscan.engine.triage.needs import with_needed_runs
from autoscan.engine.triage.other_build import OtherBuild
from autoscan.engine.triage.proof import Proof
from autoscan.engine.triage.refusals import refused_ops
from autoscan.engine.triage.rule_cases import RuleCases
from autoscan.engine.trial import KnownCase, Task, Trial
from autoscan.faults.entry import Entry
from autoscan.faults.rule import KnownFault, Rule
from autoscan.oracle.failure import Failure
from autoscan.oracle.status import Status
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
        self.pool, self.timeouts, self.cases, self.entries = pool, timeouts, cases, entries
        self._shows_known = shows_known
        self._classifier = Classifier(pool, shows_known, cases, entries, other)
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
        started = pair.clock()
        checks = [task.check for task in trial.tasks if task.withheld is None]
        runner = Runner(pair, self.timeouts, trial.program, checks)
        result, refusals = Result(trial, notices=runner.notices), dict[tuple[str, str], str | None]()
        try:
            for task in trial.tasks:
                if (begun := time.monotonic()) > deadline:
                    break
                own = runner if task.withheld else runner.for_check(task.check)
                result.verdicts.append(self._verdict(own, tester, task, confirms, trial.avoids_known_crashes))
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
        result.cost = pair.clock() - started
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

    def _verdict(self, runner: Runner, tester: str, task: Task, confirms: bool, avoids_crashes: bool) -> Verdict:
        if withheld := task.withheld or self._costly_known_crash(runner, tester, task, avoids_crashes):
            return Verdict(task.check, *withheld)
        verdict = self._classifier.classified(runner, task)
        if verdict.known and verdict.failure and verdict.failure.kind in ("crash", "timeout"):
            self._known_crashes.add((tester, verdict.known))
        if verdict.excuse and any(isinstance(fault, Rule) and fault.damages_heap for fault in verdict.excuse.faults):
            runner.pair.cpu.stop()
        if verdict.status is Status.FAILED:
            verdict.evidence = with_needed_runs(*failed_parts(verdict))
        if confirms and verdict.status is Status.FAILED and not self._is_proven(verdict):
            return self._confirmed_verdict(runner, tester, task, verdict)
        return verdict

    def _is_proven(self, verdict: Verdict) -> bool:
        """A failure that is just what a rule states is no accident of a damaged worker. A GPU takes shortcuts too."""
        is_hang = failed_parts(verdict)[0].kind == "timeout"  # It would cost the whole time-out again.
        is_stated = verdict.excuse is not None and (is_hang or not verdict.is_on_trust) and verdict.comparison is None
        return is_stated and not load_target(verdict.check.target).uses_gpu(self.pool.machine)

    def _costly_known_crash(
        self, runner: Runner, tester: str, task: Task, avoids_all: bool
    ) -> tuple[Status, str] | None:
        """A GPU worker takes some 10 s to replace, so each tester shows a known crash there only once, or never."""
        target = task.check.target
        if isinstance(runner.program, SavedProgram) or runner.pair.worker_for(target) is runner.pair.cpu:
            return None
        seen = [fault for owner, fault in self._known_crashes.copy() if owner == tester]
        deadly = _deadly_rules(target) if avoids_all and not self._shows_known else ()
        rules = [rule for rule in dict.fromkeys([*seen, *deadly]) if isinstance(rule, Rule) and rule.op_types]
        suspects = Proof(runner, rules).suspects(Failure("crash", ""), Evidence(runner.program, task.check))
        own = (f for f in task.known_faults if f in seen and f.condition(runner.program, task.check.variant))
        for fault in chain((suspect.rule for suspect in suspects), own):
            if fault in seen:
                return Status.SKIPPED, f"{fault.name} has already killed a GPU worker in this scan"
            if isinstance(fault, Rule) and self.cases.holds(runner, target, fault):
                return Status.SKIPPED, f"{fault.name} holds on this build, and can kill a GPU worker"
        return None

    def _confirmed_verdict(self, first_runner: Runner, tester: str, task: Task, first: Verdict) -> Verdict:
        """Run a failed check again in fresh workers, since an earlier program may have damaged these."""
        (failure, evidence), target, pair = failed_parts(first), task.check.target, first_runner.pair
        marks = [first.comparison.there.name] if first.comparison else []
        key = identity(tester, target, failure, evidence.program, first.known, marks=marks)
        # Two answers from one worker need no confirming, and a race may not show again.
        if key in self._confirmed or failure.unstable:
            return first
        earlier, exact = list(pair.recent), replace(task, check=evidence.check)
        for tries in range(2, 2 + _CONFIRMATIONS):
            pair.replace_workers(target)
            runner = Runner(pair, self.timeouts, evidence.program)
            runner.is_confirming, runner.is_traced = True, first_runner.is_traced
            again = self._classifier.classified(runner, exact, is_thorough=True)
            again.check = task.check
            if again.status is Status.FAILED and again.failure is not None:
                if symptom(target, again.failure, again.known) == symptom(target, failure, first.known):
                    self._confirmed.add(key)
                return replace(again, frequency=Frequency(2, tries))
            if again.accepted_by or (again.known and first.known):
                return again
        return replace(again, unconfirmed=Unconfirmed(failure, evidence, earlier, Frequency(1, 1 + _CONFIRMATIONS)))


@cache
def _deadly_rules(target: str) -> list[Rule]:
    return [rule for rule in catalogue.known_faults() if "crash" in rule.kinds and target in rule.targets]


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
