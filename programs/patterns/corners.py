"""Chains that few models have, and so only a timed scan draws: what one op leaves in an unusual state for the next."""

from __future__ import annotations

from autoscan.program.config import BlockConfig, OpConfig

from ..fusions import Graph, Pattern, activation, linear, one_of, permute, product, same_size_conv
from ..sketch import Value

_JOINS = ("concat", "stack", "sum")
_joins_or_moves = one_of(*_JOINS, "flip", "set_value", "slice", "split")


def _in_blocks(g: Graph, x: Value) -> Value:
    """A result with as many channels as fill the blocks of a fast kernel's own layout."""
    return same_size_conv(g, x, g.choice([16, 32]), g.choice(["conv2d_transpose", "conv2d"]))


def _column(g: Graph) -> Value:
    """A result with one channel and one column, which lies alike in every layout."""
    return same_size_conv(g, g.feed([*g.shape(3, 4), 1]), 1, g.choice(["conv2d", "conv2d", "conv2d_transpose"]))


def _with_constant(g: Graph, x: Value) -> Value:
    """An output that depends on no feed."""
    g.op("fill_constant", {}, {"shape": [2], "value": 1.5, "dtype": 5}, [2], "float32")
    return x


def _in_a_block(g: Graph, x: Value) -> Value:
    """An `if` that is always taken."""
    inner, out, scope = (g.result(x.shape, x.dtype) for _ in range(3))
    ops = [
        OpConfig("scale", {"X": [x.name]}, {"Out": [inner.name]}, {"scale": 2.0}),
        OpConfig("assign", {"X": [inner.name]}, {"Out": [out.name]}),
    ]
    attrs = {"is_scalar_condition": True, "sub_block": BlockConfig(ops, [inner.name])}
    inputs = {"Cond": g.feed([], "bool", low=1, high=1), "Input": x}
    g.op_with("conditional_block", inputs, attrs, {"Out": out, "Scope": scope})
    g.ops[-1].outputs_var_type[scope.name] = "step_scopes"
    g.made.append(out)
    return out


_PLACEMENT, _ANY = "(mkldnn|onednn)_placement", (2, 3, 4)

CORNERS = (
    Pattern(_PLACEMENT, (4,), [_in_blocks, _joins_or_moves]),
    Pattern(_PLACEMENT, (), [_joins_or_moves], _column),
    Pattern(_PLACEMENT, (2, 1, 3), [product, one_of("prelu", "reshape2"), linear]),
    Pattern("squeeze2?_transpose", _ANY, [one_of("unsqueeze2"), one_of("squeeze2"), permute, one_of(*_JOINS)]),
    Pattern("constant_folding", _ANY, [activation, _with_constant]),
    Pattern("simplify", _ANY, [one_of("dropout"), _in_a_block]),
)
