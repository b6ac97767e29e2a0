"""A worker's first use of a target, whose time is no check's."""

from __future__ import annotations

import time

from autoscan.engine.check import in_worker
from autoscan.engine.pool import START_TIMEOUT
from autoscan.errors import UsageError
from autoscan.targets.base import Target
from autoscan.workers.worker import Worker, WorkerLost, call_patiently


def warm_up(target: Target, worker: Worker) -> list[str]:
    """Gives what the target has to tell the user."""
    said: list[str] | UsageError
    for _ in range(2):  # The reference may have damaged this worker, so only a fresh one's death counts.
        try:
            started = time.monotonic()
            said = call_patiently(worker, in_worker.warm_up, target, timeout=START_TIMEOUT)
            worker.warm_up_seconds = time.monotonic() - started
            break
        except WorkerLost as lost:
            said = UsageError(f"target {target.name} does not start: {lost}. {lost.log.strip()[-400:]}")
    if isinstance(said, UsageError):
        raise said
    worker.warmed[target.name] = said
    return said
