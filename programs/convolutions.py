"""Convolutions."""

from __future__ import annotations

from autoscan.program.config import ProgramConfig
from autoscan.tester.sites import Site

from .recipe import Recipe
from .sketch import Sketch, Value
from .windows import Layout, Window


class Conv2d(Recipe):
    op_types: tuple[str, ...] = ("conv2d",)
    ranks = (4,)

    def groups(self, g: Sketch, channels: int) -> int:
        return g.choice([count for count in range(1, channels + 1) if channels % count == 0])

    def apply(self, g: Sketch, x: Value) -> Value:
        layout = Layout.draw(g, x)
        g.pin(layout.channels)
        window, groups = Window.draw(g, layout.space, dilated=True), self.groups(g, layout.channels)
        filters = groups * g.integer(1, 3)
        weight = g.parameter(g.fixed([filters, layout.channels // groups, *window.kernel]), x.dtype, low=-1, high=1)
        attrs = window.attrs | {"dilations": window.dilations, "groups": groups, "data_format": layout.name}
        return g.op(self.op_type, {"Input": x, "Filter": weight}, attrs, layout.shape(filters, window.out))

    def is_program_valid(self, program: ProgramConfig) -> bool:
        op = Site(program, program.ops[-1])
        return _channels(op) == op.shape("Filter")[1] * op.attr("groups", 1)

    def converts(self, op: Site, dynamic: bool) -> bool:
        if self.trt("<7.0") and op.attr("padding_algorithm") == "SAME" and max(op.attr("strides")) > 1:
            return False
        # With dynamic shapes, conv2d also has the generic plugin, which wraps Paddle's own kernel.
        return op.is_weight("Filter") or self.trt(">=8.6") or (dynamic and op.type == "conv2d")


class DepthwiseConv2d(Conv2d):
    op_types = ("depthwise_conv2d",)

    def groups(self, g: Sketch, channels: int) -> int:
        return int(channels)

    def is_program_valid(self, program: ProgramConfig) -> bool:
        op = Site(program, program.ops[-1])
        return op.attr("groups") == _channels(op) and super().is_program_valid(program)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return self.trt(">=7.0") and super().converts(op, dynamic)


def _channels(op: Site) -> int:
    return op.shape("Input")[-1 if op.attr("data_format", "NCHW").endswith("C") else 1]
