"""Pooling."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import replace

from autoscan.program.config import ProgramConfig
from autoscan.program.sites import Site

from .recipe import Recipe
from .sketch import Sketch, Value
from .windows import Layout, Window, divisor, image


class Pool2d(Recipe):
    op_types: tuple[str, ...] = ("pool2d",)
    ranks: Sequence[int] = (4,)

    def first_input(self, g: Sketch) -> Value:
        return image(g, self.ranks[0], g.choice(self.dtypes))

    def apply(self, g: Sketch, x: Value) -> Value:
        layout, kind, ceil = Layout.draw(g, x), g.choice(["max", "avg"]), g.flag()
        mode = g.choice(["window"] * 4 + ["adaptive", "adaptive", "global"])
        if is_counted := mode == "window" and g.at_corner(2):  # Back ends differ on what an average counts.
            kind = "avg"
        covers_padding = kind == "avg" and mode != "global"
        window = Window.draw(g, layout.space, ceil=ceil, covers_padding=covers_padding, padded=is_counted)
        if mode == "adaptive":
            # Here ksize is the output's size, and back ends treat one that divides the input differently.
            window.kernel[:] = [divisor(g, size) if g.flag() else g.integer(1, 4) for size in layout.space]
            if g.at_corner(3):  # They tile only the smallest run, or the axes that are space in the other layout.
                halves = [(size + 1) // 2 for size in layout.space]
                window.kernel[:] = map(int, x.shape[2:] if layout.name.endswith("C") else halves)
            if g.at_corner(3):  # As exporters write it.
                window = replace(window, algorithm="EXPLICIT", paddings=[0] * len(layout.space))
        out = {"window": window.out, "adaptive": window.kernel, "global": [1] * len(layout.space)}[mode]
        attrs = window.attrs | {
            "pooling_type": kind,
            "ksize": window.kernel,
            "ceil_mode": ceil,
            "exclusive": not (g.flag() or is_counted),
            "adaptive": mode == "adaptive",
            "global_pooling": mode == "global",
            "data_format": layout.name,
        }
        return g.op(self.op_type, {"X": x}, attrs, layout.shape(layout.channels, out))

    def is_program_valid(self, program: ProgramConfig) -> bool:
        op = Site(program, program.ops[-1])
        if op.attr("pooling_type") != "avg" or op.attr("global_pooling") or op.attr("adaptive"):
            return True
        paddings, kernel = op.attr("paddings"), op.attr("ksize")
        return all(kernel[index * len(kernel) // len(paddings)] > padding for index, padding in enumerate(paddings))

    def converts(self, op: Site, dynamic: bool) -> bool:
        if self.trt("<7.0") and op.attr("pooling_type") == "avg":
            return False
        paddings, kernel = op.attr("paddings"), op.attr("ksize")
        # A pass makes an adaptive average of size 1 global.
        is_global = op.attr("global_pooling") or (op.attr("adaptive") and max(kernel) == 1)
        is_exclusive = op.attr("pooling_type") == "avg" and op.attr("exclusive", True) and not is_global
        return len(paddings) == 2 and not (is_exclusive and any(map(operator.le, kernel, paddings)))


class Pool3d(Pool2d):
    op_types = ("pool3d",)
    ranks = (5,)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return True
