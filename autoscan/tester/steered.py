"""A tester that takes part in how a scan spends its time. It is for the catalogue, and not public."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from autoscan.program.config import ProgramConfig
from autoscan.tester.op_tester import OpTester


class Lesson(NamedTuple):
    """What came of a program on one target."""

    #: False where the target took no part, or a known fault hid whatever else was wrong.
    was_tested: bool
    #: Each pass that ran, and whether it changed the program.
    passes: Mapping[str, bool]


class SteeredTester(OpTester):
    __test__ = False
    #: Set by the scan: whether only a time budget ends it, and whether it has a target on a GPU.
    is_timed = is_on_gpu = False
    #: Whether its programs also get the settings that are known to fail whatever the ops.
    takes_every_setting = False

    def time_share(self) -> float:
        """Its share of a time budget by now, relative to an ordinary tester's."""
        return 1.0

    def observe(self, program: ProgramConfig, lessons: Mapping[str, Lesson]) -> None:
        """Called under a time budget in the order of the draws, with a lesson for each target that was checked."""

    def targets_worth_the_time(self, program: ProgramConfig, targets: Sequence[str]) -> Sequence[str]:
        """Under a time budget, which to check a drawn program on. With none, the next is drawn."""
        return targets
