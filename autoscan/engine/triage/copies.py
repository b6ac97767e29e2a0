"""The rebuilt copy of a saved model, which may explain a failure of the file if it fails in the same way."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from autoscan.engine.check.runner import Invalid, Runner, target_for
from autoscan.engine.results import Evidence, Failures, program_of_run
from autoscan.faults.marks import unmarked
from autoscan.oracle.failure import Failure, Wording
from autoscan.oracle.status import Status
from autoscan.oracle.values import compare_outputs, mismatches
from autoscan.paddle.models.reading import rebuilt
from autoscan.paddle.models.unrolling import unrolled
from autoscan.program.check import Check, Tolerance
from autoscan.program.config import ProgramConfig
from autoscan.program.runs import Arrays
from autoscan.program.saved import SavedProgram
from autoscan.targets.registry import load_target
from autoscan.workers.worker import CallFailed, WorkerLost

_ROUGH = 1e-3
#: Each condition on which the target differs takes another copy and another check.
_MOST_TURNS = 8
#: All that is left of an error that was raised inside an `if` or a `while`.
_LOST_IN_A_BLOCK = "std::exception"


class Copy(NamedTuple):
    runner: Runner
    #: The one that is like the file's.
    failures: Failures


def failing_copy(runner: Runner, failure: Failure, evidence: Evidence) -> Copy | None:
    """`runner` has a saved model. None where there is no copy, or it passes, or it fails otherwise."""
    for copy in copies_of(runner, failure, evidence):
        if found := _if_alike(runner, replace(copy, ops=list(map(unmarked, copy.ops))), failure, evidence):
            return found
    with suppress(Invalid, WorkerLost, CallFailed):
        return _along_targets_way(runner, failure, evidence)
    return None


def _along_targets_way(runner: Runner, failure: Failure, evidence: Evidence) -> Copy | None:
    """A wrong value can send the target into another branch, or through other rounds, than plain Paddle.

    This copy goes where the target does and gives the file's outputs. It fetches its conditions, so that a fault
    must explain the turns too.
    """
    program, feeds, turns = evidence.program, program_of_run(evidence, failure).inputs, dict[str, int]()
    assert isinstance(program, SavedProgram)
    if failure.kind != "value" or failure.in_reference or not evidence.actual or program.is_large:
        return None
    check = replace(evidence.check, target=target_for(evidence.check.target, program).name, comparator=_never)
    for _ in range(_MOST_TURNS + 1):
        copy = runner.call_cpu(unrolled, program, feeds, False, turns)
        if copy is None or not (conditions := [name for name in copy.outputs if name not in program.outputs]):
            return None
        other = runner.of(replace(copy, ops=list(map(unmarked, copy.ops))))
        failures = other.attempt(check).failures
        shown = next((shown for found, shown in failures if (found.kind, found.run) == ("value", failure.run)), None)
        if shown is None or shown.actual is None or shown.expected is None:
            return None
        taken = {name: int(shown.actual[name].item()) for name in conditions}
        if turn := next((n for n in conditions if taken[n] != turns.get(n, shown.expected[n].item())), None):
            turns[turn] = taken[turn]
        elif turns and _gives(evidence.actual, shown.actual):
            shown.check = replace(shown.check, comparator=None, tolerance=check.tolerance or failure.tolerance)
            return Copy(other, [(failure, shown)])
        else:
            break
    return None


def rounding_in(copy: Copy, check: Check) -> str | None:
    """Why the file's check is set aside, if the copy's is. Only in a copy can the intermediates be moved."""
    failure, shown = copy.failures[0]
    if failure.kind == "value" and check.comparator is None:
        with suppress(Invalid):
            attempt = copy.runner.attempt(replace(shown.check, tolerance=check.tolerance))
            if not attempt.failures and attempt.verdict.status is Status.SET_ASIDE:
                return attempt.verdict.note
    return None


def copies_of(runner: Runner, failure: Failure, evidence: Evidence) -> Iterator[ProgramConfig]:
    """No rule or cut looks into a block, so those that are unrolled come first."""
    program, feeds = evidence.program, program_of_run(evidence, failure).inputs
    assert isinstance(program, SavedProgram)
    for with_idle_blocks in (False, True):
        with suppress(WorkerLost, CallFailed):
            if not program.is_large and (copy := runner.call_cpu(unrolled, program, feeds, with_idle_blocks)):
                yield copy
    yield from filter(None, [copy_of(runner, program)])


def _if_alike(runner: Runner, copy: ProgramConfig, failure: Failure, evidence: Evidence) -> Copy | None:
    program = evidence.program
    other, target = runner.of(copy), target_for(evidence.check.target, program).name
    # Its outputs are to be held against the file's. To rule out rounding once more would be dear, and add nothing.
    check = replace(evidence.check, target=target, comparator=_never if evidence.actual else None)
    with suppress(Invalid):
        for found, shown in other.attempt(check).failures:
            if _is_alike(other, failure, evidence, found, shown):
                shown.check = replace(shown.check, comparator=None, tolerance=check.tolerance or failure.tolerance)
                return Copy(other, [(failure if found.kind == "value" else found, shown)])
    return None


def copy_of(runner: Runner, program: SavedProgram) -> ProgramConfig | None:
    if not program.is_large:  # A worker holds a copy's weights some six times over.
        with suppress(WorkerLost, CallFailed):
            return runner.call_cpu(rebuilt, program)
    return None


def _never(expected: Arrays, actual: Arrays) -> bool:
    return False


def _is_alike(runner: Runner, failure: Failure, evidence: Evidence, found: Failure, shown: Evidence) -> bool:
    if (failure.kind, failure.run, failure.in_reference) != (found.kind, found.run, found.in_reference):
        return False
    if evidence.expected is None or evidence.actual is None or shown.expected is None or shown.actual is None:
        return Wording.of(failure).fits(found) or failure.message.endswith(_LOST_IN_A_BLOCK)
    if failure.kind != "value":
        return failure.message == found.message
    is_close = _gives(evidence.actual, shown.actual) and (
        _gives(evidence.expected, shown.expected) or _new_ir_gives(runner, evidence.expected, shown.check, found.run)
    )
    return is_close and compare_outputs(shown.expected, shown.actual, failure.tolerance or Tolerance(0, 0)) is not None


def _new_ir_gives(runner: Runner, of_file: Arrays, check: Check, run: str | None) -> bool:
    """A .json model's reference runs in the new IR, and so can have a fault that the copy's reference has not."""
    if (plain := load_target(check.target).without_back_end) is None:
        return False
    failures = runner.attempt(replace(check, target=plain, comparator=_never)).failures
    return any(found.run == run and shown.actual and _gives(of_file, shown.actual) for found, shown in failures)


def _gives(of_file: Arrays, of_copy: Arrays) -> bool:
    """Idle blocks and conditions give a copy outputs of its own."""
    shared = {name: of_copy[name] for name in of_copy if name in of_file}
    return compare_outputs(of_file, shared, Tolerance(0, 0), roughly_equal) is None


def roughly_equal(expected: Arrays, actual: Arrays) -> bool:
    """Within a thousandth of each element and of a typical one. It needs no runs, and so decides no verdict."""

    def typical(want: np.ndarray) -> float:
        sizes = np.abs(want[np.isfinite(want) & (want != 0)]) if want.dtype.kind == "f" else np.empty(0)
        return float(np.median(sizes)) if sizes.size else 1.0

    return not any(
        mismatches(want, actual[name], Tolerance(_ROUGH * typical(want), _ROUGH)).any()
        for name, want in expected.items()
    )
