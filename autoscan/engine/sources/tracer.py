"""Having the functions of testers saved as models, in workers that run no check."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from autoscan.engine.pool import WorkerPool
from autoscan.paddle.reference import run_plainly
from autoscan.paddle.tracing.saving import save_traced
from autoscan.paddle.tracing.sizes import Axes, moving_axes
from autoscan.program.runs import Ranges
from autoscan.program.saved import SavedProgram
from autoscan.program.traced import Call, Untraceable
from autoscan.workers.worker import WorkerLost, call_patiently

T = TypeVar("T")
#: The ops that may draw random numbers, in either IR.
_RANDOM = re.compile(
    r"(truncated_)?(uniform|gaussian)\w*|rand\w+|bernoulli|binomial|multinomial|poisson|exponential|dirichlet"
    r"|standard_gamma|gumbel_softmax|rrelu|\w*dropout\w*|shuffle_batch|top_p_sampling"
)


class Tracer:
    def __init__(self, pool: WorkerPool, timeout: float) -> None:
        self._pool, self._timeout = pool, timeout

    def __call__(self, call: Call, moves: bool, ranges: Ranges | None, may_be_random: bool) -> SavedProgram:
        program = self._form(call, moves, ranges)
        if not may_be_random and (ops := sorted(set(filter(_RANDOM.fullmatch, program.op_types)))):
            with suppress(WorkerLost):  # Its check will show that.
                if self._call(_differs_from_itself, program):
                    raise Untraceable(
                        f"its function gives other outputs in each run, as {ops[0]} draws random numbers "
                        f"({call.place[0]}, line {call.place[1]}). Draw them in the tester and hand them in, "
                        "or write a `compare` that allows for them."
                    )
        return program

    def _form(self, call: Call, moves: bool, ranges: Ranges | None) -> SavedProgram:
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
            with suppress(Untraceable):
                if not self._is_refused(program := self._saved(call, axes)):
                    return program
        return self._saved(call, frozenset())

    def _is_refused(self, program: SavedProgram) -> bool:
        try:
            return self._call(run_plainly, [program])[0] is None
        except WorkerLost:  # That is a finding, which its check will make.
            return False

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
            is_fresh, ask = worker.pid is None, partial(call_patiently, worker, function, timeout=self._timeout)
            try:
                answer = ask(*arguments)
            except WorkerLost as lost:
                if is_fresh or lost.kind == "timeout":
                    raise
                answer = ask(*arguments)
            if isinstance(answer, Untraceable):  # The converter does not clean up after an error.
                worker.stop()
            return answer


def _differs_from_itself(program: SavedProgram) -> bool:
    first, *others = run_plainly([program] * 3)
    return any(
        not np.array_equal(first[name], other[name], equal_nan=True)
        for other in others
        if first and other
        for name in first
    )
