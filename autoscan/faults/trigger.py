"""What a fault needs of an op."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

from autoscan.program.config import OpConfig, ProgramConfig


class Trigger(NamedTuple):
    """Something about one op without which a fault went away."""

    op_type: str
    #: An attribute that is not at its default, one that selects a kernel, an optional input, a dtype,
    #: or something that the model leaves out.
    what: Literal["changed", "mode", "input", "dtype", "left out"]
    name: str
    #: The attribute's default, or the mode.
    value: Any = None

    def holds(self, op: OpConfig, program: ProgramConfig) -> bool:
        match self.what:
            case "changed":
                return op.attrs.get(self.name, self.value) != self.value
            case "mode":
                return op.attrs.get(self.name) == self.value
            case "input":
                return bool(op.inputs.get(self.name))
            case "left out":
                return self.name in op.left_out
        return any(tensor.dtype.kind == self.name for tensor in program.tensors.values())
