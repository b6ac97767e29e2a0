"""One worker process, replaced whenever it dies, hangs or grows too large."""

from __future__ import annotations

import ctypes
import fcntl
import mmap
import os
import re
import shutil
import signal
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from autoscan.oracle.failure import DAMAGED_HEAP
from autoscan.workers.launcher import Closed, Launcher
from autoscan.workers.wire import Wire

T = TypeVar("T")
_POLL_MICROSECONDS = 50_000
#: Unlike os.ftruncate it keeps the GIL, which the thread that draws would hand back only after a while.
_truncate = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_long)(("ftruncate", ctypes.pythonapi))
LOG_TAIL = 32_000
#: A process that has printed one of these is past saving, but its signal handler can deadlock.
_LAST_WORDS = re.compile(f"^FatalError: |{DAMAGED_HEAP.pattern}", re.M)
_DYING_SECONDS, _DEADLOCKED_SECONDS = 2.0, 0.3
#: A worker that has grown by this share of its limit is replaced between two calls.
_RECYCLE_SHARE = 0.25


class WorkerLost(Exception):
    """A call that the worker did not survive. `kind` is "crash" or "timeout"."""

    def __init__(self, kind: str, cause: str, message: str, from_outside: bool = False) -> None:
        super().__init__(message)
        self.kind, self.cause, self.log = kind, cause, ""
        #: Someone else killed or stopped it, so the program is not to blame.
        self.from_outside = from_outside


class CallFailed(Exception):
    """The function raised inside the worker. The message is its traceback."""


class Worker:
    def __init__(self, launcher: Launcher, memory_limit: int, environment: Mapping[str, str] | None = None) -> None:
        self._launcher, self._memory_limit, self._environment = launcher, memory_limit, environment or {}
        self.pid: int | None = None
        #: What has been warmed up in this process, and what it said, for the caller to keep. A new process starts cold.
        self.warmed: dict[str, list[str]] = {}
        #: How long the last warm-up took, and so what it costs to lose the process.
        self.warm_up_seconds = 0.0
        #: The caller's copy of what it has left in this process.
        self.kept: object = None
        self._wire: Wire
        self._folder: Path
        #: The process's statm file. It is read after every program, and opening it costs more than reading it.
        self._sizes: int | None = None
        self._settled_size: int | None = None
        # In memory: emptying a file on disk before each call would cost more than many a check.
        self._log = os.fdopen(os.memfd_create("autoscan-log"), "r+b", buffering=0)
        fcntl.fcntl(self._log, fcntl.F_SETFL, os.O_APPEND)

    def call(self, function: Callable[..., T], *arguments: Any, timeout: float) -> T:
        """Run a module-level function in the worker, starting one if need be."""
        _truncate(self._log.fileno(), 0)
        if self.pid is None:
            self.pid, self._wire, self._folder = self._launcher.fork(self._environment, self._log.fileno())
            self._wire.time_out_after(_POLL_MICROSECONDS)
        watch = self._watcher(timeout)
        try:
            self._wire.send((function, arguments), watch)
            returned, value = self._wire.receive(watch)
        except (EOFError, ConnectionError):
            log = self.log()
            lost = death(self.stop())
            lost.log = log
            raise lost from None
        except WorkerLost as lost:
            lost.log = self.log()
            self.stop()
            raise
        if not returned:
            raise CallFailed(value)
        return value

    def log(self) -> str:
        """The end of what the last call printed."""
        start = max(0, os.fstat(self._log.fileno()).st_size - LOG_TAIL)
        return os.pread(self._log.fileno(), LOG_TAIL, start).decode(errors="replace")

    def recycle_if_grown(self) -> None:
        if self.pid is not None:
            size = self._resident_size()
            self._settled_size = self._settled_size or size
            if size > min(self._settled_size + self._memory_limit * _RECYCLE_SHARE, self._memory_limit):
                self.stop()

    def stop(self) -> int:
        """End the process, if there is one, and return its exit code."""
        try:
            return 0 if self.pid is None else self._launcher.reap(self.pid)
        finally:
            self._release()

    def close(self) -> None:
        """Free what is left, once the process has ended."""
        self._release()
        self._log.close()

    def _release(self) -> None:
        if self.pid is not None:
            self._wire.close()
            shutil.rmtree(self._folder, ignore_errors=True)
        if self._sizes is not None:
            os.close(self._sizes)
        self.pid = self.kept = self._sizes = self._settled_size = None
        self.warmed.clear()

    def _watcher(self, timeout: float) -> Callable[[], None]:
        deadline, dying_since = time.monotonic() + timeout, None

        def watch() -> None:
            nonlocal dying_since
            now = time.monotonic()
            if self._launcher.closed:
                raise Closed
            if self._resident_size() > self._memory_limit:
                raise WorkerLost("crash", "memory", f"the process passed its limit of {self._memory_limit >> 20} MiB")
            if now > deadline:
                raise WorkerLost("timeout", "timeout", f"no answer within {timeout:g} s", self._is_stopped())
            if dying_since is None and _LAST_WORDS.search(self.log()):
                dying_since = now
            if dying_since is not None and now - dying_since > self._patience_with_dying():
                raise WorkerLost("crash", "SIGABRT", "the process reported a fatal error, then hung while dying")

        return watch

    def _patience_with_dying(self) -> float:
        try:
            return _DEADLOCKED_SECONDS if "futex" in Path(f"/proc/{self.pid}/wchan").read_text() else _DYING_SECONDS
        except OSError:
            return _DYING_SECONDS

    def _resident_size(self) -> int:
        try:
            if self._sizes is None:
                self._sizes = os.open(f"/proc/{self.pid}/statm", os.O_RDONLY)
            return int(os.pread(self._sizes, 128, 0).split()[1]) * mmap.PAGESIZE
        except OSError:
            return 0

    def _is_stopped(self) -> bool:
        try:
            return Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[:1] == ["T"]
        except OSError:
            return False


def death(code: int) -> WorkerLost:
    if code >= 0:
        return WorkerLost("crash", f"exit {code}", f"the process exited with status {code}")
    name = signal.Signals(-code).name
    from_outside = -code in (signal.SIGKILL, signal.SIGTERM)
    return WorkerLost("crash", name, f"the process was killed by {name} ({signal.strsignal(-code)})", from_outside)


def call_patiently(worker: Worker, function: Callable[..., T], *arguments: Any, timeout: float) -> T:
    """Call again when someone else killed or stopped the worker."""
    for _ in range(4):
        try:
            return worker.call(function, *arguments, timeout=timeout)
        except WorkerLost as lost:
            if not lost.from_outside:
                raise
    return worker.call(function, *arguments, timeout=timeout)
