"""Ctrl-C, SIGTERM and SIGHUP end a scan early, and never cost it its results."""

from __future__ import annotations

import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
#: For this long after an interrupt, the scan is left to wind up.
_WINDING_UP = 5.0


class _Handler:
    def __init__(self) -> None:
        self.raised, self.is_held, self._last = 0, False, -math.inf

    def __call__(self, *_: object) -> None:
        if not self.is_held and time.monotonic() > self._last + _WINDING_UP:
            self.raised, self._last = self.raised + 1, time.monotonic()
            raise KeyboardInterrupt


@contextmanager
def _handling() -> Iterator[_Handler]:
    """A signal that is ignored, as under nohup, or that has a handler of someone else's, stays as it is."""
    before = {number: signal.getsignal(number) for number in _SIGNALS if _is_main_thread()}
    handler = next((outer for outer in before.values() if isinstance(outer, _Handler)), _Handler())
    taken = {number: old for number, old in before.items() if old in (signal.SIG_DFL, signal.default_int_handler)}
    for number in taken:
        signal.signal(number, handler)
    try:
        yield handler
    finally:
        # A scan that was dropped half-way ends whenever it is collected, when another handler may be in place.
        for number, old in taken.items():
            if _is_main_thread() and signal.getsignal(number) is handler:
                signal.signal(number, old)


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@contextmanager
def signals_as_interrupts() -> Iterator[Callable[[], None]]:
    """Gives a function that raises KeyboardInterrupt again if a signal has raised one since.

    Python discards one that lands in a finaliser or in a collector's callback, and Hypothesis has such a callback.
    """

    def raise_if_lost() -> None:
        if handler.raised > earlier:
            raise KeyboardInterrupt

    def report_others(discarded: sys.UnraisableHookArgs) -> None:
        """The interrupt is raised again, so its traceback would only alarm."""
        if not (handler.raised > earlier and discarded.exc_type is KeyboardInterrupt):
            report(discarded)

    with _handling() as handler:
        earlier = handler.raised
        report, sys.unraisablehook = sys.unraisablehook, report_others
        try:
            yield raise_if_lost
        finally:
            if sys.unraisablehook is report_others:
                sys.unraisablehook = report


@contextmanager
def uninterrupted() -> Iterator[None]:
    """For writing the results. The scan is over by then, so a signal has nothing left to stop."""
    with _handling() as handler:
        was_held, handler.is_held = handler.is_held, True
        try:
            yield
        finally:
            handler.is_held = was_held
