"""Faults of the ways in which a deployment makes and runs its predictor, on any of the CPU's targets."""

from __future__ import annotations

from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import BOTH, fault

_CPU = "passes onednn pir pir-onednn"


@fault("", _CPU, "value", paddle=BOTH, settings="tensors", says="a later run changed the output")
def run_overwrites_tensors_that_it_returned(op: Site, check: FailedCheck) -> bool:
    """`predictor.run(tensors)` gives tensors that share the predictor's own memory, so the next run writes its results
    into them. They should be the caller's."""
    return True


@fault("", "onednn", "value", paddle=BOTH, settings="tensors", says="returned differs from the output's")
def run_returns_onednn_memory_order(op: Site, check: FailedCheck) -> bool:
    """`predictor.run(tensors)` hands back a result in oneDNN's own order, such as blocks of channels, or with NHWC's
    sizes rotated. It should reorder it, as `copy_to_cpu` does."""
    return True
