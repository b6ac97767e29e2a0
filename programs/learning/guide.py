"""Drawing a program costs far less than checking it, so a timed scan checks the most promising of several."""

from __future__ import annotations

import random
import re
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from autoscan.program.variant import Variant
from autoscan.tester.steered import Lesson, Offer

from .experience import Experience
from .novelty import Novelty, Numbers
from .traits import Draft
from .waste import Waste

#: A program has to beat this many before it: fewer where its kind has had too little time, and more where too much.
_RIVALS, _FEWEST_RIVALS, _MOST_RIVALS = 8, 3, 40
#: An op that comes in fewer of a kind's programs is a passer-by. All of it would be new, so none of it counts.
_USUAL_SHARE = 0.2
#: What a check is charged for its draws, and at most for itself: one hang must not end a target's turn for good.
_LEAST_SECONDS, _MOST_SECONDS = 0.015, 1.0
#: What a target is charged that has no variant for a program, so that its turns do not crowd out the others'.
_FOR_NO_VARIANT = 0.2
#: The share of its due that a pattern gets on a target which has no pass for it.
_UNAIMED = 0.15
#: How many times its due a pattern gets while a pass of its own has run and changed nothing, and for how many checks.
_WHILE_UNFUSED, _PATIENCE = 4, 80


@dataclass
class _Arm:
    """One kind of program on one target."""

    novelty: Novelty = field(default_factory=Novelty)
    #: Which traits keep the pass that is aimed at from changing a program.
    unfused: Waste = field(default_factory=Waste)
    #: The promise of the last drafts, newest first.
    rivals: deque[float] = field(default_factory=lambda: deque(maxlen=_MOST_RIVALS))
    seconds: float = 0.0
    checks: int = 0
    faults: int = 0
    was_tested: bool = False
    is_aimed_at: bool = True
    #: For each pass that is aimed at and has run, whether it has changed a program.
    has_fused: dict[str, bool] = field(default_factory=dict)

    @property
    def due(self) -> float:
        """Faults come in clusters. A target that has refused every program so far is asked ever less."""
        due = (1 + self.faults) ** 0.5 * (1 if self.is_aimed_at else _UNAIMED)
        due *= _WHILE_UNFUSED if self.checks < _PATIENCE and not all(self.has_fused.values()) else 1
        return due if self.was_tested else due / (1 + self.checks / 4)


class _Kind:
    def __init__(self) -> None:
        self.arms: defaultdict[str, _Arm] = defaultdict(_Arm)
        self.numbers = Numbers(Novelty.MOST_TRAITS)
        self.op_types: Counter[str] = Counter()
        self.drawn = 0

    def row_of(self, draft: Draft) -> np.ndarray:
        usual = (own for op_type, own in draft.by_op if self.op_types[op_type] >= _USUAL_SHARE * self.drawn)
        return self.numbers.of(trait for own in usual for trait in own)


