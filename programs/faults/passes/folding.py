"""Faults of constant folding."""

from __future__ import annotations

from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import BOTH, fault
from ..conditions import is_folded


@fault("", "onednn passes tensorrt-plan tensorrt", "error", paddle=BOTH, says=r"\[operator < fetch > error\]")
def folding_runs_the_fetch(op: Site, check: FailedCheck) -> bool:
    """Where a fetched tensor depends on no feed, constant_folding_pass tries to fold the fetch op too, and raises."""
    return any(name in check.program.outputs and is_folded(op, name) for name in op.op.output_names)
