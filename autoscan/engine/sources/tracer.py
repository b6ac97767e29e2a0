"""Having the functions of testers saved as models, in workers that run no check."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from autoscan.engine.pool import WorkerPool
from autoscan.paddle.reference import run_plainly
from autoscan.paddle.tracing.saving import save_traced
from autoscan.paddle.tracing.sizes import Axes, moving_axes
from autoscan.program.runs import Ranges
from autoscan.program.saved import SavedProgram
from autoscan.program.traced import Call, Untraceable
from autoscan.workers.worker import WorkerLost, call_patiently

T = TypeVar("T")


class Tracer:
    def __init__(self, pool: WorkerPool, timeout: float) -> None:
        self._pool, self._timeout = pool, timeout

    def __call__(self, call: Call, moves: bool, ranges: Ranges | None) -> SavedProgram:
        if not moves:
            return self._saved(call, None)
        if ranges is not None:
            ends = ((name, zip(shapes.min, shapes.max)) for name, shapes in ranges.items())
            return self._saved(
                call, frozenset((n, axis) for n, sizes in ends for axis, (a, b) in enumerate(sizes) if a != b)
            )
        return self._widest(call)

    def _widest(self, call: Call) -> SavedProgram:
        """A function may run at other sizes and still need to know them. Then fewer are left open."""
        moving: Axes = frozenset()
        with suppress(WorkerLost):  # Nobody claimed that the other shapes are valid.
            moving = self._call(moving_axes, call)
        for axes in filter(None, dict.fromkeys([moving, frozenset(place for place in moving if place[1] == 0)])):
            with suppress(Untraceable, WorkerLost):
                if self._call(run_plainly, [program := self._saved(call, axes)]) != [None]:
                    return program
        return self._saved(call, frozenset())

    def _saved(self, call: Call, moving: Axes | None) -> SavedProgram:
        try:
            program = self._call(save_traced, call, moving)
        except WorkerLost as lost:
            raise Untraceable.at(call.place, str(lost)) from None
        if isinstance(program, Untraceable):
            raise program
        assert program.files is not None
        return replace(program, files=program.files.as_temporary())

    def _call(self, function: Callable[..., T], *arguments: Any) -> T:
        """An earlier function may have damaged the worker, so only a fresh one's crash counts."""
        with self._pool.spare_worker() as worker:
            is_fresh = worker.pid is None
            try:
                return call_patiently(worker, function, *arguments, timeout=self._timeout)
            except WorkerLost as lost:
                if is_fresh or lost.kind == "timeout":
                    raise
            return call_patiently(worker, function, *arguments, timeout=self._timeout)
