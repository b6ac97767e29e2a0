"""A process of its own for a library that aborts to say no, since a worker costs far more to replace."""

from __future__ import annotations

import ctypes
import os
import resource
import signal
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from autoscan.workers.worker import WorkerLost, death

T = TypeVar("T")
_PR_SET_PDEATHSIG = 1
#: How far it may grow, since the scan watches only the worker's memory.
_ROOM = 8 << 30


class Child:
    """Forked on first use and after each death. It prints to its parent's log, and ends with its parent."""

    def __init__(self) -> None:
        self._pid: int | None = None
        self._channel: Connection

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Raises what the function raised, or `WorkerLost`. A kill from outside costs only a second try."""
        try:
            return self._call(function, arguments)
        except WorkerLost as lost:
            if not lost.from_outside:
                raise
        return self._call(function, arguments)

    def close(self) -> None:
        """End the process, with all that it holds."""
        if self._pid is not None:
            self._channel.close()
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)
            self._pid = None

    def _call(self, function: Callable[..., T], arguments: tuple[Any, ...]) -> T:
        if self._pid is None:
            self._channel, theirs = Pipe()
            self._pid = os.fork()
            if self._pid == 0:
                self._channel.close()
                _serve(theirs)
            theirs.close()
        try:
            self._channel.send((function, arguments))
            result, error = self._channel.recv()
        except (EOFError, ConnectionError):
            pid, self._pid = self._pid, None
            self._channel.close()
            raise death(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])) from None
        if error is not None:
            raise error
        return result


def _serve(channel: Connection) -> NoReturn:
    try:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        # Paddle's handler would bury the library's last words under a stack.
        signal.signal(signal.SIGABRT, signal.SIG_DFL)
        _limit_growth()
        while True:
            function, arguments = channel.recv()
            answer: tuple[Any, BaseException | None]
            try:
                answer = function(*arguments), None
            except (Exception, SystemExit) as error:
                answer = None, error
            sys.stdout.flush()
            channel.send(answer)
    finally:
        os._exit(1)


def _limit_growth() -> None:
    limit = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + _ROOM
    soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    if soft == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_AS, (limit, hard))
