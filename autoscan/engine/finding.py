"""What is known about one fault."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from autoscan.engine.results import Comparison, Evidence, Frequency, There
from autoscan.faults.rule import KnownFault
from autoscan.faults.trigger import Trigger
from autoscan.oracle.failure import Failure
from autoscan.oracle.nodes import Partition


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


class Place(NamedTuple):
    """Ops of a whole model that go wrong together, and the tensors that they make, by the model's own names."""

    op_types: list[str]
    tensors: list[str]


class Workaround(NamedTuple):
    """A change of configuration with which the whole model agreed."""

    #: For `autoscan model`, with the user's own calls.
    arguments: list[str]
    #: To paste into the deployment.
    lines: list[str]
    #: The time of a run. None where it failed, or the target does not say.
    seconds_before: float | None
    seconds_after: float | None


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
    frequency: Frequency = field(default_factory=Frequency)
    comparison: Comparison | None = None
    #: "baseline" or "against", for one that does not fail the scan.
    accepted_by: str | None = None
    #: The name of the baseline's entry.
    entry: str | None = None
    #: One for each reduced program that turned out to show this fault.
    patterns: list[Pattern] = field(default_factory=list)
    #: What --load-ops named. A case never does, so its replay has to.
    op_libraries: tuple[str, ...] = ()
    #: For a finding of a whole model: where in it, and the way out or why there is none.
    places: list[Place] = field(default_factory=list)
    workaround: Workaround | str | None = None

    @property
    def is_regression(self) -> bool:
        return self.comparison is not None and self.comparison.there is There.PASSES
