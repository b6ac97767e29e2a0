"""Ruling out ill-conditioning: a difference that rounding could cause is no finding.

The reference runs again on inputs nudged by a few units in the last place. Where its own outputs
move as far as the target's did, the program cannot tell a right back end from a wrong one.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from autoscan.oracle.values import mismatches
from autoscan.program.check import Tolerance
from autoscan.program.config import ProgramConfig
from autoscan.program.runs import Arrays
from autoscan.program.tensor import TensorConfig

_NUDGE = {"fp32": 2.0**-21, "fp16": 2.0**-10, "int8": 2.0**-10}
_TRIES = 6
#: Rounding happens at every step, and the nudge only at the inputs.
_HEADROOM = 8
#: A difference above this share of the output's scale is a jump, not noise.
_SMALL = 0.05
_LARGEST_HALF = 65504.0


def is_ill_conditioned(
    program: ProgramConfig,
    precision: str,
    tolerance: Tolerance,
    expected: Arrays,
    actual: Arrays,
    run_plainly: Callable[[Sequence[ProgramConfig]], list[Arrays | None]],
) -> bool:
    """Whether rounding explains every element that differs.

    A value such as 0.5 is exact on both sides, so a jump right at it is a real disagreement. Such
    values are therefore nudged only to explain small differences, never to explain jumps.
    """
    random = np.random.default_rng(0)
    spreads = []
    for spare_exact in (True, False):
        nudged = [_nudged(program, _NUDGE[precision], spare_exact, random) for _ in range(_TRIES)]
        spreads.append(_spread(expected, [outputs for outputs in run_plainly(nudged) if outputs]))
    with np.errstate(all="ignore"):
        for name, want in expected.items():
            wrong = mismatches(want, actual[name], tolerance)
            gap = _distance(want, actual[name])
            explained = gap <= _HEADROOM * spreads[0][name]
            if want.dtype.kind == "f":
                scale = 1 + np.abs(want[np.isfinite(want)]).max(initial=0).astype(np.float64)
                explained |= (gap <= _HEADROOM * spreads[1][name]) & (gap <= _SMALL * scale)
                explained |= (precision != "fp32") & (np.abs(want) > _LARGEST_HALF)
            if (wrong & ~explained).any():
                return False
    return True


def _nudged(program: ProgramConfig, size: float, spare_exact: bool, random: np.random.Generator) -> ProgramConfig:
    def nudge(tensors: Mapping[str, TensorConfig]) -> dict[str, TensorConfig]:
        nudged = dict(tensors)
        for name, tensor in tensors.items():
            if tensor.dtype.kind == "f":
                data = tensor.data
                step = max(size, float(np.finfo(data.dtype).eps))
                moved = (data * (1 + step * random.choice([-1.0, 1.0], data.shape))).astype(data.dtype)
                nudged[name] = tensor.with_data(np.where(spare_exact & (data * 4 % 1 == 0), data, moved))
        return nudged

    with np.errstate(all="ignore"):
        return replace(program, inputs=nudge(program.inputs), weights=nudge(program.weights))


def _spread(expected: Arrays, others: list[Arrays]) -> Arrays:
    """How far each element moved, at most."""
    spread = {name: np.zeros(want.shape) for name, want in expected.items()}
    with np.errstate(all="ignore"):
        for outputs in others:
            for name, want in expected.items():
                if outputs[name].shape == want.shape:
                    spread[name] = np.maximum(spread[name], _distance(want, outputs[name]))
    return spread


def _distance(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Infinite where one is finite and the other is not. Integers are only the same or different."""
    same = (one == other) | ((one != one) & (other != other))
    if one.dtype.kind != "f":
        return np.where(same, 0.0, 1.0)
    return np.where(same, 0.0, np.nan_to_num(np.abs(one.astype(np.float64) - other), nan=np.inf, posinf=np.inf))
