"""How closely a whole network must agree with the reference."""

from __future__ import annotations

import numpy as np

from autoscan.oracle.values import default_tolerance
from autoscan.program.check import Tolerance
from autoscan.program.runs import Arrays

#: (the share of the largest output, the share of each element) that rounding may cost, by precision.
_SHARES = {"fp32": (5e-5, 1e-3), "fp16": (2e-2, 2e-2)}


def model_tolerance(precision: str, outputs: Arrays) -> Tolerance:
    """The error of a deep network goes with the size of its outputs, be that 1e-9 or 1e+4."""
    floats = [array for array in outputs.values() if array.dtype.kind == "f"]
    largest = max((float(np.abs(array[np.isfinite(array)]).max(initial=0)) for array in floats), default=0)
    has_half = any(array.dtype == np.float16 for array in floats)
    of_largest, rtol = _SHARES["fp32" if precision == "fp32" and not has_half else "fp16"]
    return Tolerance(float(f"{largest * of_largest:.2g}"), rtol) if largest else default_tolerance(precision, outputs)
