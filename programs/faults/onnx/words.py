"""How ONNX Runtime and TensorRT refuse a model. Both name the node, which the exporter calls after its type."""

from __future__ import annotations

from autoscan.oracle.failure import DAMAGED_HEAP


def at_node(types: str, words: str) -> str:
    """Those words soon after the name of a node of one of those types."""
    return rf"\b(?:{'|'.join(types.split())})\.\d[\s\S]{{0,700}}(?:{words})"


def either(*patterns: str) -> str:
    return "|".join(patterns)


def no_broadcast(types: str) -> str:
    """TensorRT names no node where only the shapes of another run do not fit."""
    at_any_shape = at_node(types, "Incompatible dimensions|[Bb]roadcast|dimensions not compatible")
    return either(at_any_shape, r"Could not get tensor shape[\s\S]*must be conformable")


def wrong_dtype(types: str, dtype: str = r"\w+") -> str:
    return rf"Type 'tensor\({dtype}\)' of input parameter \S+ of operator \((?:{'|'.join(types.split())})\)"


def mixed_dtypes(types: str) -> str:
    return rf"of Optype \((?:{'|'.join(types.split())})\) bound to different types"


TWO_UNKNOWN_SIZES = at_node("Reshape", "multiple -1 dimensions|At most one dimension can be -1|more than one -1")
WRONG_VOLUME = at_node("Reshape", "cannot be reshaped|incompatible|reshape (?:changes|would change|wildcard)")
SQUEEZES_MORE = at_node("Squeeze", "must be 1 instead of|Reshaping|does not have unit length")
#: Paddle2ONNX 1.3 dies as it looks for the node that should have made a tensor.
NEVER_WRITTEN = either(
    r"Graph output \S+ does not exist|is not a graph input, initializer, or output",
    r"Input \S+ is undefined!|access weights or a null tensor",
    r"in Paddle2ONNX: .*SIGSEGV[\s\S]*paddle2onnx::Export",
)
#: A write out of bounds leaves no better trace.
EXPORTER_OVERRUNS = either(DAMAGED_HEAP.pattern, "in Paddle2ONNX: .*SIGSEGV")
