"""Drawing a program costs far less than checking it, so a timed scan checks the most promising of several."""

from __future__ import annotations

import random
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np

from .traits import Traits

#: A program has to beat this many before it, and one of many ops as many more as it costs more.
_RIVALS, _USUAL_OPS = 7, 8
#: An op that comes in fewer of the programs is a passer-by. All of it would be new, so none of it counts.
_USUAL_SHARE = 0.2
_MOST_COUNTED = 100
#: Each trait starts with so many checks that were not wasted.
_TRUST = 3
#: A target that wastes all but this share of the checks, or less, gets fewer of them.
_SCARCE = 0.4


class Numbers:
    """Gives each trait a place in a table. Where there are too many, some share one."""

    def __init__(self, most: int) -> None:
        self._most, self.given = most, dict[Hashable, int]()

    def of(self, traits: Iterable[Hashable]) -> np.ndarray:
        """The first stands for any program."""
        return np.unique([self.given.setdefault(trait, len(self.given)) % self._most for trait in (None, *traits)])


class Waste:
    """Which traits make a check on a target a waste of time."""

    MOST_TRAITS = 1 << 13

    def __init__(self) -> None:
        self._numbers = Numbers(self.MOST_TRAITS)
        #: For each target and trait: the checks, and those of them that tested something.
        self._counts: defaultdict[str, np.ndarray] = defaultdict(lambda: np.zeros((self.MOST_TRAITS, 2), np.float32))

    def odds(self, traits: Traits, targets: Sequence[str]) -> np.ndarray:
        """For each target: 1, or less as far as the program's worst trait has done worse than any program."""
        row = self._row(traits)
        counts = np.array([self._counts[target][row] for target in targets]) + _TRUST
        rates = counts[..., 1] / counts[..., 0]
        return (rates.min(1) / rates[:, 0]) ** 2 * np.minimum(rates[:, 0] / _SCARCE, 1) ** 2

    def observe(self, traits: Traits, was_tested: Mapping[str, bool]) -> None:
        row = self._row(traits)
        for target, is_tested in was_tested.items():
            self._counts[target][row] += 1, is_tested

    def _row(self, traits: Traits) -> np.ndarray:
        return self._numbers.of(trait for _, own in traits for trait in own)


class Novelty:
    """Among programs of one kind: one promises much on a target that has seldom tested its pairs of traits."""

    MOST_TRAITS = 256

    def __init__(self) -> None:
        self._numbers = Numbers(self.MOST_TRAITS)
        self._tested: defaultdict[str, np.ndarray] = defaultdict(lambda: np.zeros([self.MOST_TRAITS] * 2, np.uint8))
        self._op_types: Counter[str] = Counter()
        #: The promise of the last programs on each target, newest first.
        self._rivals: deque[Mapping[str, float]] = deque(maxlen=8 * _RIVALS)
        self._chance = random.Random(0)
        #: The target that the next program is picked for.
        self._focus: str | None = None
        self._drawn = self._picked = 0

    @property
    def variety(self) -> int:
        """How many traits the programs have had."""
        return len(self._numbers.given)

    def targets_for(self, traits: Traits, targets: Sequence[str], odds: np.ndarray) -> list[str]:
        """Those to check a program on, each as often as its odds say. None, unless it beats its rivals."""
        self._drawn += 1
        self._op_types.update({op_type for op_type, _ in traits})
        pairs = self._pairs_of(traits)
        promise = {name: odd * np.mean((1.0 + self._tested[name][pairs]) ** -2) for name, odd in zip(targets, odds)}
        if self._focus not in promise:
            self._focus = self._chance.choices(targets, odds.tolist())[0]
        # The first few are all new, and a short scan should not wait for them.
        count = min(self._picked, _RIVALS * max(len(traits), _USUAL_OPS) // _USUAL_OPS)
        is_best = all(promise[self._focus] >= rival.get(self._focus, 0) for rival in list(self._rivals)[:count])
        self._rivals.appendleft(promise)
        if not is_best:
            return []
        focus, self._focus, bar = self._focus, None, self._chance.random() * odds.max()
        self._picked += 1
        return [target for target, odd in zip(targets, odds) if odd >= bar or target == focus]

    def observe(self, traits: Traits, was_tested: Mapping[str, bool]) -> None:
        pairs = self._pairs_of(traits)
        for table in (self._tested[target] for target, is_tested in was_tested.items() if is_tested):
            table[pairs] = np.minimum(table[pairs], _MOST_COUNTED) + 1

    def _pairs_of(self, traits: Traits) -> tuple[np.ndarray, np.ndarray]:
        usual = (own for op_type, own in traits if self._op_types[op_type] >= _USUAL_SHARE * self._drawn)
        row = self._numbers.of(trait for own in usual for trait in own)
        return row[:, None], row
