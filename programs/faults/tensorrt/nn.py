"""Faults of Paddle's TensorRT converters for convolutions, poolings, normalisations and other"""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from autoscan.faults.rule import FailedCheck
from autoscan.program.dims import Dim
from autoscan.program.sites import Site

from .. import PADDLE_2, fault, geometry
from ..conditions import after, uses_batch_statistics
from ..passes.fusions import removed_dropout_renames_output

engine_fault = partial(fault, paddle=PADDLE_2, trt="==8.5.*")
TRT = "tensorrt"
#: A build that fails either raises or ends in a segfault. With the wrong geometry it can also succeed.
FAILS, GOES_WRONG = "error crash", "error crash shape value"
_DECONVOLUTIONS = "conv2d_transpose depthwise_conv2d_transpose conv3d_transpose"
_RESIZES = "bilinear_interp_v2 nearest_interp nearest_interp_v2"
_PARAMETERS = ("Filter", "Scale", "Bias", "Mean", "Variance", "LnScale", "LnBias")


def _moves(size: int, check: FailedCheck) -> bool:
    """Whether an engine may see this dimension as -1."""
    if not isinstance(size, Dim):
        return check.variant.dynamic_shape
    bound = {held.name for weight in check.program.weights.values() for held in weight.shape if isinstance(held, Dim)}
    return check.variant.dynamic_shape and size.name not in {None, *bound}


@engine_fault(f"conv2d pool2d batch_norm prelu {_RESIZES}", TRT, "shape")
def trt_nhwc_pass_renames_output(op: Site, check: FailedCheck) -> bool:
    """trt_support_nhwc_pass transposes a fetched output back under a new name, and the old name is gone."""
    return geometry.is_channels_last(op) and "_nchw_to_nhwc'" in check.failure.message


@engine_fault("dropout", TRT, "shape")
def trt_removed_dropout_renames_output(op: Site, check: FailedCheck) -> bool:
    """simplify_with_basic_ops_pass removes a fetched dropout, and the model's output takes its input's name."""
    return removed_dropout_renames_output(op, check)


@engine_fault("conv3d conv3d_transpose pool3d batch_norm", TRT, GOES_WRONG)
def trt_reads_channels_last_as_first(op: Site, check: FailedCheck) -> bool:
    """The converters ignore the layout, and only rank 4 is transposed for them. The teller should refuse the rest."""
    return geometry.is_channels_last(op) and (op.type != "batch_norm" or op.rank() in (3, 5))


@engine_fault(
    "conv3d conv3d_transpose deformable_conv batch_norm layer_norm group_norm instance_norm affine_channel "
    "bilinear_interp_v2 skip_layernorm fused_embedding_eltwise_layernorm",
    TRT,
    FAILS,
)
def trt_layer_parameter_must_be_weight(op: Site, check: FailedCheck) -> bool:
    """The converters look a filter, scale or bias up among the weights. The teller should refuse one that is fed."""
    return any(op.has(slot) and not op.is_weight(slot) for slot in _PARAMETERS)


@engine_fault("group_norm fused_bias_dropout_residual_layer_norm", TRT, FAILS)
def trt_norm_needs_optional_parameter(op: Site, check: FailedCheck) -> bool:
    """The converters read the optional scale and bias even when they are absent."""
    return not all(map(op.has, ("Scale", "Bias") if op.type == "group_norm" else ("Bias", "LnScale", "LnBias")))


@engine_fault(_DECONVOLUTIONS, TRT, "error")
def trt_deconv_output_padding_too_large(op: Site, check: FailedCheck) -> bool:
    """The converter takes output_padding off the end padding, and raises when that leaves less than nothing."""
    return any(op.attr("output_padding", ())) and "PostPadding" in check.failure.message


@engine_fault(_DECONVOLUTIONS, TRT, "shape")
def trt_deconv_ignores_output_size(op: Site, check: FailedCheck) -> bool:
    """The converter never reads output_size, and gives the smallest output that fits."""
    return bool(op.attr("output_size")) and max(op.attr("strides", [1])) > 1


