"""What the rules of Paddle-TensorRT share: the words of a failed build, and how an engine sees shapes."""

from __future__ import annotations

from functools import partial

import numpy as np

from autoscan.faults.rewrites import Operands, Rewrite, afterwards, output_names
from autoscan.faults.rule import FailedCheck
from autoscan.program.dims import Dim
from autoscan.program.sites import Site

from .. import PADDLE_2, fault

#: A build that fails logs TensorRT's error, and then either raises or ends in a segfault.
FAILS = "error crash"

NEEDS_FLOATS = "only activation types allowed as input to this layer"
NO_EIGHT_BITS = "unsupported datatype in TRT op converter, type: U?INT8"
TWO_WILDCARDS = "reshape dimension with more than one -1 wildcard"
SHORT_CONSTANT = r"constant weights has count \d+ but \d+ was expected"
EMPTY_JOIN = r"addConcatenation.*nbInputs > 0"
NEGATIVE_SIZE = r"dimension \d never exceeds -"
NEGATIVE_COUNT = "element number must be equal or greater than zero"
#: An output whose size comes to 0 or less. With dynamic shapes that shows only as the engine runs.
NO_ELEMENTS = rf"{NEGATIVE_SIZE}|{NEGATIVE_COUNT}|bindings\[x\] \|\| nullBindingOK"
BAD_SLICE = f"{NO_ELEMENTS}|ISliceLayer has out of bounds access"
#: Operands whose shapes do not fit each other.
MISFIT = r"broadcast dimensions must be conformable|reshape changes volume|Assertion \w+\.nbDims == [\w.]+\.nbDims"
RENAMED = r"the outputs are \["

engine_fault = partial(fault, targets="tensorrt", paddle=PADDLE_2, trt="==8.5.*")


def in_converter(classes: str) -> str:
    """The frame of a converter in a native stack. Its class is given without "OpConverter"."""
    return rf"tensorrt::({classes})(Op)?Converter::operator"


def at_layer(names: str) -> str:
    """An error of TensorRT that names the layer which a converter has called so."""
    return rf"helper\.h:\d+\] .*\b({names}) \(Output: "


def is_static(check: FailedCheck) -> bool:
    return not check.variant.dynamic_shape


def moves(size: int, check: FailedCheck) -> bool:
    """Whether an engine may see this dimension as -1."""
    if not isinstance(size, Dim):
        return check.variant.dynamic_shape
    bound = {held.name for weight in check.program.weights.values() for held in weight.shape if isinstance(held, Dim)}
    return check.variant.dynamic_shape and size.name not in {None, *bound}


def trimmed(op: Site, check: FailedCheck) -> list[Rewrite]:
    """A result that leaves a dynamic engine loses its trailing ones, down to the rank that the model declares."""
    if is_static(check) or op.consumers():
        return []
    rank = len(op.layout(output_names(op.op, "Out")[0])[0])

    def trim(op: Operands) -> np.ndarray:
        out = op.result()
        while out.ndim != rank and out.shape[-1:] == (1,):
            out = out[..., 0]
        return out

    return [afterwards(op, trim)]
