"""Shape ranges for the tensors that trt_support_nhwc_pass transposes, which the reference never sees that way."""

from __future__ import annotations

from dataclasses import replace

from autoscan.program.config import ProgramConfig
from autoscan.program.runs import Ranges, ShapeRange
from autoscan.targets.base import Job

_KEEP_THEIR_LAYOUT = ("affine_channel", "softmax", "temporal_shift")
_FOLLOW_THEIR_INPUT = ("relu", "elementwise_add")


def ranges_after_nhwc_pass(program: ProgramConfig, ranges: Ranges) -> Ranges:
    """An NHWC op's output keeps its name but becomes NCHW, and each transpose's output is named after its input."""
    images = {name: shapes for name, shapes in ranges.items() if len(shapes.opt) == 4}
    turned: set[str] = set()
    for op in program.ops:
        is_nhwc = op.attrs.get("data_format", op.attrs.get("data_layout")) == "NHWC"
        if turned.intersection(op.input_names) if op.type in _FOLLOW_THEIR_INPUT else is_nhwc:
            turned.update(name for name in op.output_names if name in images and op.type not in _KEEP_THEIR_LAYOUT)
    if not turned:
        return ranges
    after = dict(ranges)
    for name, shapes in images.items():
        channels_first = ShapeRange(*((n, c, h, w) for n, h, w, c in shapes))
        after |= (
            {name: channels_first, f"{name}_nchw_to_nhwc": shapes}
            if name in turned
            else {f"{name}_nhwc_to_nchw": channels_first}
        )
    return after


def with_nhwc_ranges(job: Job) -> Job:
    return replace(job, ranges=ranges_after_nhwc_pass(job.program, job.ranges))
