"""Faults of the passes that append an activation to a oneDNN kernel."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from autoscan.faults.prediction import Unpredicted
from autoscan.faults.rewrites import Operands, Rewrite, computing, replaced, skipped
from autoscan.faults.rule import FailedCheck, Rewriter
from autoscan.program.config import OpConfig
from autoscan.program.sites import Site

from .. import BOTH, PADDLE_3, fault
from ..conditions import after
from ..passes.patterns import CONVS, MISSES_TENSOR, PRODUCTS, before, is_shared, result_slot

ELEMENTWISE = "elementwise_add elementwise_sub elementwise_mul elementwise_div"
#: The activations that oneDNN appends to a kernel.
POST_OPS = "abs clip gelu hard_sigmoid hard_swish leaky_relu mish relu relu6 sigmoid sqrt swish tanh"
#: The ops that a pass can fold into a kernel before its activation.
FOLDED = (
    "elementwise_add batch_norm affine_channel concat scale dropout fake_dequantize_max_abs "
    "fake_channel_wise_dequantize_max_abs"
)
_KERNELS = f"{CONVS} {PRODUCTS} {ELEMENTWISE} fc softplus"
_CONV_ENDS = f"conv2d depthwise_conv2d elementwise_add {POST_OPS}"
#: The attribute that becomes the fused kernel's `fuse_alpha`.
_ALPHA = {"clip": "min", "hard_sigmoid": "slope", "leaky_relu": "alpha", "swish": "beta"}


def _kernels_before(activation: Site) -> list[Site]:
    return list(before(activation, _KERNELS, through=FOLDED))


def _chain(first: Site) -> list[Site]:
    """The activation and those that follow it."""
    following = next(after(first, POST_OPS, through="dropout concat"), None)
    return [first, *(_chain(following) if following else ())]


def _fused_over(lost: Sequence[Site], last: Site, check: FailedCheck) -> OpConfig:
    """Under the legacy IR, relu and relu6 set no alpha, and get the one that an earlier activation has left behind."""
    alphas = [1 / 6 if op.type == "hard_swish" else op.attr(_ALPHA.get(op.type, "")) for op in lost]
    alpha = next((float(alpha) for alpha in reversed(alphas) if alpha is not None), 0.0)
    if check.target == "pir-onednn" or last.type not in ("relu", "relu6"):
        return last.op
    if last.type == "relu":
        return replace(last.op, type="leaky_relu", attrs={"alpha": alpha})
    return replace(last.op, type="clip", attrs={"min": alpha, "max": float(last.attr("threshold", 6))})


def _only_last_of(count: int, first: Site, check: FailedCheck) -> list[Rewrite]:
    if len(_chain(first)) < count:
        raise Unpredicted
    *lost, last = _chain(first)[:count]
    return [*map(skipped, lost), replaced(last, _fused_over(lost, last, check))]


def _activated_before_joining(concat: Site, check: FailedCheck, count: int = 1) -> Iterator[Rewrite]:
    """Of `count` activations in a row, each replaces the one before."""
    if (first := next(after(concat, POST_OPS), None)) is None or len(_chain(first)) < count:
        raise Unpredicted
    *earlier, activation = _chain(first)[:count]
    yield from map(skipped, (*earlier, activation))
    for end in before(concat, _CONV_ENDS):
        slot, name = result_slot(end), end.name(result_slot(end))
        lost = [end] if end.type in POST_OPS.split() else []
        source = end.name() if lost else f"{name}.plain"
        moved = replace(
            _fused_over([*lost, *earlier], activation, check), inputs={"X": [source]}, outputs={"Out": [name]}
        )
        yield replaced(end, *([] if lost else [replace(end.op, outputs={slot: [source]})]), moved)


def _replaced_from_behind_concat(first: Site, check: FailedCheck) -> list[Rewrite]:
    return [rewrite for concat in after(first, "concat") for rewrite in _activated_before_joining(concat, check)]


def _only_last_of_long_chain(first: Site, check: FailedCheck) -> list[Rewrite]:
    return _only_last_of(max(len(_chain(first)), 5), first, check)


#: How many of a chain are fused depends on the order in which the passes try them.
_ONLY_LAST: list[Rewriter] = [*(partial(_only_last_of, count) for count in (2, 3, 4)), _only_last_of_long_chain]


@fault(POST_OPS, "onednn", "value", paddle=BOTH, instead=[*_ONLY_LAST, _replaced_from_behind_concat])
def onednn_second_activation_replaces_first(op: Site, check: FailedCheck) -> list[Site]:
    """The activation fuse passes overwrite an activation that is already fused, so the first of two is lost."""
    kernels, later = _kernels_before(op), _chain(op)[1:]
    return [*kernels, *later] if kernels and later else []


@fault(POST_OPS, "pir-onednn", "value", paddle=PADDLE_3, instead=_ONLY_LAST)
def pir_fc_second_activation_replaces_first(op: Site, check: FailedCheck) -> list[Site]:
    """fc_activation_fuse_pass overwrites an activation that is already fused, so the first of two is lost."""
    products = [product for add in before(op, "elementwise_add", FOLDED) for product in before(add, PRODUCTS)]
    is_after_fc = any(product.is_weight("Y") for product in products)
    return [*products, *_chain(op)] if is_after_fc and _chain(op)[1:] else []


def _clipped_by_attributes(op: Operands) -> np.ndarray:
    return np.asarray(np.minimum(np.maximum(op.array(), op.attr("min", 0)), op.attr("max", 0)))


@fault("clip", "onednn", "value", paddle=BOTH, instead=lambda op, check: computing(op, _clipped_by_attributes))
def onednn_fused_clip_ignores_tensors(op: Site, check: FailedCheck) -> list[Site]:
    """The activation fuse passes take a clip's `min` and `max`, even where the tensors Min and Max override them."""
    return list(before(op, _KERNELS, f"{FOLDED} {POST_OPS}")) if op.has("Min") or op.has("Max") else []


