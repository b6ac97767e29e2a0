"""Asking whether another program, or another configuration, shows the same failure."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from autoscan.engine.check.runner import Runner, target_for
from autoscan.engine.results import Verdict, failed_parts
from autoscan.engine.sources.base import Source
from autoscan.engine.triage.examiner import Examiner
from autoscan.engine.triage.identity import symptom
from autoscan.engine.trial import Task, Trial
from autoscan.faults.rule import ExpectedFailure
from autoscan.oracle.status import Status
from autoscan.program.check import Check
from autoscan.program.config import ProgramConfig
from autoscan.program.saved import SavedProgram
from autoscan.program.variant import Variant
from autoscan.targets.registry import load_target
from autoscan.workers.worker import CallFailed, WorkerLost

T = TypeVar("T")
#: While a hang is reduced, a program counts as hanging after this share of the finding's time.
_HANG_SHARE = 0.1
_LEAST_PATIENCE = 1.0


class OutOfTime(Exception):
    pass


def known_name(verdict: Verdict) -> str | None:
    return verdict.known.name if verdict.known else None


def is_testers_word(verdict: Verdict) -> bool:
    """Whether what failed is a tester's word about that very program: counts, ops, outputs or a comparator."""
    (failure, evidence), check = failed_parts(verdict), verdict.check
    if failure.kind == "nodes":
        of_any_program = ("any", load_target(check.target).expected_nodes(evidence.program))
        return check.expected_nodes not in of_any_program or failure.signature == "op list"
    return failure.signature == "written" or (failure.kind == "value" and check.comparator is not None)


class Probe:
    """Runs variations of one failed check, and raises OutOfTime for one that would not end before `deadline`."""

    def __init__(
        self, examiner: Examiner, source: Source, trial: Trial, verdict: Verdict, deadline: float, seconds: float
    ) -> None:
        """`seconds` is the whole time that a finding gets."""
        self._examiner, self.source, self.deadline, self._seconds = examiner, source, deadline, seconds
        self._failure, evidence = failed_parts(verdict)
        self._program, self._check = evidence.program, verdict.check
        self._known_faults = tuple(
            replace(fault, condition=partial(_holds_if_it_can, fault))
            for task in trial.tasks
            if task.check is verdict.check
            for fault in task.known_faults
        )
        self.target = target_for(verdict.check.target, evidence.program)
        self.is_tied_to_program = is_testers_word(verdict)
        self._on_gpu = self.target.uses_gpu(examiner.pool.machine)
        self.admits = partial(source.admits, trial)
        self.is_hang = self._failure.kind == "timeout"
        self._is_regression, self._last_seconds = verdict.is_regression, 0.0

    @property
    def is_costly(self) -> bool:
        """Whether one more failing check takes seconds."""
        return self._on_gpu or self.is_hang

    @property
    def can_cut(self) -> bool:
        """Whether a part of the program, or a simpler one, can be made and says something."""
        return not (self.is_tied_to_program or isinstance(self._program, SavedProgram))

    @contextmanager
    def runner(self, program: ProgramConfig) -> Iterator[Runner]:
        with self._examiner.pool.pair() as pair:
            yield Runner(pair, self._examiner.timeouts._replace(check=self._patience()), program)

    @contextmanager
    def sparing(self, share: float) -> Iterator[None]:
        """Keep a share of the time that is left for what comes after, even if a replay overruns the rest."""
        end = self.deadline
        spared = share * max(end - time.monotonic(), 0)
        self.deadline -= spared
        try:
            yield
        finally:
            self.deadline = max(end, time.monotonic() + spared) if spared else end

    def run(self, program: ProgramConfig, check: Check) -> Verdict | None:
        """The check's verdict, or None where Paddle refuses the program."""
        started = time.monotonic()
        verdict = self._examine(program, check, self._patience())
        self._last_seconds = time.monotonic() - started
        return verdict

    def failing(self, program: ProgramConfig, check: Check) -> Verdict | None:
        """The check's verdict, if it fails as the first did."""
        verdict = self.run(program, check)
        return verdict if verdict is not None and self.is_alike(verdict) else None

    def is_alike(self, verdict: Verdict) -> bool:
        """A known fault's condition can hold of a bystander, so its name is left out here."""
        if verdict.status != Status.FAILED or verdict.failure is None:
            return False
        if self._is_regression and not verdict.is_regression:
            return False
        target = self._check.target
        return symptom(target, verdict.failure, None) == symptom(target, self._failure, None)

    def replayed(self, verdict: Verdict) -> Verdict | None:
        """The verdict as a replay would give it: in a fresh worker, with the whole time-out. It has no deadline."""
        failure, evidence = failed_parts(verdict)
        if failure.unstable:
            return verdict
        again = self._examine(evidence.program, evidence.check, self._examiner.timeouts.check, not self.is_hang)
        return again if again is not None and self.is_alike(again) else None

    def call(self, function: Callable[..., T], *arguments: Any) -> T | None:
        """Run a function in a CPU worker. Gives None where it raises, crashes or hangs."""
        try:
            return self._examiner.pool.call(function, *arguments, timeout=self._patience())
        except (WorkerLost, CallFailed):
            return None

    def _patience(self) -> float:
        timeout, left = self._examiner.timeouts.check, self.deadline - time.monotonic()
        for_hang = min(timeout, max(self._seconds * _HANG_SHARE, _LEAST_PATIENCE))
        if left <= (for_hang if self.is_hang else self._last_seconds):
            raise OutOfTime
        return for_hang if self.is_hang else min(timeout, max(left, _LEAST_PATIENCE))

    def _examine(self, program: ProgramConfig, check: Check, timeout: float, confirms: bool = False) -> Verdict | None:
        trial = Trial(program, [Task(check, known_faults=self._known_faults)])
        return next(iter(self._examiner.within(timeout).examine(self.source.name, trial, confirms).verdicts), None)


def _holds_if_it_can(fault: ExpectedFailure, program: ProgramConfig, variant: Variant) -> Any:
    try:
        return fault.condition(program, variant)
    except Exception:  # A tester's condition is written for its own programs, and not for parts of them.
        return False
