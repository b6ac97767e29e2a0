"""Ops on boxes, which are (left, top, right, bottom)."""

import math
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

import numpy as np

from .activations import sigmoid
from .arguments import Array, Floats, Ints, Lod
from .budget import spend
from .registry import Undefined, define, require
from .resampling import sample


def _boxes_per_image(boxes: Array, counts: Array | None, lod: Lod | None) -> Array:
    if counts is None and lod:
        counts = np.diff(lod[-1])
    if counts is None or counts.sum() != len(boxes) or counts.min() < 0:
        raise Undefined("the definition needs RoisNum or a LoD that shares out the boxes")
    return counts


def _bin_points(start: float, length: float, bins: int, sampling_ratio: int) -> Array:
    """Evenly spread points on one axis of a region, as [bin, point]."""
    count = sampling_ratio if sampling_ratio > 0 else math.ceil(length / bins)
    require(count > 0, "regions that are not empty")
    spend(bins * count)
    return start + (np.arange(bins * count).reshape(bins, count) + 0.5) * length / (bins * count)


@define("roi_align")
def roi_align(
    X: Array,
    ROIs: Array,
    RoisNum: Array | None = None,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
    ROIs_lod: Lod | None = None,
) -> Array:
    regions, (height, width) = [], X.shape[2:]
    owners = np.arange(len(X)).repeat(_boxes_per_image(ROIs, RoisNum, ROIs_lod).reshape(len(X)))
    for owner, box in zip(owners, ROIs * spatial_scale - 0.5 * aligned, strict=True):
        across, down = np.maximum(box[2:] - box[:2], 0 if aligned else 1)
        require((box[2:] >= box[:2]).all() or not aligned, "boxes whose corners are in order")
        y = _bin_points(box[1], down, pooled_height, sampling_ratio)[:, :, None, None]
        x = _bin_points(box[0], across, pooled_width, sampling_ratio)[None, None]
        # A point up to one pixel outside takes the border's value, and one further out counts as 0.
        near = (y >= -1) & (y <= height) & (x >= -1) & (x <= width)
        regions.append((sample(X[owner], [y.clip(0, height - 1), x.clip(0, width - 1)]) * near).mean((2, 4)))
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
    require(ImgSize.shape == (batch, 2), "a height and a width for each image")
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


@define("yolo_box_head")
def yolo_box_head(X: Array, anchors: Ints, class_num: int) -> Array:
    """The activations of yolo_box alone: exp for a box's extent, and the sigmoid for the other fields."""
    fields = X.reshape(len(X), len(anchors) // 2, 5 + class_num, *X.shape[2:])
    out = sigmoid(fields)
    out[:, :, 2:4] = np.exp(fields[:, :, 2:4])
    return out.reshape(X.shape)


@define("anchor_generator", outputs="Anchors Variances")
def anchor_generator(
    Input: Array,
    anchor_sizes: Floats,
    aspect_ratios: Floats,
    variances: Floats,
    stride: Floats = (16.0, 16.0),
    offset: float = 0.5,
) -> tuple[Array, Array]:
    """As [row, column, ratio and size, 4]. A ratio is the height over the width."""
    (_, _, rows, columns), cell = Input.shape, np.array(stride)
    spend(8 * rows * columns * len(anchor_sizes) * len(aspect_ratios))
    # Convention: a box with one cell's area gets whole sides before it is scaled, and includes its last pixel.
    widths = np.floor(np.sqrt(cell.prod() / aspect_ratios) + 0.5)
    sides = np.stack([widths, np.floor((widths * aspect_ratios).astype("float32") + 0.5)], -1)
    reach = ((sides[:, None] * np.reshape(anchor_sizes, (-1, 1)) / cell).reshape(-1, 2) - 1) / 2
    centres = np.stack(np.meshgrid(range(columns), range(rows)), -1)[:, :, None] * cell + offset * (cell - 1)
    anchors = np.concatenate([centres - reach, centres + reach], -1)
    return anchors, np.broadcast_to(np.reshape(variances, 4), anchors.shape)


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
    spend(20 * scores.size, calls=5)
    for i in _best(np.flatnonzero(scores > score_threshold), scores.item, top_k):
        spend(calls=20 * (1 + len(kept)))
        if all(_overlap(boxes[i], boxes[other], normalized) <= threshold for other in kept):
            kept.append(i)
            threshold *= eta if eta < 1 and threshold > 0.5 else 1
    return kept


def _as_images(boxes: Array, scores: Array, counts: Array | None, lod: Lod | None) -> list[tuple[Array, Array, Array]]:
    """Each image's boxes, scores and the indices that name them, all as [class, box, ...]."""
    require(boxes.ndim == 3 and boxes.shape[2] == 4, "rectangles")
    if scores.ndim == 3:
        require(boxes.shape[:2] == scores.shape[::2], "a score for each class and box")
        places = np.arange(boxes[..., 0].size).reshape(boxes.shape[:2])
        return [
            (np.broadcast_to(b, (*s.shape, 4)), s, np.broadcast_to(p, s.shape))
            for b, s, p in zip(boxes, scores, places)
        ]
    require(boxes.shape[:2] == scores.shape, "a box for each score")
    ends, places = np.cumsum(_boxes_per_image(boxes, counts, lod))[:-1], np.arange(scores.size).reshape(scores.shape)
    return list(zip(*(np.split(x.swapaxes(0, 1), ends, 1) for x in (boxes, scores, places))))


@define("multiclass_nms3", alike="BBoxes Scores", outputs="Out Index NmsRoisNum")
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
    RoisNum: Array | None = None,
    BBoxes_lod: Lod | None = None,
) -> tuple[Array, Array, Array]:
    """Convention: one unpadded list of detections, by image, then by class, then by falling score.

    Where each class has boxes of its own, their order in the input takes the place of the score.
    """
    require(min(nms_top_k, keep_top_k) >= -1, "limits from 0, and -1 for none")
    rows, indices, counts = [], [], []
    for boxes, scores, places in _as_images(BBoxes, Scores, RoisNum, BBoxes_lod):
        found = [
            (label, i)
            for label, own in enumerate(scores)
            if label != background_label
            for i in _survivors(boxes[label], own, score_threshold, nms_top_k, nms_threshold, nms_eta, normalized)
        ]
        found = _best(found, scores.item, keep_top_k)
        found.sort(key=lambda pair: pair if Scores.ndim == 2 else pair[0])
        rows += [[pair[0], scores[pair], *boxes[pair]] for pair in found]
        indices += [places[pair] for pair in found]
        counts.append(len(found))
    return np.reshape(rows, (-1, 6)), np.array(indices, "int32").reshape(-1, 1), np.array(counts, "int32")


@define("multiclass_nms", alike="BBoxes Scores")
@wraps(multiclass_nms)
def _old_multiclass_nms(**arguments: Any) -> Array:
    """Convention: a lone -1 stands for no detection."""
    rows = multiclass_nms(**arguments)[0]
    return rows if rows.size else np.array([[-1.0]])
