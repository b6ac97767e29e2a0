"""Programs that are written with Paddle's API."""

from __future__ import annotations

import inspect
import pickle
import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from hypothesis.strategies import SearchStrategy

from autoscan.program.config import ProgramConfig
from autoscan.program.dims import Dim
from autoscan.program.tensor import TensorConfig
from autoscan.program.traced import Call, Feed, TracedProgram, Untraceable, Weight
from autoscan.strategies.packing import Packer


def traced(
    function: Callable[..., Any], /, *inputs: Any, weights: Mapping[str, TensorConfig] | None = None, **keywords: Any
) -> ProgramConfig:
    """The model that `paddle.jit.save` makes of `function(*inputs, **keywords)`, where `function` may be a Layer.

    Each tensor among the arguments, in lists and dicts too, is a feed, named after its parameter. The other arguments
    are constants. `weights` are further keyword arguments, which the model stores.
    """
    caller = sys._getframe(1)
    place = caller.f_code.co_filename, caller.f_lineno
    while isinstance(function, partial):  # Paddle would not look inside.
        inputs, keywords, function = (*function.args, *inputs), function.keywords | keywords, function.func
    if isinstance(function, type) or not callable(function):
        what = f"the class {function.__name__}" if isinstance(function, type) else f"a {type(function).__name__}"
        raise TypeError(f"gen.traced takes a function or a Layer first, and then its inputs, but it got {what}")
    if weights is not None and not (isinstance(weights, Mapping) and all(map(_is_tensor, weights.values()))):
        raise TypeError('the weights of gen.traced are tensors by their parameter\'s name, as in {"bias": bias}')
    feeds: dict[str, TensorConfig] = {}
    arguments = [_with_feeds(item, name, feeds) for item, name in zip(inputs, _names(function, len(inputs)))]
    keywords = {name: _with_feeds(item, name, feeds) for name, item in keywords.items()}
    settled = ProgramConfig([], {name: _config(item) for name, item in (weights or {}).items()}, feeds, [])
    keywords |= {name: Weight(tensor.data, tensor.dtype.name) for name, tensor in settled.weights.items()}
    bound = {size.name for tensor in settled.weights.values() for size in tensor.shape if isinstance(size, Dim)}
    feeds = {name: _pinned(tensor, bound) for name, tensor in settled.inputs.items()}
    packer = Packer()
    try:
        pickled = packer.packed((function, arguments, keywords))
    except (TypeError, AttributeError, pickle.PicklingError) as error:
        raise Untraceable.at(place, f"it holds something that cannot go to a worker: {error}") from None
    return TracedProgram(Call(pickled, packer.weights, feeds, frozenset(packer.files), place))


def _names(function: Callable[..., Any], count: int) -> list[str]:
    """Those of its parameters. What `*rest` takes is rest0, rest1 and so on."""
    try:
        parameters = list(inspect.signature(getattr(function, "forward", function)).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), "x")
    return [*names, *(f"{rest}{number}" for number in range(count))][:count]


def _with_feeds(value: Any, name: str, feeds: dict[str, TensorConfig]) -> Any:
    if _is_tensor(value):
        while name in feeds or name in ("feed", "fetch"):  # Paddle has variables of those two names.
            name += "_"
        feeds[name] = _config(value)
        return Feed(name)
    if type(value) in (list, tuple):
        return type(value)(_with_feeds(item, f"{name}{place}", feeds) for place, item in enumerate(value))
    if type(value) is dict:
        return {key: _with_feeds(item, f"{name}_{key}", feeds) for key, item in value.items()}
    if isinstance(value, SearchStrategy):
        raise TypeError(f"gen.traced got a strategy for {name}. Hand it what draw(...) gives")
    return value


def _pinned(tensor: TensorConfig, names: set[str | None]) -> TensorConfig:
    """A dimension that a weight shares does not move."""
    shape = [Dim.fixed(size) if isinstance(size, Dim) and size.name in names else size for size in tensor.shape]
    return tensor.varied(shape) if names else tensor


def _is_tensor(value: Any) -> bool:
    return isinstance(value, (TensorConfig, np.ndarray, getattr(sys.modules.get("paddle"), "Tensor", ())))


def _config(tensor: Any) -> TensorConfig:
    if isinstance(tensor, TensorConfig):
        return tensor
    return TensorConfig.of(tensor if isinstance(tensor, np.ndarray) else tensor.numpy())
