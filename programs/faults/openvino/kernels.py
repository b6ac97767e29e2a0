"""How OpenVINO pools, resizes and samples an image whose channels come first."""

from __future__ import annotations

import math

import numpy as np

from autoscan.faults.prediction import Unpredicted
from autoscan.faults.rewrites import Operands

from .. import geometry
from .rewriters import altered, defined


def pooled(op: Operands) -> np.ndarray:
    if geometry.is_adaptive(op) and 1 in op.attr("ksize"):
        return defined(op, global_pooling=True)
    if not (axes := geometry.pool_axes(op)):
        return defined(op)
    pads = np.broadcast_to(np.reshape(op.attr("paddings", [0] * len(axes)), (len(axes), -1)), (len(axes), 2))
    op = altered(op, ksize=[min(axis.kernel, axis.size + int(pair.sum())) for axis, pair in zip(axes, pads)])
    axes, out = geometry.pool_axes(op), defined(op)
    if geometry.divisor_is_clipped(op) and any(axis.before or axis.after for axis in axes):
        shares = [np.minimum(1, (a.before + a.size + a.after - a.stride * np.arange(a.count)) / a.kernel) for a in axes]
        return out * math.prod(np.ix_(*shares))
    return out


def nearest_pixels(axis: geometry.Resize) -> list[int]:
    """The pixel that is copied to each place."""
    scale = _scale(axis)
    places = np.arange(axis.out, dtype="float32") / scale
    return np.minimum(np.ceil(places) if scale < 1 else np.floor(places), axis.size - 1).astype(int).tolist()


def resized(op: Operands) -> np.ndarray:
    image, axes = op.array(), geometry.resizes(op)
    if not axes:
        raise Unpredicted
    for place, axis in enumerate(axes, 2):
        if op.type.startswith("nearest"):
            image = image.take(nearest_pixels(axis), place)
        else:
            at = _blended_places(op, axis).clip(0, axis.size - 1)
            low, high = (image.take(side(at).astype(int), place).astype(float) for side in (np.floor, np.ceil))
            image = low + (high - low) * (at % 1).reshape(-1, *[1] * (image.ndim - place - 1))
    return image if op.dtype().startswith("float") else np.rint(image)


def sampled(op: Operands) -> np.ndarray:
    """By the nearest pixel, which is then reflected."""
    pixels = []
    for at, size in zip(np.moveaxis(op.array("Grid"), -1, 0)[::-1], op.shape()[2:]):
        if op.attr("align_corners", True):
            pixel, period = np.rint((at + 1) / 2 * (size - 1)).astype(int), max(2 * size - 2, 1)
            pixels.append(np.minimum(pixel % period, -pixel % period))
        else:
            pixel = np.rint(((at + 1) * size - 1) / 2).astype(int)
            pixels.append(np.minimum(pixel % (2 * size), (-1 - pixel) % (2 * size)))
    return np.stack([image[(slice(None), *places)] for image, *places in zip(op.array(), *pixels)])


def _scale(axis: geometry.Resize) -> np.float32:
    return np.float32(1 if axis.out == axis.size else axis.scale or axis.out / axis.size)


def _blended_places(op: Operands, axis: geometry.Resize) -> np.ndarray:
    places = np.arange(axis.out, dtype=float)
    if op.attr("align_corners", True):
        return places * (axis.size - 1) / max(axis.out - 1, 1)
    shift = 0.5 if op.attr("align_mode", 1) == 0 else 0
    return (places + shift) / _scale(axis) - shift
