"""Faults of Paddle's TensorRT converters for normalisations, products and other layers."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from autoscan.faults.prediction import Unpredicted
from autoscan.faults.rewrites import Operands, Rewrite, afterwards, changed, computing, replaced
from autoscan.faults.rule import FailedCheck
from autoscan.oracle.numpy_ops import calculate
from autoscan.program.config import OpConfig
from autoscan.program.sites import Site

from .. import geometry
from ..conditions import after, uses_batch_statistics
from .engines import (
    EMPTY_JOIN,
    FAILS,
    NO_ELEMENTS,
    SHORT_CONSTANT,
    TWO_WILDCARDS,
    at_layer,
    engine_fault,
    in_converter,
    is_static,
    moves,
    trimmed,
)

_PARAMETERS = ("Filter", "Scale", "Bias", "Mean", "Variance", "LnScale", "LnBias")
_NO_SUCH_WEIGHT = "|".join(
    [
        r"Input ?[(\[]\w+[)\]] of (layer|instance)_norm .*should not be null",
        r"Can not find \S+ presistale var",
        "of batch_norm TRT converter is not found",
        in_converter("DeformableConv|GroupNorm|AffineChannel|BilinearInterpolateV2|SkipLayerNorm|EmbEltwiseLayerNorm"),
    ]
)
_NO_EINSUM_KERNEL = r"any implementation for node \{ForeignNode\[.*einsum"


def _channels_first(op: Site, check: FailedCheck) -> Rewrite:
    if op.type == "batch_norm":
        return changed(op, data_layout="NCHW")
    return changed(op, data_format="NCHW" if op.type == "conv3d_transpose" else "NCDHW")


def _over_other_channels(op: Operands) -> np.ndarray:
    """A convolution that was built for one depth runs on another, and reads whatever lies there."""
    if op.type != "conv3d" or op.shape("Input")[1] == op.shape("Input")[-1]:
        raise Unpredicted
    is_channels_first = op.actual().shape[:2] == (op.shape("Input")[0], op.shape("Filter")[0])
    return op.actual() if is_channels_first and op.actual().shape != op.result().shape else op.result()


@engine_fault(
    "conv3d conv3d_transpose pool3d batch_norm",
    kinds=f"shape value {FAILS}",
    says=at_layer("conv3d|conv3d_transpose|pool3d|batchnorm_add_scale") + f"|{NO_ELEMENTS}",
    instead=[_channels_first, lambda op, check: computing(op, _over_other_channels)],
)
def trt_reads_channels_last_as_first(op: Site, check: FailedCheck) -> bool:
    """The converters ignore the layout, and only rank 4 is transposed for them. The teller should refuse the rest."""
    return geometry.is_channels_last(op) and (op.type != "batch_norm" or op.rank() in (3, 5))


@engine_fault(
    "conv3d conv3d_transpose deformable_conv batch_norm layer_norm group_norm instance_norm affine_channel "
    "bilinear_interp_v2 skip_layernorm fused_embedding_eltwise_layernorm",
    kinds=FAILS,
    says=_NO_SUCH_WEIGHT,
)
def trt_layer_parameter_must_be_weight(op: Site, check: FailedCheck) -> bool:
    """The converters look a filter, scale or bias up among the weights. The teller should refuse one that is fed."""
    return any(op.has(slot) and not op.is_weight(slot) for slot in _PARAMETERS)


@engine_fault(
    "group_norm fused_bias_dropout_residual_layer_norm",
    kinds=FAILS,
    says="Input (Ln)?(Scale|Bias) cannot be found in operator (group_norm|fused_bias)|"
    + in_converter("GroupNorm|PrelnResidualBias"),
)
def trt_norm_needs_optional_parameter(op: Site, check: FailedCheck) -> bool:
    """The converters read the optional scale and bias even when they are absent."""
    return not all(map(op.has, ("Scale", "Bias") if op.type == "group_norm" else ("Bias", "LnScale", "LnBias")))


@engine_fault("temporal_shift", kinds=FAILS, says=TWO_WILDCARDS)
def trt_temporal_shift_needs_fixed_image(op: Site, check: FailedCheck) -> bool:
    """The converter writes the channels, height and width into a reshape, where one that moves is a second -1."""
    return any(moves(size, check) for size in op.shape()[1:])


@engine_fault(
    "affine_channel", kinds=FAILS, says=r"qdqScale \|\| basicScale|Scale doesn't support less than 2D spatial"
)
def trt_affine_channel_rank_3(op: Site, check: FailedCheck) -> bool:
    """TensorRT's scale layer needs rank 4 or more, and the teller refuses only rank 2."""
    return op.rank() == 3