@engine_fault(_DECONVOLUTIONS, TRT, "shape value", side="convention")
def trt_deconv_same_padding_differs(op: Site, check: FailedCheck) -> bool:
    """Under SAME, Paddle cuts off the padding that a convolution of the input would need and adds output_padding.
    TensorRT aims at the input's size times the stride."""
    axes = zip(geometry.space(op, "Input"), op.shape("Filter")[2:], op.attr("strides", [1, 1, 1]))
    cuts_more = any(size % stride and kernel > size % stride for size, kernel, stride in axes)
    return op.attr("padding_algorithm") == "SAME" and (cuts_more or any(op.attr("output_padding", ())))


@engine_fault("conv3d conv3d_transpose", TRT, GOES_WRONG)
def trt_conv3d_ignores_padding_algorithm(op: Site, check: FailedCheck) -> bool:
    """The converter keeps the paddings under VALID and the dilations under SAME. Both should be reset."""
    kept = {"VALID": any(op.attr("paddings", ())), "SAME": max(op.attr("dilations", [1])) > 1}
    return kept.get(op.attr("padding_algorithm"), False)


@engine_fault("pool3d", TRT, GOES_WRONG)
def trt_pool3d_misreads_padding(op: Site, check: FailedCheck) -> bool:
    """The converter does not pad at all under SAME, and reads six paddings as if there were three."""
    axes, algorithm = geometry.pool_axes(op), op.attr("padding_algorithm", "EXPLICIT")
    if algorithm == "SAME":
        return any(axis.after or (axis.kernel > 1 and _moves(axis.size, check)) for axis in axes)
    read = zip(axes, op.attr("paddings", ()))
    return algorithm == "EXPLICIT" and any({axis.before, axis.after} != {padding} for axis, padding in read)


@engine_fault("pool2d", TRT, "value")
def trt_avg_pool_counts_ceil_overhang(op: Site, check: FailedCheck) -> bool:
    """With ceil_mode, TensorRT's inclusive average divides by the whole window. Paddle stops at the padding."""
    return geometry.divisor_is_clipped(op)


@engine_fault("pool2d", TRT, "value", side="reference")
def trt_avg_pool_counts_end_padding(op: Site, check: FailedCheck) -> bool:
    """Under SAME, the CPU kernel's inclusive average counts the first padding at both ends.
    TensorRT counts each end's own, which is right."""
    return geometry.divisor_ignores_end_padding(op)


@engine_fault("pool2d", TRT, "value shape")
def trt_static_ceil_pool_pads_with_zeros(op: Site, check: FailedCheck) -> bool:
    """With static shapes, ceil_mode becomes a layer of zeros, which then win a maximum or count in an average."""
    axes = geometry.pool_axes(op)
    is_padded = op.attr("padding_algorithm") == "SAME" or any(axis.overhang > axis.after for axis in axes)
    has_layer = bool(axes) and all(axis.ceil and axis.kernel % axis.stride == 0 for axis in axes)
    return not check.variant.dynamic_shape and has_layer and is_padded


@engine_fault("pool2d", TRT, "value shape")
def trt_pool_pads_moving_axis(op: Site, check: FailedCheck) -> bool:
    """When only one of height and width moves, the converter takes its -1 for an input that is smaller than the
    window, and appends zeros."""
    moving = [axis for axis in geometry.pool_axes(op) if _moves(axis.size, check)]
    # Of an intermediate it is not known which sizes move.
    if (len(moving) != 1 and op.producer() is None) or op.attr("ceil_mode") or op.attr("padding_algorithm") == "SAME":
        return False
    return any(axis.stride > 1 and 2 * axis.before <= axis.kernel for axis in moving)


@engine_fault("pool2d pool3d", TRT, "value shape", side="convention")
def trt_pool_empty_window(op: Site, check: FailedCheck) -> bool:
    """A window that holds only padding gives -FLT_MAX, 0 or NaN in Paddle. TensorRT drops it or fills it otherwise."""
    return geometry.has_empty_window(op)


