"""Clones of a predictor that really run at the same time."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from autoscan.paddle import wheel
from autoscan.paddle.predictor import Predictor
from autoscan.program.runs import Arrays, Run

_CLONES, _ROUNDS = 2, 4
#: AnalysisPredictor::ZeroCopyRun, in Paddle 3 and in Paddle 2.
_ZERO_COPY_RUN = ("_ZN6paddle17AnalysisPredictor11ZeroCopyRunEb", "_ZN6paddle17AnalysisPredictor11ZeroCopyRunEv")


def can_run_at_once() -> bool:
    return _zero_copy_run() is not None


def run_at_once(parent: Predictor, runs: Sequence[Run]) -> list[tuple[str, Arrays]]:
    """Each distinct answer. Every clone has a thread, and goes on at another run, so that they hold different values.

    All begin as the parent did: a first run chooses kernels, and another choice would not be the fault of cloning.
    An error aborts the process here, so the parent should have run the same feeds before.
    """

    def serve(start: int, clone: Predictor) -> list[tuple[str, Arrays]]:
        order = [runs[0], *[*runs[start:], *runs[:start]] * _ROUNDS]
        return [(run.label, clone.run(run.feeds, _launch_beside_others)) for run in order]

    clones = [parent.clone() for _ in range(_CLONES)]
    with ThreadPoolExecutor(_CLONES) as threads:
        answers = [answer for served in threads.map(serve, range(_CLONES), clones) for answer in served]
    distinct = {(label, *((a.shape, a.tobytes()) for a in out.values())): (label, out) for label, out in answers}
    return list(distinct.values())


def _launch_beside_others(predictor: Any) -> None:
    """Paddle's bindings hold Python's lock throughout a run, and ctypes does not."""
    if not _zero_copy_run()(wheel.wrapped(predictor), False):
        raise RuntimeError("a clone's run reported a failure")


@cache
def _zero_copy_run() -> Any:
    prototype = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p, ctypes.c_bool)
    return next((prototype((name, wheel.library())) for name in _ZERO_COPY_RUN if hasattr(wheel.library(), name)), None)
