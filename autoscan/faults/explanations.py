"""Guesses at what a back end computes in an op's place, as data that a baseline can hold."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from autoscan.faults.rewrites import afterwards, changed, replaced, skipped
from autoscan.faults.rule import Rewriter
from autoscan.program.config import OpConfig
from autoscan.program.tensor import DTYPES

#: One key says which guess it is. docs/ci.md lists them.
Explanation = dict[str, Any]

#: Ops that take the same inputs, so that one may be run for another.
_FAMILIES = (
    "abs ceil cos exp floor gelu hard_sigmoid hard_swish log mish relu relu6 round sigmoid silu sin softplus sqrt "
    "square tanh",
    " ".join(f"elementwise_{name}" for name in ("add", "sub", "mul", "div", "min", "max", "pow", "mod", "floordiv")),
    "reduce_sum reduce_mean reduce_max reduce_min reduce_prod",
    "equal not_equal less_than less_equal greater_than greater_equal",
    "logical_and logical_or logical_xor",
    "softmax log_softmax",
    "arg_max arg_min",
)


def _places(x: np.ndarray) -> np.ndarray:
    return np.arange(x.size).reshape(x.shape)


#: The elements of a result that a fault may touch.
_REGIONS: dict[str, Callable[[np.ndarray], Any]] = {
    "all": lambda x: np.ones(x.shape, bool),
    "first": lambda x: _places(x) == 0,
    "last": lambda x: _places(x) == x.size - 1,
    "first of each row": lambda x: _places(x) % (x.shape or (1,))[-1] == 0,
    "last of each row": lambda x: (_places(x) + 1) % (x.shape or (1,))[-1] == 0,
    "negative": lambda x: x < 0,
    "positive": lambda x: x > 0,
}
_REARRANGEMENTS: dict[str, Callable[[np.ndarray], Any]] = {
    "reversed": lambda x: x.ravel()[::-1].reshape(x.shape),
    "rows reversed": lambda x: np.flip(x, -1) if x.ndim else x,
    "rolled": lambda x: np.roll(x, 1),
    "column by column": lambda x: x.swapaxes(-1, -2).reshape(x.shape) if x.ndim > 1 else x,
    "flattened": np.ravel,
    "squeezed": np.squeeze,
    "with a first axis": lambda x: x[None],
    "with a last axis": lambda x: x[..., None],
}


def rewriter_of(explanation: Explanation) -> Rewriter:
    """Raises ValueError for one that this release does not know."""
    match explanation:
        case {"attribute": str(name), "as": value}:
            return lambda op, check: replaced(op, replace(op.op, attrs={**op.op.attrs, name: value}))
        case {"without": str(name)}:
            return lambda op, check: changed(op, name)
        case {"hands on": str(slot)}:
            return lambda op, check: skipped(op, slot) if op.has(slot) else []
        case {"swaps": [str(one), str(other)]}:
            return lambda op, check: replaced(op, replace(op.op, inputs=_swapped(op.op.inputs, one, other)))
        case {"runs": str(op_type)}:
            return lambda op, check: changed(op, type=op_type)
        case {"times": int() | float() as times, "plus": int() | float() as plus, "where": str(where)} if (
            where in _REGIONS
        ):
            return _on_results(
                lambda x: np.where(_REGIONS[where](x), (x * times if times else 0) + plus, x).astype(x.dtype)
            )
        case {"result": str(how)} if how in _REARRANGEMENTS:
            return _on_results(_REARRANGEMENTS[how])
        case {"dtype": str(dtype)} if dtype in DTYPES:
            return _on_results(lambda x: x.astype(dtype))
    raise ValueError(f"{json.dumps(explanation)[:80]} is no explanation that this autoscan knows")


def guesses(op: OpConfig, pairs: Sequence[tuple[np.ndarray, np.ndarray]]) -> Iterator[Explanation]:
    """The likeliest first. `pairs` are the op's right and actual results, where they were seen."""
    for name, value in op.attrs.items():
        yield {"attribute": name, "as": not value} if isinstance(value, bool) else {"without": name}
    slots = [slot for slot, names in op.inputs.items() if names]
    yield from ({"without": slot} for slot in slots[1:])
    yield from ({"hands on": slot} for slot in slots[:2])
    yield from ({"swaps": [one, other]} for one, other in combinations(slots[:2], 2))
    yield from ({"dtype": got.dtype.name} for want, got in pairs[:1] if got.dtype != want.dtype)
    for where, region in _REGIONS.items():
        if line := _line_through(
            [(want[region(want)], got[region(want)]) for want, got in pairs if want.shape == got.shape]
        ):
            yield {"times": line[0], "plus": line[1], "where": where}
    yield from ({"result": how} for how in _REARRANGEMENTS)
    family = next((names.split() for names in _FAMILIES if op.type in names.split()), [])
    yield from ({"runs": other} for other in family if other != op.type)


def _swapped(slots: dict[str, list[str]], one: str, other: str) -> dict[str, list[str]]:
    return {{one: other, other: one}.get(slot, slot): names for slot, names in slots.items()}


def _on_results(function: Callable[[np.ndarray], Any]) -> Rewriter:
    return lambda op, check: afterwards(op, lambda op: function(op.result()))


def _line_through(pairs: Sequence[tuple[np.ndarray, np.ndarray]]) -> tuple[float, float] | None:
    """The factor and the offset that take the right values closest to the actual ones."""
    want, got = (np.concatenate([np.empty(0), *(pair[side].ravel() for pair in pairs)]) for side in (0, 1))
    finite = np.isfinite(want) & np.isfinite(got)
    if not finite.any():
        return None
    want, got = want[finite], got[finite]
    # Rounding errors grow with the value. With only one value, an offset is the likelier fault.
    times, plus = np.polyfit(want, got, 1, w=1 / (1 + np.abs(want))) if np.ptp(want) else (1, (got - want).mean())
    return round(float(times), 5) + 0.0, round(float(plus), 6) + 0.0
