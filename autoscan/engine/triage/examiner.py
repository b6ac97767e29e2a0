"""From a trial to its verdicts: each check runs, and a failure is excused or confirmed."""

from __future__ import annotations

import copy
import math
import time
from contextlib import suppress
from dataclasses import replace

from autoscan import catalogue
from autoscan.engine.check.runner import Invalid, Runner, Timeouts
from autoscan.engine.pool import WorkerPair, WorkerPool
from autoscan.engine.results import Evidence, Result, Unconfirmed, Verdict, failed_parts
from autoscan.engine.triage.identity import identity, symptom
from autoscan.engine.trial import KnownCase, Task, Trial
from autoscan.faults.rule import FailedCheck, KnownFault
from autoscan.oracle.failure import Failure
from autoscan.oracle.status import Status
from autoscan.paddle.builder import Layouts, infer_layouts
from autoscan.program.config import ProgramConfig
from autoscan.program.sites import UnknownLayout
from autoscan.targets.registry import load_target
from autoscan.workers.worker import CallFailed, WorkerLost

#: A fault that depends on stale memory or on timing gets this many fresh workers to show itself in.
_CONFIRMATIONS = 2


class Examiner:
    def __init__(self, pool: WorkerPool, timeouts: Timeouts, shows_known: bool) -> None:
        self.pool, self.timeouts, self._shows_known = pool, timeouts, shows_known
        #: The identities of the failures that a fresh worker has repeated.
        self._confirmed: set[str] = set()
        #: (tester, known fault) for each that has cost a worker.
        self._known_crashes: set[tuple[str, str]] = set()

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
        """A fault counts as gone only if a fresh worker does not show it either: many depend on stale memory."""
        with self.pool.pair() as pair:
            result = self._examine(pair, tester, known.trial, False, deadline)
            if not is_gone(known.fault, result):
                return result
            pair.replace_workers(known.trial.tasks[0].check.target)
            again = self._examine(pair, tester, known.trial, False, deadline)
        return replace(again, notices=result.notices + again.notices)

    def _examine(self, pair: WorkerPair, tester: str, trial: Trial, confirms: bool, deadline: float) -> Result:
        assert trial.program is not None
        started, were_warm = time.monotonic(), [worker for worker in pair.workers() if worker.warmed]
        checks = [task.check for task in trial.tasks if task.withheld is None]
        runner = Runner(pair, self.timeouts, trial.program, checks)
        result = Result(trial, notices=runner.notices)
        try:
            for task in trial.tasks:
                if (begun := time.monotonic()) > deadline:
                    break
                result.verdicts.append(self._verdict(runner, tester, task, confirms))
                result.verdicts[-1].seconds = time.monotonic() - begun
        except Invalid as refusal:
            result.verdicts, result.invalid = [], str(refusal)
        _add_remarks(result.verdicts)
        pair.recent.append(trial.program)
        for worker in pair.workers():
            worker.recycle_if_grown()
        # A worker's start is charged to the program that lost the last one, and not to the one that came next.
        starts = (w.warm_up_seconds * ((w in were_warm) - bool(w.warmed)) for w in pair.workers())
        result.cost = time.monotonic() - started + sum(starts)
        return result

    def _verdict(self, runner: Runner, tester: str, task: Task, confirms: bool) -> Verdict:
        if withheld := task.withheld or self._costly_known_crash(runner, tester, task):
            return Verdict(task.check, *withheld)
        verdict = self._classified(runner, task)
        if verdict.known and verdict.failure and verdict.failure.kind in ("crash", "timeout"):
            self._known_crashes.add((tester, verdict.known.name))
        if confirms and verdict.status is Status.FAILED:
            return self._confirmed_verdict(runner.pair, tester, task, verdict)
        return verdict

    def _classified(self, runner: Runner, task: Task) -> Verdict:
        """The first failure that no known fault explains decides; else the first that one does."""
        attempt = runner.attempt(task.check)
        verdict = attempt.verdict
        for failure, evidence in attempt.failures:
            known = self._known_fault(runner, task, failure, evidence)
            if known is None or verdict.failure is None:
                verdict.status = Status.FAILED if known is None or self._shows_known else Status.KNOWN
                verdict.note = "" if known is None else f"{known.name}: {known.note}"
                verdict.failure, verdict.evidence, verdict.known = failure, evidence, known
            if known is None:
                break
        return verdict

    def _known_fault(self, runner: Runner, task: Task, failure: Failure, evidence: Evidence) -> KnownFault | None:
        present = set(runner.program.op_types)
        candidates = [
            fault
            for fault in (*task.known_faults, *catalogue.known_faults())
            if not (fault.op_types and present.isdisjoint(fault.op_types))
            and fault.could_be(task.check.target, failure, self.pool.machine.versions)
        ]
        # An error or a crash does not say in which run it happened.
        runs = [run for run in evidence.check.runs or () if failure.run in (None, run.label)]
        for feeds in ([run.feeds for run in runs] or [{}]) if candidates else ():
            program = evidence.program.with_inputs(feeds)
            check = FailedCheck(program, task.check.variant, task.check.target, failure, _layouts(runner, program))
            for fault in candidates:
                with suppress(UnknownLayout):  # What cannot be recognised stays a finding.
                    if fault.condition(check):
                        return fault
        return None

    def _costly_known_crash(self, runner: Runner, tester: str, task: Task) -> tuple[Status, str] | None:
        """A GPU worker takes some 10 s to replace, so each tester shows a known crash there only once."""
        seen = {name for owner, name in self._known_crashes.copy() if owner == tester}
        if seen and runner.pair.worker_for(task.check.target) is not runner.pair.cpu:
            fault = self._known_fault(runner, task, Failure("crash", ""), Evidence(runner.program, task.check))
            if fault is not None and fault.name in seen:
                return Status.SKIPPED, f"{fault.name} has already killed a GPU worker in this scan"
        return None

    def _confirmed_verdict(self, pair: WorkerPair, tester: str, task: Task, first: Verdict) -> Verdict:
        """Run a failed check again in fresh workers, since an earlier program may have damaged these."""
        (failure, evidence), target = failed_parts(first), task.check.target
        key = identity(tester, target, failure, evidence.program, first.known)
        # Two answers from one worker need no confirming, and a race may not show again.
        if key in self._confirmed or failure.unstable:
            return first
        earlier, exact = list(pair.recent), replace(task, check=evidence.check)
        for _ in range(_CONFIRMATIONS):
            pair.replace_workers(target)
            again = self._classified(Runner(pair, self.timeouts, evidence.program), exact)
            if again.status is Status.FAILED and again.failure is not None:
                if symptom(target, again.failure, again.known) == symptom(target, failure, first.known):
                    self._confirmed.add(key)
                return again
        return replace(again, unconfirmed=Unconfirmed(failure, evidence, earlier))


def is_gone(fault: KnownFault, result: Result) -> bool:
    """Whether the fault's case was decided, and did not show it."""
    if any(verdict.known and verdict.known.name == fault.name for verdict in result.verdicts):
        return False
    return result.invalid is not None or any(
        v.status not in (Status.UNDECIDED, Status.SKIPPED) for v in result.verdicts
    )


def _layouts(runner: Runner, program: ProgramConfig) -> Layouts:
    """Empty where it is building the program that fails. The failed check may have damaged the first worker."""
    for _ in range(2):
        with suppress(WorkerLost, CallFailed):
            return runner.call_cpu(infer_layouts, program)
    return {}


def _add_remarks(verdicts: list[Verdict]) -> None:
    for verdict in verdicts:
        if verdict.partition is not None:
            alike = (other for other in verdicts if other.check.variant == verdict.check.variant)
            others = {other.check.target: other.partition for other in alike if other.partition}
            verdict.remarks += load_target(verdict.check.target).remarks_on(verdict.partition, others)
