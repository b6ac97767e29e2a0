"""Ops that read or write a window of a tensor."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from autoscan.program.dims import Dim
from autoscan.program.sites import Site
from autoscan.program.tensor import DTYPE_CODES

from .shape_tensors import ShapeRecipe, draw_ints, like
from .sketch import Sketch, Value

#: How Paddle's front end writes a bound that was left out.
OPEN_END = 2**31 - 1


@dataclass(frozen=True)
class Span:
    """What a window takes of one axis, with bounds that mean what they do in Python."""

    axis: int
    start: int
    end: int
    step: int
    #: Whether the axis, of length 1 by then, is dropped from the result.
    dropped: bool

    def length(self, size: int) -> int:
        return len(range(size)[self.start : self.end : self.step])


def draw_span(g: Sketch, axis: int, size: int, step: int) -> Span:
    first = g.integer(0, size - 1)
    if step > 0:
        stop = g.integer(first + 1, size)
        start = -size - 2 if first == 0 and g.rarely() else g.signed(first, size)
        end = g.signed(stop, size) if stop < size else g.choice([size, size + 2, OPEN_END])
    else:
        stop = g.integer(-1, first - 1)
        start, end = g.signed(first, size), g.signed(stop, size) if stop >= 0 else -size - 1
    span = Span(axis, start, end, step, dropped=abs(stop - first) == 1 and g.flag())
    if isinstance(size, Dim):
        # The axis may move while the window stays a window: never empty, and of length 1 if it is dropped.
        lengths = {span.length(size.at({size.name: moved})) for moved in ((size.base + 1) // 2, size.base * 2)}
        grows = isinstance(end, Dim) and start >= 0  # An end in a tensor follows the size.
        if step < 0 or 0 in lengths or (span.dropped and (grows or lengths != {1})):
            g.pin(size)
    return span


def draw_window(g: Sketch, x: Value, steps: tuple[int, ...] = (1,)) -> list[Span]:
    if g.at_corner():  # One element, as `x[i, j]` gives.
        g.pin(*x.shape)
        places = [g.integer(0, size - 1) for size in x.shape]
        return [Span(axis, place, place + 1, 1, dropped=True) for axis, place in enumerate(places)]
    return [draw_span(g, axis, x.shape[axis], g.choice(steps)) for axis in g.some(range(x.rank))]


def window_shape(x: Value, spans: list[Span]) -> list[int]:
    lengths = {span.axis: span.length(x.shape[span.axis]) for span in spans}
    dropped = [span.axis for span in spans if span.dropped]
    return [lengths.get(axis, size) for axis, size in enumerate(x.shape) if axis not in dropped]


def add_slice(g: Sketch, op_type: str, x: Value, spans: list[Span], **bounds: list[int]) -> Value:
    axes = [span.axis for span in spans]
    inputs: dict[str, Any] = {"Input": x}
    attrs: dict[str, Any] = {"axes": axes, "decrease_axis": [span.axis for span in spans if span.dropped]}
    for name, values in bounds.items():
        attrs[name], tensors = draw_ints(g, values, f"{name.title()}Tensor", f"{name.title()}TensorList")
        inputs.update(tensors)
    # Shape inference trusts the attributes unless -1 says that a tensor has the bound.
    attrs["infer_flags"] = [1 if len(inputs) == 1 else -1] * len(axes)
    shape = window_shape(x, spans)
    return g.op(op_type, inputs, attrs, shape if shape or op_type == "slice" else [1])


class Slice(ShapeRecipe):
    op_types = ("slice",)

    def apply(self, g: Sketch, x: Value) -> Value:
        # Where the CPU kernel survives a negative axis it passes over it, so no op may follow.
        if g.has_one_op and x.rank > 1 and g.at_corner():
            span = draw_span(g, x.rank - 1, x.shape[-1], 1)
            attrs = {"axes": [-1], "starts": [span.start], "ends": [span.end], "infer_flags": [1]}
            return g.op("slice", {"Input": x}, attrs, x.shape)
        spans = draw_window(g, x)
        return add_slice(g, "slice", x, spans, starts=[s.start for s in spans], ends=[s.end for s in spans])

    def converts(self, op: Site, dynamic: bool) -> bool:
        return self.trt(">=7.0") and (dynamic or 0 not in op.attr("axes") + op.attr("decrease_axis", []))


class StridedSlice(ShapeRecipe):
    op_types = ("strided_slice",)

    def apply(self, g: Sketch, x: Value) -> Value:
        spans = draw_window(g, x, (1, 2, 1, 3, -1, -2))
        ends = [span.end for span in spans]
        if not self.is_paddle3:  # There, going backwards past the first element is written as -1.
            ends = [-1 if span.end < -x.shape[span.axis] else span.end for span in spans]
        bounds = {"starts": [span.start for span in spans], "ends": ends, "strides": [span.step for span in spans]}
        return add_slice(g, "strided_slice", x, spans, **bounds)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return self.trt(">=7.0")


class SetValue(ShapeRecipe):
    op_types = ("set_value",)
    lists = ("StartsTensorList", "EndsTensorList", "StepsTensorList")

    def apply(self, g: Sketch, x: Value) -> Value:
        spans = draw_window(g, x, (1, 1, 2, 3, -1, -2))
        inputs: dict[str, Any] = {"Input": x}
        attrs: dict[str, Any] = {
            "dtype": DTYPE_CODES[x.dtype],
            "axes": [span.axis for span in spans],
            "decrease_axes": sorted(span.axis for span in spans if span.dropped),
        }
        columns = zip(*((span.start, span.end, span.step) for span in spans))
        for name, slot, values in zip(("starts", "ends", "steps"), self.lists, columns):
            if g.integer(0, 9) == 9:
                inputs[slot] = [g.constant([int(value)]) for value in values]
            else:
                attrs[name] = values
        if g.rarely():
            value = {"b": True, "i": -7, "f": 1.5}[x.dtype[0]]
            attrs |= {"values": [value], "shape": [1]}
        else:
            window = window_shape(x, spans)
            if g.rarely():
                window = [g.choice([size, 1]) for size in window[g.integer(0, len(window)) :]]
            g.pin(*(x.shape[span.axis] for span in spans))
            inputs["ValueTensor"] = g.operand(like(window), x.dtype)
        return g.op("set_value", inputs, attrs, x.shape)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return self.trt(">=8.2") and not any(map(op.has, self.lists))
