"""Faults of the export to ONNX in transposed convolutions and in detection."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from autoscan.faults.rewrites import Operands, Results, Rewrite, changed
from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import BOTH, PADDLE_2, PADDLE_3, fault
from .rewriters import EXPORTED, defined, giving, without
from .words import WRONG_VOLUME, at_node, either, no_broadcast, wrong_dtype

_TRANSPOSED = "conv2d_transpose depthwise_conv2d_transpose conv3d_transpose"


def _padded_to_size_times_stride(op: Site, check: FailedCheck) -> Rewrite:
    paddings, ones = [], [1] * (op.rank("Filter") - 2)
    extras = op.attr("output_padding") or [0] * len(ones)
    for size, stride, dilation, extra in zip(
        op.shape("Filter")[2:], op.attr("strides", ones), op.attr("dilations", ones), extras
    ):
        total = max((size - 1) * dilation + 1 + extra - stride, 0)
        paddings += [total // 2, total - total // 2]
    return changed(op, "output_size", padding_algorithm="EXPLICIT", paddings=paddings)


@fault(_TRANSPOSED, EXPORTED, "value shape", paddle=BOTH, side="convention", instead=_padded_to_size_times_stride)
def onnx_same_transposed_conv_differs(op: Site, check: FailedCheck) -> bool:
    """Under SAME, ONNX multiplies the size by the stride. Paddle pads as for a forward convolution, undilated."""
    steps = (*op.attr("strides", []), *op.attr("dilations", []))
    return op.attr("padding_algorithm") == "SAME" and max(steps, default=1) > 1


@fault(_TRANSPOSED, EXPORTED, "shape", paddle=BOTH, instead=without("output_size"))
def onnx_transposed_conv_ignores_output_size(op: Site, check: FailedCheck) -> bool:
    """The export drops output_size, and gives the smallest size that the strides allow."""
    return bool(op.attr("output_size")) and max(op.attr("strides", [1])) > 1


@fault("roi_align", EXPORTED, "error", paddle=PADDLE_2, says="Sampling ratio (?:should be >=0|cannot be negative)")
def onnx_roi_align_keeps_negative_ratio(op: Site, check: FailedCheck) -> bool:
    """Paddle's adaptive sampling ratio is -1 and that of ONNX is 0, and the export does not change it."""
    return op.attr("sampling_ratio", -1) < 0


def _all_from_first_image(op: Site, check: FailedCheck) -> Rewrite:
    return changed(op, RoisNum=np.array([op.shape("ROIs")[0], *[0] * (op.shape()[0] - 1)], "int32"))


@fault("roi_align", "onnxruntime", "value", paddle=BOTH, instead=_all_from_first_image)
def onnx_roi_align_reads_first_image(op: Site, check: FailedCheck) -> bool:
    """The export ignores RoisNum, and cuts every region from the first image."""
    counts = op.values("RoisNum") if op.has("RoisNum") else None
    return op.shape()[0] > 1 and (counts is None or bool(counts[1:].any()))


@fault(
    "roi_align",
    "onnxruntime",
    "value",
    paddle=BOTH,
    instead=lambda op, check: changed(op, aligned=not op.attr("aligned", False)),
)
def onnx_roi_align_ignores_aligned(op: Site, check: FailedCheck) -> bool:
    """The export drops `aligned`, so the opset decides: the half-pixel shift is off before 16, and on from there."""
    return op.attr("aligned", False) != ((check.variant.opset or 0) >= 16)


@fault("yolo_box", EXPORTED, "error", paddle=BOTH, says=either(no_broadcast("Mul Add Sub Div"), WRONG_VOLUME))
def onnx_yolo_box_slices_iou_for_boxes(op: Site, check: FailedCheck) -> bool:
    """With iou_aware the export reads the boxes from the leading channels, which hold the IoUs."""
    return op.attr("iou_aware", False)


@fault(
    "multiclass_nms3",
    EXPORTED,
    "error",
    paddle=BOTH,
    says=at_node(
        "Concat", "Can't merge shape info|[Nn]on concat axis dimensions must match|must have the same dimensions"
    ),
)
def onnx_nms_takes_one_image(op: Site, check: FailedCheck) -> bool:
    """The exported graph is right only for a batch of one, and a larger one gets a warning but no refusal."""
    return op.shape("Scores")[0] > 1


@fault("multiclass_nms3", "onnxruntime", "error", paddle=BOTH, says=wrong_dtype("NonMaxSuppression", "double"))
def onnx_nms_of_doubles(op: Site, check: FailedCheck) -> bool:
    """ONNX's NonMaxSuppression takes only float32, and the export does not cast."""
    return op.dtype("Scores") == "float64"


