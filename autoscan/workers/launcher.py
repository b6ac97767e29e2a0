"""The scan's handle on a fork server."""

from __future__ import annotations

import os
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import packaging

from autoscan.errors import UsageError
from autoscan.workers.wire import Wire, new_shelf

_BOOT = """import sys
sys.path[:] = sys.argv[4:] + [entry for entry in sys.path if entry and sys.argv[3]]
from autoscan.workers.server import serve
serve(int(sys.argv[1]), sys.argv[2])"""
#: Workers are many, so each keeps to one thread.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
#: Where a check asks for more, those that wait do not spin.
_IDLE_THREADS = {"OMP_WAIT_POLICY": "passive", "KMP_BLOCKTIME": "0"}


class Closed(Exception):
    """The scan is ending, and its workers with it."""


class Launcher:
    """Forks workers from a server that has run `preload`. A server that touched CUDA cannot fork usefully."""

    def __init__(
        self,
        environment: Callable[[Path], Mapping[str, str]],
        preload: Callable[[], Any] | None = None,
        python: str | None = None,
    ) -> None:
        """`environment` gives the server's variables. It may put files into the folder that it is handed.

        Another interpreter, `python`, keeps its own packages and borrows only autoscan.
        """
        self._environment, self._preload, self._python = environment, preload, python
        self._lock = threading.Lock()
        self._server: subprocess.Popen | None = None
        self._ready = self.closed = False

    def start(self) -> None:
        """Let the server load while the caller does something else."""
        try:
            self._scratch = Path(tempfile.mkdtemp(prefix="autoscan-"))
            import_path = _borrowed_path(self._scratch) if self._python else _import_path()
            wanted = self._environment(self._scratch)
        except OSError as error:
            raise UsageError(f"cannot make a temporary folder: {error}. Free some space or set TMPDIR.") from None
        environment = {
            **os.environ,
            **_ONE_THREAD,
            **_IDLE_THREADS,
            **wanted,
            "TMPDIR": str(self._scratch),
        }
        for name in ("PYTHONPATH", "PYTHONHOME") if self._python else ():  # They would hand it this build.
            environment.pop(name, None)
        ours, theirs = socket.socketpair()
        self._control = Wire(ours)
        arguments = [str(theirs.fileno()), str(self._scratch), self._python or "", *import_path]
        with theirs, (self._scratch / "log").open("wb") as log:
            self._server = subprocess.Popen(
                [self._python or sys.executable, "-c", _BOOT, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self._scratch,
                env=environment,
                pass_fds=[theirs.fileno()],
                # Ctrl-C is for the scan, which then ends its workers in order.
                start_new_session=True,
            )
        self._control.send(self._preload)

    def fork(self, environment: Mapping[str, str], log: int) -> tuple[int, Wire, Path]:
        """A new worker that prints to `log`: its process id, the wire to it, and its own folder."""
        with self._lock:
            if self.closed:
                raise Closed
            if self._server is None:
                self.start()
            try:
                if not self._ready and (error := self._control.receive()):
                    raise UsageError(f"Paddle does not load: {error}. Reinstall it in a clean environment.")
                self._ready = True
                folder = Path(tempfile.mkdtemp(dir=self._scratch))
                ours, theirs = socket.socketpair()
                with theirs, open(new_shelf(), "rb", buffering=0) as shelf:
                    wire = Wire(ours, shelf.fileno())
                    self._control.send(("fork", folder, dict(environment)))
                    socket.send_fds(self._control.channel, [b"."], [theirs.fileno(), shelf.fileno(), log])
                return self._control.receive(), wire, folder
            except (EOFError, OSError) as cause:
                raise self._lost(cause) from None

    def reap(self, pid: int) -> int:
        """End a worker and return its exit code."""
        with self._lock:
            try:
                self._control.send(("reap", pid))
                return self._control.receive()
            except (EOFError, OSError) as cause:
                raise self._lost(cause) from None

    def close(self) -> None:
        self.closed = True
        if self._server is not None:
            with suppress(OSError):
                self._control.channel.shutdown(socket.SHUT_RDWR)
            with suppress(subprocess.TimeoutExpired):
                self._server.wait(10)
            self._control.close()

    def _lost(self, cause: Exception) -> Exception:
        if self.closed:
            return Closed()
        log = self._scratch / "log"
        said = log.read_text(errors="replace").strip()[-500:] if log.exists() else ""
        return UsageError(f"cannot start a worker ({cause or 'the process that makes them is gone'}). {said}".strip())


def _import_path() -> list[str]:
    """Ours without the current folder, where a checkout of Paddle or of autoscan would hide the real one."""
    home = Path(__file__).parents[2]
    entries = [Path(entry).absolute() for entry in sys.path if entry]
    return [str(entry) for entry in entries if entry != Path.cwd() or entry == home] + [str(home)]


def _borrowed_path(scratch: Path) -> list[str]:
    """A folder with autoscan alone, and the one library beside NumPy that its workers import."""
    (folder := scratch / "borrowed").mkdir()
    for package in (Path(__file__).parents[1], Path(packaging.__file__).parent):
        (folder / package.name).symlink_to(package)
    return [str(folder)]
