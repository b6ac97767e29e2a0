"""Ops that read an image at other places: interpolations, samplers and channel shuffles."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from autoscan.program.check import ExpectedNodes
from autoscan.program.config import OpConfig, ProgramConfig
from autoscan.program.sites import Site
from autoscan.program.tensor import TensorConfig
from autoscan.program.variant import Variant
from autoscan.tester.op_tester import Example

from .recipe import FLOATS, Recipe
from .shape_tensors import chain_nodes
from .sketch import Sketch, Value
from .windows import Layout, divisor, image, pixels

_SCALES = (2.0, 1.0, 0.5, 1.5, 3.0, 0.75, 1.3)
#: An output's size, and the inputs and attributes that ask for it.
_Sizing = tuple[list[int], dict[str, Any], dict[str, Any]]


class _OnImages(Recipe):
    ranks: Sequence[int] = (4,)

    def first_input(self, g: Sketch) -> Value:
        return image(g, g.choice(self.ranks), g.choice(self.dtypes))


class _Interpolation(_OnImages):
    #: Whether height and width each have a scale.
    has_two_scales = True

    def first_input(self, g: Sketch) -> Value:
        return pixels(g, "float32") if g.at_corner() and g.flag() else super().first_input(g)

    def apply(self, g: Sketch, x: Value) -> Value:
        layout = Layout.draw(g, x)
        if g.flag():
            g.pin(*layout.space)
        source = g.choice(["attribute", "scale", "scale", "attribute", "OutSize", "OutSize", "SizeTensor", "Scale"])
        size_by = self.by_scale if source.lower() == "scale" else self.by_size
        out, inputs, attrs = size_by(g, layout.space, source)
        attrs |= {
            "interp_method": self.op_type.partition("_")[0],
            "data_layout": layout.name,
            "align_corners": g.integer(0, 2) == 2,
            "align_mode": g.integer(0, 1),
        }
        return g.op(self.op_type, {"X": x, **inputs}, attrs, layout.shape(layout.channels, out))

    def by_scale(self, g: Sketch, space: Sequence[int], source: str) -> _Sizing:
        count = 2 if self.has_two_scales and g.flag() else 1
        scales = [g.choice([scale for scale in _SCALES if min(space) * scale >= 1]) for _ in range(count)]
        if g.at_corner(2):  # As a caller works it out, so that a size times it is all but a whole number, or a half.
            scales = [(size + g.choice([0.5, g.integer(1, 7)])) / size for size in space[:count]]
        each = scales * (2 // count)
        if min(scales) < 1:  # A smaller input could leave nothing.
            g.pin(*space)
        product = np.float64 if self.is_paddle3 else np.float32
        out = [int(product(size) * np.float32(scale)) for size, scale in zip(space, each)]
        if source == "Scale":
            tensor = TensorConfig.of(scales)
            tensor.shape = tuple(g.fixed(tensor.shape))
            return out, {"Scale": g.add(tensor, fed=g.flag())}, {}
        return out, {}, {"scale": each if self.has_two_scales else scales[0]}

    def by_size(self, g: Sketch, space: Sequence[int], source: str) -> _Sizing:
        out = g.shape(2, 8)
        if source == "attribute":
            return g.fixed(out), {}, {"out_h": out[0], "out_w": out[1]}
        # A tensor outranks the attributes, which an exported model sets to -1 or to the sizes that it knows.
        attrs = dict(zip(("out_h", "out_w"), out if g.flag() else (-1, -1)))
        if attrs["out_h"] > 0:
            g.pin(*out)
        if source == "SizeTensor":
            return out, {source: [g.constant([size]) for size in out]}, attrs
        if g.rarely():
            return out, {source: g.op("shape", {"Input": g.feed(out)}, {}, [2], "int32")}, attrs
        return out, {source: g.constant(out)}, attrs

    def expected_trt_nodes(self, program: ProgramConfig, variant: Variant) -> ExpectedNodes:
        op = Site(program, program.ops[-1])
        if len(program.ops) == 1:
            return super().expected_trt_nodes(program, variant)
        # A `shape` op gives the size. It converts only with dynamic shapes, and its 1-D output rules out static ones.
        return chain_nodes(program, [variant.dynamic_shape, variant.dynamic_shape and self.converts(op, True)])


class BilinearInterpV2(_Interpolation):
    op_types = ("bilinear_interp_v2",)
    dtypes = (*FLOATS, *FLOATS, "uint8")

    def converts(self, op: Site, dynamic: bool) -> bool:
        return self.trt(">=7.1") and not op.has("SizeTensor") and (dynamic or not op.has("OutSize"))


class NearestInterpV2(_Interpolation):
    op_types = ("nearest_interp_v2",)
    dtypes = (*FLOATS, *FLOATS, "int32", "int64", "uint8")

    def converts(self, op: Site, dynamic: bool) -> bool:
        takes_tensors = dynamic and op.has("SizeTensor") and self.trt(">=8.2")
        return takes_tensors or op.attr("out_h", 0) > 0 or bool(op.attr("scale"))


class NearestInterp(_Interpolation):
    op_types = ("nearest_interp",)
    has_two_scales = False

    def converts(self, op: Site, dynamic: bool) -> bool:
        scale = op.attr("scale", 0)
        has_size = scale > 0 or (op.attr("out_h", 0) > 0 and not dynamic)
        return has_size and (scale == 1 or not op.attr("align_corners"))


class GridSampler(_OnImages):
    op_types = ("grid_sampler",)
    ranks = (4, 4, 4, 5)

    def apply(self, g: Sketch, x: Value) -> Value:
        mode, out = g.choice(["bilinear", "nearest"]), g.shape(x.rank - 2, 4)
        grid = g.operand([x.shape[0], *out, *g.fixed([x.rank - 2])], x.dtype, low=-1.5, high=1.5)
        attrs = {"mode": mode, "padding_mode": g.choice(["zeros", "border", "reflection"]), "align_corners": g.flag()}
        if g.at_corner(2):  # Places halfway between pixels, of which some lie outside.
            g.prefer(grid, kind="halves", low=-2.5, high=2.5)
            attrs["mode"] = "nearest"
        return g.op("grid_sampler", {"X": x, "Grid": grid}, attrs, [*x.shape[:2], *out])

    def converts(self, op: Site, dynamic: bool) -> bool:
        """The generic plugin takes what the converter, which needs 8.5.1 and rank 4, does not."""
        return dynamic


class ShuffleChannel(_OnImages):
    op_types = ("shuffle_channel",)
    #: In float64 the kernel leaves half of its output unwritten, which only a written-down answer can show.
    dtypes = ("float32",)

    def examples(self) -> Iterable[Example]:
        op = OpConfig("shuffle_channel", {"X": ["x"]}, {"Out": ["out"]}, {"group": 2})
        for dtype in ("float32", "float64"):
            x = np.linspace(0.1, 0.8, 8, dtype=dtype).reshape(1, 4, 1, 2)
            yield Example(ProgramConfig([op], {}, {"x": TensorConfig.of(x)}, ["out"]), {"out": x[:, [0, 2, 1, 3]]})

    def apply(self, g: Sketch, x: Value) -> Value:
        g.pin(x.shape[1])
        return g.op("shuffle_channel", {"X": x}, {"group": divisor(g, x.shape[1])}, x.shape)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return not dynamic or self.trt(">=8.0")


class TemporalShift(Recipe):
    op_types = ("temporal_shift",)
    ranks = (4,)

    def apply(self, g: Sketch, x: Value) -> Value:
        if g.flag():  # A video model usually lets only the batch move.
            g.pin(*x.shape[1:])
        attrs = {
            "seg_num": divisor(g, x.shape[0]),
            "shift_ratio": g.choice([0.25, 0.125, 0.4, 0.49]),
            "data_format": Layout.draw(g, x).name,
        }
        return g.op("temporal_shift", {"X": x}, attrs, x.shape)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return dynamic and self.trt(">=8.2")
