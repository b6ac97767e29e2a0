"""What oneDNN's kernels have in common: their refusals, and the dtype that they take."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from autoscan.faults.prediction import Unpredicted
from autoscan.faults.rewrites import Rewrite, replaced
from autoscan.faults.rule import FailedCheck
from autoscan.program.config import OpConfig
from autoscan.program.sites import Site
from autoscan.program.tensor import DTYPE_CODES

from ..passes.patterns import result_slot

#: Under PIR, this is all that is left of any message of oneDNN's.
_LOST = "std::exception"
NO_SUBMEMORY = f"could not construct a sub-memory|{_LOST}"
NO_RESHAPE = f"could not reshape a memory descriptor|{_LOST}"
BAD_DIMENSIONS = f"dimensions are invalid|{_LOST}"
#: A kernel that leaves its memory can fail in any way.
ANY_FAILURE = "error shape value crash"


def refusal(primitive: str) -> str:
    """How oneDNN declines to make a primitive."""
    return f"could not create a (primitive )?descriptor for (an?|the) ({primitive})|{_LOST}"


def is_float32(op: Site, slot: str = "X") -> bool:
    """oneDNN has few kernels for the other dtypes that programs use."""
    return op.dtype(slot) == "float32"


def in_float64(op: Site, check: FailedCheck) -> Rewrite:
    """The op on Paddle's own kernel."""
    slot, single, double = result_slot(op), DTYPE_CODES["float32"], DTYPE_CODES["float64"]
    out = op.name(slot)
    inputs = {each: [f"{out}.wide_{each}"] for each in ("X", "Input", "Filter") if op.has(each)}

    def cast(source: str, result: str, old: int, new: int) -> OpConfig:
        return OpConfig("cast", {"X": [source]}, {"Out": [result]}, {"in_dtype": old, "out_dtype": new})

    return replaced(
        op,
        *(cast(op.name(each), wide, single, double) for each, (wide,) in inputs.items()),
        replace(op.op, inputs=op.op.inputs | inputs, outputs={slot: [f"{out}.wide"]}),
        cast(f"{out}.wide", out, double, single),
    )


def reshaped(x: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Where the sizes do not fit, oneDNN raises and so gives no outputs."""
    if math.prod(shape) != x.size:
        raise Unpredicted
    return x.reshape(shape)
