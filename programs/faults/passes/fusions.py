"""Faults of the passes that fuse or replace ops."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from autoscan.faults.rewrites import Operands, Rewrite, afterwards, changed, replaced
from autoscan.faults.rule import FailedCheck
from autoscan.program.config import OpConfig
from autoscan.program.sites import Site

from .. import BOTH, fault
from ..conditions import ONEDNN, after
from ..geometry import is_channels_last
from ..norms import factors_of
from .patterns import (
    CONVS,
    MISALIGNED,
    MISSES_TENSOR,
    before,
    channel_axis,
    convs_before,
    is_shared,
    renamed,
    result_slot,
)


def _with_bias_on_axis_one(norm: Site, check: FailedCheck) -> list[Rewrite]:
    """Without oneDNN, the factors go into the filter and the rest into a sum of its own."""

    def folded(axis: int, op: Operands) -> np.ndarray:
        x, factor = op.array(), factors_of(op)
        bias = op.array("Bias") - op.array("Mean") * factor
        return np.asarray(x * factor[: x.shape[axis]].reshape(-1, *[1] * (3 - axis)) + bias[:, None, None], x.dtype)

    convs = convs_before(norm) if all(map(norm.has, ("Scale", "Bias", "Mean"))) else []
    return [afterwards(norm, partial(folded, channel_axis(conv))) for conv in convs[:1]]


def _on_channels_of_conv(op: Site, check: FailedCheck) -> Rewrite:
    return changed(op, data_layout="NCHW" if is_channels_last(op) else "NHWC")


def _crossed(norm: Site) -> list[Site]:
    return [conv for conv in convs_before(norm) if is_channels_last(conv) != is_channels_last(norm)]


def _channels(conv: Site) -> int:
    return conv.shape(result_slot(conv))[channel_axis(conv)]


def _count(norm: Site) -> int:
    return norm.shape()[channel_axis(norm) if norm.rank() == 4 else -1]


@fault(
    "batch_norm affine_channel",
    f"passes {ONEDNN}",
    "value shape error",
    paddle=BOTH,
    says=MISALIGNED,
    instead=(_on_channels_of_conv, _with_bias_on_axis_one),
)
def conv_bn_pass_ignores_layouts(op: Site, check: FailedCheck) -> list[Site]:
    """The conv_bn passes fold a batch_norm into the filter even when the two disagree on the channel axis."""
    return [conv for conv in _crossed(op) if _count(op) >= _channels(conv)]


def behind_barrier(op: Site, name: str) -> Rewrite:
    """It reads that tensor through an op that changes nothing, and that no pass removes."""
    same = f"{op.name(result_slot(op))}.x"
    barrier = OpConfig("elementwise_max", {"X": [name], "Y": [name]}, {"Out": [same]})
    return replaced(op, barrier, replace(op.op, inputs=renamed(op.op.inputs, name, same)))


def kept_apart(op: Site, check: FailedCheck) -> Rewrite:
    return behind_barrier(op, op.name())


@fault(
    "batch_norm affine_channel",
    "passes onednn",
    "value shape error",
    paddle=BOTH,
    unpredictable="the other channels' factors come from stale memory",
    avoided_by=kept_apart,
)
def conv_bn_pass_reads_past_statistics(op: Site, check: FailedCheck) -> list[Site]:
    """Where the two disagree on the channel axis, the conv_bn passes read a factor for each of the filter's channels
    even from a batch_norm that has fewer."""
    return [conv for conv in _crossed(op) if _count(op) < _channels(conv)]


@fault(
    "batch_norm",
    "passes",
    "value shape error",
    paddle=BOTH,
    says=MISALIGNED,
    instead=_with_bias_on_axis_one,
)
def conv_bn_pass_adds_bias_on_axis_one(op: Site, check: FailedCheck) -> list[Site]:
    """The conv_bn passes add the folded bias along axis 1, even where the channels are last."""
    return list(filter(is_channels_last, convs_before(op)))


@fault(
    "batch_norm", "passes onednn", "value", paddle=BOTH, instead=lambda op, check: changed(op, use_global_stats=True)
)
def conv_bn_pass_ignores_batch_statistics(op: Site, check: FailedCheck) -> list[Site]:
    """The conv_bn passes fold in the running statistics even where `trainable_statistics` asks for the batch's."""
    return convs_before(op) if op.attr("trainable_statistics") and not op.attr("use_global_stats") else []


