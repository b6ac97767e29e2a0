"""What makes two failures the same fault."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable

from autoscan.engine.finding import Finding, Pattern
from autoscan.faults.rule import REFERENCE, KnownFault
from autoscan.faults.trigger import Trigger
from autoscan.oracle.failure import CHANGED_OUTPUT, NOT_IN_USE, UNLIKE_HANDLE, Failure
from autoscan.program.config import ProgramConfig


def symptom(target: str, failure: Failure, known: KnownFault | None) -> tuple[str, ...]:
    """What must stay the same while a failing program is made smaller."""
    side = REFERENCE if failure.in_reference else target
    return (side, failure.kind, known.name) if known else (side, failure.kind, "", failure.signature, *failure.settings)


def identity(
    tester: str,
    target: str,
    failure: Failure,
    program: ProgramConfig,
    known: KnownFault | None,
    triggers: Iterable[Trigger] = (),
    marks: Iterable[str] = (),
) -> str:
    """`marks` keeps apart what is a regression or accepted, since one of those must not hide the other."""
    parts = [] if names_its_fault(failure, known) else [*sorted(set(program.op_types)), *sorted(map(repr, triggers))]
    return hashlib.sha256(repr((tester, symptom(target, failure, known), parts, *marks)).encode()).hexdigest()[:12]


def names_its_fault(failure: Failure, known: KnownFault | None) -> bool:
    """A known fault has a name, and most errors say where they were raised. The rest is told apart by its ops."""
    has_place = failure.kind == "error" and failure.signature.rpartition(":")[2].isdigit()
    return known is not None or has_place or failure.signature in (NOT_IN_USE, CHANGED_OUTPUT, UNLIKE_HANDLE)


def places_matching(pattern: Pattern, program: ProgramConfig) -> list[int]:
    """The places of the ops that could show the pattern's fault, or none if the program lacks any part of it."""
    of_type = [(place, op) for place, op in enumerate(program.ops) if op.type in pattern.op_types]
    has_triggers = all(
        any(op.type == n.op_type and n.holds(op, program) for _, op in of_type) for n in pattern.triggers
    )
    return [place for place, _ in of_type] if has_triggers and pattern.op_types <= set(program.op_types) else []


def is_same_fault(one: Finding, other: Finding) -> bool:
    """For two reduced findings with one symptom.

    Reduction can leave a trigger that only its own shapes have, so triggers tell faults apart only where neither's
    are among the other's. And an op can go wrong behind many different ops, which blame sees through.
    """
    if any(
        mine.op_types == theirs.op_types and (mine.triggers <= theirs.triggers or theirs.triggers <= mine.triggers)
        for mine in one.patterns
        for theirs in other.patterns
    ):
        return True
    has_other_ops = one.patterns[0].op_types != other.patterns[0].op_types
    return has_other_ops and _culprit(one) is not None and _culprit(one) == _culprit(other)


def _culprit(finding: Finding) -> tuple[str, str | None] | None:
    blame, ops = finding.blame, finding.evidence.program.ops
    if len(ops) < 2 or blame.op is None or not (blame.pass_name or blame.is_kernel):
        return None
    return ops[blame.op].type, blame.pass_name
