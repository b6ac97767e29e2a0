"""The steps of a Swin transformer, which cuts a square image into windows and joins them again."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..fusions import Graph, binary, plain_layer_norm, transpose
from ..sketch import Value

_ACROSS_WINDOWS = (0, 1, 3, 2, 4, 5)


class _Grid(NamedTuple):
    #: The side of a window, and the windows along a side of the image.
    window: int
    across: int
    channels: int

    @classmethod
    def draw(cls, g: Graph) -> _Grid:
        window = 7 if g.is_large else g.choice([2, 3, 1])
        return cls(window, g.choice([2, 1]), g.width(g.choice([4, 8, 2, 3]), 4 * window**2))

    @property
    def side(self) -> int:
        return self.window * self.across


def _shaped(g: Graph, x: Value, *sizes: int) -> Value:
    """Whatever is left goes into the batch."""
    return g.op("reshape2", {"X": x}, {"shape": [-1, *sizes]}, [x.size // math.prod(sizes), *sizes])


def _pixels(g: Graph, side: int, channels: int) -> Value:
    """Often with the block before added, which a second pass fuses too."""
    x = g.feed([g.dim(1, 2), *g.fixed([side * side, channels])])
    return binary(g, "add", x, g.feed(x.shape)) if g.flag() else x


def _rolled(g: Graph, x: Value, shift: int) -> Value:
    if not g.flag():
        return x
    attrs = {"shifts": [shift, shift if g.usually() else 0], "axis": [1, 2] if g.usually() else [2, 3]}
    return g.op("roll", {"X": x}, attrs, x.shape)


def partition(g: Graph) -> Value:
    window, across, channels = grid = _Grid.draw(g)
    x = _shaped(g, plain_layer_norm(g, _pixels(g, grid.side, channels)), grid.side, grid.side, channels)
    x = _shaped(g, _rolled(g, x, -1), across, window, across, window, channels)
    x = _shaped(g, transpose(g, x, *_ACROSS_WINDOWS), window, window, channels)
    return _shaped(g, x, window * window, channels)


def reverse(g: Graph) -> Value:
    window, across, channels = grid = _Grid.draw(g)
    x = g.feed([g.dim(1, 2).derived(across * across), *g.fixed([window * window, channels])])
    x = _shaped(g, _shaped(g, x, window, window, channels), across, across, window, window, channels)
    x = transpose(g, x, *(_ACROSS_WINDOWS if g.usually() else (0, 3, 1, 4, 2, 5)))
    return _shaped(g, _rolled(g, _shaped(g, x, grid.side, grid.side, channels), 1), grid.side**2, channels)


def merge(g: Graph) -> Value:
    """Each four neighbours become one pixel."""
    half, channels = g.choice([2, 1, 3]), _Grid.draw(g).channels
    image = _shaped(g, _pixels(g, 2 * half, channels), 2 * half, 2 * half, channels)
    corners: Sequence[tuple[int, int]] = [(0, 0), (1, 0), (0, 1), (1, 1)]
    attrs = {"axes": [1, 2], "ends": [2 * half] * 2, "strides": [2, 2], "infer_flags": [1, 1]}
    shape = [image.shape[0], half, half, channels]
    parts = [
        g.op("strided_slice", {"Input": image}, attrs | {"starts": corner}, shape)
        for corner in (corners if g.usually() else g.some(corners, 4))
    ]
    joined = g.op("concat", {"X": parts}, {"axis": -1}, [*shape[:3], 4 * channels])
    return plain_layer_norm(g, _shaped(g, joined, half * half, 4 * channels))
