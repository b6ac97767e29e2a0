"""The geometry that convolutions and poolings share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .sketch import Sketch, Value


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
    ) -> Window:
        """A window that fits. SAME ignores the paddings and the dilations, and VALID the paddings.

        With `covers_padding` the kernel is larger than each padding.
        """
        algorithm, uneven = g.choice(["EXPLICIT", "EXPLICIT", "SAME", "VALID"]), g.rarely()
        window = cls(algorithm, [], [], [], [], [])
        for size in space:
            before = g.choice([0, 1, 0, 2])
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
            window.kernel.append(kernel)
            window.strides.append(stride)
            window.dilations.append(dilation)
            window.paddings.extend([before, after] if uneven else [before])
            window.out.append((span + (stride - 1) * ceil) // stride + 1)
        return window

    @property
    def attrs(self) -> dict[str, Any]:
        return {"strides": self.strides, "paddings": self.paddings, "padding_algorithm": self.algorithm}


def divisor(g: Sketch, number: int) -> int:
    return g.choice([count for count in range(1, number + 1) if number % count == 0])
