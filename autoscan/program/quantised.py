"""What a program that was quantised for INT8 says of its tensors."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from autoscan.program.config import OpConfig, ProgramConfig

_QUANTISING = re.compile(r"(de)?quantize_linear|fake_\w*quantize\w*")


class Quantiser(NamedTuple):
    """An op that rounds its X to levels, the top one of which stands for a stored number."""

    op: OpConfig
    source: str
    #: The weight that holds that number.
    scale: str


def is_quantised(program: ProgramConfig) -> bool:
    return any(map(_QUANTISING.fullmatch, program.op_types))


def quantisers(program: ProgramConfig) -> Iterator[Quantiser]:
    for op in program.ops:
        scales = op.inputs.get("Scale" if op.type == "quantize_linear" else "InScale")
        if _QUANTISING.fullmatch(op.type) and scales and scales[0] in program.weights:
            yield Quantiser(op, op.inputs["X"][0], scales[0])