@fault(
    "multiclass_nms3",
    "onnxruntime",
    "error",
    paddle=PADDLE_2,
    says="Unrecognized attribute: axes for operator ReduceMin",
)
def onnx_nms_uses_old_reduction(op: Site, check: FailedCheck) -> bool:
    """At opset 18 the export still gives ReduceMin its axes as an attribute, and the model is invalid."""
    return (check.variant.opset or 0) >= 18 and op.attr("keep_top_k", -1) > 0


@fault(
    "multiclass_nms3",
    "onnxruntime",
    "error",
    paddle=PADDLE_2,
    says=at_node("Gather", r"axis 0 is not in valid range \[-0,-1\]"),
)
def onnx_nms_squeezes_single_box(op: Site, check: FailedCheck) -> bool:
    """Where one box is left the export squeezes its list to a scalar, and then gathers from that."""
    return op.attr("keep_top_k", -1) > 0


@fault(
    "multiclass_nms3",
    "tensorrt-onnx",
    "error",
    paddle=BOTH,
    says=at_node("NonMaxSuppression", "has no runners that implement it"),
)
def rtx_nms_has_no_runner(op: Site, check: FailedCheck) -> bool:
    """TensorRT-RTX parses NonMaxSuppression, and then fails an assertion on every use: nothing implements it."""
    return True


def _exported_nms(op: Operands, repeats_first: bool = False) -> Results:
    """The detections in one image. Every class is suppressed in full, and only then are the lists cut."""
    whole = replace(op, program=replace(op.program, outputs=op.op.output_names))
    found = defined(whole, nms_top_k=-1, keep_top_k=-1, background_label=-1, nms_eta=1.0)
    (rows,), labels = found["Out"], found["Out"][0][:, 0]
    kept = [i for i, label in enumerate(labels) if (labels[:i] == label).sum() < op.attr("nms_top_k")]
    kept = [i for i in kept if labels[i] != op.attr("background_label", 0)]
    kept += [0] * len(kept) * repeats_first
    if op.attr("keep_top_k") > 0:
        kept = sorted(sorted(kept, key=lambda i: -rows[i, 1])[: op.attr("keep_top_k")], key=lambda i: labels[i])
    indices = {"Index": found["Index"][0][kept]} if "Index" in found else {}
    return {"Out": rows[kept], "NmsRoisNum": np.array([len(kept)], "int32"), **indices}


@fault("multiclass_nms3", "onnxruntime", "value shape", paddle=BOTH, instead=giving(_exported_nms))
def onnx_nms_top_k_limits_the_survivors(op: Site, check: FailedCheck) -> bool:
    """nms_top_k limits the candidates, and -1 not at all. The export limits the survivors, and with -1 keeps none."""
    return op.attr("nms_top_k", -1) < op.shape("Scores")[-1]


def _with_next_threshold(op: Site, check: FailedCheck) -> Rewrite:
    return changed(op, conf_thresh=float(np.nextafter(np.float32(op.attr("conf_thresh", 0.01)), np.float32(2))))


@fault("yolo_box", "onnxruntime", "value", paddle=BOTH, side="convention", instead=_with_next_threshold)
def onnx_yolo_box_drops_box_at_threshold(op: Site, check: FailedCheck) -> bool:
    """Paddle keeps a box whose confidence equals conf_thresh, and the export drops it."""
    values = op.values()
    return values is None or bool(np.isclose(np.tanh(values / 2) / 2 + 0.5, op.attr("conf_thresh", 0.01)).any())


@fault(_TRANSPOSED, "tensorrt-onnx", "shape", paddle=BOTH, instead=without("output_padding"))
def rtx_valid_transposed_conv_drops_output_padding(op: Site, check: FailedCheck) -> bool:
    """Under VALID, TensorRT-RTX's parser leaves output_padding out of the output's size."""
    return op.attr("padding_algorithm") == "VALID" and any(op.attr("output_padding", []))


@fault(_TRANSPOSED, "tensorrt-onnx", "error", paddle=BOTH, says="Strided & Dilated Deconv")
def rtx_transposed_conv_with_stride_and_dilation(op: Site, check: FailedCheck) -> bool:
    """TensorRT-RTX parses a transposed convolution that has both, and then fails a check of its own as it builds."""
    return max(op.attr("strides", [1])) > 1 and max(op.attr("dilations", [1])) > 1


@fault(
    "multiclass_nms3",
    "onnxruntime",
    "value shape",
    paddle=PADDLE_3,
    instead=giving(lambda op: _exported_nms(op, repeats_first=True)),
)
def onnx_nms_filters_background_twice(op: Site, check: FailedCheck) -> bool:
    """To drop class 0 the export takes NonZero of a column, and reads both rows of the result as boxes to keep."""
    return op.attr("background_label", 0) == 0
