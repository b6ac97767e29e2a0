"""What the unrolled copy of a .json model notes on its ops, for the rules of faults that only such a file has."""

from __future__ import annotations

from dataclasses import replace

from autoscan.program.config import OpConfig

#: An attribute that every op takes, and no kernel reads.
_ATTRIBUTE = "op_namescope"
#: An `assign` that stands for a tensor's way into a round of a loop or into a list, or out of a block.
EDGE = "/edge/"
#: An item assignment, or the `scale` for an increment in a loop, where it writes over its operand.
IN_PLACE = "/in_place/"


def marked(op: OpConfig, mark: str) -> OpConfig:
    return replace(op, attrs=op.attrs | {_ATTRIBUTE: mark})


def unmarked(op: OpConfig) -> OpConfig:
    return replace(op, attrs={name: value for name, value in op.attrs.items() if name != _ATTRIBUTE})


def has_mark(op: OpConfig, mark: str) -> bool:
    return op.attrs.get(_ATTRIBUTE) == mark
