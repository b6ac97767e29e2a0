"""The windows of a pooling and the sizes of an interpolation, for the conditions of faults on any target."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from autoscan.program.sites import Site


@dataclass(frozen=True)
class Axis:
    """One spatial dimension, with the padding that is in force."""

    size: int
    kernel: int
    stride: int
    before: int
    after: int
    ceil: bool

    @property
    def count(self) -> int:
        """How many windows there are."""
        return (self.size + self.before + self.after - self.kernel + (self.stride - 1) * self.ceil) // self.stride + 1

    @property
    def last_start(self) -> int:
        return (self.count - 1) * self.stride - self.before

    @property
    def overhang(self) -> int:
        """How far the last window reaches past the input."""
        return self.last_start + self.kernel - self.size

    @property
    def has_empty_window(self) -> bool:
        return self.kernel <= self.before or self.last_start >= self.size


def is_channels_last(op: Site) -> bool:
    return op.attr("data_format", op.attr("data_layout")) in ("NHWC", "NDHWC")


def space(op: Site, slot: str = "X") -> tuple[int, ...]:
    return op.shape(slot)[1:-1] if is_channels_last(op) else op.shape(slot)[2:]


def is_adaptive(op: Site) -> bool:
    return bool(op.attr("adaptive")) and not op.attr("global_pooling")


def pool_axes(op: Site) -> list[Axis]:
    """The axes of a pooling whose window slides. An adaptive or a global one has none."""
    if op.attr("adaptive") or op.attr("global_pooling"):
        return []
    sizes, algorithm = space(op), op.attr("padding_algorithm", "EXPLICIT")
    paddings = op.attr("paddings", [0] * len(sizes))
    pairs = zip(paddings, paddings) if len(paddings) == len(sizes) else zip(paddings[::2], paddings[1::2])
    axes = []
    for size, kernel, stride, pair in zip(sizes, op.attr("ksize", ()), op.attr("strides", [1] * len(sizes)), pairs):
        total = max((size - 1) // stride * stride + kernel - size, 0)
        before, after = {"SAME": (total // 2, total - total // 2), "VALID": (0, 0)}.get(algorithm, pair)
        axes.append(Axis(size, kernel, stride, before, after, bool(op.attr("ceil_mode"))))
    return axes


def has_empty_window(op: Site) -> bool:
    """Whether a window holds nothing but padding. Paddle's CPU kernel then gives -FLT_MAX, 0 or NaN."""
    return any(axis.has_empty_window for axis in pool_axes(op))


def _counts_padding(op: Site) -> bool:
    return op.attr("pooling_type") == "avg" and not op.attr("exclusive", True)


def divisor_is_clipped(op: Site) -> bool:
    """Whether ceil_mode takes an inclusive average past the padding, where Paddle's CPU kernel stops counting."""
    return _counts_padding(op) and any(axis.overhang > axis.after for axis in pool_axes(op))


def divisor_ignores_end_padding(op: Site) -> bool:
    """Whether Paddle's CPU kernel gets an inclusive average wrong, by taking the first padding for both ends."""
    return _counts_padding(op) and any(
        min(axis.overhang, axis.before) != min(axis.overhang, axis.after) for axis in pool_axes(op)
    )


def is_uneven_adaptive(op: Site) -> bool:
    """Whether the windows of an adaptive pooling cannot tile its input."""
    return is_adaptive(op) and any(size % count for size, count in zip(space(op), op.attr("ksize", ())))


def adaptive_max_slides(op: Site) -> bool:
    """Whether Paddle's CPU kernel gets adaptive max pooling wrong, by sliding a window as large as the output."""
    if not is_adaptive(op) or op.attr("pooling_type") != "max":
        return False
    return any(
        (index * stride, min(index * stride + count, size)) != (index * size // count, -(-(index + 1) * size // count))
        for size, count, stride in zip(space(op), op.attr("ksize", ()), op.attr("strides", [1, 1, 1]))
        for index in range(count)
    )


@dataclass(frozen=True)
class Resize:
    """One spatial dimension of an interpolation. The scale is 0 where a size was given instead."""

    size: int
    out: int
    scale: float = 0

    def nearest(self, align_corners: bool) -> list[int]:
        """The pixel that Paddle's CPU kernel copies to each place."""
        places = np.arange(self.out, dtype="float32")
        if align_corners:
            return [int(at + 0.5) for at in places * np.float32((self.size - 1) / max(self.out - 1, 1))]
        return [int(at) for at in places * np.float32(1 / self.scale if self.scale else self.size / self.out)]


def resizes(op: Site) -> list[Resize]:
    """The axes of a 2-D interpolation, or none where another op computes its size."""
    sizes, maker = space(op), op.producer("OutSize")
    if op.has("SizeTensor") or op.has("OutSize"):
        names = op.op.inputs.get("SizeTensor") or op.op.inputs["OutSize"]
        out = maker.shape("Input") if maker and maker.type == "shape" else _values(op, names)
        return [Resize(size, int(wanted)) for size, wanted in zip(sizes, out)]
    scales = _values(op, op.op.inputs["Scale"]) if op.has("Scale") else np.ravel(op.attr("scale", ())).tolist()
    if scales and min(scales) > 0:
        each = np.resize(np.array(scales, "float32"), len(sizes))
        return [Resize(size, int(np.float32(size) * scale), float(scale)) for size, scale in zip(sizes, each)]
    return [Resize(size, out) for size, out in zip(sizes, (op.attr("out_h", 0), op.attr("out_w", 0))) if out > 0]


def samples_halfway(op: Site) -> bool:
    """Whether a grid_sampler has to pick between two pixels that are as near."""
    grid = op.values("Grid")
    if op.attr("mode") != "nearest" or grid is None:
        return op.attr("mode") == "nearest"
    sizes = np.array(op.shape()[:1:-1])
    places = (grid + 1) / 2 * (sizes - 1) if op.attr("align_corners", True) else ((grid + 1) * sizes - 1) / 2
    return bool((np.abs(places % 1 - 0.5) < 1e-5).any())


def _values(op: Site, names: list[str]) -> list[float]:
    tensors = op.program.tensors
    return [value for name in names for value in tensors[name].data.ravel()] if set(names) <= set(tensors) else []
