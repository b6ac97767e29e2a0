"""Pooling."""

from __future__ import annotations

from autoscan.program.config import ProgramConfig
from autoscan.tester.sites import Site

from .recipe import Recipe
from .sketch import Sketch, Value
from .windows import Layout, Window


class Pool2d(Recipe):
    op_types: tuple[str, ...] = ("pool2d",)
    ranks = (4,)

    def apply(self, g: Sketch, x: Value) -> Value:
        layout, kind, ceil = Layout.draw(g, x), g.choice(["max", "avg"]), g.flag()
        mode = g.choice(["window"] * 4 + ["adaptive", "adaptive", "global"])
        window = Window.draw(g, layout.space, ceil=ceil, covers_padding=kind == "avg" and mode != "global")
        out = {"window": window.out, "adaptive": window.kernel, "global": [1] * len(layout.space)}[mode]
        attrs = window.attrs | {
            "pooling_type": kind,
            "ksize": window.kernel,
            "ceil_mode": ceil,
            "exclusive": not g.flag(),
            "adaptive": mode == "adaptive",
            "global_pooling": mode == "global",
            "data_format": layout.name,
        }
        return g.op(self.op_type, {"X": x}, attrs, layout.shape(layout.channels, out))

    def is_program_valid(self, program: ProgramConfig) -> bool:
        op = Site(program, program.ops[-1])
        if op.attr("pooling_type") != "avg" or op.attr("global_pooling"):
            return True
        paddings, kernel = op.attr("paddings"), op.attr("ksize")
        return all(kernel[index * len(kernel) // len(paddings)] > padding for index, padding in enumerate(paddings))

    def converts(self, op: Site, dynamic: bool) -> bool:
        if self.trt("<7.0") and op.attr("pooling_type") == "avg":
            return False
        return len(op.attr("paddings")) == 2
