"""GPU workers that are started ahead of need, since a lost one takes some 10 s to replace."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait

from autoscan.workers.worker import Worker

#: More than a pool has pairs, so that no start waits for a thread.
_MOST_AT_ONCE = 1024


class Standby:
    """It has none until a worker is lost, and adds one for each loss that it was not ready for."""

    def __init__(self, make: Callable[[int], Worker]) -> None:
        """`make` is told how many it has made so far."""
        self._make, self._lock = make, threading.Lock()
        self._threads = ThreadPoolExecutor(_MOST_AT_ONCE, "autoscan-standby")
        #: Each with its start, the oldest first.
        self._queue: deque[tuple[Worker, Future[object]]] = deque()

    def exchange(self, lost: Worker, start: Callable[[Worker], object], most: int) -> Worker:
        """One that has run nothing but `start`. If that failed, the caller finds it cold and meets the error itself."""
        with self._lock:
            count, is_ready = len(self._queue), self._queue and self._queue[0][1].done()
            for worker in [lost] if is_ready or count >= most else [lost, self._make(count)]:
                self._queue.append((worker, self._threads.submit(start, worker)))
            oldest, started = self._queue.popleft()
        wait([started])
        return oldest

    def close(self) -> None:
        """Call it once the workers' launcher is closed, which ends their starts."""
        self._threads.shutdown()
        for worker, _ in self._queue:
            worker.close()
