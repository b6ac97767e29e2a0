"""Making a failing program small while it keeps the same fault."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from autoscan.engine.drawing import Escape, explore
from autoscan.engine.examiner import examine
from autoscan.engine.identity import symptom
from autoscan.engine.results import Verdict
from autoscan.engine.session import Session
from autoscan.engine.source import Source, Trial


class _StillFails(Exception):
    pass


def shrink(session: Session, source: Source, trial: Trial, verdict: Verdict, deadline: float) -> Verdict:
    """The smallest verdict with the same symptom that is found before the deadline."""
    assert verdict.failure is not None
    check, best = verdict.check, verdict
    wanted = symptom(check.target, verdict.failure, verdict.known)

    def fails(candidate: Trial) -> bool:
        nonlocal best
        tasks = [t for t in candidate.tasks if (t.check.target, t.check.variant) == (check.target, check.variant)]
        for found in examine(session, source.name, replace(candidate, tasks=tasks), confirms=False).verdicts:
            if found.failure and symptom(check.target, found.failure, found.known) == wanted:
                best = min(found, best, key=_size)
                return True
        return False

    if time.monotonic() < deadline:
        _shrink_draws(source, trial, fails, deadline)
    return best


def _shrink_draws(source: Source, trial: Trial, fails: Callable[[Trial], bool], deadline: float) -> None:
    """Draw the trial's batch again up to it, and let Hypothesis take it from there."""
    if trial.origin is None or trial.program is None:
        return
    seed, size, place = trial.origin
    answers = {trial.program.fingerprint(): True}

    def visit(candidate: Trial) -> None:
        assert candidate.origin is not None
        if candidate.origin.place < place or candidate.filtered or candidate.program is None:
            return
        if time.monotonic() > deadline:
            raise Escape
        key = candidate.program.fingerprint()
        if key not in answers:
            answers[key] = fails(candidate)
        if answers[key]:
            raise _StillFails

    with suppress(_StillFails):
        explore(source, seed, size, visit, shrinks=True)


def _size(verdict: Verdict) -> tuple[int, int]:
    assert verdict.evidence is not None
    program = verdict.evidence.program
    return len(program.ops), sum(tensor.size for tensor in program.tensors.values())