@engine_fault("affine_channel", kinds="error", says=r"addScaleNd.*shift\.count >= 0")
def trt_affine_channel_needs_fixed_channels(op: Site, check: FailedCheck) -> bool:
    """The converter takes the length of its weights from the input, where a size that an op computes can be -1."""
    return check.variant.dynamic_shape and op.producer() is not None


@engine_fault(
    "batch_norm", kinds="value", instead=lambda op, check: changed(op, is_test=True, trainable_statistics=False)
)
def trt_batch_norm_ignores_batch_statistics(op: Site, check: FailedCheck) -> bool:
    """The converter uses the running statistics even when the op asks for the batch's own."""
    return uses_batch_statistics(op)


@engine_fault("instance_norm", kinds="error", says=r"retrieve \(float32\) does not match the type of data \(float64\)")
def trt_instance_norm_reads_float32(op: Site, check: FailedCheck) -> bool:
    """The converter reads float64 weights as float32, and raises. It should convert them."""
    return op.dtype() == "float64"


def _with_lost_digits(op: Operands) -> np.ndarray:
    scaled = op.array() * op.array("Scale").reshape(-1, *[1] * (op.rank() - 2)) / op.attr("epsilon", 1e-5) ** 0.5
    is_near = np.abs(op.actual() - op.result()) <= 4 * np.finfo("float32").eps * np.abs(scaled)
    return np.where(is_near, op.actual(), op.result())


@engine_fault("instance_norm", kinds="value", instead=lambda op, check: computing(op, _with_lost_digits))
def trt_instance_norm_of_one_pixel(op: Site, check: FailedCheck) -> bool:
    """The plugin scales before it subtracts the mean. With no variance that scale is huge, and digits are lost."""
    return math.prod(op.shape()[2:]) == 1


@engine_fault("matmul matmul_v2", kinds=FAILS, says="Matrix - Vector operations|Vector - Matrix operations")
def trt_matmul_vector_by_batch(op: Site, check: FailedCheck) -> bool:
    """The converter evens out the operands' ranks except for a vector, which TensorRT then cannot broadcast."""
    low, high = sorted((op.rank("X"), op.rank("Y")))
    return low == 1 and high > 2


@engine_fault("matmul", kinds=FAILS, says=EMPTY_JOIN)
def trt_matmul_scales_scalar(op: Site, check: FailedCheck) -> bool:
    """To scale the product of two vectors, the converter builds alpha's shape from an empty list."""
    return op.rank("X") == op.rank("Y") == 1 and op.attr("alpha", 1) != 1


@engine_fault("matmul", kinds="crash", says=r"peephole_epilogue_fusion\.cpp.*myelinTypeFloat")
def trt_half_product_of_gathered_aborts(op: Site, check: FailedCheck) -> bool:
    """In FP16, TensorRT's graph compiler aborts as it fuses alpha into a product of what take_along_axis gives."""
    maker = op.producer()
    is_gathered = maker is not None and maker.type == "take_along_axis"
    return is_gathered and check.variant.precision == "fp16" and op.attr("alpha", 1) != 1


def _by_batch_of_y(op: Site, check: FailedCheck) -> list[Rewrite]:
    def multiply(op: Operands) -> np.ndarray:
        return np.asarray(op.array().reshape(*op.shape()[: op.attr("x_num_col_dims", 1)], -1) @ op.array("Y"))

    return [computing(op, multiply), *trimmed(op, check)]


