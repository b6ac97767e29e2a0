"""Which of its check's settings, and which of its runs, a failure needs."""

from __future__ import annotations

from dataclasses import replace

from autoscan.engine.check.runner import Attempt, Runner
from autoscan.engine.results import Evidence
from autoscan.oracle.failure import WRONG_OUTPUTS, Failure
from autoscan.program.check import Check
from autoscan.program.runs import OWN


def attempt_with_needed_settings(runner: Runner, check: Check) -> Attempt:
    """A check that fails is tried with fewer settings. The failures are those of the fewest that still fail."""
    attempt, needed = runner.attempt(check), check.variant.settings
    if not (needed and attempt.failures):
        return attempt
    for settings in _fewer(needed):
        other = runner.attempt(replace(check, variant=replace(check.variant, settings=settings)))
        if other.failures:
            attempt, needed = other, settings
            break
    attempt.verdict.check = check
    return Attempt(attempt.verdict, [(replace(found, settings=needed), shown) for found, shown in attempt.failures])


def _fewer(settings: tuple[str, ...]) -> list[tuple[str, ...]]:
    """Clones that run at once are clones too."""
    weaker = tuple(dict.fromkeys("cloned" if name == "concurrent" else name for name in settings))
    candidates = dict.fromkeys([(), *((name,) for name in (*weaker, *settings)), weaker])
    return [fewer for fewer in candidates if fewer != settings]


def with_needed_runs(failure: Failure, evidence: Evidence) -> Evidence:
    """Under static shapes, what went wrong before the second run does not need it."""
    check = evidence.check
    is_first_answer = failure.kind in WRONG_OUTPUTS and failure.run == OWN and not failure.is_later
    if check.variant.dynamic_shape or not check.runs or not (is_first_answer or failure.kind == "nodes"):
        return evidence
    return replace(evidence, check=replace(check, runs=check.runs[:1]))
