"""Each element's own bound: how far plain Paddle's result moves under noise of the size of rounding.

It judges what one tolerance cannot: a whole network, and an output that is small beside the absolute tolerance.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import chain

import numpy as np

from autoscan.oracle import conditioning
from autoscan.oracle.conditioning import EXACT_OPS, HEADROOM, NUDGE, RunPlainly, distance
from autoscan.oracle.failure import Failure
from autoscan.oracle.values import describe, mismatches, narrowed
from autoscan.program.check import Tolerance
from autoscan.program.config import OpConfig, ProgramConfig
from autoscan.program.runs import Arrays
from autoscan.program.saved import SavedProgram

#: Errors add up over the layers of a network, so its relative tolerance is this many times an op's.
_DEPTH = {"fp32": 10, "fp16": 5, "bf16": 2, "int8": 1}
#: Exact values are nudged this much harder, and count as much less. Noise keeps its size that way, and a jump does not.
_HARDER = 64
#: A back end may flush smaller numbers to zero.
_FLUSHED = {"fp32": 1e-30, "fp16": 2.0**-14, "bf16": 1e-30}
#: Ops whose error goes with the size of their operands.
_LINEAR = re.compile(r"elementwise_(add|sub)|sum|mean|reduce_(sum|mean)|cumsum|pool[23]d|leaky_relu|dropout")
_PRODUCTS = re.compile(r"elementwise_mul|mul|matmul(_v2)?|bmm|(depthwise_)?conv[23]d(_transpose)?")
#: Ops that give whole numbers, which a difference upstream moves by a jump or not at all.
_STEPS = ("cast", "floor", "ceil", "round", "sign")
#: Ops with results up to 1, which back ends approximate to a few units in the last place of 1.
_BOUNDED = ("sigmoid", "hard_sigmoid", "tanh", "erf", "softmax", "softsign")


def for_network(tolerance: Tolerance, precision: str) -> Tolerance:
    return tolerance._replace(rtol=tolerance.rtol * _DEPTH[precision])


def absolute_floors(program: ProgramConfig, precision: str, atol: float) -> dict[str, float]:
    """The error that each output may have however small it is, which no nudge shows.

    A sigmoid of 1e-9 may be computed as 0.5 less nearly 0.5. So any op that is not known to be linear may be off by
    the absolute tolerance, and the linear ops after it carry that error on, as large as they make it.
    """
    floors, given = dict.fromkeys(program.tensors, 0.0), program.tensors
    for op in program.ops:
        carried = max((floors.get(name, atol) for name in op.input_names), default=0.0)
        if op.type == "scale" and not op.inputs.get("ScaleTensor"):
            floor = carried * abs(op.attrs.get("scale", 1)) + NUDGE[precision] * abs(op.attrs.get("bias", 0))
        elif _PRODUCTS.fullmatch(op.type) and carried:
            floor = carried * _gain(op, next((given[name].data for name in op.input_names if name in given), None))
        elif op.type in _BOUNDED:
            floor = carried + atol / 10
        elif op.type == "exp":
            floor = 0.0
        else:
            is_linear = any(kind.fullmatch(op.type) for kind in (EXACT_OPS, _LINEAR, _PRODUCTS))
            floor = carried if is_linear and op.type not in _STEPS else atol
        floors |= dict.fromkeys(op.output_names, min(floor + _FLUSHED.get(precision, atol), atol))
    return {name: floors.get(name, atol) for name in program.outputs}


def _gain(op: OpConfig, factor: np.ndarray | None) -> float:
    if factor is None or not factor.size or factor.dtype.kind != "f":
        return 1.0
    largest = max(float(factor.max()), -float(factor.min())) * (1 if op.type == "elementwise_mul" else factor.size**0.5)
    return largest if largest < 1 else 1.0


class Bounds:
    """For one program with one set of feeds. Plain Paddle runs only as often as a difference needs."""

    def __init__(
        self, program: ProgramConfig, precision: str, run_plainly: RunPlainly, floors: Callable[[], Mapping[str, float]]
    ) -> None:
        self._program, self._precision, self._run_plainly, self._find_floors = program, precision, run_plainly, floors
        self._waiting = self._nudged_outputs()
        #: For each output: how far an element may be off, and whether a nudge has made it infinite or NaN, or finite.
        self._reach: Arrays = {}
        self._unbounded: Arrays = {}

    def broken_by(self, expected: Arrays, actual: Arrays, tolerance: Tolerance) -> Failure | None:
        """The first output with an element that differs by more than rounding can cause."""
        with np.errstate(all="ignore"):
            for name, want in expected.items():
                got, own = actual[name], narrowed(tolerance, want)
                if (wrong := mismatches(want, got, own)).any():
                    own = own._replace(atol=max(own.atol, self._floors.get(name, tolerance.atol)))
                    wrong = self._beyond_reach(name, mismatches(want, got, own), distance(want, got))
                if wrong.any():
                    return Failure("value", describe(name, want, got, wrong, own), output=name, tolerance=own)
        return None

    @cached_property
    def _floors(self) -> Mapping[str, float]:
        return self._find_floors()

    def _beyond_reach(self, name: str, wrong: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        for _ in chain([None], self._waiting):
            if name in self._reach and self._reach[name].shape == gaps.shape:
                wrong = wrong & ~np.where(np.isinf(gaps), self._unbounded[name], gaps <= self._reach[name])
            if not wrong.any():
                break
        return wrong

    def _nudged_outputs(self) -> Iterator[None]:
        """Widens the bounds at each step."""
        own = next(iter(self._run_plainly([self._program])), None) or {}
        for programs, headroom in self._nudged_programs() if own else ():
            for outputs in filter(None, self._run_plainly(programs)):
                for name in (name for name in own if outputs[name].shape == own[name].shape):
                    moved = distance(own[name], outputs[name])
                    self._unbounded[name] = self._unbounded.get(name, False) | np.isinf(moved)
                    reach = np.where(np.isinf(moved), 0, moved * headroom)
                    self._reach[name] = np.maximum(self._reach.get(name, 0), reach)
            yield

    def _nudged_programs(self) -> Iterator[tuple[list[ProgramConfig], float]]:
        program, size, random = self._program, NUDGE[self._precision], np.random.default_rng(0)
        sparing = conditioning.with_nudged_inputs(program, size, random, spares_exact=True)
        yield from ((sparing[first : first + 2], HEADROOM) for first in range(0, len(sparing), 2))
        harder = conditioning.with_nudged_inputs(program, size * _HARDER, random, spares_exact=False)
        if isinstance(program, SavedProgram):  # Its weights bring noise to every layer, and its runs are dear.
            yield harder[:2], HEADROOM / _HARDER
            return
        yield harder, HEADROOM / _HARDER
        if inner := conditioning.rounded_intermediates(program, self._run_plainly):
            yield conditioning.with_nudged_intermediates(program, inner, size, random, least=0), HEADROOM


def is_mostly_jumps(expected: Arrays, actual: Arrays) -> bool:
    """Whether bounds that hold these outputs are too wide to have shown anything."""
    with np.errstate(all="ignore"):
        far = [(want != actual[name]) & ~conditioning.is_small(want, actual[name]) for name, want in expected.items()]
    return 2 * sum(int(places.sum()) for places in far) > sum(places.size for places in far)
