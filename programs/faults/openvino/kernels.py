"""How OpenVINO pools, resizes and samples an image whose channels come first."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from autoscan.faults.prediction import Unpredicted
from autoscan.faults.rewrites import NotFetched, Operands

from .. import geometry
from .rewriters import altered, defined

_TIE = 1e-3


def pooled(op: Operands) -> np.ndarray:
    if geometry.is_adaptive(op) and 1 in op.attr("ksize"):
        return defined(op, global_pooling=True)
    axes = geometry.pool_axes(op)
    if geometry.divisor_is_clipped(op) and any(axis.before or axis.after for axis in axes):
        paddings = [pad for axis in axes for pad in (axis.before, max(axis.overhang, 0))]
        return defined(op, padding_algorithm="EXPLICIT", paddings=paddings, ceil_mode=False)
    return defined(op)


def pooled_by_cut_window(op: Operands) -> np.ndarray:
    """Where it knows the input's sizes, the converter fits the window to them and the `paddings` attribute."""
    if not (axes := geometry.pool_axes(op)):
        raise Unpredicted
    pads = np.broadcast_to(np.reshape(op.attr("paddings", [0] * len(axes)), (len(axes), -1)), (len(axes), 2))
    return pooled(altered(op, ksize=[min(axis.kernel, axis.size + int(sum(pair))) for axis, pair in zip(axes, pads)]))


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
    return image if op.dtype().startswith("float") else _rounded(op, image)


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


def _rounded(op: Operands, image: np.ndarray) -> np.ndarray:
    """A blend that lies halfway goes to either side, by the rounding errors of the kernel."""
    rounded = np.rint(image)
    with suppress(NotFetched):
        if (np.abs(image % 1 - 0.5) < _TIE).any() and (actual := op.actual()).shape == image.shape:
            return np.where(np.abs(actual - image) < 0.5 + _TIE, actual, rounded)
    return rounded


def _scale(axis: geometry.Resize) -> np.float32:
    return np.float32(1 if axis.out == axis.size else axis.scale or axis.out / axis.size)


def _blended_places(op: Operands, axis: geometry.Resize) -> np.ndarray:
    places = np.arange(axis.out, dtype=float)
    if op.attr("align_corners", True):
        return places * (axis.size - 1) / max(axis.out - 1, 1)
    shift = 0.5 if op.attr("align_mode", 1) == 0 else 0
    return (places + shift) / _scale(axis) - shift
