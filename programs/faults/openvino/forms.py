"""Faults of the OpenVINO engine on the forms that saved models have."""

from __future__ import annotations

from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import PADDLE_3, fault


@fault("", "openvino", "error", paddle=PADDLE_3, says="Generated graph shouldn't contain cycle")
def openvino_fetched_input_makes_cycle(op: Site, check: FailedCheck) -> bool:
    """Where a model fetches one of its inputs, the engine both reads and makes that tensor, and the pass raises."""
    return any(name in check.program.outputs and name in check.program.inputs for name in op.op.input_names)