@engine_fault("mul", kinds=f"shape value {FAILS}", says=at_layer("matrix_multiply_op"), instead=_by_batch_of_y)
def trt_mul_does_not_flatten_y(op: Site, check: FailedCheck) -> bool:
    """The pass that makes matrix_multiply drops y_num_col_dims, so a Y of rank 3 or more is taken for a batch."""
    return op.rank("Y") > 2


def _labelled_sizes(op: Site) -> list[tuple[str, int]]:
    labels = op.attr("equation", "").partition("->")[0].replace(",", "")
    return list(zip(labels, (size for name in op.op.inputs["Operands"] for size in op.layout(name)[0])))


@engine_fault("einsum", kinds=FAILS, says=_NO_EINSUM_KERNEL)
def trt_einsum_sums_moving_axis(op: Site, check: FailedCheck) -> bool:
    """TensorRT finds no kernel where an axis that moves is summed within one operand, beside a second sum or a
    product."""
    equation = op.attr("equation", "")
    lone = [size for label, size in _labelled_sizes(op) if equation.count(label) == 1]
    return ("," in equation or len(lone) > 1) and any(moves(size, check) for size in lone)


@engine_fault("einsum", kinds="crash", says=_NO_EINSUM_KERNEL)
def trt_einsum_contracts_two_moving_axes(op: Site, check: FailedCheck) -> bool:
    """TensorRT can find no kernel for a product that sums over two axes which both move."""
    terms, _, kept = op.attr("equation", "").partition("->")
    fixed = {label for label, size in _labelled_sizes(op) if not moves(size, check)}
    shared = {label for label in terms if label.isalpha() and terms.count(label) > 1}
    return len(shared - fixed - set(kept)) > 1


def _without_diagonals(op: Operands) -> np.ndarray:
    terms, arrow, kept = op.attr("equation").partition("->")
    labels, operands = [], []
    for term, x in zip(terms.split(","), op.arrays("Operands")):
        sizes = dict(zip(term, x.shape))
        summed = tuple(axis for axis, label in enumerate(term) if label in term[:axis] and label not in kept)
        labels.append("".join(sizes))
        operands.append(np.resize(x.sum(summed), list(sizes.values())))
    return np.asarray(np.einsum(",".join(labels) + arrow + kept, *operands))


@engine_fault(
    "einsum",
    kinds=f"{FAILS} value",
    says="Diagonal operations are not permitted in Einsum",
    instead=lambda op, check: computing(op, _without_diagonals),
)
def trt_einsum_diagonal(op: Site, check: FailedCheck) -> bool:
    """TensorRT does not take a diagonal: it sums both axes, or keeps the first elements, or aborts. The teller should
    refuse a label that an operand repeats."""
    terms = op.attr("equation", "").partition("->")[0].replace(".", "").split(",")
    return any(len(set(term)) < len(term) for term in terms)


@engine_fault("rnn", kinds="value", instead=lambda op, check: changed(op, PreState=op.op.inputs["PreState"][::-1]))
def trt_lstm_swaps_initial_states(op: Site, check: FailedCheck) -> bool:
    """The converter takes PreState as the cell and then the hidden state. They come in the other order."""
    return len(set(op.op.inputs["PreState"])) == 2


def _from_every_second_row(op: Site, check: FailedCheck) -> Rewrite:
    """A row past the end reads as zeros."""
    ops, states = [], []
    window = {"axes": [0], "starts": [0], "ends": [2 * op.attr("num_layers")], "strides": [2], "infer_flags": [1]}
    for place, state in enumerate(op.op.inputs["PreState"]):
        zeros, longer, rows = (f"{op.name('Out')}.{part}{place}" for part in ("zeros", "longer", "rows"))
        ops += [
            OpConfig("scale", {"X": [state]}, {"Out": [zeros]}, {"scale": 0.0}),
            OpConfig("concat", {"X": [state, zeros]}, {"Out": [longer]}, {"axis": 0}),
            OpConfig("strided_slice", {"Input": [longer]}, {"Out": [rows]}, window),
        ]
        states.append(rows)
    return replaced(op, *ops, replace(op.op, inputs={**op.op.inputs, "PreState": states}))


