"""Drawing a program costs far less than checking it, so a timed scan checks the most promising of several."""

from __future__ import annotations

import random
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from autoscan.program.config import ProgramConfig

from .traits import traits_of

#: A program has to beat this many before it, and one of many ops as many more as it costs more.
_RIVALS, _USUAL_OPS = 9, 8
#: An op that comes in fewer of the programs is a passer-by. All of it would be new, so none of it counts.
_USUAL_SHARE = 0.2
_MOST_TRAITS, _MOST_COUNTED = 256, 100
_TESTED, _WASTED = 0, 1


class Novelty:
    """Among programs of one kind, by their pairs of traits.

    A program promises much on a target where its pairs have seldom been tested there, and little where one of them
    has only ever come in checks that were wasted.
    """

    def __init__(self) -> None:
        #: For each target: in how many tested checks each pair was, and in how many wasted ones.
        self._counts: defaultdict[str, np.ndarray] = defaultdict(
            lambda: np.zeros((2, _MOST_TRAITS, _MOST_TRAITS), np.uint8)
        )
        self._numbers: dict[Hashable, int] = {}
        self._op_types: Counter[str] = Counter()
        self._rivals: deque[float] = deque(maxlen=8 * _RIVALS)
        self._chance = random.Random(0)
        self._drawn = self._picked = 0

    @property
    def variety(self) -> int:
        """How many traits the programs have had."""
        return len(self._numbers)

    def targets_for(self, program: ProgramConfig, targets: Sequence[str]) -> list[str]:
        """Those to check it on. None, unless it beats its rivals."""
        self._drawn += 1
        self._op_types.update(set(program.op_types))
        pairs, odds, score = self._pairs_of(program), {}, 0.0
        for target in targets:
            tested, wasted = self._counts[target][pairs]
            suspicion = max(int(wasted.max(initial=0, where=tested == 0)) - 1, 0)
            odds[target] = 1 / (1 + suspicion**2 / 2)
            score += odds[target] * float(np.mean((1.0 + tested) ** -2))
        # The first few are all new, and a short scan should not wait for them.
        count = min(self._picked, _RIVALS * max(len(program.ops), _USUAL_OPS) // _USUAL_OPS)
        is_best = all(score >= rival for rival in list(self._rivals)[:count])
        self._rivals.appendleft(score)
        if not (is_best and targets):
            return []
        self._picked += 1
        bar = self._chance.random() * max(odds.values())
        return [target for target in targets if odds[target] >= bar]

    def observe(self, program: ProgramConfig, was_tested: Mapping[str, bool]) -> None:
        pairs = self._pairs_of(program)[1:]
        for target, is_tested in was_tested.items():
            counts = self._counts[target][_TESTED if is_tested else _WASTED]
            counts[pairs] = np.minimum(counts[pairs], _MOST_COUNTED) + 1

    def _pairs_of(self, program: ProgramConfig) -> tuple[slice, np.ndarray, np.ndarray]:
        usual = {op_type for op_type, count in self._op_types.items() if count >= _USUAL_SHARE * self._drawn}
        traits = [(op_type, trait) for op_type, own in traits_of(program) if op_type in usual for trait in own]
        numbers = [self._numbers.setdefault(trait, len(self._numbers)) % _MOST_TRAITS for trait in (None, *traits)]
        row = np.unique(numbers)
        return slice(None), row[:, None], row
