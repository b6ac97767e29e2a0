"""Trying a failure on the Paddle of another interpreter."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from autoscan.engine.check.agreement import differing_outputs
from autoscan.engine.check.runner import Invalid, Runner
from autoscan.engine.pool import WorkerPool
from autoscan.engine.results import Comparison, Evidence, Failures, There
from autoscan.errors import UsageError
from autoscan.oracle.failure import Failure, Wording
from autoscan.oracle.status import DECLINED
from autoscan.targets.registry import load_target
from autoscan.workers.worker import CallFailed, WorkerLost

#: A fault that depends on stale memory gets this many fresh workers there, before it counts as a regression.
_FRESH_TRIES = 3


class OtherBuild:
    def __init__(
        self, python: str, size: int, memory_mib: int, first_number: int, op_libraries: Sequence[Path] = ()
    ) -> None:
        """Refuses an interpreter that cannot load Paddle. If the libraries do not load there, their ops go untried."""
        if (found := shutil.which(os.path.expanduser(python))) is None:
            hint = "a folder: name its bin/python" if os.path.isdir(python) else "not a program that can be run"
            raise UsageError(f"--against {python}: it is {hint}.")
        needs = f"--against {python} must be a Python 3.10 or later with Paddle"
        try:
            # Not resolved: a virtual environment's interpreter is a link, and its place picks the packages.
            self.pool = WorkerPool(size, memory_mib, first_number, os.path.abspath(found), op_libraries)
        except OSError as error:
            raise UsageError(f"{needs}: it does not start ({error.strerror}).") from None
        try:
            self.name = f"Paddle {self.pool.machine.paddle} of {python}"
        except (UsageError, WorkerLost, CallFailed) as error:
            self.pool.close()
            raise UsageError(f"{needs}: {error}") from None
        self._obstacles: dict[str, str | None] = {}

    def compare(self, runner: Runner, failures: Failures, is_thorough: bool) -> Comparison:
        """`failures` are those of one check. Being thorough costs fresh workers on both sides."""
        evidence = failures[0][1]
        if obstacle := self._obstacle(evidence.check.target):
            return self._untried(obstacle)
        ours, theirs = [failures], list[Failures]()
        with self.pool.pair() as pair:
            for fresh in range(1 + _FRESH_TRIES * is_thorough):
                if fresh:
                    pair.replace_workers(evidence.check.target)
                if fresh and any(theirs):
                    runner.pair.replace_workers(evidence.check.target)
                    ours.append(runner.of(evidence.program).attempt(evidence.check).failures)
                try:
                    attempt = Runner(pair, runner.timeouts, evidence.program).attempt(evidence.check)
                except (Invalid, UsageError) as refusal:
                    return self._untried(str(refusal))
                if not attempt.failures and attempt.verdict.status in DECLINED:
                    return self._untried(attempt.verdict.note)
                theirs.append(attempt.failures)
                if _is_one_fault(ours, theirs):
                    return Comparison(There.FAILS_ALIKE, f"it fails in the same way on {self.name}")
        if different := next(filter(None, theirs), None):
            headline = different[0][0].headline.splitlines()[0]
            return Comparison(There.FAILS_OTHERWISE, f"it fails in another way on {self.name}: {headline}")
        return Comparison(There.PASSES, f"it passes on {self.name}")

    def _untried(self, why: str) -> Comparison:
        return Comparison(There.UNTRIED, f"it could not be tried on {self.name}: {why}")

    def _obstacle(self, name: str) -> str | None:
        if name not in self._obstacles:
            try:
                missing = self.pool.call(load_target(name).missing, self.pool.machine)
                self._obstacles[name] = missing and missing.why
            except (WorkerLost, CallFailed):
                self._obstacles[name] = f"the target {name} does not load there"
        return self._obstacles[name]


def _is_one_fault(ours: list[Failures], theirs: list[Failures]) -> bool:
    """One of our runs fails as one of theirs does. Or they fail too, and neither side says the same twice."""
    if any(_covers(other, own) for own in ours if own for other in theirs):
        return True
    varies = [
        any(not _covers(run, side[0]) or not _covers(side[0], run) for run in side[1:]) for side in (ours, theirs)
    ]
    return any(theirs) and (all(varies) or (len(theirs) > _FRESH_TRIES and any(varies)))


def _covers(theirs: Failures, ours: Failures) -> bool:
    return all(any(_is_alike(own, other) for other in theirs) for own in ours)


def _is_alike(own: tuple[Failure, Evidence], other: tuple[Failure, Evidence]) -> bool:
    (failure, evidence), (their_failure, their_evidence) = own, other
    if (failure.kind, failure.run, failure.in_reference) != (
        their_failure.kind,
        their_failure.run,
        their_failure.in_reference,
    ):
        return False
    if failure.kind == "nodes":
        return failure.message == their_failure.message
    if evidence.actual is None or their_evidence.actual is None:
        return Wording.of(failure).fits(their_failure)
    same_names = evidence.actual.keys() == their_evidence.actual.keys()
    return same_names and not differing_outputs(replace(evidence, expected=their_evidence.actual))
