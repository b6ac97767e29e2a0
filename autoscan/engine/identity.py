"""What makes two failures the same fault."""

from __future__ import annotations

import hashlib

from autoscan.oracle.failure import Failure
from autoscan.program.config import ProgramConfig
from autoscan.tester.known_faults import REFERENCE, KnownFault


def symptom(target: str, failure: Failure, known: KnownFault | None) -> tuple[str, ...]:
    """What must stay the same while a failing program is made smaller."""
    side = REFERENCE if failure.in_reference else target
    return (side, failure.kind, known.name) if known else (side, failure.kind, "", failure.signature)


def identity(tester: str, target: str, failure: Failure, program: ProgramConfig, known: KnownFault | None) -> str:
    """An error says where it was raised, and a known fault has a name. The rest is told apart by its ops."""
    ops = [] if known or failure.kind == "error" else sorted(set(program.op_types))
    return hashlib.sha256(repr((tester, symptom(target, failure, known), ops)).encode()).hexdigest()[:12]
