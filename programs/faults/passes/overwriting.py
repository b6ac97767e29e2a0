"""Fused ops whose tensors are overwritten although they are fetched."""

from __future__ import annotations

from functools import partial

from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import BOTH, PADDLE_3, fault
from ..onednn.pir import chain_of_equal, overwritten
from .patterns import before


@fault("lstm", "passes", "value", paddle=BOTH, unpredictable="the product holds the kernel's working values")
def fused_lstm_overwrites_fetched_product(op: Site, check: FailedCheck) -> list[Site]:
    """The fused lstm computes its gates in the tensor of the product before it, even where that is fetched."""
    return list(before(op, "mul", through="elementwise_add")) if op.name("Input") in check.program.outputs else []


@fault("fc", "pir", "value", paddle=PADDLE_3, instead=[partial(overwritten, count) for count in (1, 2, 3)])
def pir_activation_overwrites_fetched_fc(op: Site, check: FailedCheck) -> list[Site]:
    """The result of an fc is overwritten by an op that runs in place, even where it is fetched."""
    return chain_of_equal(op, never="") if op.name("Out") in check.program.outputs else []
