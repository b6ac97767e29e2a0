"""A tester that takes part in how a scan spends its time. It is for the catalogue, and not public."""

from __future__ import annotations

from collections.abc import Mapping

from autoscan.program.config import ProgramConfig
from autoscan.tester.op_tester import OpTester


class SteeredTester(OpTester):
    __test__ = False
    #: Its share of a time budget, relative to an ordinary tester's.
    weight = 1.0

    def observe(self, program: ProgramConfig, passes: Mapping[str, bool]) -> None:
        """Called in the order of the draws, with each pass that ran and whether it changed the program."""

    def is_worth_the_time(self, program: ProgramConfig) -> bool:
        """Under a time budget, whether to check a drawn program or to go on to the next."""
        return True
