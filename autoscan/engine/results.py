"""What came of a trial and of each of its checks."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import NamedTuple

from autoscan.engine.trial import Trial
from autoscan.faults.rule import Excuse, KnownFault
from autoscan.oracle.failure import Failure
from autoscan.oracle.nodes import Partition
from autoscan.oracle.status import Status
from autoscan.program.check import Check
from autoscan.program.config import ProgramConfig
from autoscan.program.runs import Arrays
from autoscan.program.variant import Variant


@dataclass
class Evidence:
    """What a finding needs beyond the failure's words."""

    #: The program as it ran, and the check with the feeds of every run.
    program: ProgramConfig
    check: Check
    expected: Arrays | None = None
    actual: Arrays | None = None
    files: dict[str, bytes] = field(default_factory=dict)
    #: False where `actual` only stands for names, shapes and dtypes.
    has_values: bool = True


Failures = list[tuple[Failure, Evidence]]


class There(enum.Enum):
    """What a failed check does on the build that is compared with."""

    PASSES = enum.auto()
    FAILS_ALIKE = enum.auto()
    FAILS_OTHERWISE = enum.auto()
    UNTRIED = enum.auto()


class Comparison(NamedTuple):
    there: There
    text: str


class Frequency(NamedTuple):
    """How often a failure showed."""

    showed: int = 1
    tries: int = 1


@dataclass
class Unconfirmed:
    """A failure that a fresh worker did not repeat."""

    failure: Failure
    evidence: Evidence
    #: What the first worker had run just before, oldest first.
    earlier: list[ProgramConfig]
    frequency: Frequency


@dataclass
class Verdict:
    check: Check
    status: Status = Status.PASSED
    #: Why, for a status that needs a reason.
    note: str = ""
    failure: Failure | None = None
    evidence: Evidence | None = None
    #: The known faults that explain the failure, even where it is reported as a finding.
    excuse: Excuse | None = None
    #: Whether the known faults, or the baseline, were not held against all of the failure.
    is_on_trust: bool = False
    unconfirmed: Unconfirmed | None = None
    frequency: Frequency = field(default_factory=Frequency)
    comparison: Comparison | None = None
    #: The baseline's entry that explains the failure.
    entry: KnownFault | None = None
    values_compared: bool = False
    nodes_compared: bool = False
    #: Output names, shapes and dtypes were compared, with no values to compare.
    built: bool = False
    reached: bool = False
    partition: Partition | None = None
    remarks: list[str] = field(default_factory=list)
    #: Each pass that ran, and whether it changed the program.
    passes: dict[str, bool] = field(default_factory=dict)
    #: The back end's kernels or layers that served the program, where it tells.
    kernels: frozenset[str] = frozenset()
    seconds: float = 0.0
    #: How long the target's fastest run took, where it says.
    run_seconds: float | None = None
    #: Why, for each end of a declared range that was not run.
    unrun_ends: list[str] = field(default_factory=list)
    #: A variant under which the target says that it would take the program that it declined.
    instead: Variant | None = None
    #: Whether it declined the program without naming an op.
    is_refusal_vague: bool = False
    #: For the plan of a whole model: each known fault that its engines may meet, with the outputs of those ops.
    foreseen: dict[KnownFault, list[str]] = field(default_factory=dict)

    @property
    def is_regression(self) -> bool:
        return self.comparison is not None and self.comparison.there is There.PASSES

    @property
    def accepted_by(self) -> str | None:
        if self.entry is not None:
            return "baseline"
        return "against" if self.comparison and self.comparison.there is There.FAILS_ALIKE else None

    @property
    def known(self) -> KnownFault | None:
        return self.excuse.faults[0] if self.excuse else None


@dataclass
class Result:
    trial: Trial
    verdicts: list[Verdict] = field(default_factory=list)
    #: Paddle's reason, when the reference refused the program.
    invalid: str | None = None
    #: What targets said as they warmed up.
    notices: list[str] = field(default_factory=list)
    #: The seconds that count against its source's share of a time budget.
    cost: float = 0.0


def program_of_run(evidence: Evidence, failure: Failure) -> ProgramConfig:
    """The program with the feeds of the run that failed."""
    feeds = next((run.feeds for run in evidence.check.runs or () if run.label == failure.run), {})
    return evidence.program.with_inputs(feeds)


def failed_parts(verdict: Verdict) -> tuple[Failure, Evidence]:
    assert verdict.failure is not None and verdict.evidence is not None
    return verdict.failure, verdict.evidence
