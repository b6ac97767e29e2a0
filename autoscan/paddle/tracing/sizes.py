"""Which sizes of a traced function's inputs can move. A model has to declare them before it can be tried."""

from __future__ import annotations

from typing import Any

from autoscan.paddle import wheel
from autoscan.paddle.tracing.unpacking import Unpacked, unpack
from autoscan.program.config import ProgramConfig
from autoscan.program.runs import Feeds, Run, widest_run
from autoscan.program.traced import Call

#: An input's name and one of its axes.
Axes = frozenset[tuple[str, int]]


def moving_axes(call: Call) -> Axes:
    """Those at whose halves or doubles the function still runs in dynamic graph mode."""
    try:
        unpacked = unpack(call)
    except Exception:  # Saving it will say why.
        return frozenset()
    own = _kinds_of_outputs(unpacked, call.inputs)

    def accepts(run: Run) -> bool:
        return own is None or _kinds_of_outputs(unpacked, run.feeds) == own

    runs = [widest_run(ProgramConfig([], {}, call.inputs, []), label, accepts) for label in ("min", "max")]
    return frozenset(
        (name, axis)
        for run in filter(None, runs)
        for name, tensor in run.feeds.items()
        for axis, size in enumerate(tensor.shape)
        if size != call.inputs[name].shape[axis]
    )


def _kinds_of_outputs(unpacked: Unpacked, feeds: Feeds) -> list[Any] | None:
    """The rank of each, or None where the function raises."""
    paddle = wheel.paddle()
    try:
        arguments, keywords = unpacked.given({name: paddle.to_tensor(tensor.data) for name, tensor in feeds.items()})
        with paddle.no_grad():
            outputs = paddle.utils.flatten(unpacked.function(*arguments, **keywords))
    except Exception:  # A refusal is the answer to the question.
        return None
    return [getattr(output, "ndim", None) for output in outputs]
