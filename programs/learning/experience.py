"""The known faults that a scan has met so far, which all its testers learn from."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable
from contextlib import suppress

from autoscan.faults.prediction import suspects_of
from autoscan.faults.rule import FailedCheck, Rule
from autoscan.oracle.failure import Failure
from autoscan.program.variant import Variant
from autoscan.tester.steered import Lesson

from .traits import Draft

#: A fault of more ops than this says little about any one.
_MOST_OWNERS = 3
#: A target counts as if it had lately shown this many more faults.
_CREDIT = 5


class Yield:
    """The new faults and passes that a target has shown. Only its later checks tell how many it has left."""

    def __init__(self) -> None:
        self._checks, self._firsts = 0, deque[int]()

    @property
    def richness(self) -> float:
        return _CREDIT + len(self._firsts)

    def observe(self, new: int) -> None:
        self._checks += 1
        self._firsts += [self._checks] * new
        while self._firsts and 2 * self._firsts[0] < self._checks:
            self._firsts.popleft()


class Experience:
    def __init__(self) -> None:
        self._met: set[Hashable] = set()
        #: By target: the passes that have changed a program.
        self._fired: defaultdict[str, set[str]] = defaultdict(set)
        #: By op type: how many of them are its own, on any target.
        self.faults_of: Counter[str] = Counter()
        #: By target, and by whether the programs are of several ops.
        self.yields: defaultdict[tuple[str, bool], Yield] = defaultdict(Yield)
        #: By target and op type, where None stands for any op.
        self._rules: defaultdict[tuple[str, str | None], dict[Rule, None]] = defaultdict(dict)
        #: By rule and target: the checks on which its condition held, and those of them that met it.
        self._suspected: Counter[tuple[Rule, str]] = Counter()
        self._repeated: Counter[tuple[Rule, str]] = Counter()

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
        fired = {name for name, has_changed in lesson.passes.items() if has_changed} - self._fired[target]
        self._fired[target] |= fired
        self.yields[target, draft.is_graph].observe(len(new) + len(fired))
        own = (rule.op_types for rule in new if isinstance(rule, Rule) and len(rule.op_types) <= _MOST_OWNERS)
        self.faults_of.update(op_type for op_types in own for op_type in op_types)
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
