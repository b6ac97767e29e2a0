"""The weights of a Layer come from Paddle's global generator, which so has to follow the scan's seed."""

from __future__ import annotations

import sys
import zlib
from collections.abc import Hashable


def has_paddle() -> bool:
    """Whether a tester has imported it. This process never does so itself."""
    return hasattr(sys.modules.get("paddle"), "seed")


def seed_paddle(*parts: Hashable) -> None:
    if has_paddle():
        sys.modules["paddle"].seed(zlib.crc32(repr(parts).encode()) >> 1)
