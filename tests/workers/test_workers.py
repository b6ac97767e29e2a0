import ctypes
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from autoscan.workers.launcher import Launcher
from autoscan.workers.worker import CallFailed, Worker, WorkerLost

LIMIT = 400 << 20


@pytest.fixture
def worker():
    launcher = Launcher(lambda folder: {})
    worker = Worker(launcher, LIMIT)
    yield worker
    launcher.close()
    worker.close()


def lost(worker, function, *arguments, timeout=30):
    with pytest.raises(WorkerLost) as caught:
        worker.call(function, *arguments, timeout=timeout)
    return caught.value


def is_running(pid):
    stat = Path(f"/proc/{pid}/stat")
    try:
        return stat.read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def eventually(condition):
    for _ in range(600):
        if condition():
            return True
        time.sleep(0.05)
    return False


def test_a_worker_persists_and_survives_an_exception(worker):
    pid = worker.call(os.getpid, timeout=30)
    with pytest.raises(CallFailed, match="ValueError"):
        worker.call(int, "x", timeout=30)
    assert worker.call(os.getpid, timeout=30) == pid != os.getpid()


@pytest.mark.parametrize(
    ("call", "cause"), [((ctypes.string_at, 0), "SIGSEGV"), ((os.abort,), "SIGABRT"), ((os._exit, 3), "exit 3")]
)
def test_a_death_is_named_and_the_worker_replaced(worker, call, cause):
    death = lost(worker, *call)
    assert (death.kind, death.cause, death.from_outside) == ("crash", cause, False)
    assert worker.call(abs, -1, timeout=30) == 1


def test_a_hang_ends_the_process(worker):
    pid = worker.call(os.getpid, timeout=30)
    assert lost(worker, time.sleep, 600, timeout=0.2).kind == "timeout"
    assert not is_running(pid)


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGSTOP])
def test_someone_elses_signal_is_not_the_programs_fault(worker, sent):
    os.kill(worker.call(os.getpid, timeout=30), sent)
    assert lost(worker, len, bytes(1 << 22), timeout=0.5).from_outside


def test_a_huge_allocation_costs_one_call(worker):
    assert lost(worker, exec, f"import time; held = b'x' * {LIMIT}; time.sleep(600)").cause == "memory"
    assert worker.call(abs, -1, timeout=30) == 1


def test_a_leaking_worker_is_recycled_between_calls(worker):
    pid = worker.call(os.getpid, timeout=30)
    worker.recycle_if_grown()
    assert worker.pid == pid
    worker.call(exec, f"import sys; sys.leak = b'x' * {LIMIT // 3}", timeout=30)
    worker.recycle_if_grown()
    assert worker.call(os.getpid, timeout=30) != pid


def test_arrays_of_every_size_travel_whole_and_outlast_the_next_call(worker):
    # In the pickle, on the shelf, too large for what is left of it, and on it again.
    sent = [np.arange(size, dtype="int32") + size for size in (10, 5 << 20, 4 << 20, 1 << 14)]
    back = worker.call(list, sent, timeout=30)
    worker.call(list, [-array for array in sent], timeout=30)
    assert all(np.array_equal(*pair) for pair in zip(sent, back, strict=True))


def test_large_arrays_travel_under_a_limit_on_the_size_of_files(worker):
    limits, sent = resource.getrlimit(resource.RLIMIT_FSIZE), np.arange(1 << 18)
    resource.setrlimit(resource.RLIMIT_FSIZE, (24 << 20, limits[1]))
    try:
        assert np.array_equal(worker.call(np.negative, sent, timeout=30), -sent)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_the_log_holds_the_last_call_only(worker):
    worker.call(os.write, 2, b"first", timeout=30)
    worker.call(os.write, 1, b"second", timeout=30)
    assert worker.log() == "second"


def test_no_worker_and_no_file_outlives_a_killed_parent(tmp_path):
    script = """
import os, time
from autoscan.workers.launcher import Launcher
from autoscan.workers.worker import Worker
worker = Worker(Launcher(lambda folder: {}), 1 << 30)
print(worker.call(os.getpid, timeout=30), worker.call(os.getppid, timeout=30), flush=True)
worker.call(time.sleep, 600, timeout=600)
"""
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, env=environment) as parent:
        pids = [int(pid) for pid in parent.stdout.readline().split()]
        assert len(pids) == 2 and all(map(is_running, pids)) and list(tmp_path.iterdir())
        parent.kill()
    assert eventually(lambda: not any(map(is_running, pids)) and not list(tmp_path.iterdir()))


def test_a_dead_workers_last_words_do_not_condemn_the_next(worker):
    lost(worker, exec, "import os; os.write(2, b'FatalError: the end'); os.abort()")
    assert worker.call(abs, SlowToArrive(), timeout=30) == 0


class SlowToArrive:
    """Unpickling it takes a while, as importing a back end does."""

    def __reduce__(self):
        return eval, ("__import__('time').sleep(2.5) or 0",)
