"""Readings of inputs and attributes that several families of ops share."""

import numpy as np

from .registry import require

#: Paddle's numbers for dtypes.
DTYPES = {
    0: "bool",
    1: "int16",
    2: "int32",
    3: "int64",
    4: "float16",
    5: "float32",
    6: "float64",
    20: "uint8",
    21: "int8",
}


def number(tensor, attribute):
    """A tensor overrules the attribute."""
    return attribute if tensor is None else tensor.item()


def integers(*sources):
    """The first that is given, be it a tensor, a list of one-element tensors or an attribute."""
    given = next(source for source in sources if source is not None)
    return [int(np.asarray(item).item()) for item in (given.ravel() if isinstance(given, np.ndarray) else given)]


def choose(options, name):
    require(name in options, f"one of {list(options)}, not {name!r}")
    return options[name]


def along(vector, axis, rank):
    """The vector, shaped to broadcast along one axis."""
    return np.reshape(vector, [-1 if place == axis % rank else 1 for place in range(rank)])


def channel_axis(layout):
    first = dict.fromkeys(["NC", "NCL", "NCHW", "NCDHW", "AnyLayout"], 1)
    return choose(first | dict.fromkeys(["NLC", "NHWC", "NDHWC"], -1), layout)


def channels_first(x, layout):
    return np.moveaxis(x, channel_axis(layout), 1)


def channels_back(x, layout):
    return np.moveaxis(x, 1, channel_axis(layout))
