"""Faults of Paddle's TensorRT converters for poolings."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from autoscan.faults.rewrites import Operands, Rewrite, computing
from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import geometry
from .engines import FAILS, NO_ELEMENTS, engine_fault, is_static, moves


def _same_padding(axis: geometry.Axis) -> tuple[int, int]:
    total = max((axis.size - 1) // axis.stride * axis.stride + axis.kernel - axis.size, 0)
    return total // 2, total - total // 2


def _engine_axes(op: Site, static: bool, moving: int | None) -> list[tuple[geometry.Axis, int]]:
    """Each axis as TensorRT's layer gets it, with the number of zeros that the converter has appended to it."""
    algorithm, axes = op.attr("padding_algorithm", "EXPLICIT"), []
    is_same = algorithm == "SAME" and op.type == "pool2d"
    for place, axis in enumerate(geometry.pool_axes(op)):
        padding = op.attr("paddings", [0, 0, 0])[place] if algorithm == "EXPLICIT" else 0
        # Under SAME with static shapes, the converter takes the width for the height, and 0 for the width.
        assumed = _same_padding(replace(axis, size=0 if place else geometry.space(op)[1]))[0] if is_same else padding
        room = (-1 if place == moving else axis.size) + 2 * assumed - axis.kernel
        if op.type == "pool3d":
            appends = False
        elif axis.ceil:
            appends = static and room % axis.stride != 0
        else:
            appends = room < 0 and not is_same
        zeros = (axis.stride - 1) * appends
        axis = replace(axis, size=axis.size + zeros)
        before, after = _same_padding(axis) if is_same else (padding, padding)
        axes.append((replace(axis, before=before, after=after, ceil=axis.ceil and not (static or is_same)), zeros))
    return axes


def _pool(op: Operands, static: bool, moving: int | None) -> np.ndarray:
    is_max, x = op.attr("pooling_type") == "max", op.array().astype(float)
    first = 1 if geometry.is_channels_last(op) else 2
    for place, (axis, zeros) in enumerate(_engine_axes(op, static, moving), first):
        x = np.pad(np.moveaxis(x, place, 0), [(0, zeros)] + [(0, 0)] * (x.ndim - 1))
        starts = [index * axis.stride - axis.before for index in range(axis.count)]
        windows = [x[max(start, 0) : max(start + axis.kernel, 0)] for start in starts]
        if is_max:
            pooled = [window.max(0, initial=np.finfo("float32").min) for window in windows]
        else:
            counts = [max(len(window), 1) if op.attr("exclusive", True) else axis.kernel for window in windows]
            pooled = [window.sum(0) / count for window, count in zip(windows, counts)]
        x = np.moveaxis(np.reshape(pooled, (-1, *x.shape[1:])), 0, place)
    return x


def _as_engine_pools(op: Site, check: FailedCheck, moving: int | None = None) -> Rewrite:
    """These faults meet in one op, so one calculation has them all. `moving` is the only axis whose size is -1."""
    return computing(op, partial(_pool, static=is_static(check), moving=moving))


@engine_fault("pool3d", kinds=f"shape value {FAILS}", says=NO_ELEMENTS, instead=_as_engine_pools)
def trt_pool3d_misreads_padding(op: Site, check: FailedCheck) -> bool:
    """The converter does not pad at all under SAME, and reads six paddings as if there were three."""
    axes, algorithm = geometry.pool_axes(op), op.attr("padding_algorithm", "EXPLICIT")
    if algorithm == "SAME":
        return any(axis.after or (axis.kernel > 1 and moves(axis.size, check)) for axis in axes)
    read = zip(axes, op.attr("paddings", ()))
    return algorithm == "EXPLICIT" and any({axis.before, axis.after} != {padding} for axis, padding in read)


@engine_fault("pool2d", kinds="value", instead=_as_engine_pools)
def trt_avg_pool_counts_ceil_overhang(op: Site, check: FailedCheck) -> bool:
    """With ceil_mode, TensorRT's inclusive average divides by the whole window. Paddle stops at the padding."""
    return geometry.divisor_is_clipped(op)


@engine_fault("pool2d", kinds="value", side="reference", instead=_as_engine_pools)
def trt_avg_pool_counts_end_padding(op: Site, check: FailedCheck) -> bool:
    """Under SAME, the CPU kernel's inclusive average counts the first padding at both ends.
    TensorRT counts each end's own, which is right."""
    return geometry.divisor_ignores_end_padding(op)


@engine_fault("pool2d", kinds="value shape", instead=_as_engine_pools)
def trt_static_ceil_pool_pads_with_zeros(op: Site, check: FailedCheck) -> bool:
    """With static shapes, ceil_mode becomes a layer of zeros, which then win a maximum or count in an average."""
    axes = geometry.pool_axes(op)
    is_padded = op.attr("padding_algorithm") == "SAME" or any(axis.overhang > axis.after for axis in axes)
    has_layer = bool(axes) and all(axis.ceil and axis.kernel % axis.stride == 0 for axis in axes)
    return not check.variant.dynamic_shape and has_layer and is_padded


@engine_fault("pool2d", kinds="value shape", instead=[partial(_as_engine_pools, moving=axis) for axis in (0, 1)])
def trt_pool_pads_moving_axis(op: Site, check: FailedCheck) -> bool:
    """When only one of height and width moves, the converter takes its -1 for an input that is smaller than the
    window, and appends zeros."""
    moving = [axis for axis in geometry.pool_axes(op) if moves(axis.size, check)]
    # Of an intermediate it is not known which sizes move.
    if (len(moving) != 1 and op.producer() is None) or op.attr("ceil_mode") or op.attr("padding_algorithm") == "SAME":
        return False
    return any(axis.stride > 1 and 2 * axis.before <= axis.kernel for axis in moving)


@engine_fault("pool2d pool3d", kinds="value shape", side="convention", instead=_as_engine_pools)
def trt_pool_empty_window(op: Site, check: FailedCheck) -> bool:
    """A window that holds only padding gives -FLT_MAX, 0 or NaN in Paddle. TensorRT drops it, or averages to 0."""
    return geometry.has_empty_window(op)


@engine_fault("pool3d", kinds="crash", says="The channel dimension should be static")
def trt_pool3d_plugin_needs_fixed_channels(op: Site, check: FailedCheck) -> bool:
    """The plugin for adaptive and ceil-mode pooling aborts where the channels move. The teller should refuse that."""
    is_plugin = (op.attr("adaptive") or op.attr("ceil_mode")) and not op.attr("global_pooling")
    return bool(is_plugin) and moves(op.shape()[1], check)
