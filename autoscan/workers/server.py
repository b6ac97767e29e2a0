"""The fork server: it makes workers, reaps them, and cleans up when the scan's process is gone."""

from __future__ import annotations

import ctypes
import gc
import os
import resource
import shutil
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from autoscan.workers import wire

_PR_SET_PDEATHSIG = 1


def serve(control_fd: int, scratch: str) -> NoReturn:
    control = socket.socket(fileno=control_fd)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    children: set[int] = set()
    try:
        wire.send(control, _preload(wire.receive(control)))
        while True:
            command, *arguments = wire.receive(control)
            if command == "fork":
                _, (channel_fd, log_fd), _, _ = socket.recv_fds(control, 1, 2)
                if (pid := os.fork()) == 0:
                    control.close()
                    _work(socket.socket(fileno=channel_fd), log_fd, *arguments)
                os.close(channel_fd)
                os.close(log_fd)
                children.add(pid)
                wire.send(control, pid)
            else:
                children.remove(arguments[0])
                wire.send(control, _reap(arguments[0]))
    except (EOFError, ConnectionError):
        pass  # The scan's process has closed its end, or was killed.
    finally:
        for pid in children:
            _reap(pid)
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)


def _preload(load: Callable[[], Any] | None) -> str | None:
    """Do once what every worker would otherwise do at its start. Returns what went wrong."""
    try:
        if load is not None:
            load()
    except Exception as error:
        traceback.print_exc()
        return f"{type(error).__name__}: {error}"
    gc.freeze()
    return None


def _reap(pid: int) -> int:
    """End a worker if it still runs, and return its exit code, negative for a signal."""
    os.kill(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _work(channel: socket.socket, log: int, folder: Path, environment: dict[str, str]) -> NoReturn:
    code = 1
    try:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        os.environ.update(environment)
        os.chdir(folder)
        os.dup2(log, 1)
        os.dup2(log, 2)
        with suppress(EOFError, ConnectionError):
            while True:
                wire.send(channel, _answer(channel))
        code = 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stderr.flush()
        os._exit(code)


def _answer(channel: socket.socket) -> tuple[bool, Any]:
    function, arguments = wire.receive(channel)
    try:
        return True, function(*arguments)
    except Exception:
        return False, traceback.format_exc()
