"""Ruling out ill-conditioning: a difference that rounding could cause is no finding.

The reference runs again with its inputs, and then its intermediates, nudged by a few units in the last place.
Where its own outputs move as far as the target's did, the program cannot tell a right back end from a wrong one.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from autoscan.oracle.values import mismatches
from autoscan.program.check import Tolerance
from autoscan.program.config import OpConfig, ProgramConfig
from autoscan.program.runs import Arrays
from autoscan.program.saved import SavedProgram, WeightNoise
from autoscan.program.tensor import TensorConfig

RunPlainly = Callable[[Sequence[ProgramConfig]], list[Arrays | None]]

NUDGE = {"fp32": 2.0**-21, "fp16": 2.0**-10, "bf16": 2.0**-7, "int8": 2.0**-10}
#: Each nudge is also tried in the opposite direction, so that a value at a jump is sure to cross it.
_PAIRS = 3
#: Rounding happens at every step of an op, and the nudge only before it.
HEADROOM = 8
#: A difference above this share of the output's scale is a jump, not noise.
_SMALL = 0.05
_LARGEST_HALF = 65504.0
#: The ops that only move or pick numbers, and so round nothing.
EXACT_OPS = re.compile(
    r"(reshape|transpose|(un)?squeeze|flatten|expand|gather|pad|fill|top_k|arg_).*|concat|split|stack|unbind|tile|flip"
    r"|roll|(strided_)?slice|assign|where|cast|abs|relu6?|clip|floor|ceil|round|sign|(elementwise|reduce)_(max|min)"
)


def is_ill_conditioned(
    program: ProgramConfig,
    precision: str,
    tolerance: Tolerance,
    expected: Arrays,
    actual: Arrays,
    run_plainly: RunPlainly,
) -> bool:
    """Whether rounding explains every element that differs."""
    wrong = {name: mismatches(want, actual[name], tolerance) for name, want in expected.items()}
    with np.errstate(all="ignore"):
        for explained in _explanations(program, precision, expected, actual, run_plainly):
            wrong = {name: places & ~explained[name] for name, places in wrong.items()}
            if not any(places.any() for places in wrong.values()):
                return True
    return False


def _explanations(
    program: ProgramConfig, precision: str, expected: Arrays, actual: Arrays, run_plainly: RunPlainly
) -> Iterator[Arrays]:
    """The elements that each kind of rounding explains, the cheapest first.

    An input such as 0.5 is exact on both sides, so a jump right at it is a real disagreement. Such
    inputs are therefore nudged only to explain small differences, never to explain jumps.
    """
    size, random, is_half = NUDGE[precision], np.random.default_rng(0), precision in ("fp16", "int8")

    def reached(programs: Sequence[ProgramConfig]) -> Arrays:
        others = [outputs for outputs in run_plainly(programs) if outputs]
        return {name: _within_reach(want, actual[name], [o[name] for o in others]) for name, want in expected.items()}

    yield {name: is_half & _overflows_half(want) for name, want in expected.items()}
    yield reached(with_nudged_inputs(program, size, random, spares_exact=True))
    loose = reached(with_nudged_inputs(program, size, random, spares_exact=False))
    yield {name: loose[name] & is_small(want, actual[name]) for name, want in expected.items()}
    if inner := rounded_intermediates(program, run_plainly):
        overflows = is_half and any(_overflows_half(values).any() for values in inner.values())
        yield dict.fromkeys(expected, np.array(overflows))
        yield reached(with_nudged_intermediates(program, inner, size, random))


def steps(shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    """Factors of either sign and of about 1. No two are the same, so that a tie between two tensors breaks."""
    return random.choice([-1, 1], shape) * random.uniform(0.6, 1.4, shape)


def nudged(data: np.ndarray, size: float, factors: np.ndarray, spares_exact: bool) -> np.ndarray:
    step = math.copysign(max(abs(size), float(np.finfo(data.dtype).eps)), size)
    moved = (data * (1 + step * factors)).astype(data.dtype)
    return np.where(data * 4 % 1 == 0, data, moved) if spares_exact else moved


def _nudges(shapes: Mapping[str, tuple[int, ...]], random: np.random.Generator) -> Iterator[Arrays]:
    for _ in range(_PAIRS):
        factors = {name: steps(shape, random) for name, shape in shapes.items()}
        yield factors
        yield {name: -step for name, step in factors.items()}


def with_nudged_inputs(
    program: ProgramConfig, size: float, random: np.random.Generator, spares_exact: bool
) -> list[ProgramConfig]:
    """With its feeds and weights nudged. Each program is followed by its opposite."""

    def moved(tensors: Mapping[str, TensorConfig], factors: Arrays) -> dict[str, TensorConfig]:
        return {
            name: t.with_data(np.asarray(nudged(t.data, size, factors[name], spares_exact))) if name in factors else t
            for name, t in tensors.items()
        }

    shapes = {name: tensor.data.shape for name, tensor in program.tensors.items() if tensor.dtype.kind == "f"}
    programs = [
        replace(program, inputs=moved(program.inputs, factors), weights=moved(program.weights, factors))
        for factors in _nudges(shapes, random)
    ]
    for place, other in enumerate(programs):
        if isinstance(other, SavedProgram):
            other.noise = WeightNoise(place // 2, size * (-1) ** place, spares_exact)
    return programs


def rounded_intermediates(program: ProgramConfig, run_plainly: RunPlainly) -> Arrays:
    """The float tensors that one op computes and another reads."""
    read = {name for op in program.ops for name in op.input_names} - program.tensors.keys()
    writes = Counter(name for op in program.ops for name in op.output_names)
    names = [
        name
        for op in program.ops
        for name in op.output_names
        if name in read and writes[name] == 1 and name not in op.outputs_var_type and not EXACT_OPS.fullmatch(op.type)
    ]
    fetched = next(iter(run_plainly([replace(program, outputs=names)])), None) if names else None
    return {name: values for name, values in (fetched or {}).items() if values.dtype in (np.float32, np.float64)}


def with_nudged_intermediates(
    program: ProgramConfig, inner: Arrays, size: float, random: np.random.Generator, least: float = 1
) -> list[ProgramConfig]:
    """A result near zero is as uncertain as its neighbours, since it may be what is left of larger terms."""
    terms = inner | _cancelled_terms(program, inner)
    noise = {name: size * (least + np.abs(np.nan_to_num(values, posinf=0, neginf=0))) for name, values in terms.items()}
    errors = [
        {name: factors[name] * noise[name] for name in inner}
        for factors in _nudges({name: values.shape for name, values in inner.items()}, random)
    ]
    # No nudge lands on zero, which is where a comparison or a cast to bool jumps.
    flushed = [{name: np.where(np.abs(values) < size * least, -values, 0)} for name, values in inner.items()]
    errors += [error for error in flushed if any(np.any(added) for added in error.values())]
    return [
        with_errors(program, {name: np.asarray(added, inner[name].dtype) for name, added in error.items()})
        for error in errors
    ]


def _cancelled_terms(program: ProgramConfig, inner: Arrays) -> Arrays:
    """oneDNN computes the softplus of a negative x as the difference of two numbers that are as large as x."""
    known = {name: tensor.data for name, tensor in program.tensors.items()} | inner
    pairs = ((op.input_names[0], op.output_names[0]) for op in program.ops if op.type == "softplus")
    return {out: np.maximum(np.abs(known[x]), inner[out]) for x, out in pairs if out in inner and x in known}


def with_errors(program: ProgramConfig, errors: Arrays) -> ProgramConfig:
    """The program with a tensor added to each of the named intermediates."""
    ops = []
    for op in program.ops:
        slots = {slot: [f"{n}.exact" if n in errors else n for n in names] for slot, names in op.outputs.items()}
        ops.append(replace(op, outputs=slots))
        ops += [
            OpConfig("elementwise_add", {"X": [f"{name}.exact"], "Y": [f"{name}.error"]}, {"Out": [name]})
            for name in op.output_names
            if name in errors
        ]
    added = {f"{name}.error": TensorConfig.of(error) for name, error in errors.items()}
    return replace(program, ops=ops, weights=program.weights | added)


def _within_reach(want: np.ndarray, got: np.ndarray, others: Sequence[np.ndarray]) -> np.ndarray:
    """Where one of the others lies about as far from `want` as `got` does."""
    gap, reached = distance(want, got), np.zeros(want.shape, bool)
    for other in others:
        if other.shape == want.shape:
            moved = distance(want, other)
            # A nudge that leaves an op's domain says nothing about a finite difference.
            reached |= (gap <= HEADROOM * moved) & (np.isfinite(moved) | np.isinf(gap))
    return reached


def is_small(want: np.ndarray, got: np.ndarray) -> np.ndarray:
    scale = 1 + np.abs(want[np.isfinite(want)].astype(np.float64)).max(initial=0)
    return (want.dtype.kind == "f") & (distance(want, got) <= _SMALL * scale)


def _overflows_half(values: np.ndarray) -> np.ndarray:
    return (values.dtype.kind == "f") & (np.abs(values.astype(np.float64)) > _LARGEST_HALF)


def distance(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Infinite where one is finite and the other is not. Integers are only the same or different."""
    same = (one == other) | ((one != one) & (other != other))
    if one.dtype.kind != "f":
        return np.where(same, 0.0, 1.0)
    return np.where(same, 0.0, np.nan_to_num(np.abs(one.astype(np.float64) - other), nan=np.inf, posinf=np.inf))
