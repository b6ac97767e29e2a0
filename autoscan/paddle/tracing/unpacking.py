"""A tester's call as objects of this process."""

from __future__ import annotations

import io
import pickle
import random
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from autoscan.paddle import wheel
from autoscan.program.traced import Call, Feed, Weight


class Unpacked(NamedTuple):
    function: Callable[..., Any]
    arguments: list[Any]
    keywords: dict[str, Any]
    #: Every tensor that it holds, in its Layers too.
    weights: list[Any]

    def given(self, tensors: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """The arguments and keywords, with these tensors for the feeds."""
        return _filled(self.arguments, tensors), _filled(self.keywords, tensors)


def unpack(call: Call) -> Unpacked:
    """Its Layers are in the mode for inference, and what it draws at random follows its seed."""
    for seed in (wheel.paddle().seed, np.random.seed, random.seed):
        seed(call.seed)
    reader = _Reader(call)
    function, arguments, keywords = reader.load()
    for layer in reader.load():
        layer.eval()
    return Unpacked(function, arguments, keywords, list(map(reader.weight, range(len(call.weights)))))


class _Reader(pickle.Unpickler):
    def __init__(self, call: Call) -> None:
        super().__init__(io.BytesIO(call.pickled))
        self.weight = cache(lambda place: _tensor(f"weight_{place}", call.weights[place]))

    def persistent_load(self, key: int | str) -> Any:
        return Feed(key) if isinstance(key, str) else self.weight(key)


def _tensor(name: str, weight: Weight) -> Any:
    paddle, name = wheel.paddle(), name + weight.suffix
    if weight.data is None:
        return paddle.base.core.eager.Tensor(wheel.dtype_code(weight.dtype), [], name, wheel.var_type("tensor"), False)
    tensor = paddle.to_tensor(weight.data)
    if weight.is_parameter:
        return paddle.base.framework.EagerParamBase.from_tensor(tensor, name=name)
    tensor.name = name
    return tensor


def _filled(value: Any, tensors: Mapping[str, Any]) -> Any:
    if isinstance(value, Feed):
        return tensors[value.name]
    if type(value) in (list, tuple):
        return type(value)(_filled(item, tensors) for item in value)
    if type(value) is dict:
        return {key: _filled(item, tensors) for key, item in value.items()}
    return value
