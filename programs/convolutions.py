"""Convolutions."""

from __future__ import annotations

import math
from collections.abc import Sequence

from autoscan.program.config import ProgramConfig
from autoscan.program.dims import Dim
from autoscan.program.sites import Site

from .recipe import Recipe
from .sketch import Sketch, Value
from .windows import Layout, Window, divisor, image


class _Convolution(Recipe):
    ranks: Sequence[int] = (4,)

    def first_input(self, g: Sketch) -> Value:
        return image(g, self.ranks[0], g.choice(self.dtypes))

    def groups(self, g: Sketch, channels: int) -> int:
        if self.op_type.startswith("depthwise"):
            return int(channels)
        return divisor(g, channels) if g.flag() else 1

    def filter(self, g: Sketch, shape: Sequence[int], dtype: str) -> Value:
        return g.parameter(g.fixed(shape), dtype, low=-1, high=1)

    def takes_filter(self, op: Site) -> bool:
        return op.is_weight("Filter") or self.trt(">=8.6")


class Conv2d(_Convolution):
    op_types: tuple[str, ...] = ("conv2d",)

    def apply(self, g: Sketch, x: Value) -> Value:
        layout = Layout.draw(g, x)
        g.pin(layout.channels)
        window, groups = Window.draw(g, layout.space, dilated=True), self.groups(g, layout.channels)
        filters = g.choice([1, 2, 3, 1, 2, 4, 16 if groups == 1 else 1])
        filters = groups * g.width(filters, max(x.size * groups // layout.channels, layout.channels * 4))
        weight = self.filter(g, [filters, layout.channels // groups, *window.kernel], x.dtype)
        attrs = window.attrs | {"dilations": window.dilations, "groups": groups, "data_format": layout.name}
        return g.op(self.op_type, {"Input": x, "Filter": weight}, attrs, layout.shape(filters, window.out))

    def is_program_valid(self, program: ProgramConfig) -> bool:
        op = Site(program, program.ops[-1])
        return _channels(op) == op.shape("Filter")[1] * op.attr("groups", 1)

    def converts(self, op: Site, dynamic: bool) -> bool:
        if self.trt("<7.0") and op.attr("padding_algorithm") == "SAME" and max(op.attr("strides")) > 1:
            return False
        # With dynamic shapes, conv2d also has the generic plugin, which wraps Paddle's own kernel.
        return self.takes_filter(op) or (dynamic and op.type == "conv2d")


class DepthwiseConv2d(Conv2d):
    op_types = ("depthwise_conv2d",)

    def is_program_valid(self, program: ProgramConfig) -> bool:
        op = Site(program, program.ops[-1])
        return op.attr("groups") == _channels(op) and super().is_program_valid(program)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return self.trt(">=7.0") and super().converts(op, dynamic)


class Conv3d(Conv2d):
    op_types = ("conv3d",)
    ranks = (5,)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return len(op.attr("paddings")) == 3 and (self.trt(">=7.0") or not dynamic)


class Conv2dTranspose(_Convolution):
    op_types: tuple[str, ...] = ("conv2d_transpose", "depthwise_conv2d_transpose")

    def apply(self, g: Sketch, x: Value) -> Value:
        # The 3-D op uses the 2-D names too.
        layout = Layout.of(x, g.choice(["NCHW", "NCHW", "NHWC"]))
        window, groups = Window.draw_transposed(g, layout.space), self.groups(g, layout.channels)
        filters = g.width(g.integer(1, 3), 4 * max(x.size * groups // layout.channels, layout.channels))
        weight = self.filter(g, [layout.channels, filters, *window.kernel], x.dtype)
        # Several output sizes give this input, and either attribute picks one.
        picked_by = g.choice([None, None, "output_padding", "output_size"])
        extra = [g.integer(0, stride - 1) if picked_by else 0 for stride in window.strides]
        out = [size + more for size, more in zip(window.out, extra)]
        g.pin(layout.channels, *(layout.space if picked_by == "output_size" else ()))
        attrs = window.attrs | {"dilations": window.dilations, "groups": groups, "data_format": layout.name}
        if picked_by:
            attrs[picked_by] = out if picked_by == "output_size" else extra
        return g.op(self.op_type, {"Input": x, "Filter": weight}, attrs, layout.shape(filters * groups, out))

    def converts(self, op: Site, dynamic: bool) -> bool:
        has_plugin = dynamic and op.type == "conv2d_transpose"
        return has_plugin or (max(op.attr("dilations")) == 1 and self.takes_filter(op))


class Conv3dTranspose(Conv2dTranspose):
    op_types = ("conv3d_transpose",)
    ranks = (5,)

    def converts(self, op: Site, dynamic: bool) -> bool:
        if any(op.attr("output_padding", ())) and self.trt("<8.4"):
            return False
        shapes_suit = self.trt(">=7.0") if dynamic else op.attr("padding_algorithm") != "SAME"
        return shapes_suit and len(op.attr("paddings")) == 3 and max(op.attr("dilations")) == 1


class DeformableConv(_Convolution):
    op_types = ("deformable_conv",)

    def apply(self, g: Sketch, x: Value) -> Value:
        batch, channels, *space = x.shape
        window, groups = Window.draw(g, space, dilated=True, plain=True), self.groups(g, channels)
        filters = groups * g.integer(1, 3)
        offset_groups = divisor(g, math.gcd(channels, filters))
        taps = offset_groups * math.prod(window.kernel)
        # The kernel takes the batch in whole steps, and leaves the rest of it unwritten.
        step = divisor(g, batch) if g.rarely() else 1
        g.pin(*x.shape[step == 1 :])
        batch = batch if isinstance(batch, Dim) else Dim.fixed(batch)  # Unnamed, the feeds' would move without x's.
        inputs = {
            "Input": x,
            "Offset": g.feed([batch, *g.fixed([2 * taps, *window.out])], x.dtype, low=-1.5, high=1.5),
            "Mask": g.feed([batch, *g.fixed([taps, *window.out])], x.dtype, low=0, high=1),
            "Filter": self.filter(g, [filters, channels // groups, *window.kernel], x.dtype),
        }
        attrs = {
            "strides": window.strides,
            "paddings": window.paddings,
            "dilations": window.dilations,
            "groups": groups,
            "deformable_groups": offset_groups,
            "im2col_step": step,
        }
        return g.op("deformable_conv", inputs, attrs, [batch, filters, *window.out])


def _channels(op: Site) -> int:
    return op.shape("Input")[-1 if op.attr("data_format", "NCHW").endswith("C") else 1]
