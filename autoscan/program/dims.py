"""Dimensions that say how they move when a program runs at other shapes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


class Dim(int):
    """A size with a name. Dimensions of one name keep moving together under dynamic shapes.

    It is an ordinary `int` otherwise, and arithmetic on it gives ordinary ints.
    """

    name: str | None
    times: int
    plus: int

    def __new__(cls, name: str | None, size: int, times: int = 1, plus: int = 0) -> Dim:
        dim = super().__new__(cls, size * times + plus)
        dim.name, dim.times, dim.plus = name, times, plus
        return dim

    @classmethod
    def fixed(cls, size: int) -> Dim:
        """A size that never moves, such as one that a weight or an attribute is bound to."""
        return cls(None, int(size))

    @property
    def base(self) -> int:
        """The size of the named dimension that this one derives from."""
        return (int(self) - self.plus) // self.times

    def derived(self, times: int = 1, plus: int = 0) -> Dim:
        """The size `self * times + plus`, wherever `self` moves."""
        if times < 1:
            raise ValueError(f"a derived dimension needs times >= 1, not {times}")
        return Dim(self.name, self.base, self.times * times, self.plus * times + plus)

    def at(self, sizes: Mapping[Any, int]) -> Dim:
        """This dimension once the named ones have the given sizes."""
        if self.name not in sizes:
            return self
        return Dim(self.name, sizes[self.name], self.times, self.plus)

    def __reduce__(self) -> tuple[Any, ...]:
        return Dim, (self.name, self.base, self.times, self.plus)
