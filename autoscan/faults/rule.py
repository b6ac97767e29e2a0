"""A known fault: where a check is expected to fail, and in which way."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from autoscan.faults.rewrites import Rewrite
from autoscan.oracle.failure import DAMAGED_HEAP, KINDS, WRONG_OUTPUTS, Failure
from autoscan.program.case import Case
from autoscan.program.case_reader import load_case
from autoscan.program.config import ProgramConfig
from autoscan.program.runs import Run
from autoscan.program.sites import Site
from autoscan.program.variant import Variant
from autoscan.versions import VersionRanges

#: The target to name for a fault that makes plain Paddle itself fail.
REFERENCE = "reference"
SIDES = ("target", "reference", "both", "convention")


@dataclass(frozen=True)
class FailedCheck:
    """What a rule sees of a failure. The program has the feeds of the run that failed."""

    program: ProgramConfig
    variant: Variant
    target: str
    failure: Failure
    layouts: Mapping[str, Any] = field(default_factory=dict)
    #: Every run of the predictor, in order.
    runs: Sequence[Run] = ()


#: Whether the fault can be at this op. For a fault of several ops it may give the others, as a site or a list.
Condition = Callable[[Site, FailedCheck], Any]
Rewriter = Callable[[Site, FailedCheck], Rewrite | Iterable[Rewrite]]


@dataclass(frozen=True, eq=False)
class KnownFault:
    name: str
    note: str
    targets: tuple[str, ...]
    kinds: tuple[str, ...]
    versions: VersionRanges = field(default_factory=VersionRanges)
    #: A saved case that shows it.
    case: Path | None = None

    def __post_init__(self) -> None:
        if strangers := set(self.kinds) - set(KINDS):
            raise ValueError(f"unknown kind of failure {strangers.pop()!r}: use one of {', '.join(KINDS)}")

    def load_case(self) -> Case:
        assert self.case is not None
        return load_case(self.case)

    def is_on(self, target: str, failure: Failure) -> bool:
        return (REFERENCE if failure.in_reference else target) in self.targets


@dataclass(frozen=True, eq=False)
class ExpectedFailure(KnownFault):
    """A tester's own known fault. Its word is taken, within its versions."""

    condition: Callable[[ProgramConfig, Variant], Any] = lambda program, variant: True


@dataclass(frozen=True, eq=False)
class Rule(KnownFault):
    """A fault that has to prove itself. It holds where its case fails: its versions only say where it was seen."""

    #: One of SIDES.
    side: str = "target"
    #: With none, any op.
    op_types: tuple[str, ...] = ()
    condition: Condition = lambda op, check: True
    #: A regular expression for the message or the log of a failure that gives no outputs, or renames them.
    says: str | None = None
    #: What the back end computes instead. Of several, any one.
    instead: tuple[Rewriter, ...] = ()
    #: Why the failure cannot be stated, such as stale memory. Such a rule excuses on trust.
    unpredictable: str | None = None
    #: A form of the op that is free of the fault. It must then pass, where otherwise the op is cut out.
    avoided_by: Rewriter | None = None
    #: Only some builds of an engine, or some processes, show it.
    intermittent: bool = False
    #: The variant's settings that it needs. With those and no `op_types`, the fault lies at no op.
    settings: tuple[str, ...] = ()
    #: Only a .json model shows it, so its case is one. Its condition reads the marks of an unrolled copy.
    is_native: bool = False

    @property
    def is_of_settings_alone(self) -> bool:
        return bool(self.settings) and not self.op_types

    def admits(self, failure: Failure) -> bool:
        """Whether the failure is of its kind and, if it gives no outputs to predict, in its words."""
        if self.may_hang_as(failure):
            return True
        if failure.kind not in self.kinds:
            return False
        return failure.kind in WRONG_OUTPUTS or not self.has_words or self.is_said_by(failure)

    def may_hang_as(self, failure: Failure) -> bool:
        """A damaged heap can leave the allocator waiting for its own lock, before it has said a word."""
        return failure.kind == "timeout" and self.damages_heap

    @property
    def has_words(self) -> bool:
        return self.says is not None

    @property
    def damages_heap(self) -> bool:
        """A worker that survives such a fault is not fit for the next check."""
        return "crash" in self.kinds and (self.unpredictable is not None or DAMAGED_HEAP.pattern in (self.says or ""))

    def is_said_by(self, failure: Failure) -> bool:
        return self.says is not None and re.search(self.says, f"{failure.message}\n{failure.log}", re.M) is not None

    @property
    def unstated_kinds(self) -> set[str]:
        """The kinds of failure that it names without saying what they look like."""
        stated = set(WRONG_OUTPUTS if self.instead else ())
        if self.has_words:
            stated |= {*KINDS} - (set() if self.is_of_settings_alone else {"value", "dtype"})
        return set() if self.unpredictable else set(self.kinds) - stated


class Excuse(NamedTuple):
    faults: tuple[KnownFault, ...] = ()
    #: Whether some part of the failure was not held against what a rule states.
    on_trust: bool = False

    def and_also(self, other: Excuse) -> Excuse:
        return Excuse(tuple(dict.fromkeys(self.faults + other.faults)), self.on_trust or other.on_trust)
