"""Faults that take two or more ops: those of fuse passes, and of what one oneDNN kernel leaves to the next."""

from __future__ import annotations

import re

from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site, sites

from ...activations import CURVES
from .. import BOTH, PADDLE_2, PADDLE_3, fault
from ..conditions import ONEDNN, after
from ..geometry import is_channels_last
from .spatial import onednn_refused

_CONVS = "conv2d depthwise_conv2d conv2d_transpose"
_PRODUCTS = "matmul matmul_v2 mul"
_ARITHMETIC = "elementwise_add elementwise_sub elementwise_mul elementwise_div"
#: The activations that oneDNN appends to a kernel.
_POST_OPS = "abs clip gelu hard_sigmoid hard_swish leaky_relu mish relu relu6 sigmoid sqrt swish tanh"
#: The ops that a pass can fold into a kernel before its activation.
_FOLDED = "elementwise_add batch_norm affine_channel concat scale dropout"
#: The oneDNN kernels that hand on their input's memory order.
_KEEPS_ORDER = f"{_POST_OPS} {_ARITHMETIC} {_FOLDED} elu exp round softplus prelu softmax pool2d sum"
_WITH_LAYOUT = (
    f"{_CONVS} depthwise_conv2d_transpose conv3d conv3d_transpose pool2d pool3d pad3d prelu temporal_shift batch_norm "
    "group_norm affine_channel nearest_interp nearest_interp_v2 bilinear_interp_v2"
)
#: A kernel that is handed operands of the wrong shape can fail in any way.
_ANY = "value shape error crash"


def _misses_tensor(check: FailedCheck) -> bool:
    words = "is not found|is empty|not initialized|nullptr|No Input|DataType should be indicated"
    return re.search(words, check.failure.message) is not None


def _uses_batch_statistics(norm: Site) -> bool:
    return bool(norm.attr("trainable_statistics") and not norm.attr("use_global_stats"))


def _channel_axis(conv: Site) -> int:
    return 3 if is_channels_last(conv) else 1


def _is_shared(op: Site) -> bool:
    """Whether its result has more than one use."""
    fetched = set(op.op.output_names).intersection(op.program.outputs)
    return len(fetched) + sum(reader.op is not op.op for reader in op.consumers()) > 1


@fault(f"{_CONVS} {_PRODUCTS} {_ARITHMETIC} softplus", "onednn", "value", paddle=BOTH)
def onednn_second_activation_replaces_first(op: Site, check: FailedCheck) -> bool:
    """The activation fuse passes overwrite an activation that is already fused, so the first of two is lost."""
    firsts = after(op, _POST_OPS, through=_FOLDED)
    return any(any(after(first, _POST_OPS, through="dropout concat")) for first in firsts)


@fault(_CONVS, ONEDNN, _ANY, paddle=BOTH)
def conv_bias_pass_takes_any_vector(op: Site, check: FailedCheck) -> bool:
    """The convolution's bias passes fold in any vector of weights that is added, even one that lies along another
    axis or has a single element. Only one with an element for each channel is a bias."""
    for add in after(op, "elementwise_add", through="elementwise_add batch_norm affine_channel dropout"):
        slot = "Y" if add.rank("Y") == 1 else "X"
        if add.rank(slot) == 1 and add.name(slot) not in check.program.inputs and add.rank("Out") == 4:
            axis = _channel_axis(op)
            if add.attr("axis", -1) % 4 != axis or add.shape(slot)[0] != add.shape("Out")[axis]:
                return True
    return False


@fault(_CONVS, f"passes {ONEDNN}", _ANY, paddle=BOTH)
def conv_bn_pass_ignores_layouts(op: Site, check: FailedCheck) -> bool:
    """The conv_bn passes fold a batch_norm into the filter even when the two disagree on the channel axis."""
    norms = after(op, "batch_norm affine_channel", through="elementwise_add batch_norm dropout")
    return any(is_channels_last(norm) != is_channels_last(op) for norm in norms)


@fault(_PRODUCTS, "onednn", _ANY, paddle=BOTH)
def matmul_add_pass_ignores_broadcast(op: Site, check: FailedCheck) -> bool:
    """matmul_elementwise_add's pass fuses any addend. It drops `axis`, and keeps the product's shape where the
    addend is the larger. Only one that broadcasts from the end into the product can be fused."""
    for add in after(op, "elementwise_add", through="scale dropout"):
        gap = abs(add.rank("X") - add.rank("Y"))
        if add.attr("axis", -1) not in (-1, gap) or add.shape("Out") != op.shape("Out"):
            return True
    return False


