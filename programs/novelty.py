"""Drawing a program costs far less than checking it, so a timed scan checks the least familiar of several."""

from __future__ import annotations

import zlib
from collections import Counter, deque
from collections.abc import Hashable
from functools import cache

import numpy as np

from autoscan.program.config import ProgramConfig

from .traits import traits_of

#: A program has to beat this many before it, and one of many ops as many more as it costs more.
_RIVALS, _USUAL_OPS = 7, 8
#: An op that comes in fewer of the programs is a passer-by. All of it would be new, and so only its type counts.
_USUAL_SHARE = 0.2
_SLOTS = 1 << 16


class Novelty:
    """Among programs of one kind."""

    def __init__(self) -> None:
        #: How often each pair of traits has been checked, by a hash of the pair.
        self._checked = np.zeros(_SLOTS, np.uint16)
        self._rivals: deque[float] = deque(maxlen=8 * _RIVALS)
        self._op_types: Counter[str] = Counter()
        self._drawn = self._picked = 0
        #: How many different pairs that is.
        self.variety = 0

    def picks(self, program: ProgramConfig) -> bool:
        pairs = self._pairs_of(program)
        times = self._checked[pairs]
        score = float(np.mean((1.0 + times) ** -2))
        # The first few are all new, and a short scan should not wait for them.
        count = min(self._picked, _RIVALS * max(len(program.ops), _USUAL_OPS) // _USUAL_OPS)
        is_best = all(score >= rival for rival in list(self._rivals)[:count])
        self._rivals.appendleft(score)
        if is_best:
            self._checked[pairs] = np.minimum(times, 1000) + 1
            self._picked += 1
            self.variety += int(np.count_nonzero(times == 0))
        return is_best

    def _pairs_of(self, program: ProgramConfig) -> np.ndarray:
        self._drawn += 1
        self._op_types.update(set(program.op_types))
        keys = {
            _key(op_type, trait)
            for op_type, traits in traits_of(program)
            for trait in (traits if self._op_types[op_type] >= _USUAL_SHARE * self._drawn else [None])
        }
        row = np.fromiter(keys, np.uint64)
        return np.multiply.outer(row, row)[np.tri(len(row), dtype=bool)] >> np.uint64(24) & np.uint64(_SLOTS - 1)


@cache
def _key(op_type: str, trait: Hashable) -> int:
    """Python's own hash of a string differs from process to process."""
    return zlib.crc32(repr((op_type, trait)).encode())
