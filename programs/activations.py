"""Activations."""

from __future__ import annotations

from autoscan.program.config import ProgramConfig
from autoscan.program.variant import Variant
from autoscan.tester.sites import Site
from autoscan.tester.tellers import SkipReasons, skip_when

from .recipe import Recipe
from .sketch import Sketch, Value


class Gelu(Recipe):
    op_types = ("gelu",)

    def apply(self, g: Sketch, x: Value) -> Value:
        return g.op("gelu", {"X": x}, {"approximate": g.flag()}, x.shape)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return self.trt(">=7.0") or not op.attr("approximate")


class Prelu(Recipe):
    op_types = ("prelu",)

    def apply(self, g: Sketch, x: Value) -> Value:
        mode = g.choice(["all", "element", "channel"][: min(x.rank, 2) + 1])
        layout = g.choice(["NCHW", "NHWC"])
        if mode == "channel":
            shape = [x.shape[1 if layout == "NCHW" else -1]]
        else:
            shape = g.fixed([1] * g.choice([1, 0])) if mode == "all" else [*g.fixed([1]), *x.shape[1:]]
        inputs = {"X": x, "Alpha": g.parameter(shape, x.dtype, low=-1, high=2)}
        return g.op("prelu", inputs, {"mode": mode, "data_format": layout}, x.shape)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return dynamic or op.rank("Alpha") > 0

    @skip_when(SkipReasons.TRT_NOT_SUPPORT, "static shapes give wrong results", trt="<7.0")
    def static_shapes(self, program: ProgramConfig, variant: Variant) -> bool:
        return not variant.dynamic_shape
