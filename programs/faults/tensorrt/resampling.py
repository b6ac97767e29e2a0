"""Faults of Paddle's TensorRT converters for interpolations and grid sampling."""

from __future__ import annotations

from functools import partial

import numpy as np

from autoscan.faults.prediction import Unpredicted
from autoscan.faults.rewrites import Operands, Rewrite, changed, computing
from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import geometry
from .engines import FAILS, NEEDS_FLOATS, NEGATIVE_SIZE, NO_EIGHT_BITS, engine_fault, moves

_RESIZES = "bilinear_interp_v2 nearest_interp nearest_interp_v2"


def _places(op: Site, axis: geometry.Resize, rounds_down: bool) -> np.ndarray:
    """Where along one axis of the input TensorRT samples. It multiplies by the scale's reciprocal, in float32."""
    scale = np.float32(axis.scale or axis.out / axis.size)
    at = np.arange(int(float(scale) * axis.size) if rounds_down else axis.out, dtype="float32")
    if op.attr("align_corners", True):
        return at * (axis.size - 1) / max(len(at) - 1, 1)
    step = np.float32(1) / scale
    return (at + 0.5) * step - 0.5 if op.type == "bilinear_interp_v2" else at * step


def _resize(op: Operands, rounds_down: bool) -> np.ndarray:
    x, is_linear = op.array(), op.type == "bilinear_interp_v2" and op.attr("align_mode", 1) == 0
    for place, axis in enumerate(geometry.resizes(op), 1 if geometry.is_channels_last(op) else 2):
        at = np.clip(_places(op, axis, rounds_down), 0, axis.size - 1)
        if len(at) == axis.size and x.shape == op.array().shape:
            continue  # TensorRT resizes only from the first axis whose size changes.
        low, x = at.astype(int), np.moveaxis(x, place, -1)
        rise = (x[..., np.minimum(low + 1, axis.size - 1)] - x[..., low]) * (at - low) if is_linear else 0
        x = np.moveaxis(x[..., low] + rise, -1, place)
    return x


def _as_engine_resizes(op: Site, check: FailedCheck, rounds_down: bool = False) -> Rewrite:
    """These faults meet in one op, so one calculation has them all."""
    return computing(op, partial(_resize, rounds_down=rounds_down))


def _scales_from_attributes(op: Site, check: FailedCheck) -> bool:
    tensor = {"bilinear_interp_v2": "OutSize", "nearest_interp_v2": "SizeTensor"}.get(op.type, "")
    return op.attr("out_h", 0) > 0 and not (check.variant.dynamic_shape and op.has(tensor))


@engine_fault("bilinear_interp_v2 nearest_interp_v2", kinds=FAILS, says=NEGATIVE_SIZE)
def trt_resize_divides_by_moving_size(op: Site, check: FailedCheck) -> bool:
    """The converter turns out_h and out_w into scales, which are negative where the input's size is -1."""
    return _scales_from_attributes(op, check) and any(moves(size, check) for size in geometry.space(op))


@engine_fault(_RESIZES, kinds="shape", instead=partial(_as_engine_resizes, rounds_down=True))
def trt_resize_scale_rounds_size_down(op: Site, check: FailedCheck) -> bool:
    """The converter turns out_h and out_w into float scales, and the size that they give back can be one short."""
    is_short = any(float(np.float32(axis.out / axis.size)) * axis.size < axis.out for axis in geometry.resizes(op))
    return _scales_from_attributes(op, check) and is_short


@engine_fault("bilinear_interp_v2", kinds="value", instead=_as_engine_resizes)
def trt_bilinear_align_mode_1_is_nearest(op: Site, check: FailedCheck) -> bool:
    """The converter asks for linear interpolation only with align_mode 0, so the default takes the nearest pixel."""
    return op.attr("align_mode", 1) != 0


@engine_fault("bilinear_interp_v2", kinds="value", side="convention", instead=_as_engine_resizes)
def trt_bilinear_centres_single_pixel(op: Site, check: FailedCheck) -> bool:
    """For an output of size 1, Paddle takes the first pixel. TensorRT follows the half-pixel formula to the centre."""
    return not op.attr("align_corners", True) and any(axis.out == 1 < axis.size for axis in geometry.resizes(op))