@fault("batch_norm", "passes onednn", "error", paddle=BOTH, says=r"elementwise y\(\d+\) and batch norm bias")
def conv_add_bn_pass_refuses_broadcast_bias(op: Site, check: FailedCheck) -> list[Site]:
    """The eltwiseadd_bn passes raise on an addend that broadcasts. They should leave the ops alone."""
    adds = [add for add in before(op, "elementwise_add", "dropout") if add.shape("Y") != op.shape("Mean")]
    return [conv for add in adds for conv in before(add, CONVS, "batch_norm dropout")]


@fault("matmul_v2 matmul", "passes onednn", "error", paddle=BOTH, says=MISSES_TENSOR)
def matmul_scale_pass_drops_shared_product(op: Site, check: FailedCheck) -> bool:
    """The matmul_scale passes remove the product's result even where something else reads it."""
    return is_shared(op) and any(after(op, "scale dropout"))


@fault("matmul square fill_constant", "passes onednn", "error", paddle=BOTH, says=MISSES_TENSOR)
def squared_mat_sub_pass_drops_shared_term(op: Site, check: FailedCheck) -> bool:
    """squared_mat_sub_fuse_pass removes the terms of its formula even where something else reads one."""
    if op.type == "fill_constant":
        return is_shared(op) and any(after(op, "elementwise_mul"))
    gaps = after(op, "elementwise_sub", through="matmul square")
    return any(is_shared(op) or is_shared(gap) for gap in gaps)


@fault(
    "elementwise_pow",
    "passes onednn",
    "value",
    paddle=BOTH,
    instead=lambda op, check: changed(op, Y=np.full(1, 2, op.dtype("Y"))),
)
def layer_norm_pass_ignores_exponent(op: Site, check: FailedCheck) -> bool:
    """layer_norm_fuse_pass takes any power of the centred values for their square."""
    exponent = op.values("Y")
    is_pattern = any(before(op, "elementwise_sub")) and any(after(op, "reduce_mean"))
    return is_pattern and exponent is not None and bool((exponent != 2).any())


@fault("reshape2", "passes onednn", "error", paddle=BOTH, says="second dimension and weight's first dimension")
def reshape_matmul_pass_assumes_channels(op: Site, check: FailedCheck) -> bool:
    """reshape2_matmul's pass takes a reshape of [N, C, 1, 1] for [N, C], even where C is unknown and the reshape
    asks for other rows."""
    return check.variant.dynamic_shape and op.shape()[2:] == (1, 1) and any(after(op, "matmul matmul_v2"))


@fault("matmul_v2", "passes onednn", "error", paddle=BOTH, says=r"(?s)kernel.*operator < (mul|matmul) >")
def integer_matmul_mapped_to_float_op(op: Site, check: FailedCheck) -> bool:
    """Passes replace matmul_v2 with mul or matmul, which have no integer kernel. They should leave it alone."""
    return op.dtype().startswith("int")


@fault(
    "matmul_v2",
    "passes onednn",
    "error",
    paddle=BOTH,
    says=r"(?s)batch size of the two matrices should be equal.*operator < matmul >",
)
def mapped_matmul_cannot_broadcast(op: Site, check: FailedCheck) -> bool:
    """A pass replaces matmul_v2 with matmul, which does not broadcast, even where the batches are not known."""
    return op.rank() > 2 and op.rank("Y") > 2 and op.shape()[:-2] != op.shape("Y")[:-2]


@fault("dropout", "passes onednn", "shape", paddle=BOTH, says="the outputs are")
def removed_dropout_renames_output(op: Site, check: FailedCheck) -> bool:
    """simplify_with_basic_ops_pass removes a fetched dropout, and the model's output takes its input's name."""
    is_removed = op.attr("is_test") and op.attr("dropout_implementation") == "upscale_in_train"
    return is_removed and op.name("Out") in check.program.outputs


@fault("concat", "passes onednn", "crash", paddle=BOTH, says="SeqPoolCVMConcatFusePass::ApplyImpl")
def seqpool_pass_needs_concat_producer(op: Site, check: FailedCheck) -> bool:
    """seqpool_cvm_concat_fuse_pass asks which op made the first input of a concat on axis 1, and dies on a weight."""
    return op.attr("axis") == 1 and op.is_weight("AxisTensor" if op.has("AxisTensor") else "X")
