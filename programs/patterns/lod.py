"""Layers over sequences that lie end to end in one tensor, as text and recommendation models have them."""

from __future__ import annotations

from itertools import accumulate
from typing import Any

from ..fusions import Graph, binary
from ..sketch import Value

_ACTIVATIONS = ("sigmoid", "tanh", "relu", "identity")
_POOLS = ("SUM", "AVERAGE", "SQRT", "MAX", "FIRST", "LAST")
_SMALL: dict[str, Any] = {"low": -0.5, "high": 0.5}


def _width(g: Graph) -> int:
    return g.width(g.integer(1, 4), 250)


def _recurrent(g: Graph, width: int, gates: int) -> Value:
    """Small enough for the state to settle, however long the sequence."""
    bound = min(0.5, 1 / width)
    return g.weight([width, gates * width], low=-bound, high=bound)


def _sequences(g: Graph, count: int, features: int, shortest: int = 1, **values: Any) -> Value:
    lengths = [g.width(g.integer(shortest, 4), 250) for _ in range(count)]
    lengths[0] += max(count - sum(lengths), 0)  # sequence_pool wants as many rows as sequences.
    offsets = [0, *accumulate(lengths)]
    x = g.feed(g.fixed([offsets[-1], features]), **values)
    g.inputs[x.name].lod = [offsets]
    return x


def _pooled(g: Graph, x: Value, count: int, kind: str, padding: float = 0.0) -> Value:
    """A row for each sequence. Everything before it has a LoD."""
    g.sequences.update(g.made, [x])
    attrs = {"pooltype": kind, "pad_value": padding, "is_test": True}
    out = g.result([count, x.shape[1]], x.dtype)
    g.op_with("sequence_pool", {"X": x}, attrs, {"Out": out, "MaxIndex": g.result([], "int32")})
    g.made.append(out)
    return out


def _ended(g: Graph, x: Value, count: int) -> Value:
    g.sequences.update(g.made, [x])
    return _pooled(g, x, count, g.choice(_POOLS)) if g.rarely() else x


def _dense(g: Graph, x: Value, columns: int, has_bias: bool) -> Value:
    weight = g.weight([x.shape[1], columns], **_SMALL)
    x = g.op("mul", {"X": x, "Y": weight}, {"x_num_col_dims": 1, "y_num_col_dims": 1}, [x.shape[0], columns])
    return _biased(g, x) if has_bias else x


def _biased(g: Graph, x: Value) -> Value:
    return binary(g, "add", x, g.weight(x.shape[1:], **_SMALL), 1 if g.usually() else -1)


def _activations(g: Graph, **usual: str) -> dict[str, str]:
    """A gate that is not bounded would let the state grow without end."""
    if g.usually():
        return usual
    return {name: g.choice(_ACTIVATIONS[: 2 if name == "gate_activation" else 4]) for name in usual}


def lstm(g: Graph) -> Value:
    count, width, peeps = g.integer(1, 3), _width(g), g.flag()
    x = _dense(g, _sequences(g, count, g.integer(1, 5)), 4 * width, has_bias=g.rarely())
    inputs = {
        "Input": x,
        "Weight": _recurrent(g, width, 4),
        "Bias": g.weight([1, (7 if peeps else 4) * width], **_SMALL),
        **{slot: g.feed(g.fixed([count, width]), low=-1, high=1) for slot in ("H0", "C0") * g.rarely()},
    }
    activations = _activations(g, gate_activation="sigmoid", cell_activation="tanh", candidate_activation="tanh")
    hidden, cell = (g.result([x.shape[0], width], x.dtype) for _ in range(2))
    attrs = {"use_peepholes": peeps, "is_reverse": g.flag(), **activations}
    g.op_with("lstm", inputs, attrs, {"Hidden": hidden, "Cell": cell})
    g.made += [hidden, *[cell] * g.rarely()]
    return _ended(g, hidden, count)


def gru(g: Graph) -> Value:
    count, width = g.integer(1, 3), _width(g)
    x = _dense(g, _sequences(g, count, g.integer(1, 5)), 3 * width, has_bias=g.flag())
    inputs = {
        "Input": x,
        "Weight": _recurrent(g, width, 3),
        "Bias": g.weight([1, 3 * width], **_SMALL) if g.usually() else None,
        "H0": g.feed(g.fixed([count, width]), low=-1, high=1) if g.rarely() else None,
    }
    activations = _activations(g, gate_activation="sigmoid", activation="tanh")
    hidden = g.result([x.shape[0], width], x.dtype)
    g.op_with("gru", inputs, {"is_reverse": g.flag(), "origin_mode": g.rarely(), **activations}, {"Hidden": hidden})
    g.made.append(hidden)
    return _ended(g, hidden, count)


def convolution(g: Graph) -> Value:
    count, length, filters = g.integer(1, 3), g.integer(1, 4), _width(g)
    x = _sequences(g, count, g.integer(1, 5))
    attrs = {
        "contextLength": length,
        "contextStart": -(length // 2) if g.usually() else -g.integer(0, length - 1),
        "contextStride": 1,
        "paddingTrainable": False,
    }
    weight = g.weight([length * x.shape[1], filters], **_SMALL)
    x = _biased(g, g.op("sequence_conv", {"X": x, "Filter": weight}, attrs, [x.shape[0], filters]))
    return _ended(g, g.op("relu" if g.usually() else "tanh", {"X": x}, {}, x.shape), count)


def click_rates(g: Graph) -> Value:
    """Pooled slots of features, each with its counts of shows and clicks first, joined."""
    count, features, padding = g.integer(1, 3), g.width(g.integer(3, 6), 250), 0.0 if g.usually() else 0.5
    slots = [_sequences(g, count, features, shortest=0, low=0, high=3) for _ in range(g.integer(1, 3))]
    counts, parts = g.feed(g.fixed([count, 2]), low=0, high=3), []
    for slot in slots:
        is_odd = g.integer(0, 9) == 9
        x, keeps = _pooled(g, slot, count, g.choice(_POOLS) if is_odd else "SUM", padding), not is_odd or g.flag()
        parts.append(g.op("cvm", {"X": x, "CVM": counts}, {"use_cvm": keeps}, [count, features - 2 * (not keeps)]))
    return g.op("concat", {"X": parts}, {"axis": 1}, [count, sum(part.shape[1] for part in parts)])


def expanded_dense(g: Graph) -> Value:
    """Two rows of each sequence's own beside every one of its steps, then a dense layer."""
    count = g.integer(1, 3)
    x = _sequences(g, count, g.integer(1, 5))
    rows = [g.feed(g.fixed([count, g.integer(1, 4)])) for _ in range(2)]
    for row in rows if g.usually() else ():
        g.inputs[row.name].lod = [[*range(count + 1)]]
    parts = [g.op("sequence_expand", {"X": row, "Y": x}, {"ref_level": 0}, [x.shape[0], row.shape[1]]) for row in rows]
    x = g.op("concat", {"X": [x, *parts]}, {"axis": 1}, [x.shape[0], sum(part.shape[1] for part in (x, *parts))])
    x = _dense(g, x, g.integer(1, 5), has_bias=True)
    return _ended(g, g.op(g.choice(_ACTIVATIONS[:3]), {"X": x}, {}, x.shape), count)