@engine_fault("bilinear_interp_v2 nearest_interp_v2", TRT, GOES_WRONG)
def trt_resize_divides_by_moving_size(op: Site, check: FailedCheck) -> bool:
    """The converter turns out_h and out_w into scales, which are negative where the input's size is -1."""
    return _scales_from_attributes(op, check) and any(_moves(size, check) for size in geometry.space(op))


@engine_fault(_RESIZES, TRT, "shape")
def trt_resize_scale_rounds_size_down(op: Site, check: FailedCheck) -> bool:
    """The converter turns out_h and out_w into float scales, and the size that they give back can be one short."""
    is_short = any(float(np.float32(axis.out / axis.size)) * axis.size < axis.out for axis in geometry.resizes(op))
    return _scales_from_attributes(op, check) and is_short


def _scales_from_attributes(op: Site, check: FailedCheck) -> bool:
    tensor = {"bilinear_interp_v2": "OutSize", "nearest_interp_v2": "SizeTensor"}.get(op.type, "")
    return op.attr("out_h", 0) > 0 and not (check.variant.dynamic_shape and op.has(tensor))


@engine_fault("bilinear_interp_v2", TRT, "value")
def trt_bilinear_align_mode_1_is_nearest(op: Site, check: FailedCheck) -> bool:
    """The converter asks for linear interpolation only with align_mode 0, so the default takes the nearest pixel."""
    return op.attr("align_mode", 1) != 0


@engine_fault("bilinear_interp_v2", TRT, "value", side="convention")
def trt_bilinear_centres_single_pixel(op: Site, check: FailedCheck) -> bool:
    """For an output of size 1, Paddle takes the first pixel. TensorRT follows the half-pixel formula to the centre."""
    return not op.attr("align_corners", True) and any(axis.out == 1 < axis.size for axis in geometry.resizes(op))


@engine_fault("bilinear_interp_v2", TRT, GOES_WRONG)
def trt_bilinear_reads_second_scale(op: Site, check: FailedCheck) -> bool:
    """The converter reads two values from a Scale tensor that holds one for both axes."""
    return op.is_weight("Scale") and op.shape("Scale") in ((), (1,))


