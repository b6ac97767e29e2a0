"""Reducing a failing program while it keeps the same fault: by simplifying it, and by drawing it again."""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import replace

from autoscan.engine.results import Verdict, failed_parts
from autoscan.engine.sources.drawing import Escape, explore
from autoscan.engine.triage.probe import OutOfTime, Probe, known_name
from autoscan.engine.triage.simplify import Simplifier
from autoscan.engine.trial import Trial
from autoscan.faults.trigger import Trigger
from autoscan.program.traced import Untraceable

#: A reduced program with more fed elements has sizes tied to its attributes, which only its strategy understands.
_SMALL = 32


class _StillFails(Exception):
    pass


def reduce_failure(probe: Probe, trial: Trial, verdict: Verdict) -> tuple[Verdict, frozenset[Trigger]]:
    """The smallest verdict that is found before the probe's deadline and that replays, and what its fault needs."""
    simplifier = _simplified(probe, verdict)
    ops, fed, _ = _size(simplifier.steps[-1])
    # Redrawing a graph whose ops could be cut would spend its time on the bystanders.
    if not probe.can_cut or (fed > _SMALL and ops == _size(verdict)[0]):
        with probe.sparing(0.5 if probe.can_cut else 0):
            drawn = _redrawn(probe, trial, verdict)
        redrawn = simplifier if drawn is verdict else _simplified(probe, drawn)
        if not probe.can_cut or _size(redrawn.steps[-1]) < _size(simplifier.steps[-1]):
            simplifier = redrawn
    steps = simplifier.steps
    # A fault that feeds on stale memory can outlive its cause in a used worker.
    for step in (steps[-1], steps[len(steps) // 2])[: 1 if probe.is_costly else 2]:
        if step is not verdict and (again := probe.replayed(step)):
            return again, simplifier.triggers
    return verdict, simplifier.triggers if steps[-1] is verdict else frozenset()


def _simplified(probe: Probe, verdict: Verdict) -> Simplifier:
    simplifier = Simplifier(probe, verdict)
    if not probe.can_cut:
        return simplifier
    with suppress(OutOfTime):
        if probe.source.is_saved and sum(_size(verdict)[1:]) <= 2 * _SMALL:
            if not verdict.check.variant.dynamic_shape:
                simplifier.keep_one_run()
            simplifier.cut_ops()  # A small saved case keeps the values that its author chose, and replays quickly.
        else:
            simplifier.simplify()
    return simplifier


def _redrawn(probe: Probe, trial: Trial, verdict: Verdict) -> Verdict:
    """Draw the trial's batch again up to it, and let Hypothesis take it from there."""
    if trial.origin is None or trial.program is None:
        return verdict
    seed, size, place = trial.origin
    best, answers = verdict, {trial.program.fingerprint(): True}
    variant = failed_parts(verdict)[1].check.variant
    wanted = verdict.check.target, replace(variant, settings=())

    def fails(candidate: Trial) -> bool:
        nonlocal best
        for task in probe.source.with_checks(candidate).tasks:
            own = task.check.target, replace(task.check.variant, settings=())
            if candidate.program and task.withheld is None and own == wanted:
                found = probe.failing(candidate.program, replace(task.check, variant=variant))
                if found is not None and known_name(found) == known_name(verdict):
                    best = min(found, best, key=_size)
                    return True
        return False

    def visit(candidate: Trial) -> None:
        assert candidate.origin is not None
        if time.monotonic() > probe.deadline:
            raise Escape
        if candidate.origin.place < place or candidate.filtered or candidate.program is None:
            return
        key = candidate.program.fingerprint()
        if key not in answers:
            try:
                answers[key] = fails(candidate)
            except OutOfTime:
                raise Escape from None
            except Untraceable:
                answers[key] = False
        if answers[key]:
            raise _StillFails

    with suppress(_StillFails):
        explore(probe.source, seed, size, visit, shrinks=True)
    return best


def _size(verdict: Verdict) -> tuple[int, int, int]:
    """Its ops, its fed elements and its weights' elements."""
    program = failed_parts(verdict)[1].program
    fed, weights = (sum(tensor.size for tensor in part.values()) for part in (program.inputs, program.weights))
    return len(program.ops), fed, weights