@fault(f"{_ARITHMETIC} {_CONVS} {_PRODUCTS} softplus", "onednn", "value", paddle=BOTH)
def onednn_fused_clip_ignores_tensors(op: Site, check: FailedCheck) -> bool:
    """The activation fuse passes take a clip's `min` and `max`, even where the tensors Min and Max override them."""
    return any(clip.has("Min") or clip.has("Max") for clip in after(op, "clip", through=_FOLDED))


@fault(f"{_ARITHMETIC} {_CONVS} {_PRODUCTS} softplus", "onednn", "value", paddle=BOTH, side="convention")
def only_fused_activation_reads_attribute(op: Site, check: FailedCheck) -> bool:
    """relu6 and swish ignore the retired `threshold` and `beta`. Once fused into the op before, they apply them."""
    fused = after(op, "relu6 swish", through=_FOLDED)
    return any(act.attr("threshold", 6) != 6 or act.attr("beta", 1) != 1 for act in fused)


@fault("conv2d depthwise_conv2d", "onednn", "value", paddle=BOTH)
def concat_activation_pass_changes_shared_conv(op: Site, check: FailedCheck) -> bool:
    """An activation after a concat is moved into the convolutions before it, even where another op reads one."""
    ends = [op, *after(op, f"{_POST_OPS} elementwise_add", through="elementwise_add")]
    return any(_is_shared(end) and any(after(concat, _POST_OPS)) for end in ends for concat in after(end, "concat"))


@fault("matmul_v2 matmul", "passes onednn", "error", paddle=BOTH)
def matmul_scale_pass_drops_shared_product(op: Site, check: FailedCheck) -> bool:
    """The matmul_scale passes remove the product's result even where something else reads it."""
    return _is_shared(op) and any(after(op, "scale dropout")) and _misses_tensor(check)


@fault("matmul matmul_v2", "onednn", "error", paddle=BOTH)
def matmul_transpose_pass_drops_shared_product(op: Site, check: FailedCheck) -> bool:
    """matmul_transpose_reshape's pass loses the result of one of its three ops where that has a second use."""
    chains = [(op, each, reshape) for each in after(op, "transpose2") for reshape in after(each, "reshape2")]
    return _misses_tensor(check) and any(_is_shared(made) for chain in chains for made in chain)


@fault("matmul square fill_constant", "passes onednn", "error", paddle=BOTH)
def squared_mat_sub_pass_drops_shared_term(op: Site, check: FailedCheck) -> bool:
    """squared_mat_sub_fuse_pass removes the terms of its formula even where something else reads one."""
    if op.type == "fill_constant":
        return _misses_tensor(check) and _is_shared(op) and any(after(op, "elementwise_mul"))
    gaps = after(op, "elementwise_sub", through="matmul square")
    return _misses_tensor(check) and any(_is_shared(op) or _is_shared(gap) for gap in gaps)


@fault("matmul_v2 matmul", ONEDNN, "value error", paddle=BOTH)
def matmul_add_pass_misaligns_vector_product(op: Site, check: FailedCheck) -> bool:
    """A product with a vector has one axis fewer than oneDNN computes, and a fused addend is lined up with the
    wrong ones."""
    return 1 in (op.rank("X"), op.rank("Y")) and any(after(op, "elementwise_add", through="scale dropout"))


@fault(_CONVS, "passes onednn", "value", paddle=BOTH)
def conv_bn_pass_ignores_batch_statistics(op: Site, check: FailedCheck) -> bool:
    """The conv_bn passes fold in the running statistics even where `trainable_statistics` asks for the batch's."""
    return any(map(_uses_batch_statistics, after(op, "batch_norm", through="elementwise_add batch_norm dropout")))


@fault("batch_norm", "onednn", "error", paddle=BOTH)
def batch_norm_act_pass_refuses_batch_statistics(op: Site, check: FailedCheck) -> bool:
    """batch_norm_act_fuse_pass raises on a batch_norm that it cannot fuse. It should leave the ops alone."""
    return any(after(op, "relu")) and "The BatchNorm+Act fusion may happen only" in check.failure.message


