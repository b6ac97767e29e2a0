"""What Paddle's definition of an op lets a program leave out."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from autoscan.paddle import wheel


class Definition(NamedTuple):
    defaults: dict[str, Any]
    optional_inputs: list[str]


def definitions(op_types: Iterable[str]) -> dict[str, Definition]:
    return {op_type: _definition(op_type) for op_type in op_types}


def _definition(op_type: str) -> Definition:
    declared = wheel.core().get_op_attrs_default_value(op_type.encode())
    # An empty string or list stands for an attribute that has to be given.
    defaults = {
        name: float(str(np.float32(value))) if isinstance(value, float) else value
        for name, value in declared.items()
        if isinstance(value, (int, float)) or (isinstance(value, (str, list)) and value)
    }
    return Definition(defaults, [slot.name for slot in wheel.op_protos()[op_type].inputs if slot.dispensable])
