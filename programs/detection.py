"""The ops of object detectors."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from autoscan.program.config import ProgramConfig
from autoscan.program.runs import Arrays
from autoscan.program.sites import Site
from autoscan.program.tensor import TensorConfig
from autoscan.program.variant import Variant

from .recipe import Recipe
from .sketch import Sketch, Value
from .windows import divisor


def _given(g: Sketch, values: Any, dtype: str, lod: Sequence[int] | None = None) -> Value:
    """A feed whose values depend on each other, and which therefore never moves."""
    tensor = TensorConfig.of(values, dtype, [lod] if lod else None)
    tensor.shape = tuple(g.fixed(tensor.shape))
    return g.add(tensor, fed=True)


def _boxes(g: Sketch, shape: Sequence[int], extent: float) -> np.ndarray:
    """Corners (x1, y1, x2, y2) that often overlap, and sometimes reach outside the image."""
    random = np.random.default_rng(g.integer(0, 255))
    corner = random.uniform(-0.1, 0.6, (*shape, 2))
    return extent * np.concatenate([corner, corner + random.uniform(0.02, 0.7, corner.shape)], axis=-1)


def _grouped_boxes(
    g: Sketch, boxes: np.ndarray, counts: list[int], dtype: str, by_lod: bool
) -> tuple[Value, Value | None]:
    """The boxes of several images, and RoisNum unless their offsets say which image has which."""
    if by_lod:
        return _given(g, boxes, dtype, [0, *itertools.accumulate(counts)]), None
    return _given(g, boxes, dtype), _given(g, counts, "int32")


class RoiAlign(Recipe):
    op_types = ("roi_align",)
    ranks = (4,)

    def apply(self, g: Sketch, x: Value) -> Value:
        g.pin(x.shape[0])
        counts = [g.integer(1, 3), *(g.integer(0, 2) for _ in range(x.shape[0] - 1))]
        scale, height, width = g.choice([1.0, 0.5, 0.0625, 2.0]), g.integer(1, 3), g.integer(1, 3)
        boxes = _boxes(g, [sum(counts)], max(x.shape[2:]) / scale)
        rois, rois_num = _grouped_boxes(g, boxes, counts, x.dtype, by_lod=g.integer(0, 2) < 2)
        attrs = {
            "pooled_height": height,
            "pooled_width": width,
            "spatial_scale": scale,
            "sampling_ratio": g.choice([-1, 2, 1, 0, 3]),
            "aligned": g.flag(),
        }
        inputs = {"X": x, "ROIs": rois, "RoisNum": rois_num}
        return g.op("roi_align", inputs, attrs, [sum(counts), x.shape[1], height, width])

    def converts(self, op: Site, dynamic: bool) -> bool:
        return dynamic and not op.has("RoisNum") and (op.attr("aligned") or "aligned" not in op.op.left_out)


class AnchorGenerator(Recipe):
    op_types = ("anchor_generator",)
    ranks = (4,)

    def apply(self, g: Sketch, x: Value) -> list[Value]:
        sizes, ratios = g.some([32.0, 64.0, 10.5], at_most=2), g.some([1.0, 0.5, 2.0, 0.3], at_most=3)
        attrs = {
            "anchor_sizes": sizes,
            "aspect_ratios": ratios,
            "variances": g.choice([[0.1, 0.1, 0.2, 0.2], [1.0, 2.0, 3.0, 4.0]]),
            "stride": [g.choice([16.0, 8.0, 5.0]) for _ in range(2)],
            "offset": g.choice([0.5, 0.0, 0.8]),
        }
        shape = [*x.shape[2:], len(sizes) * len(ratios), 4]
        outputs = {slot: g.result(shape, x.dtype) for slot in ("Anchors", "Variances")}
        g.op_with("anchor_generator", {"Input": x}, attrs, outputs)
        return list(outputs.values())

    def converts(self, op: Site, dynamic: bool) -> bool:
        return dynamic


class _Yolo(Recipe):
    """For each anchor, the channels hold a box, a confidence and a score for each class."""

    ranks = (4,)
    _FEWEST_CHANNELS = 6

    def first_input(self, g: Sketch) -> Value:
        channels = g.integer(1, 3) * g.integer(self._FEWEST_CHANNELS, 9)
        return g.feed([g.dim(1, 3), *g.fixed([channels]), *g.shape(2, 4)], g.choice(self.dtypes))

    def takes(self, x: Value) -> bool:
        return super().takes(x) and x.shape[1] >= self._FEWEST_CHANNELS

    def attrs(self, g: Sketch, channels: int) -> dict[str, Any]:
        g.pin(channels)
        count = g.choice([n for n in (1, 2, 3) if channels % n == 0 and channels // n >= self._FEWEST_CHANNELS])
        return {"anchors": [g.integer(1, 40) for _ in range(2 * count)], "class_num": channels // count - 5}


class YoloBox(_Yolo):
    op_types = ("yolo_box",)

    def apply(self, g: Sketch, x: Value) -> list[Value]:
        batch, channels, height, width = x.shape
        attrs = self.attrs(g, channels)
        has_iou = attrs["class_num"] > 1 and g.integer(0, 2) == 2
        attrs |= {
            "class_num": attrs["class_num"] - has_iou,
            "conf_thresh": g.choice([0.01, 0.3, 0.5, 0.0]),
            "downsample_ratio": g.choice([32, 8, 3]),
            "clip_bbox": not g.flag(),
            "scale_x_y": g.choice([1.0, 1.05, 2.0]),
            "iou_aware": has_iou,
            "iou_aware_factor": g.choice([0.5, 0.0, 0.3, 1.0]),
        }
        count = len(attrs["anchors"]) // 2 * height * width
        boxes, scores = (g.result([batch, count, last], x.dtype) for last in (4, attrs["class_num"]))
        sizes = g.feed([batch, *g.fixed([2])], "int32", low=4, high=24)
        g.op_with("yolo_box", {"X": x, "ImgSize": sizes}, attrs, {"Boxes": boxes, "Scores": scores})
        return [boxes, scores]

    def converts(self, op: Site, dynamic: bool) -> bool:
        lacks_both = "iou_aware" in op.op.left_out and (op.attr("iou_aware"), op.attr("iou_aware_factor")) == (
            False,
            0.5,
        )
        return super().converts(op, dynamic) and not (dynamic and lacks_both)


class YoloBoxHead(_Yolo):
    op_types = ("yolo_box_head",)
    dtypes = ("float32",)
    paddle = "<3"

    def takes(self, x: Value) -> bool:
        """It has no CPU kernel, so nothing could be compared after it."""
        return False

    def apply(self, g: Sketch, x: Value) -> Value:
        return g.op("yolo_box_head", {"X": x}, self.attrs(g, x.shape[1]), x.shape)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return not dynamic


class MulticlassNms(Recipe):
    """The first input is the scores: [images, classes, boxes], or [boxes, classes] with boxes for each class."""

    op_types = ("multiclass_nms", "multiclass_nms3")

    def first_input(self, g: Sketch) -> Value:
        shape = g.shape(2, 5) if g.rarely() else [g.dim(1, 2), g.dim(1, 3), g.dim(1, 6)]
        return g.feed(g.fixed(shape), g.choice(self.dtypes), low=0, high=1, fill="distinct")

    def takes(self, x: Value) -> bool:
        """Scores that another op has made can tie, and then the choice of boxes is arbitrary."""
        return False

    def apply(self, g: Sketch, x: Value) -> list[Value]:
        is_normalised, is_v3 = not g.flag(), self.op_type == "multiclass_nms3"
        corners = _boxes(g, x.shape[::2] if x.rank == 3 else x.shape, 1 if is_normalised else 20)
        if x.rank == 3:
            boxes, rois_num = _given(g, corners, x.dtype), None
        else:
            images = divisor(g, x.shape[0])
            counts = [x.shape[0] // images] * images
            boxes, rois_num = _grouped_boxes(g, corners, counts, x.dtype, by_lod=not (is_v3 and g.flag()))
        attrs = {
            "background_label": g.choice([-1, 0, 1]),
            "score_threshold": g.choice([0.01, 0.3, 0.6]),
            "nms_top_k": g.choice([8, 8, 2, 1, -1]),
            "keep_top_k": g.choice([8, 8, 3, 1, -1]),
            "nms_threshold": g.choice([0.3, 0.05, 0.7]),
            "nms_eta": g.choice([1.1, 1.1, 1.1, 1.0, 0.8]),
            "normalized": is_normalised,
        }
        outputs = {"Out": g.result([-1, 6], x.dtype)}
        if is_v3:
            outputs |= {"Index": g.result([-1, 1], "int32"), "NmsRoisNum": g.result([-1], "int32")}
        g.op_with(self.op_type, {"BBoxes": boxes, "Scores": x, "RoisNum": rois_num}, attrs, outputs)
        return list(outputs.values())

    def converts(self, op: Site, dynamic: bool) -> bool:
        has_limits = min(op.attr("nms_top_k"), op.attr("keep_top_k")) >= 0
        return op.rank("Scores") == 3 and has_limits and op.attr("nms_eta") > 1

    def compare(self, program: ProgramConfig, variant: Variant, expected: Arrays, actual: Arrays) -> None:
        """The same detections, in any order. Index follows that order, so only the counts are compared beside them."""
        rows, *others = program.outputs
        wanted, got = _detections(expected[rows]), _detections(actual[rows])
        assert got.shape == wanted.shape, f"{len(got)} detections, expected {len(wanted)}"
        tolerance = 1e-5 if variant.precision == "fp32" else 1e-2
        np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)
        for counts in others[1:]:
            np.testing.assert_array_equal(actual[counts].ravel(), expected[counts].ravel())


def _detections(out: np.ndarray) -> np.ndarray:
    """Rows of label, score and corners, by label and then score. With no detection, the old op gives a lone -1."""
    rows = out.reshape(-1, 6) if out.size > 1 else np.empty((0, 6))
    return rows[np.lexsort((rows[:, 1], rows[:, 0]))]
