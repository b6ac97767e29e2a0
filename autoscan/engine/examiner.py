"""From a trial to its verdicts: telling known faults from new ones, and confirming the new ones."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from autoscan import catalogue
from autoscan.engine.identity import identity, symptom
from autoscan.engine.results import Evidence, Result, Unconfirmed, Verdict
from autoscan.engine.runner import Invalid, Runner
from autoscan.engine.session import Lane, Session
from autoscan.engine.source import Task, Trial, Witness
from autoscan.oracle.failure import Failure
from autoscan.program.config import ProgramConfig
from autoscan.targets.paddle.builder import Layouts, infer_layouts
from autoscan.tester.known_faults import KnownFault, Scene
from autoscan.tester.sites import UnknownLayout
from autoscan.workers.worker import CallFailed, WorkerLost

#: A fault that depends on stale memory or on timing gets this many fresh workers to show itself in.
_CONFIRMATIONS = 2
PLAN_AGREES, PLAN_DIFFERS = "tensorrt-plan gave the same node counts", "tensorrt-plan gave other node counts"


def examine(session: Session, tester: str, trial: Trial, confirms: bool = True, deadline: float = math.inf) -> Result:
    """Run a trial's checks on the next free lane. None is begun after the deadline."""
    if trial.program is None or trial.filtered:
        return Result(trial)
    _ = session.machine  # Probing it takes a lane, so it must not wait until this one is held.
    with session.lane() as lane:
        return _Examiner(session, lane, tester, trial.program).examine(trial, confirms, deadline)


def examine_witness(session: Session, tester: str, witness: Witness, deadline: float = math.inf) -> Result:
    """A fault counts as gone only if a fresh worker does not show it either: many depend on stale memory."""
    program = witness.trial.program
    assert program is not None
    _ = session.machine
    with session.lane() as lane:
        examiner = _Examiner(session, lane, tester, program)
        result = examiner.examine(witness.trial, False, deadline)
        if is_gone(witness.fault, result):
            examiner.replace_workers(witness.trial.tasks)
            again = examiner.examine(witness.trial, False, deadline)
            result = replace(again, notices=result.notices + again.notices)
    return result


def is_gone(fault: KnownFault, result: Result) -> bool:
    """Whether the fault's case was decided, and did not show it."""
    if any(verdict.known and verdict.known.name == fault.name for verdict in result.verdicts):
        return False
    return result.invalid is not None or any(v.status not in ("undecided", "skipped") for v in result.verdicts)


