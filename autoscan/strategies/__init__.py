"""Hypothesis strategies for shapes and tensors, and helpers that make programs of them."""

from autoscan.strategies.ops import single_op
from autoscan.strategies.tensors import axes, dims, shapes, tensors
from autoscan.strategies.tracing import traced

__all__ = ["axes", "dims", "shapes", "single_op", "tensors", "traced"]
