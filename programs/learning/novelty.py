"""A program promises much on a target that has seldom tested its pairs of traits."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

import numpy as np

#: A check that tested nothing counts a little, or a form that a target refuses would stay new for good.
_TESTED, _WASTED, _MOST_COUNTED = 4, 1, 250
_WORTH = (1 + np.arange(256) / _TESTED) ** -2


class Numbers:
    """Gives each trait a place in a table. Where there are too many, some share one."""

    def __init__(self, most: int) -> None:
        self._most, self.given = most, dict[Hashable, int]()

    def of(self, traits: Iterable[Hashable]) -> np.ndarray:
        """The first stands for any program."""
        given, most = self.given, self._most
        return np.array([*{given.setdefault(trait, len(given)) % most for trait in (None, *traits)}])


class Novelty:
    """Of one kind of program on one target."""

    MOST_TRAITS = 256

    def __init__(self) -> None:
        self._counts = np.zeros([self.MOST_TRAITS] * 2, np.uint8)

    def of(self, row: np.ndarray) -> float:
        """`row` has the numbers of a program's traits."""
        return float(_WORTH[self._counts[row][:, row]].mean())

    def observe(self, row: np.ndarray, was_tested: bool) -> None:
        pairs = row[:, None], row
        self._counts[pairs] = np.minimum(self._counts[pairs], _MOST_COUNTED) + (_TESTED if was_tested else _WASTED)
