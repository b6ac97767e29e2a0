"""Ops on boxes, which are (left, top, right, bottom)."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .activations import sigmoid
from .arguments import Array, Ints
from .registry import define, require
from .resampling import sample


def _bin_points(start: float, length: float, bins: int, sampling_ratio: int) -> Array:
    """Evenly spread points on one axis of a region, as [bin, point]."""
    count = sampling_ratio if sampling_ratio > 0 else math.ceil(length / bins)
    return start + (np.arange(bins * count).reshape(bins, count) + 0.5) * length / (bins * count)


@define("roi_align")
def roi_align(
    X: Array,
    ROIs: Array,
    RoisNum: Array,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> Array:
    regions, (height, width) = [], X.shape[2:]
    for image, box in zip(X.repeat(RoisNum, 0), ROIs * spatial_scale - 0.5 * aligned, strict=True):
        across, down = np.maximum(box[2:] - box[:2], 0 if aligned else 1)
        y = _bin_points(box[1], down, pooled_height, sampling_ratio)[:, :, None, None]
        x = _bin_points(box[0], across, pooled_width, sampling_ratio)[None, None]
        # A point up to one pixel outside takes the border's value, and one further out counts as 0.
        near = (y >= -1) & (y <= height) & (x >= -1) & (x <= width)
        regions.append((sample(image, [y.clip(0, height - 1), x.clip(0, width - 1)]) * near).mean((2, 4)))
    return np.stack(regions)


@define("yolo_box", outputs="Boxes Scores")
def yolo_box(
    X: Array,
    ImgSize: Array,
    anchors: Ints,
    class_num: int = 1,
    conf_thresh: float = 0.01,
    downsample_ratio: int = 32,
    clip_bbox: bool = True,
    scale_x_y: float = 1.0,
    iou_aware: bool = False,
    iou_aware_factor: float = 0.5,
) -> tuple[Array, Array]:
    (batch, _, rows, columns), count = X.shape, len(anchors) // 2
    # As [image, anchor, row, column, field]. The IoUs, if any, are the leading channels.
    fields = np.moveaxis(X[:, count * iou_aware :].reshape(batch, count, 5 + class_num, rows, columns), 2, -1)
    confidence = sigmoid(fields[..., 4:5])
    if iou_aware:
        confidence = confidence ** (1 - iou_aware_factor) * sigmoid(X[:, :count, ..., None]) ** iou_aware_factor

    cells, grid = np.stack(np.meshgrid(range(columns), range(rows)), -1), np.array([columns, rows])
    image = ImgSize[:, None, None, None, ::-1]
    centre = (cells + (sigmoid(fields[..., :2]) - 0.5) * scale_x_y + 0.5) / grid * image
    extent = np.exp(fields[..., 2:4]) * np.reshape(anchors, (count, 1, 1, 2)) / (grid * downsample_ratio) * image
    low, high = centre - extent / 2, centre + extent / 2
    if clip_bbox:
        low, high = np.maximum(low, 0), np.minimum(high, image - 1)

    kept = confidence >= conf_thresh  # Convention: a box right at the threshold stays.
    boxes, scores = np.concatenate([low, high], -1), confidence * sigmoid(fields[..., 5:])
    return (boxes * kept).reshape(batch, -1, 4), (scores * kept).reshape(batch, -1, class_num)


def _overlap(a: Array, b: Array, normalized: bool) -> float:
    """Intersection over union. A box in pixels includes its last row and column."""

    def area(low: Array, high: Array) -> float:
        return np.prod(high - low + (not normalized)) if (high >= low).all() else 0

    shared = area(np.maximum(a[:2], b[:2]), np.minimum(a[2:], b[2:]))
    return shared and shared / (area(a[:2], a[2:]) + area(b[:2], b[2:]) - shared)


def _best(items: Iterable[Any], score: Callable[[Any], float], limit: int) -> list[Any]:
    return sorted(items, key=score, reverse=True)[: None if limit == -1 else limit]


def _survivors(
    boxes: Array, scores: Array, score_threshold: float, top_k: int, threshold: float, eta: float, normalized: bool
) -> list[int]:
    kept: list[int] = []
    for i in _best(np.flatnonzero(scores > score_threshold), scores.item, top_k):
        if all(_overlap(boxes[i], boxes[other], normalized) <= threshold for other in kept):
            kept.append(i)
            threshold *= eta if eta < 1 and threshold > 0.5 else 1
    return kept


@define("multiclass_nms multiclass_nms3", outputs="Out Index NmsRoisNum")
def multiclass_nms(
    BBoxes: Array,
    Scores: Array,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    background_label: int = 0,
    nms_threshold: float = 0.3,
    nms_eta: float = 1.0,
    normalized: bool = True,
) -> tuple[Array, Array, Array]:
    """Convention: one unpadded list of detections, by image, then by class, then by falling score."""
    require(Scores.ndim == 3 and BBoxes.shape[2] == 4, "rectangles that all classes share")
    rows, places, counts = [], [], []
    for image, (boxes, scores) in enumerate(zip(BBoxes, Scores, strict=True)):
        found = [
            (label, i)
            for label, own in enumerate(scores)
            if label != background_label
            for i in _survivors(boxes, own, score_threshold, nms_top_k, nms_threshold, nms_eta, normalized)
        ]
        found = sorted(_best(found, scores.item, keep_top_k), key=lambda pair: pair[0])
        rows += [[label, scores[label, i], *boxes[i]] for label, i in found]
        places += [image * len(boxes) + i for _, i in found]
        counts.append(len(found))
    return np.reshape(rows, (-1, 6)), np.array(places, "int32").reshape(-1, 1), np.array(counts, "int32")
