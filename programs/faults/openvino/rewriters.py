"""What several of OpenVINO's rules need to say what it computes."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from autoscan.faults.prediction import Unpredicted
from autoscan.faults.rewrites import Operands, Rewrite, changed, computing, output_names
from autoscan.faults.rule import FailedCheck
from autoscan.oracle.numpy_ops import Undefined, calculate
from autoscan.program.sites import Site


def altered(op: Operands, *dropped: str, **settings: Any) -> Operands:
    """With the changes that `changed` takes."""
    rewrite = changed(op, *dropped, **settings)
    return replace(op, program=rewrite.applied_to(op.program), op=rewrite.ops[0])


def defined(op: Operands, *dropped: str, **settings: Any) -> np.ndarray:
    """The first result by the op's NumPy definition, with those changes."""
    name = output_names(op.op, "Out")[0]
    program = replace(altered(op, *dropped, **settings).program, outputs=[name])
    try:
        return calculate(program, paddle=3)[name]
    except Undefined as error:
        raise Unpredicted from error


def as_defined(op: Site, check: FailedCheck) -> Rewrite:
    """For an op that OpenVINO gets right and plain Paddle wrong."""
    return computing(op, defined)