@fault("elementwise_pow", "passes onednn", "value", paddle=BOTH)
def layer_norm_pass_ignores_exponent(op: Site, check: FailedCheck) -> bool:
    """layer_norm_fuse_pass takes any power of the centred values for their square."""
    exponent, before = op.values("Y"), op.producer()
    is_pattern = before is not None and before.type == "elementwise_sub" and any(after(op, "reduce_mean"))
    return is_pattern and exponent is not None and bool((exponent != 2).any())


@fault("batch_norm", "onednn", "error", paddle=BOTH)
def batch_norm_act_pass_drops_shared_result(op: Site, check: FailedCheck) -> bool:
    """batch_norm_act_fuse_pass removes the normalised tensor even where something else reads it."""
    return _is_shared(op) and any(after(op, "relu")) and _misses_tensor(check)


@fault(_ARITHMETIC, "onednn", "error shape", paddle=PADDLE_3)
def onednn_fused_elementwise_drops_axis(op: Site, check: FailedCheck) -> bool:
    """Once an activation, a scale or an unsqueeze2 is fused into it, an elementwise op infers its shape as if it
    had no `axis`, with its operands lined up at the end."""
    is_slid = op.attr("axis", -1) not in (-1, abs(op.rank("X") - op.rank("Y")))
    return is_slid and any(after(op, f"{_POST_OPS} scale unsqueeze2 dropout"))


@fault("unsqueeze2", ONEDNN, _ANY, paddle=BOTH)
def onednn_fused_unsqueeze_misplaces_axes(op: Site, check: FailedCheck) -> bool:
    """unsqueeze2 inserts its axes one after another. Fused into the op before, it reads them all as places in the
    result, which differs unless they ascend."""
    before, axes = op.producer(), op.attr("axes", [])
    is_fused = before is not None and before.type in ("transpose2", "elementwise_mul")
    return is_fused and len(axes) > 1 and (min(axes) < 0 or axes != sorted(set(axes)))


@fault("reshape2", "onednn", "error shape", paddle=BOTH)
def onednn_fused_reshape_ignores_shape_input(op: Site, check: FailedCheck) -> bool:
    """operator_reshape2's pass fuses the `shape` attribute even where the input Shape overrides it."""
    before = op.producer()
    return op.has("Shape") and before is not None and before.type in ("transpose2", "elementwise_add", "relu")


@fault("transpose2", ONEDNN, _ANY, paddle=BOTH)
def onednn_vector_transpose_drops_fused_reshape(op: Site, check: FailedCheck) -> bool:
    """The fused transpose only copies a tensor of rank 0 or 1, and skips the reshape that was fused into it."""
    return op.rank() <= 1 and any(after(op, "reshape2 unsqueeze2"))


@fault(_CONVS, "passes", _ANY, paddle=BOTH)
def conv_bn_pass_adds_bias_on_axis_one(op: Site, check: FailedCheck) -> bool:
    """The conv_bn passes add the folded bias along axis 1, even where the channels are last."""
    return is_channels_last(op) and any(after(op, "batch_norm", through="elementwise_add dropout"))


@fault(_CONVS, "passes onednn", "error", paddle=BOTH)
def conv_add_bn_pass_refuses_broadcast_bias(op: Site, check: FailedCheck) -> bool:
    """The eltwiseadd_bn passes raise on an addend that broadcasts. They should leave the ops alone."""
    return any(after(op, "elementwise_add")) and "and batch norm bias" in check.failure.message


@fault("matmul_v2 matmul", ONEDNN, _ANY, paddle=BOTH)
def reshape_transpose_matmul_pass_ignores_ranks(op: Site, check: FailedCheck) -> bool:
    """With a reshape and a transpose fused into one operand, the product cannot broadcast it to a higher rank."""
    for slot, other in (("X", "Y"), ("Y", "X")):
        transpose = op.producer(slot)
        reshape = transpose.producer() if transpose and transpose.type == "transpose2" else None
        if reshape and reshape.type == "reshape2" and op.rank(other) > op.rank(slot):
            return True
    return False


@fault("reshape2", "passes onednn", "error", paddle=BOTH)
def reshape_matmul_pass_assumes_channels(op: Site, check: FailedCheck) -> bool:
    """reshape2_matmul's pass takes a reshape of [N, C, 1, 1] for [N, C], even where C is unknown and the reshape
    asks for other rows."""
    is_pattern = check.variant.dynamic_shape and op.shape()[2:] == (1, 1) and any(after(op, "matmul matmul_v2"))
    return is_pattern and "weight's first dimension" in check.failure.message


