"""A limit on the work of one calculation. It is counted and not timed, so every machine gives the same answer."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .registry import Undefined

#: About a second, counted in elements that NumPy reads or writes.
_LIMIT = 100_000_000
#: What one call of NumPy from a Python loop costs, in the same unit.
_CALL = 200
_left: ContextVar[float] = ContextVar("work_left", default=float("inf"))


@contextmanager
def limited() -> Iterator[None]:
    token = _left.set(_LIMIT)
    try:
        yield
    finally:
        _left.reset(token)


def spend(elements: float = 0, calls: float = 0) -> None:
    """Announce work before doing it. Needed where a definition loops, or makes much more than it was given."""
    _left.set(_left.get() - abs(elements) - _CALL * abs(calls))
    if not _left.get() >= 0:
        raise Undefined("the program is too large to calculate")
