"""Faults of constant folding."""

from __future__ import annotations

from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import BOTH, fault


@fault("", "onednn passes tensorrt-plan tensorrt", "error", paddle=BOTH)
def folding_runs_the_fetch(op: Site, check: FailedCheck) -> bool:
    """Where a fetched tensor depends on no feed, constant_folding_pass tries to fold the fetch op too, and raises."""
    is_constant = not any(name in check.program.inputs for name in op.op.input_names)
    return is_constant and "[operator < fetch > error]" in check.failure.message
