"""What scans in one process share: the workers, the machine and the findings so far."""

from __future__ import annotations

import os
import queue
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from autoscan.engine.diagnosis import Finding
from autoscan.engine.settings import Settings
from autoscan.errors import UsageError
from autoscan.files import require_writable
from autoscan.program.config import ProgramConfig
from autoscan.targets import reference
from autoscan.targets.base import Target
from autoscan.targets.machine import (
    Machine,
    has_nvidia_libraries,
    probe_gpus,
    probe_paddle,
    probe_tensorrt,
    require_one_paddle,
)
from autoscan.targets.paddle.planner import TELLER_LOG
from autoscan.targets.registry import choose_targets, load_target
from autoscan.tester.versions import Versions
from autoscan.workers.launcher import Launcher
from autoscan.workers.worker import Worker, WorkerLost

T = TypeVar("T")
#: For starting up, which no case is to blame for.
START_TIMEOUT = 600
_CPU_ENVIRONMENT = {
    "CUDA_VISIBLE_DEVICES": "",
    # The teller's reasons, and the proof that a oneDNN kernel ran, exist only in the log.
    "GLOG_vmodule": TELLER_LOG,
    "ONEDNN_VERBOSE": "1",
    # A predictor is thousands of small allocations and a few large ones, which glibc would hand back each time.
    "GLIBC_TUNABLES": "glibc.malloc.tcache_count=2048:glibc.malloc.mxfast=0:glibc.malloc.hugetlb=1"
    f":glibc.malloc.mmap_threshold={32 << 20}:glibc.malloc.trim_threshold={128 << 20}",
}
_GPU_ENVIRONMENT = {
    # TF32 would cost FP32 three digits, and Paddle has no switch for it.
    "NVIDIA_TF32_OVERRIDE": "0",
    # Keeping the builder alive makes each engine after the first some twenty times faster to build.
    "FLAGS_trt_ibuilder_cache": "1",
    "CUDA_MODULE_LOADING": "LAZY",
}


class Lane:
    """The workers of one check at a time. The reference runs on the CPU one, so its crashes cost no GPU start."""

    def __init__(self, cpu: Worker, make_gpu: Callable[[], Worker]) -> None:
        self.cpu, self._make_gpu = cpu, make_gpu
        #: The last few programs, for a failure that one of them may have caused.
        self.recent: deque[ProgramConfig] = deque(maxlen=5)

    def workers(self) -> list[Worker]:
        return [self.cpu, self.gpu] if "gpu" in vars(self) else [self.cpu]

    @cached_property
    def gpu(self) -> Worker:
        return self._make_gpu()


class Session:
    def __init__(self, settings: Settings, first_lane: int = 0) -> None:
        """`first_lane` spreads the sessions of several processes over the GPUs."""
        for name in settings.target:
            load_target(name)
        require_one_paddle()
        require_writable(settings.out, "findings")
        for path in filter(None, (settings.report, settings.html)):
            require_writable(path.parent, "the report")
            if path.is_dir():
                raise UsageError(f"cannot write the report to {path}: it is a folder. Name a file.")
        self.reset(settings)
        self._cpu = Launcher(_CPU_ENVIRONMENT, reference.preload)
        self._gpu = Launcher(_GPU_ENVIRONMENT)
        self._cpu.start()
        self._pool = ThreadPoolExecutor(settings.workers, "autoscan")
        self.lanes = [self._make_lane(first_lane + number) for number in range(settings.workers)]
        # Last in, first out: a lane that is warm is used again before a cold one.
        self._idle: queue.LifoQueue[Lane] = queue.LifoQueue()
        for lane in reversed(self.lanes):
            self._idle.put(lane)

    def reset(self, settings: Settings) -> None:
        """Start over under other settings, keeping the workers that there are."""
        self.settings = settings
        self.findings: dict[str, Finding] = {}
        #: The identities of the failures that a fresh worker has repeated.
        self.confirmed: set[str] = set()
        #: (tester, known fault) for each that has cost a worker.
        self.known_crashes: set[tuple[str, str]] = set()
        vars(self).pop("_chosen", None)

    @cached_property
    def machine(self) -> Machine:
        loaded, gpus = self._probe_nvidia()
        return replace(self.call(probe_paddle), trt_loaded=loaded, gpus=gpus)

    @cached_property
    def versions(self) -> Versions:
        machine = self.machine
        return Versions(machine.paddle, machine.trt_compiled, machine.trt_loaded, self.environment["onnxruntime"])

    @cached_property
    def environment(self) -> dict[str, Any]:
        return self.machine.describe()

    @cached_property
    def _chosen(self) -> tuple[list[Target], str | None]:
        return choose_targets(self.settings.target, self.machine)

    def targets_for(self, wanted: Sequence[str] | None = None) -> list[Target]:
        """The scan's targets, narrowed to those that a tester is for. With none named, it gets its own."""
        if wanted is None:
            return self._chosen[0]
        own = [load_target(name) for name in wanted]
        chosen = [target for target in self._chosen[0] if target in own]
        return chosen if chosen or self.settings.target else [t for t in own if t.missing(self.machine) is None]

    def notices(self) -> list[str]:
        """The fallback from TensorRT is mentioned only if some source has asked for the default targets."""
        fallback = self._chosen[1] if "_chosen" in vars(self) else None
        return [text for text in (self.machine.trt_mismatch, fallback) if text]

    @contextmanager
    def lane(self) -> Iterator[Lane]:
        lane = self._idle.get()
        try:
            yield lane
        finally:
            self._idle.put(lane)

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        return self._pool.submit(function, *arguments)

    def call(self, function: Callable[..., T], *arguments: Any, timeout: float = START_TIMEOUT) -> T:
        """Run a module-level function in a CPU worker."""
        with self.lane() as lane:
            return call_patiently(lane.cpu, function, *arguments, timeout=timeout)

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._cpu.close()
        self._gpu.close()
        self._pool.shutdown()
        for lane in self.lanes:
            for worker in lane.workers():
                worker.close()

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _make_lane(self, number: int) -> Lane:
        limit = self.settings.memory_limit << 20

        def make_gpu() -> Worker:
            count = len(self.machine.gpus)
            visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
            devices = visible[:count] if visible[0] else [str(device) for device in range(count)]
            # A vendor's target may ask for this worker on a machine with no NVIDIA card.
            return Worker(self._gpu, 2 * limit, {"CUDA_VISIBLE_DEVICES": devices[number % count]} if count else {})

        return Lane(Worker(self._cpu, limit), make_gpu)

    def _probe_nvidia(self) -> tuple[str | None, tuple[str, ...]]:
        if not has_nvidia_libraries():
            return None, ()
        worker = Worker(self._gpu, self.settings.memory_limit << 20)
        try:
            loaded = call_patiently(worker, probe_tensorrt, timeout=START_TIMEOUT)
            return loaded, call_patiently(worker, probe_gpus, timeout=START_TIMEOUT)
        finally:
            worker.stop()
            worker.close()


def call_patiently(worker: Worker, function: Callable[..., T], *arguments: Any, timeout: float) -> T:
    """Call again when someone else killed or stopped the worker."""
    for _ in range(4):
        try:
            return worker.call(function, *arguments, timeout=timeout)
        except WorkerLost as lost:
            if not lost.from_outside:
                raise
    return worker.call(function, *arguments, timeout=timeout)
