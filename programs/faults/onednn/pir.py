"""Faults of the oneDNN passes of Paddle 3's new IR, where the legacy passes have none or another."""

from __future__ import annotations

from collections.abc import Callable

from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from ...activations import CURVES
from .. import PADDLE_3, Condition, fault
from ..conditions import ARITHMETIC, uses_batch_statistics
from .fusions import matmul_add_pass_ignores_broadcast


def pir_onednn_fault(ops: str, kinds: str) -> Callable[[Condition], Condition]:
    return fault(ops, "pir-onednn", kinds, paddle=PADDLE_3)


def _readers(op: Site, *op_types: str) -> list[Site]:
    return [reader for reader in op.consumers() if reader.type in op_types and reader.op is not op.op]


def _norms_after(conv: Site) -> list[Site]:
    """The batch_norms that a pass would fold into it, at once or after its bias."""
    return [norm for end in (conv, *_readers(conv, "elementwise_add")) for norm in _readers(end, "batch_norm")]


@pir_onednn_fault("concat", "error")
def pir_concat_pass_meets_second_activation(op: Site, check: FailedCheck) -> bool:
    """conv_concat_activation's pass raises on convolutions that already have an activation fused into them."""
    return "drr attr [fuse_activation] is not found" in check.failure.message


@pir_onednn_fault("conv2d depthwise_conv2d conv2d_transpose", "error crash")
def pir_conv_bn_pass_needs_scale_and_bias(op: Site, check: FailedCheck) -> bool:
    """The conv_bn passes use a batch_norm's Scale and Bias even where these optional inputs are absent."""
    return any(not (norm.has("Scale") and norm.has("Bias")) for norm in _norms_after(op))


@pir_onednn_fault("conv2d_transpose", "error value shape")
def pir_transposed_conv_bn_pass_ignores_groups(op: Site, check: FailedCheck) -> bool:
    """conv2d_transpose_bn's pass scales the filter as if it had one slice for each output channel, in one group."""
    return op.attr("groups", 1) > 1 and bool(_norms_after(op))


@pir_onednn_fault("matmul matmul_v2 mul", "shape value error")
def pir_matmul_add_pass_ignores_broadcast(op: Site, check: FailedCheck) -> bool:
    """A sum that is fused into a matrix product keeps the product's shape, even where the addend is the larger."""
    return matmul_add_pass_ignores_broadcast(op, check)


@pir_onednn_fault("matmul matmul_v2 mul", "shape value error")
def pir_matmul_reshape_add_pass_drops_reshape(op: Site, check: FailedCheck) -> bool:
    """matmul_reshape_add_fuse_pass gives the product's shape, without the reshape between it and the sum.
    The translator makes such a reshape for every `mul` whose result is no matrix."""
    reshaped = [op] if op.type == "mul" and op.rank("Out") > 2 else _readers(op, "reshape2")
    return any(_readers(each, "elementwise_add") for each in reshaped)


@pir_onednn_fault("transpose2", "shape value error")
def pir_fused_transpose_of_vector_drops_reshape(op: Site, check: FailedCheck) -> bool:
    """oneDNN's transpose only copies a vector, and skips the reshape or unsqueeze that is fused into it."""
    return op.rank() <= 1 and bool(_readers(op, "reshape2", "unsqueeze2"))


@pir_onednn_fault("conv2d depthwise_conv2d conv2d_transpose", "value")
def pir_conv_bn_pass_ignores_batch_statistics(op: Site, check: FailedCheck) -> bool:
    """The conv_bn passes fold in the running statistics even where the attributes ask for the batch's."""
    return any(map(uses_batch_statistics, _norms_after(op)))


@pir_onednn_fault("", "value")
def pir_activation_overwrites_fetched_result(op: Site, check: FailedCheck) -> bool:
    """A oneDNN result is overwritten by an op that runs in place, even where it is fetched or stacked later."""
    in_place = f"{ARITHMETIC} affine_channel clip dropout pow scale set_value softmax".split()
    is_needed = check.failure.output in op.op.output_names or bool(_readers(op, "stack", "concat", "sum"))
    return is_needed and bool(_readers(op, *CURVES, *in_place))
