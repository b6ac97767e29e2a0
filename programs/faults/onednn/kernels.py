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

#: Under PIR, this is all that is left of any message of oneDNN's.
_LOST = "std::exception"
NO_SUBMEMORY = f"could not construct a sub-memory|{_LOST}"
NO_RESHAPE = f"could not reshape a memory descriptor|{_LOST}"
BAD_DIMENSIONS = f"dimensions are invalid|{_LOST}"
#: A kernel that leaves its memory can fail in any way.
ANY_FAILURE = "error shape value crash timeout"


def refusal(primitive: str) -> str:
    """How oneDNN declines to make a primitive."""
    return f"could not create a (primitive )?descriptor for (an?|the) ({primitive})|{_LOST}"


def is_float32(op: Site, slot: str = "X") -> bool:
    """oneDNN has few kernels for the other dtypes that programs use."""
    return op.dtype(slot) == "float32"


def in_float64(op: Site, check: FailedCheck) -> Rewrite:
    """The op on Paddle's own kernel."""
    out, single, double = op.name("Out"), DTYPE_CODES["float32"], DTYPE_CODES["float64"]
    wide_x, wide_out = [f"{out}.wide_x"], [f"{out}.wide"]
    return replaced(
        op,
        OpConfig("cast", {"X": [op.name()]}, {"Out": wide_x}, {"in_dtype": single, "out_dtype": double}),
        replace(op.op, inputs=op.op.inputs | {"X": wide_x}, outputs={"Out": wide_out}),
        OpConfig("cast", {"X": wide_out}, {"Out": [out]}, {"in_dtype": double, "out_dtype": single}),
    )


def reshaped(x: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Where the sizes do not fit, oneDNN raises and so gives no outputs."""
    if math.prod(shape) != x.size:
        raise Unpredicted
    return x.reshape(shape)