class _Examiner:
    def __init__(self, session: Session, lane: Lane, tester: str, program: ProgramConfig) -> None:
        self._session, self._lane, self._tester, self._program = session, lane, tester, program

    def examine(self, trial: Trial, confirms: bool, deadline: float) -> Result:
        started, were_warm = time.monotonic(), [worker for worker in self._lane.workers() if worker.warmed]
        checks = [task.check for task in trial.tasks if task.withheld is None]
        runner = Runner(self._session, self._lane, self._program, checks)
        result = Result(trial, notices=runner.notices)
        try:
            for task in trial.tasks:
                if (begun := time.monotonic()) > deadline:
                    break
                result.verdicts.append(self._verdict(runner, task, confirms))
                result.verdicts[-1].seconds = time.monotonic() - begun
        except Invalid as refusal:
            result.verdicts, result.invalid = [], str(refusal)
        _compare_with_plan(result.verdicts)
        self._lane.recent.append(self._program)
        for worker in self._lane.workers():
            worker.recycle_if_grown()
        # A worker's start is charged to the program that lost the last one, and not to the one that came next.
        starts = (w.warm_up_seconds * ((w in were_warm) - bool(w.warmed)) for w in self._lane.workers())
        result.cost = time.monotonic() - started + sum(starts)
        return result

    def replace_workers(self, tasks: Iterable[Task]) -> None:
        """Stop the reference's worker and those of the tasks. The next call starts fresh ones."""
        runner = Runner(self._session, self._lane, self._program, [])
        for worker in {self._lane.cpu, *(runner.worker_of(task.check) for task in tasks)}:
            worker.stop()
        self._lane.recent.clear()

    def _verdict(self, runner: Runner, task: Task, confirms: bool) -> Verdict:
        if withheld := task.withheld or self._costly_known_crash(runner, task):
            return Verdict(task.check, *withheld)
        verdict = self._classified(runner, task)
        if verdict.known and verdict.failure and verdict.failure.kind in ("crash", "timeout"):
            self._session.known_crashes.add((self._tester, verdict.known.name))
        return self._confirmed(task, verdict) if confirms and verdict.status == "failed" else verdict

    def _classified(self, runner: Runner, task: Task) -> Verdict:
        """The first failure that no known fault explains decides; else the first that one does."""
        attempt = runner.attempt(task.check)
        verdict = attempt.verdict
        for failure, evidence in attempt.failures:
            known = self._known_fault(runner, task, failure, evidence)
            if known is None or verdict.failure is None:
                is_finding = known is None or self._session.settings.show_known
                verdict.status = "failed" if is_finding else "known"
                verdict.note = "" if known is None else f"{known.name}: {known.note}"
                verdict.failure, verdict.evidence, verdict.known = failure, evidence, known
            if known is None:
                break
        return verdict

    def _known_fault(self, runner: Runner, task: Task, failure: Failure, evidence: Evidence) -> KnownFault | None:
        present = set(self._program.op_types)
        candidates = [
            fault
            for fault in (*task.known_faults, *catalogue.known_faults())
            if not (fault.op_types and present.isdisjoint(fault.op_types))
            and fault.could_be(task.check.target, failure, self._session.versions)
        ]
        # An error or a crash does not say in which run it happened.
        runs = [run for run in evidence.check.runs or () if failure.run in (None, run.label)]
        for feeds in ([run.feeds for run in runs] or [{}]) if candidates else ():
            program = evidence.program.with_inputs(feeds)
            scene = Scene(program, task.check.variant, task.check.target, failure, _layouts(runner, program))
            for fault in candidates:
                with suppress(UnknownLayout):  # What cannot be recognised stays a finding.
                    if fault.condition(scene):
                        return fault
        return None

    def _costly_known_crash(self, runner: Runner, task: Task) -> tuple[str, str] | None:
        """A GPU worker takes some 10 s to replace, so each tester shows a known crash there only once."""
        seen = {name for tester, name in self._session.known_crashes.copy() if tester == self._tester}
        if seen and runner.worker_of(task.check) is not self._lane.cpu:
            fault = self._known_fault(runner, task, Failure("crash", ""), Evidence(self._program, task.check))
            if fault is not None and fault.name in seen:
                return "skipped", f"{fault.name} has already killed a GPU worker in this scan"
        return None

    def _confirmed(self, task: Task, first: Verdict) -> Verdict:
        """Run a failed check again in fresh workers, since an earlier program may have damaged these."""
        failure, evidence, target = first.failure, first.evidence, task.check.target
        assert failure is not None and evidence is not None
        key = identity(self._tester, target, failure, self._program, first.known)
        # Two answers from one worker need no second witness, and a race may not show again.
        if key in self._session.confirmed or failure.unstable:
            return first
        earlier = list(self._lane.recent)
        exact = replace(task, check=evidence.check)
        for _ in range(_CONFIRMATIONS):
            self.replace_workers([task])
            again = self._classified(Runner(self._session, self._lane, evidence.program, []), exact)
            if again.status == "failed" and again.failure is not None:
                if symptom(target, again.failure, again.known) == symptom(target, failure, first.known):
                    self._session.confirmed.add(key)
                return again
        return replace(again, unconfirmed=Unconfirmed(failure, evidence, earlier))


def _layouts(runner: Runner, program: ProgramConfig) -> Layouts:
    """Empty where it is building the program that fails. The failed check may have damaged the first worker."""
    for _ in range(2):
        with suppress(WorkerLost, CallFailed):
            return runner.call_cpu(infer_layouts, program)
    return {}


def _compare_with_plan(verdicts: list[Verdict]) -> None:
    """Where a scan has both TensorRT targets, count how often the plan foretold the real partition."""
    partitions = {(v.check.target, v.check.variant): v.partition for v in verdicts if v.partition}
    for verdict in verdicts:
        planned = partitions.get(("tensorrt-plan", verdict.check.variant))
        if verdict.check.target == "tensorrt" and verdict.partition and planned:
            real = verdict.partition
            verdict.remarks.append(
                PLAN_AGREES
                if real.counts == planned.counts
                else f"{PLAN_DIFFERS}: it left {sorted(planned.left_to_paddle)}, the GPU {sorted(real.left_to_paddle)}"
            )
