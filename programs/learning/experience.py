"""The known faults that a scan has met so far, which all its testers learn from."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from contextlib import suppress

from autoscan.faults.prediction import suspects_of
from autoscan.faults.rule import FailedCheck, Rule
from autoscan.oracle.failure import Failure
from autoscan.program.variant import Variant
from autoscan.tester.steered import Lesson

from .traits import Draft

#: Each target begins as if it had shown this many faults.
_CREDIT = 5


class Experience:
    def __init__(self) -> None:
        self._met: set[Hashable] = set()
        self._first_met_on: Counter[str] = Counter()
        #: By target and op type, where None stands for any op.
        self._rules: defaultdict[tuple[str, str | None], dict[Rule, None]] = defaultdict(dict)
        #: By rule and target: the checks on which its condition held, and those of them that met it.
        self._suspected: Counter[tuple[Rule, str]] = Counter()
        self._repeated: Counter[tuple[Rule, str]] = Counter()

    def richness(self, target: str) -> float:
        """A target that has shown many faults is likely to have more."""
        return _CREDIT + self._first_met_on[target]

    def repeats(self, draft: Draft, target: str, variant: Variant) -> dict[Hashable, float]:
        """The faults that the check may meet again, each with its chance. That would cost a proof, and show nothing."""
        return {
            rule: self._repeated[rule, target] / (self._suspected[rule, target] + 1)
            for rule in self._suspects(draft, target, variant)
        }

    def observe(self, draft: Draft, lesson: Lesson) -> int:
        """Says how many faults the check was the first to meet."""
        target, new = lesson.target, set(lesson.faults) - self._met
        self._met |= new
        self._first_met_on[target] += len(new)
        for rule in (fault for fault in lesson.faults if isinstance(fault, Rule)):
            for op_type in rule.op_types or [None]:
                self._rules[target, op_type][rule] = None
        for rule in self._suspects(draft, target, lesson.variant):
            self._suspected[rule, target] += 1
            self._repeated[rule, target] += rule in lesson.faults
        return len(new)

    def _suspects(self, draft: Draft, target: str, variant: Variant) -> Iterable[Rule]:
        check = FailedCheck(draft.program, variant, target, Failure("value", ""), draft.layouts)
        keys = ((target, op_type) for op_type in (None, *draft.program.op_types))
        for rule in {rule: None for key in keys for rule in self._rules.get(key, ())}:
            with suppress(Exception):  # A condition is written for a real failure. Here it only gives a hint.
                if any(suspects_of(rule, check)):
                    yield rule
