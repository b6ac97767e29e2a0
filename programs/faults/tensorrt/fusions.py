"""Faults of the passes that fuse the blocks of transformers and of quantised models for TensorRT."""

from __future__ import annotations

from functools import partial

from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import PADDLE_2, fault
from ..conditions import PLAN, after
from ..passes.patterns import before
from .engines import FAILS, engine_fault, is_static

_plan_fault = partial(fault, targets=PLAN, kinds="error", paddle=PADDLE_2)


def _unknown(op_types: str) -> str:
    return rf"Operator \(({op_types})\) is not registered"


@_plan_fault("layer_norm", says=_unknown(r"\w*layernorm_shift_partition|\w*merge_layernorm"))
def static_swin_norm_makes_unknown_op(op: Site, check: FailedCheck) -> bool:
    """The passes for a Swin block's layer norms make ops that only dynamic engines can run, with static shapes too."""
    return is_static(check) and any([*before(op, "reshape2"), *after(op, "reshape2")])


@_plan_fault("transpose2", says=_unknown("reverse_roll"))
def static_reverse_roll_makes_unknown_op(op: Site, check: FailedCheck) -> bool:
    """reverse_roll_fuse_pass makes an op that only dynamic engines can run, with static shapes too."""
    return is_static(check) and any(before(op, "reshape2")) and any(after(op, "reshape2"))


@_plan_fault("transpose2", says=_unknown("fuse_eleadd_transpose"))
def static_add_transpose_makes_unknown_op(op: Site, check: FailedCheck) -> bool:
    """elementwiseadd_transpose_pass makes an op that only dynamic engines can run, with static shapes too."""
    return is_static(check) and op.attr("axis") == [0, 3, 1, 2] and any(before(op, "elementwise_add", "reshape2"))


@_plan_fault("fc", says=_unknown("sparse_fc"))
def static_sparse_fc_makes_unknown_op(op: Site, check: FailedCheck) -> bool:
    """dense_fc_to_sparse_pass makes an op that only dynamic engines can run, with static shapes too."""
    return is_static(check) and "sparse_2_4" in op.name("W")


@_plan_fault("softmax", says=_unknown("multihead_matmul_roformer"))
def roformer_pass_takes_mask_that_teller_refuses(op: Site, check: FailedCheck) -> bool:
    """multihead_matmul_roformer_fuse_pass fuses a block with any mask. Where the teller then refuses the mask's
    declared shape, the op is left to Paddle, which does not know it."""
    return "split" in check.program.op_types and any(before(op, "elementwise_add"))


@_plan_fault("fake_quantize_moving_average_abs_max", says="Unsupported quantized op type")
def quant_pass_refuses_static_product(op: Site, check: FailedCheck) -> bool:
    """quant_conv2d_dequant_fuse_pass raises unless a convolution or a matrix_multiply reads the quantised tensor.
    With static shapes no product is renamed to that, so no quantised dense layer can be deployed."""
    return not any(after(op, "conv2d")) and (is_static(check) or not any(after(op, "matmul matmul_v2 mul")))


@_plan_fault("softmax", says="The output_mapping should not be empty")
def attention_passes_delete_block_they_refuse(op: Site, check: FailedCheck) -> bool:
    """The flash and cross attention passes make no op for a block whose factor is not 1 / sqrt(head size), but still
    remove the block's ops."""
    factors = [
        scale.attr("scale", 1) - product.shape()[-1] ** -0.5
        for scale in before(op, "scale")
        for product in before(scale, "matmul matmul_v2")
        if product.shape()[-1] > 0
    ]
    return not is_static(check) and any(abs(gap) > 1e-5 for gap in factors)


@engine_fault("fc matmul matmul_v2 mul", kinds="error", says=r"no OpConverter for optype \[sparse_")
def trt_sparse_op_has_no_converter(op: Site, check: FailedCheck) -> bool:
    """The passes make sparse ops, and the teller takes them, in a build with no cuSPARSELt and so no converter."""
    return not is_static(check) and any("sparse_2_4" in name for name in op.op.input_names)


def _is_in_dynamic_attention(op: Site, check: FailedCheck) -> bool:
    products = (product for scale in before(op, "scale") for product in before(scale, "matmul matmul_v2"))
    return not is_static(check) and any(products) and any(after(op, "matmul matmul_v2"))


@engine_fault("softmax", kinds="error", says="attention oss plugin only support fp16 mode")
def trt_fused_attention_needs_half(op: Site, check: FailedCheck) -> bool:
    """The flash and cross attention passes fuse a block in FP32 too, where their converters raise."""
    return _is_in_dynamic_attention(op, check)


@engine_fault("softmax", kinds="crash", says=r"\) \[PluginV2DynamicExt\]: could not find any supported formats")
def trt_fused_attention_has_no_kernel(op: Site, check: FailedCheck) -> bool:
    """The flash attention pass fuses a block without asking whether TensorRT's plugin has a kernel for its head size
    and the card, and the build fails."""
    return check.variant.precision != "fp32" and _is_in_dynamic_attention(op, check)


_FREED = "the pass reads an op that it has freed"


@_plan_fault("group_norm", kinds=FAILS, unpredictable=_FREED)
def group_norm_pass_fuses_each_reader(op: Site, check: FailedCheck) -> bool:
    """groupnorm_act_pass fuses a group_norm with each silu that reads it, although the first removes it."""
    return len([*after(op, "silu")]) > 1


@_plan_fault("conv2d matmul matmul_v2 mul", kinds=FAILS, unpredictable=_FREED)
def quant_pass_fuses_each_reader(op: Site, check: FailedCheck) -> bool:
    """quant_conv2d_dequant_fuse_pass fuses a layer with each op that dequantises its result, although the first
    removes it."""
    return len([*after(op, "fake_dequantize_max_abs fake_channel_wise_dequantize_max_abs")]) > 1


@_plan_fault("dequantize_linear", says=r"retrieve \(int8\) does not match the type of data \(float32\)")
def dequant_pass_needs_weight_of_bytes(op: Site, check: FailedCheck) -> bool:
    """trt_delete_weight_dequant_linear_op_pass raises on a quantised weight that is stored as float32, which plain
    Paddle takes."""
    return op.is_weight("X") and op.dtype() == "float32"
