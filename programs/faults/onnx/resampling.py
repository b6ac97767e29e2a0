"""Faults of the export to ONNX in the ops that read an image between its pixels."""

from __future__ import annotations

import math

import numpy as np

from autoscan.faults.rewrites import Operands
from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import BOTH, PADDLE_2, PADDLE_3, fault, geometry
from .rewriters import EXPORTED, actual_like, first_defined, giving
from .words import at_node

_LINEAR = "bilinear_interp_v2 bilinear_interp linear_interp_v2 trilinear_interp_v2"
_NEAREST = "nearest_interp_v2 nearest_interp"
RESIZES = f"{_LINEAR} {_NEAREST}"


def _counts_and_scales(op: Operands) -> tuple[np.ndarray, np.ndarray]:
    """The output's sizes and the float32 scales that ONNX Runtime samples by, with the channels first in any case."""
    sizes = np.array(op.shape()[2:], "float32")
    counts = np.array([op.attr(name, 0) for name in ("out_d", "out_h", "out_w")][-len(sizes) :])
    if slot := next(filter(op.has, ("OutSize", "SizeTensor")), None):
        counts = np.concatenate([x.ravel() for x in op.arrays(slot)])
    elif op.has("Scale") or counts.max() <= 0:
        scales = np.resize(op.array("Scale") if op.has("Scale") else op.attr("scale"), len(sizes)).astype("float32")
        return (sizes * scales).astype(int), scales
    return counts, counts.astype("float32") / sizes


def _resized(op: Operands) -> np.ndarray:
    """ONNX Runtime's Resize, before it is cast to the input's dtype."""
    x, (counts, scales) = op.array(), _counts_and_scales(op)
    is_nearest, is_aligned = op.type in _NEAREST.split(), op.attr("align_corners", True)
    shift = 0.5 * (not is_nearest and op.attr("align_mode", 1) == 0)
    for axis, (count, scale) in enumerate(zip(counts.tolist(), scales), 2) if tuple(counts) != x.shape[2:] else ():
        places, last = np.arange(count, dtype="float32"), x.shape[axis] - 1
        at = (places * last / max(count - 1, 1) if is_aligned else (places + shift) / scale - shift).clip(0, last)
        if is_nearest:
            x = x.take((np.ceil(at - 0.5) if is_aligned else at).astype(int), axis)
        else:
            low, high = (x.take(side(at).astype(int), axis).astype(float) for side in (np.floor, np.ceil))
            x = low + (high - low) * (at % 1).reshape(-1, *[1] * (x.ndim - axis - 1))
    return x


@giving
def exported_resize(op: Operands) -> np.ndarray:
    blend = _resized(op)
    if op.dtype() != "uint8" or op.type in _NEAREST.split():
        return blend.astype(op.dtype())
    whole, actual = np.rint(blend), actual_like(op, blend)
    may_fall_short = (np.abs(blend - whole) < 1e-3) & ((actual == whole) | (actual == whole - 1))
    return np.where(may_fall_short, actual, blend.astype("uint8"))


@fault(_LINEAR, "onnxruntime", "value", paddle=BOTH, side="convention", instead=exported_resize)
def onnx_resize_to_one_takes_the_centre(op: Site, check: FailedCheck) -> bool:
    """Where an output size is 1 Paddle takes pixel 0, and the half-pixel formula of ONNX the centre."""
    is_half_pixel = not op.attr("align_corners", True) and op.attr("align_mode", 1) == 0
    return is_half_pixel and min(op.shape("Out")[2:]) <= 1


@fault(_NEAREST, "onnxruntime", "value", paddle=BOTH, instead=exported_resize)
def onnx_nearest_breaks_ties_downwards(op: Site, check: FailedCheck) -> bool:
    """With align_corners Paddle takes the later of two pixels that are as near. The export leaves ONNX the earlier."""
    return op.attr("align_corners", True)


@fault(_LINEAR, "onnxruntime", "value", paddle=BOTH, side="both", instead=exported_resize)
def onnx_resize_truncates_bytes_differently(op: Site, check: FailedCheck) -> bool:
    """Both sides truncate a float32 blend of bytes, so a whole result can come out 1 too low, at different pixels."""
    return op.dtype() == "uint8"


