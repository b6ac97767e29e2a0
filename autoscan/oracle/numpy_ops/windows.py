"""The padding of ops that slide a window."""

from .arguments import Ints, Pairs
from .registry import require


def padding_pairs(algorithm: str, paddings: Ints | None, sizes: Ints, window: Ints, strides: Ints) -> Pairs:
    """The padding before and after each spatial axis."""
    require(algorithm in ("EXPLICIT", "VALID", "SAME"), f"a known padding algorithm, not {algorithm!r}")
    if algorithm == "SAME":
        totals = [max((-(-size // step) - 1) * step + k - size, 0) for size, k, step in zip(sizes, window, strides)]
        return [(total // 2, total - total // 2) for total in totals]
    if algorithm == "VALID" or paddings is None:
        return [(0, 0)] * len(sizes)
    require(min(paddings) >= 0, "no negative padding")
    if len(paddings) == len(sizes):
        return list(zip(paddings, paddings))
    require(len(paddings) == 2 * len(sizes), "one or two paddings an axis")
    return list(zip(paddings[::2], paddings[1::2]))
