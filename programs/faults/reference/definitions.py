"""The right answer, for the faults in which it is plain Paddle that is wrong."""

from __future__ import annotations

import numpy as np

from autoscan.faults.prediction import Unpredicted
from autoscan.faults.rewrites import Operands, Rewrite, afterwards
from autoscan.faults.rule import FailedCheck
from autoscan.oracle.numpy_ops import Undefined, calculate
from autoscan.program.config import ProgramConfig
from autoscan.program.runs import Arrays
from autoscan.program.sites import Site


def calculated(program: ProgramConfig) -> Arrays:
    try:
        return calculate(program, paddle=3)
    except Undefined:
        raise Unpredicted from None


def _results(op: Operands) -> dict[str, list[np.ndarray]]:
    named = calculated(op.program)
    return {slot: [named[name] for name in names] for slot, names in op.op.outputs.items() if set(names) <= set(named)}


def as_defined(op: Site, check: FailedCheck) -> Rewrite:
    """For an op that means the same in Paddle 2 and 3. The faulty kernel is not run."""
    return afterwards(op, _results)