@fault(
    "nearest_interp bilinear_interp",
    "onnxruntime",
    "value",
    paddle=PADDLE_2,
    side="convention",
    instead=exported_resize,
)
def onnx_old_resize_samples_by_scale(op: Site, check: FailedCheck) -> bool:
    """The old ops sample by the ratio of the sizes, and ONNX by the scale: these differ where a size is rounded."""
    return op.attr("scale", 0) > 0 and any(size * op.attr("scale") % 1 for size in op.shape()[2:])


@fault(_NEAREST, "onnxruntime", "value", paddle=BOTH, instead=exported_resize)
def onnx_nearest_falls_short_of_pixel(op: Site, check: FailedCheck) -> bool:
    """ONNX Runtime divides by the scale in float32, so a place right on a pixel can fall into the one before."""

    def picked(axis: geometry.Resize) -> list[int]:
        return [int(at) for at in np.arange(axis.out, dtype="float32") / np.float32(axis.scale or axis.out / axis.size)]

    axes = geometry.resizes(op)
    return not op.attr("align_corners", True) and (not axes or any(picked(a) != a.nearest(False) for a in axes))


@fault(RESIZES, EXPORTED, "error", paddle=BOTH, says=at_node("Resize", "[Ss]cales|!isInFlight"))
def onnx_resize_needs_a_scale_an_axis(op: Site, check: FailedCheck) -> bool:
    """Paddle takes one scale in a tensor for every axis. The export passes it on alone, and the model is invalid."""
    return op.has("Scale") and math.prod(op.shape("Scale")) < op.rank() - 2


@fault(RESIZES, EXPORTED, "error", paddle=PADDLE_3, says="MUST be ir::FloatAttribute")
def onnx_resize_cannot_read_scale(op: Site, check: FailedCheck) -> bool:
    """Paddle 3.3 stores the scales as doubles, and Paddle2ONNX 2.1 gives up on them."""
    return np.size(op.attr("scale", [])) > 0


@fault(RESIZES, "tensorrt-onnx", "error", paddle=BOTH, says=at_node("Resize", "!isInFlight"))
def rtx_resize_by_fed_scale(op: Site, check: FailedCheck) -> bool:
    """TensorRT-RTX fails an assertion of its own as it parses a Resize of integers whose scales are fed."""
    return op.has("Scale")


@giving
def _sampled_at_rounded_pixels(op: Operands) -> np.ndarray:
    """ONNX Runtime rounds each place to a pixel, halves to the even one, before it deals with those outside."""
    grid = op.array("Grid")
    sizes = np.array(op.shape()[:1:-1], grid.dtype)
    if op.attr("align_corners", True):
        return first_defined(op, Grid=np.rint((grid + 1) / 2 * (sizes - 1)) * 2 / np.maximum(sizes - 1, 1) - 1)
    return first_defined(op, Grid=(np.rint(((grid + 1) * sizes - 1) / 2) * 2 + 1) / sizes - 1)


@fault("grid_sampler", "onnxruntime", "value", paddle=PADDLE_2, side="reference", instead=_sampled_at_rounded_pixels)
def onnx_nearest_grid_in_3d_is_wrong_in_paddle(op: Site, check: FailedCheck) -> bool:
    """Paddle 2.6's CPU kernel does not round the coordinates of a 3-D grid under "nearest"."""
    return op.rank() == 5 and op.attr("mode") == "nearest"


@fault("grid_sampler", "onnxruntime", "value", paddle=PADDLE_2, side="convention", instead=_sampled_at_rounded_pixels)
def onnx_nearest_grid_rounds_halves_to_even(op: Site, check: FailedCheck) -> bool:
    """Halfway between two pixels Paddle 2.6 takes the one further from 0, and ONNX the even one."""
    return geometry.samples_halfway(op)


@fault("grid_sampler", "onnxruntime", "value", paddle=PADDLE_3, side="convention", instead=_sampled_at_rounded_pixels)
def onnx_grid_sampler_rounds_first(op: Site, check: FailedCheck) -> bool:
    """ONNX Runtime rounds to the nearest pixel before it reflects, and Paddle after, so a tie goes the other way."""
    return op.attr("padding_mode") == "reflection" and geometry.samples_halfway(op)
