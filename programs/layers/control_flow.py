"""`if` and `while` on tensors, which Paddle turns into ops with blocks."""

from __future__ import annotations

from collections.abc import Sequence

from ..fusions import Step, activation, bias, layer_norm, linear, residual, residual_block, scale
from ..shape_tensors import hold, like
from ..sketch import Value
from .script import Script, step

#: No multiple of 0.25 or mean of a few is near it, so rounding seldom decides a branch.
_THRESHOLD = 0.0137
_DEEPEST = 2


@step
def _dense(g: Script, x: Value) -> Value:
    if x.rank < 2:
        return activation(g, x)
    hold(g, x.shape[-1])
    return activation(g, bias(g, linear(g, x, x.shape[-1])))


@step
def _same_shape(g: Script, x: Value) -> Value:
    """The body of a block: layers that give a tensor like the one that they take."""
    steps: list[Step] = [activation, scale, _dense, _dense, residual, layer_norm]
    steps += [residual_block] * 3 * (x.rank == 4) + [branch, loop] * (g.depth < _DEEPEST)
    for _ in range(g.choice([1, 2])):
        y = g.choice(steps)(g, x)
        if (y.shape, y.dtype) != (x.shape, x.dtype):
            hold(g, *x.shape)
            y = g.say(f"{x.name} + {y.name}.mean()", x.shape)
        x = y
    return x


def _condition(g: Script, x: Value) -> str:
    forms = ["flag", "mean", "element", "both"] + ["size"] * bool(x.rank)
    form = g.choice(forms)
    if form == "size":
        return f"paddle.shape({x.name})[0] > {x.shape[0] - g.flag()}"
    if form == "element":
        return f"{x.name}.flatten()[-1] < {_THRESHOLD}"
    mean = f"{x.name}.mean() > {_THRESHOLD}"
    if form == "mean":
        return mean
    flag = g.feed(g.fixed([1] * g.flag()), "bool").name
    return flag if form == "flag" else f"{mean} {g.choice(['and', 'or', 'and not'])} {flag}"


@step
def branch(g: Script, x: Value) -> Value:
    return branch_of(g, x, ())


def branch_of(g: Script, x: Value, steps: Sequence[Step]) -> Value:
    """With `steps`, they are the first branch, and the other makes a tensor of that shape from a feed."""
    with g.block(f"if {_condition(g, x)}"):
        y = x
        for follow in steps or [_same_shape]:
            y = follow(g, y) if y.dtype == "float32" and y.size else y
        out = g.result(y.shape, y.dtype)
        g.assign(out, y.name)
    if not steps and g.rarely():
        with g.block(f"elif {_condition(g, x)}"):
            g.assign(out, _same_shape(g, x).name)
    with g.block("else"):
        if (y.shape, y.dtype) == (x.shape, x.dtype):
            g.assign(out, (_same_shape(g, x) if g.flag() else x).name)
        else:
            hold(g, *y.shape)
            g.assign(out, activation(g, g.feed(like(y.shape), y.dtype)).name)
    g.made.append(out)
    return out


@step
def loop(g: Script, x: Value) -> Value:
    """Up to three rounds, or none. It may carry a second tensor, leave early, collect results or count in place."""
    form = g.choice(["while", "for", "break", "pair", "collect", "tally"])
    fewest = int(form == "collect")
    rounds = (
        g.feed([], "int64", low=fewest, high=3).name
        if g.flag()
        else f"paddle.full([], {g.integer(fewest, 3)}, 'int64')"
    )
    state, other, count = g.say(x.name, x.shape), g.result(x.shape, x.dtype), g.result([], "int64")
    if form in ("pair", "collect"):
        g.assign(other, "[]" if form == "collect" else f"{x.name} * 0.5")
    if form == "tally":
        g.assign(other, "paddle.zeros([1])")
    if form != "for":
        g.assign(count, "paddle.zeros([], 'int64')")
    with g.block(f"for {count.name} in range({rounds})" if form == "for" else f"while {count.name} < {rounds}"):
        y = _same_shape(g, state)
        if form == "pair":
            g.note_use(y.name)
            g.write(f"{state.name}, {other.name} = {other.name}, {y.name}")
        else:
            g.assign(state, y.name if g.flag() else f"{y.name} - {x.name}")
        if form == "collect":
            g.write(f"{other.name}.append({state.name})")
        if form == "tally":
            g.write(f"paddle.increment({other.name})")
            g.assign(state, f"{state.name} + {other.name}[0]")
        if form == "break":
            with g.block(f"if {_condition(g, state)}"):
                g.write("break")
        if form != "for":
            g.write(f"{count.name} += 1")
    if form == "collect":
        return g.say(f"paddle.stack({other.name}).sum(0)", x.shape)
    return g.say(f"{state.name} - {other.name}" if form == "pair" else state.name, x.shape)
