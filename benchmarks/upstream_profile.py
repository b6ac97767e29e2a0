"""A pytest plugin that says where the processor's time goes. `against_upstream.py --profile` loads it."""

import time
from collections import Counter
from pathlib import Path

import pytest
from costs import CLOCKS, STOPWATCH
from hypothesis.internal.conjecture.engine import ConjectureRunner

from autoscan.workers.worker import Worker

spent, clocks_of, call, draw = Counter(), {}, Worker.call, ConjectureRunner.run
workers = set()


def call_with_stopwatch(worker, *arguments, timeout):
    if worker.pid is None:
        workers.add(worker)
        call(worker, exec, STOPWATCH, {}, timeout=timeout)
    return call(worker, *arguments, timeout=timeout)


def timed_draws(runner):
    started = time.thread_time()
    try:
        return draw(runner)
    finally:
        spent["the testers' own draws and data, with Hypothesis"] += time.thread_time() - started


Worker.call, ConjectureRunner.run = call_with_stopwatch, timed_draws


def pytest_collection_finish():
    spent["starting pytest, and the testers' import of Paddle"] = time.process_time()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    yield
    clocks_of.update({worker.pid: call(worker, eval, CLOCKS, timeout=60) for worker in workers if worker.pid})


def pytest_sessionfinish():
    spent["autoscan, in pytest's process"] = time.process_time() - spent.total()
    for in_worker, in_paddle in clocks_of.values():
        spent["autoscan, in workers"] += in_worker - in_paddle.total()
        spent.update({f"Paddle, {work} {side}'s predictors": seconds for (work, side), seconds in in_paddle.items()})
    Path("profile.txt").write_text("".join(f"{seconds:6.1f} s  {what}\n" for what, seconds in spent.most_common()))
