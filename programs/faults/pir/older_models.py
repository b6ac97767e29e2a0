"""Faults of the translation to the new IR, on models that an older release wrote."""

from __future__ import annotations

from autoscan.faults.rewrites import changed
from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import PADDLE_3, fault
from ..conditions import complete
from ..onnx.rewriters import EXPORTED

_TRANSLATED = f"pir pir-onednn {EXPORTED}"


@fault("", _TRANSLATED, "error", paddle=PADDLE_3, says=r"Expected attributes\.(count|at)\(", avoided_by=complete)
def pir_needs_attribute_that_has_default(op: Site, check: FailedCheck) -> bool:
    """The translation to the new IR raises on an attribute that an older model lacks. Plain Paddle uses its default."""
    return bool(op.op.left_out)


@fault(
    "grid_sampler",
    "pir pir-onednn onnxruntime",
    "value",
    paddle=PADDLE_3,
    instead=lambda op, check: changed(op, align_corners=False),
)
def pir_grid_sampler_loses_default_alignment(op: Site, check: FailedCheck) -> bool:
    """Where a model lacks `align_corners`, the translation to the new IR takes it for false. The default is true."""
    return "align_corners" in op.op.left_out and op.attr("align_corners", True)
