"""The base of the catalogue's testers."""

from __future__ import annotations

from functools import cached_property

from autoscan.tester.steered import SteeredTester

from .experience import Experience
from .guide import Guide, Guided
from .traits import Draft


class GuidedTester(SteeredTester):
    __test__ = False

    @cached_property
    def experience(self) -> Experience:
        """The testers of one scan are given the same."""
        return Experience()

    @cached_property
    def guide(self) -> Guide:
        return Guide(self.experience)

    def propose(self, draft: Draft) -> None:
        self.candidate = Guided(self.guide, draft)