def _with_retired_attribute(op: Site, check: FailedCheck) -> Rewrite:
    if op.type == "relu6":
        return replaced(op, _fused_over([], op, check))
    beta = op.attr("beta", 1)
    return computing(op, lambda op: op.array() / (1 + np.exp(-beta * op.array())))


@fault("relu6 swish", "onednn", "value", paddle=BOTH, side="convention", instead=_with_retired_attribute)
def only_fused_activation_reads_attribute(op: Site, check: FailedCheck) -> list[Site]:
    """relu6 and swish ignore the retired `threshold` and `beta`. Once fused into the op before, they apply them."""
    is_unusual = op.attr("threshold", 6) != 6 or op.attr("beta", 1) != 1
    return list(before(op, _KERNELS, f"{FOLDED} {POST_OPS}")) if is_unusual else []


@fault("concat", "onednn", "value", paddle=BOTH, instead=[partial(_activated_before_joining, count=n) for n in (1, 2)])
def concat_activation_pass_changes_shared_conv(op: Site, check: FailedCheck) -> list[Site]:
    """An activation after a concat is moved into the convolutions before it, even where another op reads one."""
    ends = before(op, _CONV_ENDS)
    convs = list(before(op, "conv2d depthwise_conv2d", through=f"elementwise_add {POST_OPS}"))
    activations = list(after(op, POST_OPS))
    return [*convs, *activations] if convs and activations and any(map(is_shared, ends)) else []


@fault("batch_norm", "onednn", "error", paddle=BOTH, says=r"The BatchNorm\+Act fusion may happen only")
def batch_norm_act_pass_refuses_batch_statistics(op: Site, check: FailedCheck) -> bool:
    """batch_norm_act_fuse_pass raises on a batch_norm that it cannot fuse. It should leave the ops alone."""
    return any(after(op, "relu", through="dropout")) and bool(op.attr("trainable_statistics") or not op.attr("is_test"))


@fault(
    "batch_norm",
    "onednn",
    "error crash",
    paddle=BOTH,
    says=f"{MISSES_TENSOR}|GetExpectedPhiKernelArgs|node to be removed does not exist",
)
def batch_norm_act_pass_drops_shared_result(op: Site, check: FailedCheck) -> bool:
    """batch_norm_act_fuse_pass removes the normalised tensor even where something else reads it."""
    return is_shared(op) and any(after(op, "relu"))


@fault("leaky_relu", "pir-onednn", "crash", paddle=PADDLE_3, says=r"(?s)drr::CreateOperation.*FloatAttribute::data")
def pir_activation_passes_die_on_leaky_relu(op: Site, check: FailedCheck) -> list[Site]:
    """The new IR's activation fuse passes kill the process when the activation is leaky_relu."""
    return list(before(op, _KERNELS, f"{FOLDED} {POST_OPS}"))
