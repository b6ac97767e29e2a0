"""Faults of the passes that fuse a sum, a scale or a change of shape into a oneDNN kernel."""

from __future__ import annotations

from functools import partial

import numpy as np

from autoscan.faults.rewrites import Operands, Rewrite, afterwards, changed, skipped
from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import BOTH, PADDLE_2, PADDLE_3, fault
from ..conditions import ONEDNN, after
from ..passes.patterns import CONVS, MISALIGNED, MISSES_TENSOR, PRODUCTS, before, channel_axis, is_shared
from .kernels import (
    BAD_DIMENSIONS,
    NO_RESHAPE,
    refusal,
    reshaped,
)
from .post_ops import ELEMENTWISE, POST_OPS


def _biased(add: Site) -> list[Site]:
    return list(before(add, CONVS, through="elementwise_add batch_norm affine_channel dropout"))


def _along_channels(op: Site, check: FailedCheck) -> list[Rewrite]:
    return [changed(op, axis=channel_axis(conv)) for conv in _biased(op)[:1]]


@fault("elementwise_add", ONEDNN, "value error", paddle=BOTH, says=refusal("(de)?convolution"), instead=_along_channels)
def conv_bias_pass_takes_any_vector(op: Site, check: FailedCheck) -> list[Site]:
    """The convolution's bias passes fold in any vector of weights that is added, even one that lies along another
    axis or has a single element. Only one with an element for each channel is a bias."""
    slot = "Y" if op.rank("Y") == 1 else "X"
    if op.rank(slot) != 1 or op.name(slot) in check.program.inputs or op.rank("Out") != 4:
        return []
    axis = op.attr("axis", -1) % 4
    return [conv for conv in _biased(op) if axis != channel_axis(conv) or op.shape(slot)[0] != op.shape("Out")[axis]]


def _is_slid(op: Site) -> bool:
    """Whether `axis` lines its operands up anywhere but at the end."""
    return op.attr("axis", -1) not in (-1, abs(op.rank("X") - op.rank("Y")))


def products_before(add: Site) -> list[Site]:
    return list(before(add, PRODUCTS, through="scale dropout"))


def _results_of(product: Site) -> list[str]:
    return [each.name("Out") for each in (product, *after(product, "scale dropout", through="scale dropout"))]


def _with_addend_cropped(product: Site, keeps_axis: bool, op: Operands) -> np.ndarray:
    made, addend = op.array("X"), op.array("Y")
    if op.name("X") not in _results_of(product):
        made, addend = addend, made
    shape = made.shape or (1,)
    if keeps_axis and op.attr("axis", -1) >= 0:
        addend = addend.reshape(addend.shape + (1,) * (made.ndim - op.attr("axis") - addend.ndim))
    if product.type != "mul" and product.rank("Y") == 1:
        made = made[..., None]
    if product.type != "mul" and product.rank("X") == 1:
        made = np.expand_dims(made, -2 if made.ndim else 0)
    rank = max(made.ndim, 3)
    while addend.ndim > rank:
        addend = addend[..., 0]
    made, addend = (x.reshape((1,) * (rank - x.ndim) + x.shape) for x in (made, addend))
    addend = addend[tuple(slice(size if size == wanted else 1) for size, wanted in zip(addend.shape, made.shape))]
    return np.reshape(made + addend, shape)


def added_in_kernel(op: Site, check: FailedCheck) -> list[Rewrite]:
    """The addend is lined up with the end of oneDNN's product, in which a vector keeps its axis.
    Along an axis of another size, only its first element is read."""
    keeps_axis = check.target == "pir-onednn"  # The translator has reshaped the addend.
    return [afterwards(op, partial(_with_addend_cropped, product, keeps_axis)) for product in products_before(op)[:1]]


@fault("elementwise_add", "onednn", "value shape error", paddle=BOTH, says=refusal("matmul"), instead=added_in_kernel)
def matmul_add_pass_ignores_broadcast(op: Site, check: FailedCheck) -> list[Site]:
    """matmul_elementwise_add's pass fuses any addend. It drops `axis`, and keeps the product's shape where the
    addend is the larger. Only one that broadcasts from the end into the product can be fused."""
    return [product for product in products_before(op) if _is_slid(op) or op.shape("Out") != product.shape("Out")]


@fault("matmul matmul_v2", "onednn", "error", paddle=BOTH, says=MISSES_TENSOR)
def matmul_transpose_pass_drops_shared_product(op: Site, check: FailedCheck) -> bool:
    """matmul_transpose_reshape's pass loses the result of one of its three ops where that has a second use."""
    chains = [(op, each, reshape) for each in after(op, "transpose2") for reshape in after(each, "reshape2")]
    return any(is_shared(made) for chain in chains for made in chain)


@fault("elementwise_add", ONEDNN, "value shape error", paddle=BOTH, says=refusal("matmul"), instead=added_in_kernel)
def matmul_add_pass_misaligns_vector_product(op: Site, check: FailedCheck) -> list[Site]:
    """A product with a vector has one axis fewer than oneDNN computes, and a fused addend is lined up with the
    wrong ones."""
    return [each for each in products_before(op) if each.type != "mul" and 1 in (each.rank("X"), each.rank("Y"))]


