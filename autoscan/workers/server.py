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

from autoscan.workers.wire import Wire

_PR_SET_PDEATHSIG = 1


def serve(control_fd: int, scratch: str) -> NoReturn:
    control = Wire(socket.socket(fileno=control_fd))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    children: set[int] = set()
    try:
        control.send(_preload(control.receive()))
        while True:
            command, *arguments = control.receive()
            if command == "fork":
                _, files, _, _ = socket.recv_fds(control.channel, 1, 3)
                if (pid := os.fork()) == 0:
                    control.close()
                    _work(files, *arguments)
                for file in files:
                    os.close(file)
                children.add(pid)
                control.send(pid)
            else:
                children.remove(arguments[0])
                control.send(_reap(arguments[0]))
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


def _work(files: list[int], folder: Path, environment: dict[str, str]) -> NoReturn:
    code = 1
    try:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        channel, shelf, log = files
        wire = Wire(socket.socket(fileno=channel), shelf)
        os.environ.update(environment)
        os.chdir(folder)
        os.dup2(log, 1)
        os.dup2(log, 2)
        with suppress(EOFError, ConnectionError):
            while True:
                wire.send(_answer(*wire.receive()))
        code = 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stderr.flush()
        os._exit(code)


def _answer(function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[bool, Any]:
    try:
        return True, function(*arguments)
    except Exception:
        return False, traceback.format_exc()
