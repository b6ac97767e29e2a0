"""Ops that read an image between its pixels."""

import itertools
import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from .activations import nearest_integer
from .arguments import Array, Floats, along, channels_back, channels_first, choose, integers
from .budget import spend
from .registry import define, require

#: A scale is a float32, whose rounding must not leave a place just short of a whole pixel.
_ROUNDING = 1 + 2.0**-23


def sample(image: Array, points: Sequence[Array]) -> Array:
    """The linear blend of a [channel, ...] image at one array of coordinates an axis. Outside it is 0."""
    require(all(np.isfinite(point).all() for point in points), "finite coordinates")
    spend(2 ** len(points) * (len(image) + 10) * np.broadcast(*points).size, calls=20 * 2 ** len(points))
    out = np.zeros(())
    for corner in itertools.product((0, 1), repeat=len(points)):
        weight, places = 1, []
        for point, step, size in zip(points, corner, image.shape[1:]):
            place = np.floor(point).astype(int) + step
            weight = weight * (1 - abs(point - place)) * ((place >= 0) & (place < size))
            places.append(place.clip(0, size - 1))
        out = out + weight * image[(slice(None), *places)]
    return out


def _sources(size: int, count: int, scale: float, align_corners: bool, half_pixel: bool) -> Array:
    """Where on the input's axis each output pixel lies."""
    if count == 1:
        return np.zeros(1)  # Convention: a single pixel is the first, and not the centre.
    if align_corners:
        return np.arange(count) * (size - 1) / (count - 1)
    shift = 0.5 if half_pixel else 0
    places = np.arange(count) + shift
    return ((places / scale if scale else places * size / count) - shift).clip(0, size - 1)


def _resize(
    is_old: bool,
    X: Array,
    paddle: int,
    OutSize: Array | None = None,
    SizeTensor: list[Array] | None = None,
    Scale: Array | None = None,
    scale: float | Floats = (),
    out_d: int = 0,
    out_h: int = 0,
    out_w: int = 0,
    interp_method: str = "bilinear",
    align_corners: bool = True,
    align_mode: int = 1,
    data_layout: str = "NCHW",
) -> Array:
    blends = choose({"nearest": False, "linear": True, "bilinear": True, "trilinear": True}, interp_method)
    x = channels_first(X.astype(float) if blends else X, data_layout)
    sizes, scales = x.shape[2:], np.ravel(scale if Scale is None else Scale)
    if SizeTensor is None and OutSize is None and scales.any():
        scales = np.broadcast_to(scales, len(sizes))
        counts = (scales.astype("float32") * np.array(sizes, "float32")).astype(int).tolist()  # So 10 times 1.3 is 13.
    else:
        counts, scales = integers(SizeTensor, OutSize, [out_d, out_h, out_w][-len(sizes) :]), np.zeros(len(sizes))
    require(min(counts) > 0, "a positive output size")
    if tuple(counts) == sizes:
        return X  # Convention: a scale that changes no size changes nothing.
    spend(4 * len(x) * x.shape[1] * math.prod(map(max, sizes, counts)))
    if is_old and paddle == 2:
        scales = np.zeros(len(sizes))  # Convention: they sample by the ratio of the sizes, even where a scale gave one.
    for axis, (size, count, factor) in enumerate(zip(sizes, counts, scales, strict=True), 2):
        at = _sources(size, count, factor, align_corners, blends and align_mode == 0)
        if blends:
            low, high = x.take(np.floor(at).astype(int), axis), x.take(np.ceil(at).astype(int), axis)
            x = low + (high - low) * along(at % 1, axis, x.ndim)
        else:
            x = x.take((at * _ROUNDING + 0.5 * align_corners).astype(int), axis)
    return channels_back(x, data_layout).astype(X.dtype)  # Convention: a blend of integers is truncated.


define("linear_interp_v2 bilinear_interp_v2 trilinear_interp_v2 nearest_interp_v2", lists="SizeTensor")(
    partial(_resize, False)
)
define("bilinear_interp nearest_interp", lists="SizeTensor")(partial(_resize, True))


def _pixels(coordinates: Array, size: int, align_corners: bool, padding_mode: str) -> Array:
    """From -1..1 to pixels: those ends are the centres of the outer pixels, or else their edges."""
    low, span = (0, size - 1) if align_corners else (-0.5, size)
    offset = (coordinates + 1) / 2 * span
    if padding_mode == "reflection" and span:
        offset = span - abs(offset % (2 * span) - span)
    return low + offset if padding_mode == "zeros" else (low + offset).clip(0, size - 1)


@define("grid_sampler", outputs="Output")
def grid_sampler(
    X: Array, Grid: Array, paddle: int, mode: str = "bilinear", padding_mode: str = "zeros", align_corners: bool = True
) -> Array:
    require(padding_mode in ("zeros", "border", "reflection"), f"a known padding mode, not {padding_mode!r}")
    snap = choose({"bilinear": lambda at: at, "nearest": lambda at: nearest_integer(at, paddle)}, mode)
    images = []
    for image, grid in zip(X, Grid, strict=True):
        axes = zip(np.moveaxis(grid, -1, 0)[::-1], image.shape[1:], strict=True)  # A grid lists x first.
        images.append(sample(image, [snap(_pixels(at, size, align_corners, padding_mode)) for at, size in axes]))
    return np.stack(images)
