"""Python discards a KeyboardInterrupt that lands in a finaliser or a collector's callback, as Hypothesis has one."""

from __future__ import annotations

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def remembering_interrupts() -> Iterator[Callable[[], None]]:
    """Gives a function that raises KeyboardInterrupt again if a signal has raised one before."""
    arrived: list[int] = []

    def interrupt(number: int, _: object) -> None:
        arrived.append(number)
        raise KeyboardInterrupt

    def raise_if_lost() -> None:
        if arrived:
            raise KeyboardInterrupt

    def report_others(discarded: sys.UnraisableHookArgs) -> None:
        """The interrupt is raised again, so its traceback would only alarm."""
        if not (arrived and discarded.exc_type is KeyboardInterrupt):
            report(discarded)

    report, sys.unraisablehook = sys.unraisablehook, report_others
    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    watched = [number for number in signals if signal.getsignal(number) is signal.default_int_handler]
    for number in watched:
        signal.signal(number, interrupt)
    try:
        yield raise_if_lost
    finally:
        # A scan that was dropped half-way ends whenever it is collected, when another handler may be in place.
        if sys.unraisablehook is report_others:
            sys.unraisablehook = report
        for number in watched if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) is interrupt:
                signal.signal(number, signal.default_int_handler)
