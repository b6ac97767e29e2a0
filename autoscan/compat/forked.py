"""Running a tester's own code in a copy of its process, where it has all its state and may crash."""

from __future__ import annotations

import faulthandler
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, NoReturn, TypeVar
from unittest import SkipTest

from autoscan.errors import UsageError, describe_error

T = TypeVar("T")


def made_in_fork(make: Callable[[], Iterable[T]], timeout: float, doing: str) -> Iterator[T]:
    """What `make` yields there, each within the time-out. A skip stays one, and all else is the tester's error."""
    receiver, sender = Pipe(duplex=False)
    sys.stdout.flush()
    sys.stderr.flush()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # The other threads only wait for workers.
        pid = os.fork()
    if pid == 0:
        receiver.close()
        _serve(make, timeout, sender)
    sender.close()
    try:
        while (item := receiver.recv()) is not None:
            if isinstance(item, Exception):
                raise item
            yield item
        return
    except EOFError:
        pass
    finally:
        receiver.close()
        os.kill(pid, signal.SIGKILL)  # One that is already dying keeps its own status.
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    if status == -signal.SIGALRM:
        raise UsageError(f"it hung while {doing}: nothing came within {timeout:g} s. See --autoscan-build-timeout.")
    cause = signal.Signals(-status).name if status < 0 else f"status {status}"
    raise UsageError(f"its process died with {cause} while {doing}")


def _serve(make: Callable[[], Iterable[Any]], timeout: float, sender: Connection) -> NoReturn:
    last: Exception | None = None
    try:
        faulthandler.disable()
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, timeout)
        try:
            for item in make():
                signal.setitimer(signal.ITIMER_REAL, 0)  # The receiver may be busy.
                sender.send(item)
                signal.setitimer(signal.ITIMER_REAL, timeout)
        except BaseException as error:  # pytest's own skips and failures are no Exception.
            is_skip = isinstance(error, SkipTest) or type(error).__name__ == "Skipped"
            last = SkipTest(str(error)) if is_skip else UsageError(describe_error(error))  # type: ignore[arg-type]
        signal.setitimer(signal.ITIMER_REAL, 0)
        sys.stdout.flush()
        sys.stderr.flush()
        sender.send(last)
    finally:
        os._exit(1)
