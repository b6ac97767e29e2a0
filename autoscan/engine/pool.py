"""The workers of a scan, and the machine as they see it."""

from __future__ import annotations

import os
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

from autoscan import catalogue
from autoscan.engine.standby import Standby
from autoscan.paddle import wheel
from autoscan.paddle.build import fingerprint
from autoscan.program.config import ProgramConfig
from autoscan.targets.machine import Machine, probe_nvidia, probe_paddle
from autoscan.targets.registry import installed_targets, load_target
from autoscan.targets.tensorrt.native.driver import has_nvidia_libraries
from autoscan.workers.launcher import Launcher
from autoscan.workers.worker import Worker, call_patiently

T = TypeVar("T")

#: For starting up, which no case is to blame for.
START_TIMEOUT = 600
#: GPU workers start one after another in the driver, so more are started only for a check that has waited this long.
_PATIENCE = 15.0
#: About twice what a GPU worker takes of the card's memory and of the host's.
_GPU_BYTES, _HOST_BYTES = 2 << 30, 5 << 30
_MOST_GROWN = 14
_PAIRS_A_STANDBY = 3
#: A predictor is thousands of small allocations and a few large ones, which glibc would hand back each time.
_ALLOCATOR = (
    "glibc.malloc.tcache_count=2048:glibc.malloc.mxfast=0:glibc.malloc.hugetlb=1"
    f":glibc.malloc.mmap_threshold={32 << 20}:glibc.malloc.trim_threshold={128 << 20}"
)