@fault(
    ELEMENTWISE,
    "onednn",
    "error",
    paddle=PADDLE_3,
    says=f"(?s){MISALIGNED}.*operator < fused_elementwise|{refusal('binary')}",
)
def onednn_fused_elementwise_drops_axis(op: Site, check: FailedCheck) -> bool:
    """Once an activation, a scale or an unsqueeze2 is fused into it, an elementwise op infers its shape as if it
    had no `axis`, with its operands lined up at the end. The INT8 passes make every one such a fused op."""
    is_fused = check.variant.precision == "int8" or any(after(op, f"{POST_OPS} scale unsqueeze2 dropout"))
    return _is_slid(op) and is_fused


def _with_axes_as_places(op: Operands) -> np.ndarray:
    rank, sizes = op.rank() + len(op.attr("axes")), iter(op.shape())
    places = {axis % rank for axis in op.attr("axes")}
    return reshaped(op.array(), [1 if place in places else next(sizes, 0) for place in range(rank)])


@fault(
    "unsqueeze2",
    ONEDNN,
    "shape error",
    paddle=BOTH,
    says=NO_RESHAPE,
    instead=lambda op, check: afterwards(op, _with_axes_as_places),
)
def onednn_fused_unsqueeze_misplaces_axes(op: Site, check: FailedCheck) -> list[Site]:
    """unsqueeze2 inserts its axes one after another. Fused into the op before, it reads them all as places in the
    result, which differs unless they ascend."""
    axes = op.attr("axes", [])
    differs = len(axes) > 1 and (min(axes) < 0 or axes != sorted(set(axes)))
    return list(before(op, "transpose2 elementwise_mul")) if differs else []


@fault(
    "reshape2",
    "onednn",
    "error shape",
    paddle=BOTH,
    says=f"{NO_RESHAPE}|{BAD_DIMENSIONS}",
    instead=lambda op, check: changed(op, "Shape") if op.attr("shape") else skipped(op),
)
def onednn_fused_reshape_ignores_shape_input(op: Site, check: FailedCheck) -> list[Site]:
    """operator_reshape2's pass fuses the `shape` attribute even where the input Shape overrides it."""
    return list(before(op, "transpose2 elementwise_add relu")) if op.has("Shape") else []


@fault("reshape2 unsqueeze2", ONEDNN, "shape", paddle=BOTH, instead=lambda op, check: skipped(op))
def onednn_vector_transpose_drops_fused_reshape(op: Site, check: FailedCheck) -> list[Site]:
    """The fused transpose only copies a tensor of rank 0 or 1, and skips the reshape that was fused into it."""
    return [transpose for transpose in before(op, "transpose2") if transpose.rank() <= 1]


@fault("matmul_v2 matmul", ONEDNN, "error", paddle=BOTH, says=BAD_DIMENSIONS)
def reshape_transpose_matmul_pass_ignores_ranks(op: Site, check: FailedCheck) -> bool:
    """With a reshape and a transpose fused into one operand, the product cannot broadcast it to a higher rank."""
    for slot, other in (("X", "Y"), ("Y", "X")):
        transpose = op.producer(slot)
        reshape = transpose.producer() if transpose and transpose.type == "transpose2" else None
        if reshape and reshape.type == "reshape2" and op.rank(other) > op.rank(slot):
            return True
    return False


@fault("scale dropout", "onednn", "value", paddle=BOTH, instead=lambda op, check: skipped(op))
def onednn_scale_after_high_rank_fc_is_lost(op: Site, check: FailedCheck) -> list[Site]:
    """operator_scale's pass fuses a scale into an fc on a tensor of rank 4, which then never applies it."""
    products = [product for add in before(op, "elementwise_add", "relu") for product in before(add, PRODUCTS)]
    return [product for product in products if product.rank() >= 4 and product.is_weight("Y")]


@fault("squeeze2", ONEDNN, "error", paddle=BOTH, says=f"{BAD_DIMENSIONS}|Squeeze2 input dim")
def onednn_fused_squeeze_needs_plain_axes(op: Site, check: FailedCheck) -> bool:
    """Fused into a transpose2, squeeze2 removes exactly the axes that it names. With none it should remove every
    axis of size 1, and it should keep a named axis of another size."""
    axes = op.attr("axes", [])
    return any(after(op, "transpose2")) and (not axes or op.rank() - op.rank("Out") != len(axes))


@fault("softmax", "onednn", "crash", paddle=PADDLE_2, says=r"(?s)SIGILL.*SelfAttention")
def self_attention_kernel_needs_avx512(op: Site, check: FailedCheck) -> bool:
    """self_attention_fuse_pass makes an op whose kernel uses AVX-512, without asking whether the processor has it."""
    return any(before(op, "matmul matmul_v2 scale"))


@fault("scale", "onednn", "value", paddle=PADDLE_3, instead=lambda op, check: changed(op, "BiasTensor"))
def onednn_fused_scale_ignores_bias_tensor(op: Site, check: FailedCheck) -> list[Site]:
    """operator_scale's pass fuses a scale whose `bias` is 0, even where BiasTensor overrides it."""
    return list(before(op, f"{ELEMENTWISE} {PRODUCTS}", through=f"dropout {POST_OPS}")) if op.has("BiasTensor") else []


@fault(
    "matmul matmul_v2",
    ONEDNN,
    "shape",
    paddle=BOTH,
    instead=lambda op, check: afterwards(op, lambda op: op.result().ravel()),
)
def onednn_fused_dot_product_is_no_scalar(op: Site, check: FailedCheck) -> list[Site]:
    """With its alpha or a later op fused into it, a product of two vectors has shape [1]. It should be a scalar."""
    fused = list(after(op, f"{POST_OPS} scale elementwise_add")) + [op] * (op.attr("alpha", 1) != 1)
    return fused if op.rank() == op.rank("Y") == 1 else []