class Guide:
    """One tester's."""

    def __init__(self, experience: Experience) -> None:
        self._experience, self._chance = experience, random.Random(0)
        self._kinds: defaultdict[Hashable, _Kind] = defaultdict(_Kind)
        self._waste: defaultdict[str, Waste] = defaultdict(Waste)
        self._usual_load = 0.0

    @property
    def variety(self) -> int:
        """How many traits its programs have had."""
        return sum(len(kind.numbers.given) for kind in self._kinds.values())

    def choose(self, draft: Draft, targets: Sequence[str], offer: Offer) -> dict[str, Variant] | None:
        """A draft is judged for the target that is furthest behind. The others that are behind may take it too."""
        kind = self._kinds[draft.kind]
        kind.drawn += 1
        kind.op_types.update(set(draft.program.op_types))
        loads = {target: self._load(draft, {target: kind.arms[target]}) for target in targets}
        focus, load = min(targets, key=loads.__getitem__), self._load(draft, kind.arms)
        arm, bar = kind.arms[focus], self._bar(kind.arms[focus], load)
        promise = arm.novelty.of(kind.row_of(draft)) * self._odds(draft, focus) ** 2
        variant = None
        if promise >= bar:  # Variants can only lower it, and are dear to look at.
            variant, odds = self._variant(draft, focus, offer)
            promise *= odds**2
        arm.rivals.appendleft(promise)
        if promise < bar:
            return None
        chosen = {focus: variant}
        for target in (target for target in targets if target != focus and loads[target] <= load):
            variant, odds = self._variant(draft, target, offer)
            if self._chance.random() < (self._odds(draft, target) * odds) ** 2:
                chosen[target] = variant
        for target, variant in chosen.items():
            kind.arms[target].seconds += _LEAST_SECONDS if variant else _FOR_NO_VARIANT
            kind.arms[target].checks += 1
        if len(self._kinds) > 1:
            self._usual_load = float(np.median([self._load(draft, each.arms) for each in self._kinds.values()]))
        return {target: variant for target, variant in chosen.items() if variant is not None}

    def observe(self, draft: Draft, lessons: Sequence[Lesson]) -> None:
        kind = self._kinds[draft.kind]
        row = kind.row_of(draft)
        for lesson in lessons:
            target, variant, arm = lesson.target, lesson.variant, kind.arms[lesson.target]
            new = self._experience.observe(draft, lesson)
            arm.faults += new
            arm.seconds += 0 if new else min(lesson.seconds, _MOST_SECONDS)
            arm.was_tested |= lesson.was_tested
            is_wasted, repeats = not lesson.was_tested or bool(lesson.faults), self._experience.repeats
            traits = draft.traits | _traits_of(variant, draft)
            self._waste[target].observe(traits, is_wasted, repeats(draft, target, variant))
            aimed = {name: has for name, has in lesson.passes.items() if draft.aim and re.search(draft.aim, name)}
            changes = list(aimed.values())
            if lesson.was_tested and changes:
                arm.unfused.observe(traits, not any(changes))
                arm.has_fused |= {name: has or arm.has_fused.get(name, False) for name, has in aimed.items()}
            if lesson.was_tested and draft.aim:
                arm.is_aimed_at = bool(changes or re.fullmatch(draft.aim, target))
            arm.novelty.observe(row, lesson.was_tested and any(changes or [True]))

    def _load(self, draft: Draft, arms: Mapping[str, _Arm]) -> float:
        """The time that they have had, against their due."""
        due = sum(arm.due * self._experience.yields[target, draft.is_graph].richness for target, arm in arms.items())
        return sum(arm.seconds for arm in arms.values()) / due if due else 0.0

    def _bar(self, arm: _Arm, load: float) -> float:
        """The first few drafts are all new, and a short scan should not wait for them."""
        count = _RIVALS * (load / self._usual_load) ** 2 if self._usual_load else _RIVALS
        count = min(max(round(count), _FEWEST_RIVALS), 2 * arm.checks + _MOST_RIVALS * (count > _RIVALS))
        return max(list(arm.rivals)[:count], default=0.0)

    def _odds(self, draft: Draft, target: str) -> float:
        """Near misses test a pass too, so a form that stays unfused counts for less than one that is refused."""
        unfused = self._kinds[draft.kind].arms[target].unfused
        return self._waste[target].odds(draft.traits) * unfused.odds(draft.traits) ** 0.5

    def _variant(self, draft: Draft, target: str, offer: Offer) -> tuple[Variant | None, float]:
        """One of the target's, with its odds."""
        variants, waste, repeats = offer(target), self._waste[target], self._experience.repeats
        unfused, traits = self._kinds[draft.kind].arms[target].unfused, [_traits_of(each, draft) for each in variants]
        odds = [
            waste.odds(own, repeats(draft, target, each)) * unfused.odds(own) ** 0.5
            for each, own in zip(variants, traits)
        ]
        if not variants:
            return None, 1.0
        return self._chance.choices([*zip(variants, odds)], [odd**2 for odd in odds])[0]


def _traits_of(variant: Variant, draft: Draft) -> set[Hashable]:
    mode = variant.dynamic_shape, variant.precision, variant.opset
    return {*variant.settings, *((op_type, mode) for op_type in draft.program.op_types)}


class Guided(NamedTuple):
    """What the scan is handed with a program."""

    guide: Guide
    draft: Draft

    def choose(self, targets: Sequence[str], offer: Offer) -> Mapping[str, Variant] | None:
        return self.guide.choose(self.draft, targets, offer)

    def observe(self, lessons: Sequence[Lesson]) -> None:
        self.guide.observe(self.draft, lessons)