class WorkerPair:
    """The workers of one check at a time. The reference runs on the CPU one, so its crashes cost no GPU start."""

    def __init__(self, pool: WorkerPool, cpu: Worker, make_gpu: Callable[[], Worker]) -> None:
        self._pool, self.cpu, self._make_gpu = pool, cpu, make_gpu
        #: The last few programs, for a failure that one of them may have caused.
        self.recent: deque[ProgramConfig] = deque(maxlen=5)
        #: The time of workers' starts that it has not had to wait for.
        self._seconds_spared = 0.0

    @cached_property
    def gpu(self) -> Worker:
        return self._make_gpu()

    def workers(self) -> list[Worker]:
        return [self.cpu, *filter(None, [vars(self).get("gpu")])]

    def clock(self) -> float:
        """Seconds, in which a worker's start counts when that worker is lost, and not while someone waits for it."""
        return time.monotonic() + self._seconds_spared - sum(w.warm_up_seconds for w in self.workers() if w.warmed)

    def worker_for(self, target: str) -> Worker:
        return self.gpu if load_target(target).uses_gpu(self._pool.machine) else self.cpu

    def gpu_or_standby(self, start: Callable[[Worker], object]) -> Worker:
        """Where the GPU worker has been warm and is gone, take one that is further on in its start."""
        if self.gpu.pid is None and self.gpu.warm_up_seconds:
            asked = time.monotonic()
            self.gpu = self._pool.standby.exchange(self.gpu, start, len(self._pool.pairs) // _PAIRS_A_STANDBY)
            self._seconds_spared += self.gpu.warm_up_seconds - (time.monotonic() - asked)
        return self.gpu

    def replace_workers(self, target: str) -> None:
        """Stop the reference's worker and the target's. The next call starts fresh ones."""
        for worker in {self.cpu, self.worker_for(target)}:
            worker.stop()
        self.recent.clear()


class WorkerPool:
    def __init__(
        self,
        size: int,
        memory_mib: int,
        first_number: int = 0,
        python: str | None = None,
        op_libraries: Sequence[Path] = (),
        grows: bool = False,
    ) -> None:
        """`first_number` spreads the pools of several processes over the GPUs. `python` is another interpreter."""
        self._memory_limit = memory_mib << 20
        self.op_libraries = tuple(map(str, op_libraries))
        self._cpu = Launcher(partial(_environment, on_gpu=False), partial(_preload, self.op_libraries), python)
        self._gpu = Launcher(
            partial(_environment, on_gpu=True), partial(wheel.add_op_libraries, self.op_libraries), python
        )
        self._cpu.start()
        self._first_number, self._grows, self._growing = first_number, grows, threading.Lock()
        self.pairs: list[WorkerPair] = []
        for _ in range(size):
            self._new_pair()
        #: How many pairs it may come to have, which is settled once the machine is known.
        self.size = size
        self._threads = ThreadPoolExecutor(size, "autoscan")
        # Last in, first out: a pair that is warm is used again before a cold one.
        self._idle: queue.LifoQueue[WorkerPair] = queue.LifoQueue()
        for pair in reversed(self.pairs):
            self._idle.put(pair)
        self.standby = Standby(lambda count: self._gpu_worker(first_number + len(self.pairs) + count))
        self._spares: list[Worker] = []
        self._idle_spares: queue.LifoQueue[Worker] = queue.LifoQueue()

    @cached_property
    def machine(self) -> Machine:
        loaded, gpus, gpu_bytes = self._call_once(self._gpu, probe_nvidia) if has_nvidia_libraries() else (None, (), 0)
        if self._grows and (room := _room_for_workers(gpu_bytes)) > self.size:
            self.size, self._threads = room, ThreadPoolExecutor(room, "autoscan")
        with self._idle_pair() as pair:
            return replace(call_patiently(pair.cpu, probe_paddle, timeout=START_TIMEOUT), trt_loaded=loaded, gpus=gpus)

    @cached_property
    def environment(self) -> dict[str, Any]:
        return self.machine.describe(name for target in installed_targets() for name in target.packages)

    @cached_property
    def build(self) -> str:
        """A digest of all that can change what a check does. It takes a fresh worker, and no pair."""
        packages = [name for target in installed_targets() for name in target.packages]
        folders = [Path(__file__).parents[1], *map(Path, catalogue.package().__path__)]
        return f"{self.machine} {self._call_once(self._cpu, fingerprint, folders, packages)}"

    def pair(self) -> AbstractContextManager[WorkerPair]:
        """The next free pair."""
        _ = self.machine  # Probing it takes a pair, so it must not wait until one is held.
        return self._idle_pair()

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        """Run a function of this process in a thread, of which there is one for each pair."""
        return self._threads.submit(function, *arguments)

    def call(self, function: Callable[..., T], *arguments: Any, timeout: float = START_TIMEOUT) -> T:
        """Run a module-level function in a CPU worker."""
        with self._idle_pair() as pair:
            return call_patiently(pair.cpu, function, *arguments, timeout=timeout)

    @contextmanager
    def spare_worker(self) -> Iterator[Worker]:
        """A CPU worker of no pair, for a user's own code, which must not change the process of a check."""
        try:
            worker = self._idle_spares.get_nowait()
        except queue.Empty:
            self._spares.append(worker := Worker(self._cpu, self._memory_limit))
        try:
            yield worker
            worker.recycle_if_grown()
        finally:
            self._idle_spares.put(worker)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._cpu.close()
        self._gpu.close()
        self._threads.shutdown()
        self.standby.close()
        for worker in (*self._spares, *(worker for pair in self.pairs for worker in pair.workers())):
            worker.close()

    @contextmanager
    def _idle_pair(self) -> Iterator[WorkerPair]:
        try:
            pair = self._idle.get(timeout=_PATIENCE if len(self.pairs) < self.size else None)
        except queue.Empty:
            with self._growing:
                added = len(self.pairs) < self.size and self._new_pair()
            pair = added or self._idle.get()
        try:
            yield pair
        finally:
            self._idle.put(pair)

    def _new_pair(self) -> WorkerPair:
        make_gpu = partial(self._gpu_worker, self._first_number + len(self.pairs))
        self.pairs.append(WorkerPair(self, Worker(self._cpu, self._memory_limit), make_gpu))
        return self.pairs[-1]

    def _gpu_worker(self, number: int) -> Worker:
        count = len(self.machine.gpus)
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
        devices = visible[:count] if visible[0] else [str(device) for device in range(count)]
        # A vendor's target may ask for this worker on a machine with no NVIDIA card.
        own_device = {"CUDA_VISIBLE_DEVICES": devices[number % count]} if count else {}
        return Worker(self._gpu, 2 * self._memory_limit, own_device)

    def _call_once(self, launcher: Launcher, function: Callable[..., T], *arguments: Any) -> T:
        worker = Worker(launcher, self._memory_limit)
        try:
            return call_patiently(worker, function, *arguments, timeout=START_TIMEOUT)
        finally:
            worker.stop()
            worker.close()


def _room_for_workers(gpu_bytes: int) -> int:
    host_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    return min(len(os.sched_getaffinity(0)), gpu_bytes // _GPU_BYTES, host_bytes // _HOST_BYTES, _MOST_GROWN)


def _environment(folder: Path, on_gpu: bool) -> dict[str, str]:
    variables = {} if on_gpu else {"CUDA_VISIBLE_DEVICES": "", "GLIBC_TUNABLES": _ALLOCATOR}
    for target in installed_targets():
        variables |= target.worker_environment(folder, on_gpu)
    return variables


def _preload(op_libraries: Sequence[str]) -> None:
    """First-use work, done once in the fork server for all its workers."""
    wheel.add_op_libraries(op_libraries)
    for target in installed_targets():
        target.preload()
    wheel.op_protos()
