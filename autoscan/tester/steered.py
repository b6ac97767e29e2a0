"""A tester that takes part in how a scan spends its time. It is for the catalogue, and not public."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

from autoscan.faults.rule import KnownFault
from autoscan.program.variant import Variant
from autoscan.tester.op_tester import OpTester

#: The variants that a program has on a target.
Offer = Callable[[str], Sequence[Variant]]


class Lesson(NamedTuple):
    """What came of one check."""

    target: str
    variant: Variant
    #: False where the target took no part, or a known fault hid whatever else was wrong.
    was_tested: bool
    faults: tuple[KnownFault, ...] = ()
    #: Each pass that ran, and whether it changed the program.
    passes: Mapping[str, bool] = {}
    seconds: float = 0.0


class Candidate(Protocol):
    """A drawn program that has yet to earn its checks."""

    def choose(self, targets: Sequence[str], offer: Offer) -> Mapping[str, Variant] | None:
        """The variant to check on each target that gets one. With None, the next program is drawn."""

    def observe(self, lessons: Sequence[Lesson]) -> None:
        """Called in the order of the draws."""


class SteeredTester(OpTester):
    __test__ = False
    #: Set by the scan: whether only a time budget ends it, and whether it has a target on a GPU.
    is_timed = is_on_gpu = False
    #: Whether its programs also get the settings that are known to fail whatever the ops.
    takes_every_setting = False
    #: Each draw leaves its own here.
    candidate: Candidate | None = None

    def time_share(self) -> float:
        """Its share of a time budget by now, relative to an ordinary tester's."""
        return 1.0
