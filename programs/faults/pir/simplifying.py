"""Faults of the new IR's passes that fold constants and merge equal ops."""

from __future__ import annotations

from autoscan.faults.rewrites import changed
from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site, sites

from .. import PADDLE_3, fault
from ..conditions import is_folded


@fault("dequantize_linear quantize_linear", "pir pir-onednn", "error", paddle=PADDLE_3, says="Tensor holds no memory")
def pir_cannot_fold_quantised_weight(op: Site, check: FailedCheck) -> bool:
    """A weight's dequantize_linear stays if it has a state for training, as `LinearDequanter` gives it, and
    constant_folding_pass then raises on the outputs that inference never writes."""
    return op.has("InAccum") and is_folded(op, op.name())


@fault("", "pir pir-onednn", "error", paddle=PADDLE_3, says="variable named .* is not found in the scope")
def pir_merged_outputs_lose_a_name(op: Site, check: FailedCheck) -> list[Site]:
    """common_subexpression_elimination_pass merges two equal ops that are both fetched, and one output is then lost."""
    fetched = [site for site in sites(op.program) if set(site.op.output_names) & set(op.program.outputs)]
    equal = [site for site in fetched if (site.type, site.op.inputs) == (op.type, op.op.inputs)]
    return equal[:1] if any(site.op is op.op for site in equal[1:]) else []


@fault(
    "dequantize_linear",
    "pir pir-onednn",
    "value",
    paddle=PADDLE_3,
    instead=lambda op, check: changed(op, type="quantize_linear"),
)
def pir_dequantize_linear_quantises(op: Site, check: FailedCheck) -> bool:
    """The new IR gives dequantize_linear the kernel of quantize_linear, so one that no pass removes quantises."""
    return not op.is_weight("X")