@engine_fault("nearest_interp_v2", TRT, "value")
def trt_nearest_floors_aligned_corners(op: Site, check: FailedCheck) -> bool:
    """With align_corners Paddle rounds to the nearest pixel, and the converter leaves TensorRT to round down."""
    return op.attr("align_corners", True) and any(
        axis.nearest(True) != [at * (axis.size - 1) // max(axis.out - 1, 1) for at in range(axis.out)]
        for axis in geometry.resizes(op)
    )


@engine_fault(f"matmul_v2 {_RESIZES}", TRT, FAILS)
def trt_float_layer_given_integers(op: Site, check: FailedCheck) -> bool:
    """TensorRT resizes and multiplies only floats. The teller should leave integers to Paddle."""
    return "int" in op.dtype()


@engine_fault("grid_sampler", TRT, "value", side="convention")
def trt_grid_sampler_rounds_half_to_even(op: Site, check: FailedCheck) -> bool:
    """Halfway between two pixels, Paddle's CPU kernel rounds away from zero, and TensorRT to the even one."""
    grid = op.values("Grid")
    if grid is None or op.attr("mode") != "nearest":
        return False
    sizes = np.array(op.shape()[:1:-1])
    places = (grid + 1) / 2 * (sizes - 1) if op.attr("align_corners", True) else ((grid + 1) * sizes - 1) / 2
    return bool(np.isclose(places % 1, 0.5, atol=1e-4).any())


@engine_fault("temporal_shift", TRT, FAILS)
def trt_temporal_shift_needs_fixed_image(op: Site, check: FailedCheck) -> bool:
    """The converter writes the channels, height and width into a reshape, where one that moves is a second -1."""
    return any(_moves(size, check) for size in op.shape()[1:])


@engine_fault("affine_channel", TRT, FAILS)
def trt_affine_channel_rank_3(op: Site, check: FailedCheck) -> bool:
    """TensorRT's scale layer needs rank 4 or more, and the teller refuses only rank 2."""
    return op.rank() == 3


@engine_fault("affine_channel", TRT, "error")
def trt_affine_channel_needs_fixed_channels(op: Site, check: FailedCheck) -> bool:
    """The converter takes the length of its weights from the input, where a size that an op computes can be -1."""
    return check.variant.dynamic_shape and "shift.count >= 0" in check.failure.log


@engine_fault("batch_norm", TRT, "value")
def trt_batch_norm_ignores_batch_statistics(op: Site, check: FailedCheck) -> bool:
    """The converter uses the running statistics even when the op asks for the batch's own."""
    return uses_batch_statistics(op)


@engine_fault("instance_norm", TRT, "error")
def trt_instance_norm_reads_float32(op: Site, check: FailedCheck) -> bool:
    """The converter reads float64 weights as float32, and raises. It should convert them."""
    return op.dtype() == "float64" and "does not match the type of data" in check.failure.message


@engine_fault("matmul matmul_v2", TRT, FAILS)
def trt_matmul_vector_by_batch(op: Site, check: FailedCheck) -> bool:
    """The converter evens out the operands' ranks except for a vector, which TensorRT then cannot broadcast."""
    low, high = sorted((op.rank("X"), op.rank("Y")))
    return low == 1 and high > 2


@engine_fault("matmul", TRT, FAILS)
def trt_matmul_scales_scalar(op: Site, check: FailedCheck) -> bool:
    """To scale the product of two vectors, the converter builds alpha's shape from an empty list."""
    return op.rank("X") == op.rank("Y") == 1 and op.attr("alpha", 1) != 1


@engine_fault("mul", TRT, GOES_WRONG)
def trt_mul_does_not_flatten_y(op: Site, check: FailedCheck) -> bool:
    """The pass that makes matrix_multiply drops y_num_col_dims, so a Y of rank 3 or more is taken for a batch."""
    return op.rank("Y") > 2


@engine_fault("einsum", TRT, FAILS)
def trt_einsum_sums_moving_axis(op: Site, check: FailedCheck) -> bool:
    """TensorRT finds no kernel where an axis that moves is summed within one operand, beside a second sum or a
    product."""
    terms, _, kept = op.attr("equation", "").partition("->")
    sizes = [size for name in op.op.inputs["Operands"] for size in op.layout(name)[0]]
    lone = [size for label, size in zip(terms.replace(",", ""), sizes) if (terms + kept).count(label) == 1]
    return ("," in terms or len(lone) > 1) and any(_moves(size, check) for size in lone)


@engine_fault("einsum", TRT, "crash")
def trt_einsum_contracts_two_moving_axes(op: Site, check: FailedCheck) -> bool:
    """TensorRT can find no kernel for a product that sums over two axes which both move."""
    terms, _, kept = op.attr("equation", "").partition("->")
    sizes = [size for name in op.op.inputs["Operands"] for size in op.layout(name)[0]]
    fixed = {label for label, size in zip(terms.replace(",", ""), sizes) if not _moves(size, check)}
    shared = {label for label in terms if label.isalpha() and terms.count(label) > 1}
    return len(shared - fixed - set(kept)) > 1 and "any implementation for node" in check.failure.log


@engine_fault("einsum", TRT, f"{FAILS} value")
def trt_einsum_diagonal(op: Site, check: FailedCheck) -> bool:
    """TensorRT does not take a diagonal. The teller should refuse a label that an operand repeats."""
    terms = op.attr("equation", "").partition("->")[0].replace(".", "").split(",")
    return any(len(set(term)) < len(term) for term in terms)


@engine_fault("rnn", TRT, "value")
def trt_lstm_swaps_initial_states(op: Site, check: FailedCheck) -> bool:
    """The converter takes PreState as the cell and then the hidden state. They come in the other order."""
    return len(set(op.op.inputs["PreState"])) == 2


@engine_fault("rnn", TRT, "value")
def trt_lstm_skips_initial_states(op: Site, check: FailedCheck) -> bool:
    """The converter looks for layer n's initial state in row 2n, as if every LSTM ran in both directions."""
    return op.attr("num_layers", 1) > 1 and not op.attr("is_bidirec")


@engine_fault("softmax", TRT, "value")
def trt_packed_attention_mixes_up_parts(op: Site, check: FailedCheck) -> bool:
    """Where attention's queries, keys and values are slices of one tensor, the engine can read each from the memory of
    another. Builds of the same program differ in which, and some are right."""
    values = [product.producer("Y") for product in after(op, "matmul matmul_v2")]
    packed = [maker.producer("Input") for maker in values if maker is not None and maker.type == "slice"]
    has_keys = any(any(after(key, "transpose2")) for whole in filter(None, packed) for key in after(whole, "slice"))
    return check.variant.dynamic_shape and has_keys


@engine_fault("multiclass_nms multiclass_nms3", TRT, "shape", side="convention")
def trt_nms_pads_detections(op: Site, check: FailedCheck) -> bool:
    """The engine gives keep_top_k rows for each image, padded. Paddle gives one list of the detections."""
    return check.failure.output == op.name("Out") and check.failure.signature.startswith("rank")


@engine_fault("fused_token_prune", TRT, "error")
def trt_token_prune_needs_dynamic_shapes(op: Site, check: FailedCheck) -> bool:
    """The converter raises with static shapes. The teller should leave the op to Paddle."""
    return not check.variant.dynamic_shape and "static shape mode" in check.failure.message


@engine_fault("quantize_linear dequantize_linear", TRT, "crash")
def trt_quantisation_needs_dynamic_shapes(op: Site, check: FailedCheck) -> bool:
    """TensorRT cannot build these layers with an implicit batch. The teller should refuse static shapes."""
    return check.variant.precision == "int8" and not check.variant.dynamic_shape


@engine_fault("dequantize_linear", TRT, "shape")
def trt_removed_quantisation_renames_output(op: Site, check: FailedCheck) -> bool:
    """A pass removes a fetched pair of quantise and dequantise ops, and the output takes their input's name."""
    return (
        op.name("Y" if "Y" in op.op.outputs else "Out") in check.program.outputs
        and check.failure.signature == "outputs"
    )


@engine_fault("nearest_interp", TRT, "value", side="convention")
def trt_nearest_ignores_fractional_scale(op: Site, check: FailedCheck) -> bool:
    """Where the size times the scale is no whole number, Paddle samples by the ratio of the two sizes, and TensorRT
    by the scale."""
    return any(axis.scale and axis.size * axis.scale != axis.out for axis in geometry.resizes(op))


@engine_fault("bilinear_interp_v2 nearest_interp_v2", TRT, "value", side="convention")
def trt_resize_copies_axis_of_same_size(op: Site, check: FailedCheck) -> bool:
    """Where a scale leaves one axis as long as it was, Paddle still samples by the scale, and TensorRT copies."""
    is_kept = any(axis.scale not in (0, 1) and axis.size == axis.out > 1 for axis in geometry.resizes(op))
    return is_kept and not op.attr("align_corners", True)


@engine_fault("instance_norm", TRT, "value")
def trt_instance_norm_of_one_pixel(op: Site, check: FailedCheck) -> bool:
    """The plugin scales before it subtracts the mean. With no variance that scale is huge, and digits are lost."""
    return math.prod(op.shape()[2:]) == 1


@engine_fault("pool3d", TRT, "crash")
def trt_pool3d_plugin_needs_fixed_channels(op: Site, check: FailedCheck) -> bool:
    """The plugin for adaptive and ceil-mode pooling aborts where the channels move. The teller should refuse that."""
    is_plugin = (op.attr("adaptive") or op.attr("ceil_mode")) and not op.attr("global_pooling")
    return bool(is_plugin) and _moves(op.shape()[1], check)
