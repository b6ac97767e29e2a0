"""What is known about one fault."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from autoscan.engine.results import Evidence
from autoscan.faults.rule import KnownFault
from autoscan.oracle.failure import Failure
from autoscan.oracle.nodes import Partition
from autoscan.program.config import OpConfig, ProgramConfig


class Trigger(NamedTuple):
    """Something about one op without which a fault went away."""

    op_type: str
    #: An attribute that is not at its default, one that selects a kernel, an optional input, or a dtype.
    what: Literal["changed", "mode", "input", "dtype"]
    name: str
    #: The attribute's default, or the mode.
    value: Any = None

    def holds(self, op: OpConfig, program: ProgramConfig) -> bool:
        match self.what:
            case "changed":
                return op.attrs.get(self.name, self.value) != self.value
            case "mode":
                return op.attrs.get(self.name) == self.value
            case "input":
                return bool(op.inputs.get(self.name))
        return any(tensor.dtype.kind == self.name for tensor in program.tensors.values())


class Blame(NamedTuple):
    #: The place in the finding's program of the first op that goes wrong.
    op: int | None = None
    #: The pass that brings the fault in.
    pass_name: str | None = None
    #: The fault shows with every pass deleted, so it lies in the op's kernel or its converter.
    is_kernel: bool = False


class Pattern(NamedTuple):
    """What a program has to hold to show a fault, as far as reducing one has shown."""

    op_types: frozenset[str]
    triggers: frozenset[Trigger] = frozenset()


@dataclass
class Finding:
    tester: str
    target: str
    failure: Failure
    evidence: Evidence
    #: What tells this fault from the tester's others.
    identity: str
    case: Path
    known: KnownFault | None = None
    partition: Partition | None = None
    blame: Blame = field(default_factory=Blame)
    #: "target" or "reference", where the NumPy definitions tell which is wrong.
    side: str | None = None
    #: One for each reduced program that turned out to show this fault.
    patterns: list[Pattern] = field(default_factory=list)
