"""Shapes that Paddle accepts only by accident, and that a dynamic range must therefore stay out of."""

from __future__ import annotations

from autoscan.program.config import OpConfig, ProgramConfig
from autoscan.targets.paddle.builder import Layouts, infer_layouts

_WINDOWED = {"conv2d", "conv3d", "depthwise_conv2d", "pool2d", "pool3d"}


def is_in_domain(program: ProgramConfig) -> bool:
    unchecked = [op for op in program.ops if op.type in _WINDOWED or op.type == "batch_norm"]
    layouts = infer_layouts(program) if unchecked else {}
    return all((_window_fits if op.type in _WINDOWED else _channels_fit)(op, layouts) for op in unchecked)


def _channels_fit(op: OpConfig, layouts: Layouts) -> bool:
    """The inference kernel reads as many statistics as its input has channels, without a check."""
    shape, statistics = (layouts[op.inputs[slot][0]][0] for slot in ("X", "Mean"))
    return shape[-1 if op.attrs.get("data_layout") == "NHWC" else min(1, len(shape) - 1)] in (-1, *statistics)


def _window_fits(op: OpConfig, layouts: Layouts) -> bool:
    """A window slightly larger than its input still gives one output, as C++ rounds -1/2 up to 0."""
    attrs, algorithm = op.attrs, op.attrs.get("padding_algorithm", "EXPLICIT")
    if attrs.get("adaptive") or attrs.get("global_pooling") or algorithm == "SAME":
        return True
    is_pool = op.type.startswith("pool")
    shape = layouts[op.inputs["X" if is_pool else "Input"][0]][0]
    space = shape[1:-1] if attrs.get("data_format", "NCHW").endswith("C") else shape[2:]
    kernel = attrs["ksize"] if is_pool else layouts[op.inputs["Filter"][0]][0][2:]
    paddings = attrs["paddings"] if algorithm == "EXPLICIT" and attrs.get("paddings") else [0] * len(space)
    if len(paddings) == len(space):
        paddings = [padding for padding in paddings for _ in range(2)]
    dilations = attrs.get("dilations") or [1] * len(space)
    return all(
        size < 0 or size + before + after > dilation * (extent - 1)
        for size, before, after, extent, dilation in zip(space, paddings[::2], paddings[1::2], kernel, dilations)
    )
