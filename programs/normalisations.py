"""Normalisations, and the other ops that rescale a layer's output."""

from __future__ import annotations

import math
from collections.abc import Sequence

from autoscan.program.check import ExpectedNodes
from autoscan.program.config import ProgramConfig
from autoscan.program.sites import Site
from autoscan.program.variant import Variant

from .recipe import Recipe
from .sketch import Sketch, Slots, Value
from .windows import Layout, divisor, pixels

#: Paddle refuses one above 0.001.
EPSILONS = (1e-5, 1e-5, 9e-4, 1e-6)


def scale_and_bias(g: Sketch, size: int, dtype: str, optional: bool = True) -> Slots:
    """Both are weights, or sometimes both feeds. The slot of one that is absent is left out, or left empty."""
    both = ("Scale", "Bias")
    given = g.choice([both] * 6 + [("Scale",), ("Bias",), ()]) if optional else both
    given = g.choice([("Bias",), ("Scale",)]) if optional and g.has_one_op and g.at_corner() else given
    make = g.feed if g.integer(0, 9) == 9 else g.weight
    absent: list[Value] | None = [] if given != both and g.flag() else None
    return {slot: make(g.fixed([size]), dtype, low=-2, high=2) if slot in given else absent for slot in both}


def _channels(g: Sketch, x: Value, layouts: Sequence[str] = ("NCHW", "NCHW", "NHWC")) -> Layout:
    layout = Layout.of(x, g.choice(layouts))
    g.pin(layout.channels)
    return layout


class _Normalisation(Recipe):
    ranks: Sequence[int] = (4, 2, 3, 4, 5)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return op.has("Scale") and op.has("Bias")


class BatchNorm(_Normalisation):
    op_types = ("batch_norm",)

    def apply(self, g: Sketch, x: Value) -> Value:
        layout, y = _channels(g, x), g.result(x.shape, x.dtype)
        size = g.fixed([layout.channels])
        mean, variance = g.weight(size, x.dtype, low=-1, high=1), g.weight(size, x.dtype, low=0.05, high=3)
        # Where a slot is left out and not empty, Paddle reads past the end of the op's inputs.
        parameters = {slot: held or [] for slot, held in scale_and_bias(g, layout.channels, x.dtype).items()}
        inputs = {"X": x, "Mean": mean, "Variance": variance, **parameters}
        if g.integer(0, 9) == 9:
            inputs["MomentumTensor"] = g.operand(g.fixed([1]), low=0.1, high=0.9)
        # The ways in which an exported model asks for the running statistics, and one that asks for the batch's.
        is_test, is_global, trainable = g.choice(
            [(True, False, False)] * 4 + [(True, True, False)] * 4 + [(False, True, False), (True, False, True)]
        )
        attrs = {
            "epsilon": g.choice(EPSILONS),
            "momentum": g.choice([0.9, 0.1]),
            "data_layout": layout.name,
            "is_test": is_test,
            "use_global_stats": is_global,
            "trainable_statistics": trainable,
        }
        reserve = g.result([], "uint8") if trainable else None
        g.op_with(
            "batch_norm", inputs, attrs, {"Y": y, "MeanOut": mean, "VarianceOut": variance, "ReserveSpace": reserve}
        )
        return y

    def converts(self, op: Site, dynamic: bool) -> bool:
        return super().converts(op, dynamic) and not op.has("MomentumTensor")


class LayerNorm(_Normalisation):
    op_types = ("layer_norm",)
    ranks = (2, 3, 4, 3, 5)

    def apply(self, g: Sketch, x: Value) -> Value:
        axis = x.rank - g.choice([1, *range(1, x.rank)])
        g.pin(*x.shape[axis:])
        if x.dtype == "float64" and g.at_corner(2):  # Only doubles keep the digits in which these differ.
            g.prefer(x, low=100, high=100.1)
        inputs = {"X": x, **scale_and_bias(g, math.prod(x.shape[axis:]), x.dtype)}
        return g.op("layer_norm", inputs, {"epsilon": g.choice(EPSILONS), "begin_norm_axis": axis}, x.shape)


class GroupNorm(_Normalisation):
    op_types = ("group_norm",)

    def apply(self, g: Sketch, x: Value) -> Value:
        layout = _channels(g, x)
        attrs = {"epsilon": g.choice(EPSILONS), "groups": divisor(g, layout.channels), "data_layout": layout.name}
        return g.op("group_norm", {"X": x, **scale_and_bias(g, layout.channels, x.dtype)}, attrs, x.shape)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return op.attr("data_layout") == "NCHW" and "data_layout" not in op.op.left_out


class InstanceNorm(_Normalisation):
    op_types = ("instance_norm",)

    def first_input(self, g: Sketch) -> Value:
        return pixels(g, "float32") if g.at_corner() else super().first_input(g)

    def apply(self, g: Sketch, x: Value) -> Value:
        inputs = {"X": x, **scale_and_bias(g, _channels(g, x, ["NCHW"]).channels, x.dtype)}
        return g.op("instance_norm", inputs, {"epsilon": g.choice(EPSILONS)}, x.shape)

    def converts(self, op: Site, dynamic: bool) -> bool:
        """With dynamic shapes the generic plugin takes whatever the converter does not."""
        return dynamic or (op.rank() == 4 and super().converts(op, dynamic))


class AffineChannel(_Normalisation):
    op_types = ("affine_channel",)

    def apply(self, g: Sketch, x: Value) -> Value:
        layout = _channels(g, x)
        inputs = {"X": x, **scale_and_bias(g, layout.channels, x.dtype, optional=False)}
        return g.op("affine_channel", inputs, {"data_layout": layout.name}, x.shape)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return op.attr("data_layout") == "NCHW" and op.rank() != 2


class Dropout(Recipe):
    """As at inference: in training it is random, and no two back ends would agree."""

    op_types = ("dropout",)
    ranks = (2, 3, 4, 2, 3, 4, 1, 0, 5)

    def apply(self, g: Sketch, x: Value) -> Value:
        # The CPU kernel scales a matrix, so it refuses to downgrade anything smaller.
        kinds = ["downgrade_in_infer"] * 3 * (x.rank > 1) + ["upscale_in_train"]
        attrs = {
            "dropout_prob": g.choice([0.5, 0.1, 0.0, 0.9, 1.0]),
            "dropout_implementation": g.choice(kinds),
            "is_test": True,
        }
        return g.op("dropout", {"X": x, "Seed": g.weight([1], "int32") if g.rarely() else None}, attrs, x.shape)

    def expected_trt_nodes(self, program: ProgramConfig, variant: Variant) -> ExpectedNodes:
        """A pass removes the op, or makes it a scale."""
        if program.ops[-1].attrs["dropout_implementation"] == "upscale_in_train":
            return 0, len(program.inputs) + len(program.outputs)
        return super().expected_trt_nodes(program, variant)