@fault("conv2d_transpose conv2d depthwise_conv2d", ONEDNN, "error", paddle=BOTH)
def onednn_stack_refuses_blocked_result(op: Site, check: FailedCheck) -> bool:
    """oneDNN's stack raises on a convolution's result that lies in blocks of channels. It should reorder it."""
    is_refused = "could not reshape" in check.failure.message or onednn_refused(check)
    return any(after(op, "stack", through=_KEEPS_ORDER)) and is_refused


@fault(_PRODUCTS, "onednn", "value", paddle=BOTH)
def onednn_scale_after_high_rank_fc_is_lost(op: Site, check: FailedCheck) -> bool:
    """operator_scale's pass fuses a scale into an fc on a tensor of rank 4, which then never applies it."""
    adds = after(op, "elementwise_add") if op.rank() >= 4 and op.is_weight("Y") else ()
    return any(any(after(add, "scale dropout", through="relu")) for add in adds)


@fault("squeeze2", "onednn", _ANY, paddle=BOTH)
def onednn_fused_squeeze_needs_plain_axes(op: Site, check: FailedCheck) -> bool:
    """Fused into a transpose2, squeeze2 removes exactly the axes that it names. With none it should remove every
    axis of size 1, and it should keep a named axis of another size."""
    axes = op.attr("axes", [])
    return any(after(op, "transpose2")) and (not axes or op.rank() - op.rank("Out") != len(axes))


@fault("softmax", "onednn", "crash", paddle=PADDLE_2)
def self_attention_kernel_needs_avx512(op: Site, check: FailedCheck) -> bool:
    """self_attention_fuse_pass makes an op whose kernel uses AVX-512, without asking whether the processor has it."""
    scores = op.producer()
    return scores is not None and scores.type in ("matmul", "matmul_v2", "scale") and "SIGILL" in check.failure.message


@fault("conv2d depthwise_conv2d conv2d_transpose", ONEDNN, "value error", paddle=BOTH)
def onednn_matmul_misreads_conv_result(op: Site, check: FailedCheck) -> bool:
    """A oneDNN convolution leaves its result in a memory order of its own, which later ops keep. The matrix
    product reads it as if it were row-major, and should reorder it first."""
    return any(after(op, _PRODUCTS, through=_KEEPS_ORDER))


@fault(_WITH_LAYOUT, ONEDNN, _ANY, paddle=BOTH)
def onednn_nhwc_leaks_to_other_ops(op: Site, check: FailedCheck) -> bool:
    """One op's NHWC sets oneDNN's layout for the whole model, and other ops have their tensors rotated as if they
    were NHWC too. The layout should belong to the tensor."""
    others = [other for other in sites(check.program) if other.op is not op.op]
    return is_channels_last(op) and any(other.type not in CURVES or not other.producer() for other in others)


@fault(f"{_CONVS} {_PRODUCTS} {_ARITHMETIC} softplus", "pir-onednn", "crash", paddle=PADDLE_3)
def pir_activation_passes_die_on_leaky_relu(op: Site, check: FailedCheck) -> bool:
    """The new IR's activation fuse passes kill the process when the activation is leaky_relu."""
    return any(after(op, "leaky_relu", through=_FOLDED))


@fault(_PRODUCTS, "pir-onednn", "value", paddle=PADDLE_3)
def pir_fc_second_activation_replaces_first(op: Site, check: FailedCheck) -> bool:
    """fc_activation_fuse_pass overwrites an activation that is already fused, so the first of two is lost."""
    is_fc = op.is_weight("Y") and any(user.type == "elementwise_add" for user in op.consumers())
    return is_fc and onednn_second_activation_replaces_first(op, check)


@fault(f"{_ARITHMETIC} {_PRODUCTS}", "onednn", "value", paddle=PADDLE_3)
def onednn_fused_scale_ignores_bias_tensor(op: Site, check: FailedCheck) -> bool:
    """operator_scale's pass fuses a scale whose `bias` is 0, even where BiasTensor overrides it."""
    return any(scale.has("BiasTensor") for scale in after(op, "scale", through="elementwise_add dropout"))
