"""A tester that takes part in how a scan spends its time. It is for the catalogue, and not public."""

from __future__ import annotations

from collections.abc import Mapping

from autoscan.program.config import ProgramConfig
from autoscan.tester.op_tester import OpTester


class SteeredTester(OpTester):
    __test__ = False
    #: Set where only a time budget ends its scan.
    is_timed = False
    #: Whether its programs also get the settings that are known to fail whatever the ops.
    takes_every_setting = False

    def time_share(self) -> float:
        """Its share of a time budget by now, relative to an ordinary tester's."""
        return 1.0

    def observe(self, program: ProgramConfig, passes: Mapping[str, bool]) -> None:
        """Called in the order of the draws, with each pass that ran and whether it changed the program."""

    def is_worth_the_time(self, program: ProgramConfig) -> bool:
        """Under a time budget, whether to check a drawn program or to go on to the next."""
        return True