@engine_fault("rnn", kinds="value", instead=_from_every_second_row)
def trt_lstm_skips_initial_states(op: Site, check: FailedCheck) -> bool:
    """The converter looks for layer n's initial state in row 2n, as if every LSTM ran in both directions."""
    return op.attr("num_layers", 1) > 1 and not op.attr("is_bidirec")


@engine_fault(
    "softmax", kinds="value", unpredictable="which parts are mixed up differs between builds", intermittent=True
)
def trt_packed_attention_mixes_up_parts(op: Site, check: FailedCheck) -> bool:
    """Where attention's queries, keys and values are slices of one tensor, the engine can read each from the memory of
    another. Builds of the same program differ in which, and some are right."""
    values = [product.producer("Y") for product in after(op, "matmul matmul_v2")]
    packed = [maker.producer("Input") for maker in values if maker is not None and maker.type == "slice"]
    has_keys = any(any(after(key, "transpose2")) for whole in filter(None, packed) for key in after(whole, "slice"))
    return check.variant.dynamic_shape and has_keys


def _padded_detections(op: Operands) -> dict[str, np.ndarray]:
    """Each image's detections by falling score, and then rows of class -1. Index is stale memory."""
    rows = np.zeros((op.shape("Scores")[0], op.attr("keep_top_k"), 6), "float32")
    rows[..., 0] = -1
    for image, own in enumerate(rows):
        alone = {name: t.with_data(t.data[image : image + 1]) for name, t in op.program.tensors.items()}
        found = calculate(replace(op.program, weights={}, inputs=alone, outputs=[op.name("Out")]), 2)[op.name("Out")]
        if found.shape[1:] == (6,):
            own[: len(found)] = found[np.argsort(-found[:, 1], kind="stable")]
    if op.type == "multiclass_nms":
        return {"Out": rows}
    counts = (rows[..., 0] >= 0).sum(1).astype("int32")
    return {"Out": rows, "NmsRoisNum": counts, "Index": op.actual("Index")}


@engine_fault(
    "multiclass_nms multiclass_nms3",
    kinds="shape",
    side="convention",
    instead=lambda op, check: afterwards(op, _padded_detections),
)
def trt_nms_pads_detections(op: Site, check: FailedCheck) -> bool:
    """The engine gives keep_top_k rows for each image, padded. Paddle gives one list of the detections."""
    return 0 < op.attr("keep_top_k", 0) <= op.attr("nms_top_k", 0)


@engine_fault(
    "multiclass_nms multiclass_nms3",
    kinds="shape",
    unpredictable="the outputs are stale memory",
    avoided_by=lambda op, check: changed(op, keep_top_k=op.attr("nms_top_k")),
)
def trt_nms_cannot_keep_more_than_top_k(op: Site, check: FailedCheck) -> bool:
    """TensorRT's plugin writes nothing where keep_top_k is above nms_top_k. The teller should refuse that."""
    return op.attr("keep_top_k", 0) > op.attr("nms_top_k", 0)


@engine_fault("fused_token_prune", kinds="error", says=r"(?s)in static shape mode.*fused_token_prune_op\.cc")
def trt_token_prune_needs_dynamic_shapes(op: Site, check: FailedCheck) -> bool:
    """The converter raises with static shapes. The teller should leave the op to Paddle."""
    return is_static(check)


@engine_fault(
    "quantize_linear dequantize_linear", kinds="crash", says=rf"scale\.params\.channelAxis >= 0|{SHORT_CONSTANT}"
)
def trt_quantisation_needs_dynamic_shapes(op: Site, check: FailedCheck) -> bool:
    """TensorRT cannot build these layers with an implicit batch. The teller should refuse static shapes."""
    return check.variant.precision == "int8" and not check.variant.dynamic_shape


@engine_fault("dequantize_linear", kinds="crash", says="int8 is not configured in the builder")
def trt_dequantise_of_feed_needs_int8(op: Site, check: FailedCheck) -> bool:
    """The teller takes a dequantize_linear that no pass has removed at any precision, and its layer needs INT8."""
    return check.variant.precision != "int8" and op.name() in check.program.inputs