def _with_two_scales(op: Site, check: FailedCheck) -> Rewrite:
    return changed(op, Scale=np.resize(op.program.weights[op.name("Scale")].data, 2))


@engine_fault(
    "bilinear_interp_v2",
    kinds=f"shape value {FAILS}",
    unpredictable="the second scale is stale memory",
    avoided_by=_with_two_scales,
)
def trt_bilinear_reads_second_scale(op: Site, check: FailedCheck) -> bool:
    """The converter reads two values from a Scale tensor that holds one for both axes."""
    return op.is_weight("Scale") and op.shape("Scale") in ((), (1,))


@engine_fault("nearest_interp_v2", kinds="value", instead=_as_engine_resizes)
def trt_nearest_floors_aligned_corners(op: Site, check: FailedCheck) -> bool:
    """With align_corners Paddle rounds to the nearest pixel, and the converter leaves TensorRT to round down."""
    return op.attr("align_corners", True) and any(
        axis.nearest(True) != [at * (axis.size - 1) // max(axis.out - 1, 1) for at in range(axis.out)]
        for axis in geometry.resizes(op)
    )


@engine_fault("nearest_interp", kinds="value", side="convention", instead=_as_engine_resizes)
def trt_nearest_ignores_fractional_scale(op: Site, check: FailedCheck) -> bool:
    """Where the size times the scale is no whole number, Paddle samples by the ratio of the two sizes, and TensorRT
    by the scale."""
    return any(axis.scale and axis.size * axis.scale != axis.out for axis in geometry.resizes(op))


@engine_fault("nearest_interp nearest_interp_v2", kinds="value", instead=_as_engine_resizes)
def trt_nearest_scale_falls_short_of_pixel(op: Site, check: FailedCheck) -> bool:
    """The converter turns out_h and out_w into float scales. A step by one can end just short of a whole number, and
    the engine then takes the pixel before."""
    if op.attr("align_corners", True) or not _scales_from_attributes(op, check):
        return False
    return any(_places(op, axis, False).astype(int).tolist() != axis.nearest(False) for axis in geometry.resizes(op))


@engine_fault("bilinear_interp_v2 nearest_interp_v2", kinds="value", side="convention", instead=_as_engine_resizes)
def trt_resize_copies_axis_of_same_size(op: Site, check: FailedCheck) -> bool:
    """Where a scale leaves the height as it was, Paddle still samples by the scale, and TensorRT copies the rows."""
    is_kept = any(axis.scale not in (0, 1) and axis.size == axis.out > 1 for axis in geometry.resizes(op)[:1])
    return is_kept and not op.attr("align_corners", True)


@engine_fault(f"matmul_v2 {_RESIZES}", kinds=FAILS, says=f"{NEEDS_FLOATS}|{NO_EIGHT_BITS}")
def trt_float_layer_given_integers(op: Site, check: FailedCheck) -> bool:
    """TensorRT resizes and multiplies only floats. The teller should leave integers to Paddle."""
    return "int" in op.dtype()


def _pixels(op: Site, grid: np.ndarray) -> np.ndarray:
    sizes = np.array(op.shape()[:1:-1], grid.dtype)
    return (grid + 1) / 2 * (sizes - 1) if op.attr("align_corners", True) else ((grid + 1) * sizes - 1) / 2


def _at_even_pixels(op: Site, check: FailedCheck) -> Rewrite:
    """The grid is moved off each half, toward the even pixel."""
    if (grid := op.values("Grid")) is None:
        raise Unpredicted
    places = _pixels(op, grid)
    nudge = np.where(np.isclose(places % 1, 0.5, atol=1e-4), np.sign(np.rint(places) - places), 0)
    return changed(op, Grid=(grid + nudge / (2 * np.array(op.shape()[:1:-1]))).astype(grid.dtype))


@engine_fault("grid_sampler", kinds="value", side="convention", instead=_at_even_pixels)
def trt_grid_sampler_rounds_half_to_even(op: Site, check: FailedCheck) -> bool:
    """Halfway between two pixels, Paddle's CPU kernel rounds away from zero, and TensorRT to the even one."""
    grid = op.values("Grid")
    if grid is None or op.attr("mode") != "nearest":
        return False
    return bool(np.isclose(_pixels(op, grid) % 1, 0.5, atol=1e-4).any())
