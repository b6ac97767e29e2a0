"""Shapes that Paddle accepts only by accident, and that a dynamic range must therefore stay out of."""

from __future__ import annotations

import math
from collections.abc import Callable

from autoscan.paddle.builder import infer_layouts
from autoscan.program.config import ProgramConfig
from autoscan.program.sites import Site, sites


def is_in_domain(program: ProgramConfig) -> bool:
    if _RULES.keys().isdisjoint(program.op_types):
        return True
    return all(_RULES[op.type](op) for op in sites(program, *_RULES, layouts=infer_layouts(program)))


def _agree(one: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """A size that only a run would tell agrees with any."""
    return len(one) == len(other) and all(a == b or min(a, b) < 0 for a, b in zip(one, other))


def _channels_fit(op: Site) -> bool:
    """The inference kernel reads as many statistics as its input has channels, without a check."""
    channels = op.shape()[-1 if op.attr("data_layout") == "NHWC" else min(1, op.rank() - 1)]
    return all(channels in (-1, *op.shape(slot)) for slot in ("Mean", "Variance", "Scale", "Bias") if op.has(slot))


def _slopes_fit(op: Site) -> bool:
    """In element mode the kernel reads the slopes of one sample, however many there are."""
    sample, slopes = op.shape()[1:], op.shape("Alpha")
    return op.attr("mode") != "element" or min((0, *sample, *slopes)) < 0 or math.prod(sample) == math.prod(slopes)


def _updates_fit(op: Site) -> bool:
    return op.rank("Ids") == 0 or _agree(op.shape("Updates"), (op.shape("Ids")[0], *op.shape()[1:]))


def _regions_are_counted(op: Site) -> bool:
    counts = op.values("RoisNum") if op.has("RoisNum") else None
    return counts is None or _agree((int(counts.sum()),), op.shape("ROIs")[:1])


def _pieces_are_named(op: Site) -> bool:
    return _agree((op.shape()[op.attr("axis", 0)],), (len(op.op.outputs["Out"]),))


def _window_fits(op: Site) -> bool:
    """A window slightly larger than its input still gives one output, as C++ rounds -1/2 up to 0."""
    attrs, algorithm = op.op.attrs, op.attr("padding_algorithm", "EXPLICIT")
    if attrs.get("adaptive") or attrs.get("global_pooling") or algorithm == "SAME":
        return True
    is_pool = op.type.startswith("pool")
    shape = op.shape("X" if is_pool else "Input")
    space = shape[1:-1] if attrs.get("data_format", "NCHW").endswith("C") else shape[2:]
    kernel = attrs["ksize"] if is_pool else op.shape("Filter")[2:]
    paddings = attrs["paddings"] if algorithm == "EXPLICIT" and attrs.get("paddings") else [0] * len(space)
    if len(paddings) == len(space):
        paddings = [padding for padding in paddings for _ in range(2)]
    dilations = attrs.get("dilations") or [1] * len(space)
    return all(
        size < 0 or size + before + after > dilation * (extent - 1)
        for size, before, after, extent, dilation in zip(space, paddings[::2], paddings[1::2], kernel, dilations)
    )


def _states_fit(op: Site) -> bool:
    """The kernels read a first state for each sequence, however many there are."""
    counts = {len(tensor.lod[0]) - 1 for tensor in op.program.inputs.values() if tensor.lod}
    return all(
        op.shape(slot)[0] in counts and op.shape(slot)[1:] == op.shape("Weight")[:1]
        for slot in ("H0", "C0")
        if op.has(slot)
    )


_RULES: dict[str, Callable[[Site], bool]] = {
    **dict.fromkeys(("conv2d", "conv3d", "depthwise_conv2d", "pool2d", "pool3d"), _window_fits),
    "batch_norm": _channels_fit,
    "cvm": lambda op: op.rank() == 2 and not 0 <= op.shape()[1] < 2,
    "gru": _states_fit,
    "lstm": _states_fit,
    "prelu": _slopes_fit,
    "roi_align": _regions_are_counted,
    "scatter": _updates_fit,
    "unbind": _pieces_are_named,
}
