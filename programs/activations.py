"""Activations, and the other ops that map each element of one tensor."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from autoscan.program.config import ProgramConfig
from autoscan.program.sites import Site
from autoscan.program.tensor import DTYPE_CODES
from autoscan.program.variant import Variant
from autoscan.tester.tellers import SkipReasons, skip_when

from .recipe import ALL_NUMBERS, FLOATS, NUMBERS, Recipe
from .sketch import Sketch, Value, around


@dataclass(frozen=True)
class Curve:
    """A function of one number."""

    #: The values of each attribute, its default first. None leaves it out.
    attrs: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    #: Where it bends, jumps or changes its formula, given the attributes.
    edges: Callable[[Mapping[str, Any]], Sequence[float]] = lambda _: (0,)
    #: The intervals in which it is defined and fits FP16. With none, it takes any number.
    domains: Sequence[tuple[float, float]] = ()
    dtypes: Sequence[str] = FLOATS
    #: The attributes that only Paddle 3 has.
    attrs3: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    #: The TensorRT versions that convert it, and whether they take a rank of 0 before 8.6.
    trt: str = ">=0"
    scalar: bool = False


_GROWS, _POSITIVE = [(-10, 10)], [(1 / 64, 8), (1, 1000)]
_PROMOTED = (*FLOATS, *NUMBERS, "float16")

CURVES = {
    "abs": Curve(dtypes=NUMBERS),
    "acos": Curve(domains=[(-1, 1)]),
    "acosh": Curve(domains=[(1, 8), (1, 1000)]),
    "asin": Curve(domains=[(-1, 1)]),
    "asinh": Curve(),
    "atan": Curve(),
    "atanh": Curve(domains=[(-63 / 64, 63 / 64)]),
    "ceil": Curve(edges=lambda _: (0, 1, -2)),
    "celu": Curve({"alpha": (1.0, 0.5, 2.0, -4.0)}, domains=_GROWS),
    "cos": Curve(),
    "cosh": Curve(domains=_GROWS),
    "elu": Curve({"alpha": (1.0, 0.5, 2.0, 0.0, -1.0)}, scalar=True),
    "erf": Curve(dtypes=(*FLOATS, *FLOATS, "float16"), trt=">=7.0"),
    "exp": Curve(domains=_GROWS, dtypes=_PROMOTED),
    "floor": Curve(edges=lambda _: (0, 1, -2)),
    "gelu": Curve({"approximate": (False, True)}, scalar=True),
    "hard_sigmoid": Curve(
        {"slope": (0.2, 1 / 6, 1.0, -0.5), "offset": (0.5, 0.0, 1.0, -0.25)},
        lambda a: (-a["offset"] / a["slope"], (1 - a["offset"]) / a["slope"]),
        scalar=True,
    ),
    "hard_swish": Curve(
        {"threshold": (6.0, 6.0, 6.0, 4.0), "scale": (6.0, 6.0, 6.0, 5.0), "offset": (3.0, 3.0, 3.0, 1.0)},
        lambda a: (-a["offset"], a["threshold"] - a["offset"]),
        scalar=True,
    ),
    "leaky_relu": Curve({"alpha": (0.02, 0.25, 0.0, 1.0, 2.0, -0.5)}, scalar=True),
    "log": Curve(edges=lambda _: (1,), domains=_POSITIVE, dtypes=_PROMOTED),
    "logsigmoid": Curve(),
    "mish": Curve({"threshold": (20.0, 5.0, 1.0, 0.0)}, lambda a: (a["threshold"], -a["threshold"]), scalar=True),
    "reciprocal": Curve(domains=[(1 / 16, 8), (-8, -1 / 16)]),
    "relu": Curve(scalar=True),
    "relu6": Curve({"threshold": (None, 6.0, 6.0, 2.0, 8.0)}, lambda a: (0, a["threshold"] or 6), scalar=True),
    "round": Curve(edges=lambda _: (0.5, 1.5, -2.5), attrs3={"decimals": (0, 0, 0, 1, -1)}, trt=">=8.2"),
    "rsqrt": Curve(domains=_POSITIVE),
    "selu": Curve({"scale": (1.0507009873554805, 2.0), "alpha": (1.6732632423543772, 0.5, 0.0)}, scalar=True),
    "sigmoid": Curve(scalar=True),
    "sign": Curve(dtypes=(*NUMBERS, *FLOATS, "int8", "uint8"), trt=">=8.2"),
    "silu": Curve(scalar=True),
    "sin": Curve(),
    "sinh": Curve(domains=_GROWS),
    "softplus": Curve(
        {"beta": (1.0, 2.0, 0.5, -1.0), "threshold": (20.0, 20.0, 5.0, 2.0, 0.5)},
        lambda a: (a["threshold"] / a["beta"],),
        scalar=True,
    ),
    "softsign": Curve(scalar=True),
    "sqrt": Curve(domains=[(0, 8), (0, 1000)]),
    "square": Curve(dtypes=NUMBERS, scalar=True),
    "stanh": Curve({"scale_a": (0.67, 2.0, -1.0, 0.0), "scale_b": (1.7159, 0.5, -2.0)}, scalar=True),
    "swish": Curve({"beta": (None, 1.0, 1.0, 2.0, -0.5)}, scalar=True),
    "tan": Curve(domains=[(-1.5, 1.5), (math.pi - 1.5, math.pi + 1.5)]),
    "tanh": Curve(),
    "tanh_shrink": Curve(),
    "thresholded_relu": Curve(
        {"threshold": (1.0, 0.0, 2.5, -1.0)}, lambda a: (a["threshold"],), attrs3={"value": (0.0, -1.5)}, scalar=True
    ),
}


def sometimes_wide(g: Sketch, x: Value) -> None:
    """Values past the point where a careless exp overflows, which is 11 in FP16 and 88 in FP32."""
    if x.dtype.startswith("float") and (reach := g.choice([0, 0, 0, 16, 120])):
        g.prefer(x, low=-reach, high=reach)


class Unary(Recipe):
    op_types = tuple(CURVES)

    def __init__(self, op_type: str) -> None:
        super().__init__(op_type)
        self.curve = CURVES[op_type]
        self.dtypes = self.curve.dtypes

    def apply(self, g: Sketch, x: Value) -> Value:
        options = {**self.curve.attrs, **(self.curve.attrs3 if self.is_paddle3 else {})}
        attrs = {name: g.choice(values) for name, values in options.items()}
        g.prefer(x, points=around(*self.curve.edges(attrs)))
        if self.curve.domains:
            x = g.within(x, *g.choice(self.curve.domains))
        else:
            sometimes_wide(g, x)
        is_promoted = self.dtypes is _PROMOTED and x.dtype.startswith("int")
        return g.op(self.op_type, {"X": x}, attrs, x.shape, "float32" if is_promoted else x.dtype)

    def converts(self, op: Site, dynamic: bool) -> bool:
        if op.type == "sign" and not dynamic:
            return False
        if op.attr("approximate") and self.trt("<7.0"):
            return False
        return self.trt(self.curve.trt) and (op.rank() > 0 or self.curve.scalar or self.trt(">=8.6"))


def as_tensor(g: Sketch, number: float, dtype: str) -> Value:
    """A scalar attribute given as a tensor, which overrides the attribute."""
    return g.operand(g.fixed([1] * g.choice([1, 0])), dtype, low=number, high=number)


class Clip(Recipe):
    op_types = ("clip",)
    dtypes = NUMBERS

    def apply(self, g: Sketch, x: Value) -> Value:
        low, high = sorted(
            g.choice(options) for options in ((-1.0, 0.0, 0.5, -2.5, -3.4e38), (1.0, 6.0, 0.5, -1.0, 3.4e38))
        )
        if not x.dtype.startswith("float"):
            low, high = max(low, -1e9), min(high, 1e9)
        g.prefer(x, points=around(*(bound for bound in (low, high) if abs(bound) < 10)))
        inputs, attrs = {"X": x}, {"min": low, "max": high}
        for slot, name, overridden in (("Min", "min", -9.0), ("Max", "max", 9.0)):
            if g.integer(0, 7) == 7:
                bound = attrs[name] if x.dtype.startswith("float") else int(attrs[name])
                inputs[slot], attrs[name] = as_tensor(g, bound, x.dtype), overridden
        return g.op("clip", inputs, attrs, x.shape)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return not (op.has("Min") or op.has("Max"))


class Scale(Recipe):
    op_types = ("scale",)
    dtypes = ALL_NUMBERS

    def apply(self, g: Sketch, x: Value) -> Value:
        # A narrow integer has room for neither a negative factor nor a large one.
        signed = x.dtype != "uint8"
        attrs = {
            "scale": g.choice([2.0, 1.0, 0.125, 1.5, 0.0, -1.0][: 5 + signed]),
            "bias": g.choice([0.0, 0.0, 1.0, 0.5, -2.0][: 4 + signed]),
            "bias_after_scale": not g.flag(),
        }
        factor = as_tensor(g, 3.0, "float32") if g.integer(0, 5) == 5 else None
        bias = as_tensor(g, 2.0, "float32") if self.is_paddle3 and g.integer(0, 7) == 7 else None
        return g.op("scale", {"X": x, "ScaleTensor": factor, "BiasTensor": bias}, attrs, x.shape)

    def converts(self, op: Site, dynamic: bool) -> bool:
        is_taken = op.dtype().startswith("float") or (dynamic and op.dtype() in ("int32", "int64"))
        return is_taken and not op.has("ScaleTensor")


class Pow(Recipe):
    op_types = ("pow",)
    dtypes = NUMBERS

    def apply(self, g: Sketch, x: Value) -> Value:
        factor = g.choice([2.0, 1.0, 3.0, 0.0, 0.5, -1.0, 2.5, -0.5, -2.0][: 9 if x.dtype.startswith("float") else 4])
        if factor < 0 or not factor.is_integer():
            x = g.within(x, *((-4, -0.25) if factor.is_integer() and g.flag() else (0.25 * (factor < 0), 4)))
        given = as_tensor(g, factor, "float32") if g.integer(0, 5) == 5 else None
        return g.op("pow", {"X": x, "FactorTensor": given}, {"factor": 1.0 if given else factor}, x.shape)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return op.dtype() != "int32"


class Cast(Recipe):
    op_types = ("cast",)
    dtypes = ("float32", "int32", "bool") * 4 + ("int64", "float64", "float16", "int8", "uint8")

    def apply(self, g: Sketch, x: Value) -> Value:
        dtype = g.choice(self.dtypes)
        is_feed = g.prefer(x, points=around(0, 1, -1.5))
        # C++ leaves a float that does not fit the integer undefined.
        if x.dtype.startswith("float") and "int" in dtype and (dtype == "uint8" or not is_feed):
            x = g.within(x, -100 * (dtype != "uint8"), 100)
        return cast(g, x, dtype)

    def converts(self, op: Site, dynamic: bool) -> bool:
        if DTYPE_CODES["bool"] in (op.attr("in_dtype"), op.attr("out_dtype")):
            return dynamic and self.trt(">=8.4")
        return self.trt(">=7.0")


def cast(g: Sketch, x: Value, dtype: str) -> Value:
    return g.op("cast", {"X": x}, {"in_dtype": DTYPE_CODES[x.dtype], "out_dtype": DTYPE_CODES[dtype]}, x.shape, dtype)


class Softmax(Recipe):
    op_types = ("softmax",)

    def apply(self, g: Sketch, x: Value) -> Value:
        sometimes_wide(g, x)
        return g.op("softmax", {"X": x}, {"axis": g.axis(x.rank) if g.flag() else -1}, x.shape)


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
