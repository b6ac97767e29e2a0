"""The geometry that convolutions and poolings share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .sketch import Sketch, Value

_ALGORITHMS = ("EXPLICIT", "EXPLICIT", "SAME", "VALID")


@dataclass(frozen=True)
class Layout:
    """A tensor read as batch, channels and space."""

    name: str
    batch: int
    channels: int
    space: tuple[int, ...]

    @classmethod
    def of(cls, x: Value, name: str) -> Layout:
        if name.endswith("C"):
            return cls(name, x.shape[0], x.shape[-1], x.shape[1:-1])
        return cls(name, x.shape[0], x.shape[1], x.shape[2:])

    @classmethod
    def draw(cls, g: Sketch, x: Value) -> Layout:
        first, last = ("NCDHW", "NDHWC") if x.rank == 5 else ("NCHW", "NHWC")
        return cls.of(x, g.choice([first, first, last]))

    def shape(self, channels: int, space: Sequence[int]) -> list[int]:
        return [self.batch, *space, channels] if self.name.endswith("C") else [self.batch, channels, *space]


@dataclass(frozen=True)
class Window:
    algorithm: str
    kernel: list[int]
    strides: list[int]
    dilations: list[int]
    #: As the attribute has them: one a dimension, or a pair.
    paddings: list[int]
    out: list[int]

    @classmethod
    def draw(
        cls,
        g: Sketch,
        space: Sequence[int],
        dilated: bool = False,
        ceil: bool = False,
        covers_padding: bool = False,
        plain: bool = False,
        padded: bool = False,
    ) -> Window:
        """A window that fits. SAME ignores the paddings and the dilations, and VALID the paddings.

        With `covers_padding` the kernel is larger than each padding. A `plain` one has explicit, even padding,
        and a `padded` one has some on each axis.
        """
        algorithm, uneven = ("EXPLICIT", False) if plain else (g.choice(_ALGORITHMS), g.rarely())
        if padded:
            algorithm, uneven = "EXPLICIT", g.flag()
        window = cls(algorithm, [], [], [], [], [])
        for size in space:
            before = g.choice([1, 2] if padded else [0, 1, 0, 2])
            after = g.integer(0, 2) if uneven else before
            stride, dilation = g.choice([1, 2, 1, 3]), g.choice([1, 1, 2, 3]) if dilated else 1
            room = size + (before + after if algorithm == "EXPLICIT" else 0)
            largest = 4 if algorithm == "SAME" else min(4, (room - 1) // dilation + 1)
            if covers_padding:
                before, after = min(before, largest - 1), min(after, largest - 1)
            kernel = g.integer(max(before, after) + 1 if covers_padding else 1, largest)
            span = (size - 1) if algorithm == "SAME" else room - dilation * (kernel - 1) - 1
            if algorithm == "SAME" and ceil:
                span = max((size - 1) // stride * stride, size - kernel)
            out = (span + (stride - 1) * ceil) // stride + 1
            window.add(kernel, stride, dilation, [before, after][: 1 + uneven], out)
        return window

    @classmethod
    def draw_transposed(cls, g: Sketch, space: Sequence[int]) -> Window:
        """The window of a transposed convolution, whose padding is cut from the output and never takes all of it."""
        algorithm, uneven, dilated = g.choice(_ALGORITHMS), g.rarely(), g.rarely()
        window = cls(algorithm, [], [], [], [], [])
        for size in space:
            kernel, stride, dilation = g.integer(1, 4), g.choice([1, 2, 2, 3]), g.integer(1, 3) if dilated else 1
            reach = dilation * (kernel - 1)
            before = g.integer(0, min(reach // 2, 2))
            after = g.integer(0, min(reach - before, 2)) if uneven else before
            cut = before + after if algorithm == "EXPLICIT" else 0
            if algorithm == "SAME":
                reach, cut = kernel - 1, max((size - 1) // stride * stride + kernel - size, 0)
            window.add(kernel, stride, dilation, [before, after][: 1 + uneven], (size - 1) * stride + reach + 1 - cut)
        return window

    def add(self, kernel: int, stride: int, dilation: int, paddings: Sequence[int], out: int) -> None:
        self.kernel.append(kernel)
        self.strides.append(stride)
        self.dilations.append(dilation)
        self.paddings.extend(paddings)
        self.out.append(out)

    @property
    def attrs(self) -> dict[str, Any]:
        return {"strides": self.strides, "paddings": self.paddings, "padding_algorithm": self.algorithm}


def divisor(g: Sketch, number: int) -> int:
    return g.choice([count for count in range(1, number + 1) if number % count == 0])


def image(g: Sketch, rank: int, dtype: str) -> Value:
    """A feed in either layout. One dimension is sometimes as wide as the blocks that fast kernels work in."""
    shape = [g.dim(1, 3), *g.shape(rank - 1, 7 if rank < 5 else 4)]
    if g.rarely():
        shape[g.choice([1, -1])] = g.dim(8, 17)
    return g.feed(shape, dtype)


def pixels(g: Sketch, dtype: str) -> Value:
    """Images of one pixel, which lie alike in either layout."""
    return g.feed([g.dim(1, 3), g.dim(2, 4), *g.fixed([1, 1])], dtype)
