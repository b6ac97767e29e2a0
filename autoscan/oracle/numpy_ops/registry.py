"""The table of definitions.

A definition's parameters are named as the op's input slots and attributes are, so one that it does not know is
refused. A parameter `paddle` gets the wheel's major version, and one such as `ROIs_lod` the LoD of that slot's tensor.
"""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Undefined(Exception):
    """The definitions do not say what this program computes."""


class Definition(NamedTuple):
    function: Callable[..., Any]
    signature: inspect.Signature
    lists: list[str]
    alike: list[str]
    outputs: list[str]
    sets_dtype: bool


DEFINITIONS: dict[str, Definition] = {}


def define(
    op_types: str, *, lists: str = "", alike: str = "", outputs: str = "Out", sets_dtype: bool = False
) -> Callable[[_Function], _Function]:
    """Register a function for these ops. Each string is names separated by spaces.

    `lists` are the input slots that take several tensors, and `alike` those that must have one dtype. With several
    `outputs` the function returns a tuple, with None for an output that the op leaves open.
    Unless it `sets_dtype`, its floats come as float64, and those that it returns are rounded to the dtype of its
    first float input, or with none to float32.
    """

    def register(function: _Function) -> _Function:
        for op_type in op_types.split():
            assert op_type not in DEFINITIONS, f"{op_type} is defined twice"
            DEFINITIONS[op_type] = Definition(
                function, inspect.signature(function), lists.split(), alike.split(), outputs.split(), sets_dtype
            )
        return function

    return register


def require(condition: object, what: str) -> None:
    if not condition:
        raise Undefined(f"the definition needs {what}")
