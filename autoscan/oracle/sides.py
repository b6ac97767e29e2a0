"""Which side of a difference is wrong, by the NumPy definitions."""

from __future__ import annotations

from autoscan.oracle.numpy_ops.interpreter import calculate
from autoscan.oracle.numpy_ops.registry import Undefined
from autoscan.oracle.values import compare_outputs
from autoscan.program.check import Tolerance
from autoscan.program.config import ProgramConfig
from autoscan.program.runs import Arrays


def wrong_side(
    program: ProgramConfig, paddle: int, expected: Arrays, actual: Arrays, tolerance: Tolerance
) -> str | None:
    """Gives "target" or "reference", where the definitions agree with the other one and only with it."""
    try:
        defined = calculate(program, paddle)
    except Undefined:
        return None
    is_wrong = [compare_outputs(defined, side, tolerance) is not None for side in (actual, expected)]
    return {(True, False): "target", (False, True): "reference"}.get((is_wrong[0], is_wrong[1]))
