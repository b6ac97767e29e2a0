"""Which traits make a check a waste of time."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

_REMEMBERED, _ROUNDS = 2048, 24
#: The checks are gone over again once their number has grown by this share.
_GROWTH = 0.05
#: How much blame a trait begins each fit with, and the most that it ends with: none is avoided altogether.
_FIRST_BLAME, _MOST_BLAME = 0.02, 0.9
#: Within a fit it may have more, or the rest of its blame would fall on its companions.
_ALL_BLAME = 0.999


class _Check(NamedTuple):
    traits: np.ndarray
    is_wasted: bool


class Waste:
    """Each trait wastes a check with a chance of its own (a noisy OR).

    So a trait that only keeps bad company is cleared, once another explains the checks that it was in.
    """

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._checks: deque[_Check] = deque(maxlen=_REMEMBERED)
        #: What is known of a trait from elsewhere. It counts as one check.
        self._hints: dict[int, float] = {}
        self._blame: dict[Hashable, float] = {}
        self._unfitted = 0

    def odds(self, traits: Iterable[Hashable], hints: Mapping[Hashable, float] = {}) -> float:
        """That a check with these traits is not wasted. Those of `hints` come with their blame elsewhere."""
        if self._unfitted >= max(_GROWTH * len(self._checks), 1):
            self._fit()
        odds, blame = 1.0, self._blame
        for trait in blame.keys() & traits:
            odds *= 1 - blame[trait]
        for trait, hint in hints.items():
            odds *= 1 - (blame.get(trait, 0) if trait in self._numbers else min(hint, _MOST_BLAME))
        return odds

    def observe(self, traits: Iterable[Hashable], is_wasted: bool, hints: Mapping[Hashable, float] = {}) -> None:
        numbers = self._numbers
        row = {numbers.setdefault(trait, len(numbers)) for trait in (None, *traits, *hints)}
        self._hints |= {numbers[trait]: hint for trait, hint in hints.items()}
        self._checks.append(_Check(np.array([*row], np.int32), is_wasted))
        self._unfitted += 1

    def _fit(self) -> None:
        """Expectation and maximisation: each wasted check is shared out among its traits by their blame."""
        count, self._unfitted = len(self._numbers), 0
        hints = np.zeros(count)
        hints[[*self._hints]] = [*self._hints.values()]
        blame = hints
        if wasted := [check.traits for check in self._checks if check.is_wasted]:
            traits, places = np.concatenate(wasted), np.repeat(np.arange(len(wasted)), [*map(len, wasted)])
            times = np.bincount(np.concatenate([check.traits for check in self._checks]), minlength=count) + 1
            blame = np.clip(hints, _FIRST_BLAME, _MOST_BLAME)
            for _ in range(_ROUNDS):
                chances = -np.expm1(np.bincount(places, np.log1p(-blame)[traits]))
                shares = np.bincount(traits, blame[traits] / chances[places], count)
                blame = np.minimum((shares + hints) / times, _ALL_BLAME)
        named = zip(self._numbers, np.minimum(blame, _MOST_BLAME).tolist())
        self._blame = {trait: own for trait, own in named if own > _FIRST_BLAME / 10}
