"""Faults of oneDNN that take a certain chain of ops, or a certain size."""

from __future__ import annotations

from dataclasses import replace

from autoscan.faults.rewrites import Rewrite, replaced
from autoscan.faults.rule import FailedCheck
from autoscan.program.config import OpConfig
from autoscan.program.sites import Site

from .. import BOTH, PADDLE_3, fault
from ..conditions import ONEDNN, after
from ..geometry import is_channels_last
from ..passes.patterns import PRODUCTS, before, result_slot, with_same_inputs
from .kernels import NO_RESHAPE


def _reads_no_column(conv: Site) -> bool:
    paddings, axis = conv.attr("paddings", [0, 0]), 2 if is_channels_last(conv) else 3
    left = paddings[len(paddings) // 2] if conv.attr("padding_algorithm", "EXPLICIT") == "EXPLICIT" else 0
    stride, dilation = conv.attr("strides", [1, 1])[1], conv.attr("dilations", [1, 1])[1]
    starts = range(-left, conv.shape(result_slot(conv))[axis] * stride - left, stride)
    columns = {start + tap * dilation for start in starts for tap in range(conv.shape("Filter")[3])}
    return left > 0 and columns.isdisjoint(range(conv.shape("Input")[axis]))


@fault("conv2d depthwise_conv2d", ONEDNN, "crash", paddle=PADDLE_3, says=r"(?s)ConvOnednn.*SIGSEGV")
def onednn_conv_of_padding_alone_crashes(op: Site, check: FailedCheck) -> bool:
    """oneDNN's convolution dies where the stride steps over every column of the input, and only padding is read."""
    return _reads_no_column(op)


@fault("transpose2", ONEDNN, "error", paddle=PADDLE_3, says="Each element of axis should be unique")
def squeeze_transpose_pass_miscounts_negative_axis(op: Site, check: FailedCheck) -> list[Site]:
    """With a squeeze2 fused into it, a transpose counts a negative axis from the rank before the squeeze."""
    return list(before(op, "squeeze2")) if min(op.attr("axis"), default=0) < 0 else []


@fault(
    "transpose2", "pir-onednn", "error", paddle=PADDLE_3, says=r"The type tensor<\S+> of outputs\[0\]\[\d+\] must be"
)
def pir_fused_squeeze_declares_old_rank(op: Site, check: FailedCheck) -> list[Site]:
    """A transpose with a squeeze2 fused into it declares the rank from before the squeeze, which an op that takes a
    list of tensors refuses."""
    return list(before(op, "squeeze2")) if any(after(op, "einsum concat stack sum meshgrid")) else []


def _with_own_filter(op: Site, check: FailedCheck) -> Rewrite:
    copy = f"{op.name(result_slot(op))}.filter"
    copying = OpConfig("elementwise_max", {"X": [op.name("Filter")], "Y": [op.name("Filter")]}, {"Out": [copy]})
    return replaced(op, copying, replace(op.op, inputs=op.op.inputs | {"Filter": [copy]}))


@fault(
    "conv2d depthwise_conv2d conv2d_transpose",
    "onednn",
    "value shape error",
    paddle=BOTH,
    unpredictable="whichever runs first decides the primitive, with all that is fused into it",
    avoided_by=_with_own_filter,
)
def onednn_convs_of_same_tensors_share_primitive(op: Site, check: FailedCheck) -> list[Site]:
    """oneDNN's cache knows a convolution by the names of its input and filter. Two that read the same tensors get one
    primitive, even where only one has a bias or an activation."""
    return with_same_inputs(op, "conv2d depthwise_conv2d conv2d_transpose")


@fault("fc", ONEDNN, "error", paddle=BOTH, says=NO_RESHAPE)
def onednn_fc_cannot_flatten_blocked_input(op: Site, check: FailedCheck) -> bool:
    """oneDNN's fc raises on an input that an earlier kernel has left in a layout of its own. It should reorder it."""
    return op.rank("Input") > 2 and op.producer("Input") is not None


def _bias_slot(add: Site) -> str:
    return next(filter(add.is_weight, ("Y", "X")), "")


def _rival_sums(add: Site) -> list[Site]:
    """The biases of the other dense layers that have this one's input and weight."""
    return [
        other
        for product in before(add, PRODUCTS)
        for rival in with_same_inputs(product, PRODUCTS)
        for other in after(rival, "elementwise_add")
        if _bias_slot(add) and _bias_slot(other)
    ]


def _with_rival_bias(op: Site, check: FailedCheck) -> list[Rewrite]:
    rivals = [[rival.name(_bias_slot(rival))] for rival in _rival_sums(op)[:1]]
    return [replaced(op, replace(op.op, inputs=op.op.inputs | {_bias_slot(op): bias})) for bias in rivals]


@fault("elementwise_add", "onednn", "value", paddle=BOTH, instead=_with_rival_bias)
def onednn_fcs_of_same_tensors_share_bias(op: Site, check: FailedCheck) -> list[Site]:
    """oneDNN's cache knows an fc by the names of its input and weight. Of two that read the same tensors, as tied
    queries and keys do, the later gets the earlier one's bias."""
    return _rival_sums(op)
