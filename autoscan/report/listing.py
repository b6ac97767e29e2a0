"""A program in a few readable lines."""

from __future__ import annotations

from autoscan.program.config import BlockConfig, OpConfig, ProgramConfig
from autoscan.program.tensor import TensorConfig

_MOST_VALUES = 12
_MOST_LINES = 40


def list_program(program: ProgramConfig) -> list[str]:
    lines = [_tensor("feed", name, tensor) for name, tensor in program.inputs.items()]
    lines += [_tensor("weight", name, tensor) for name, tensor in program.weights.items()]
    lines += map(_op, program.ops)
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"... and {len(lines) - _MOST_LINES} more lines"]
    return [*lines, f"fetch {', '.join(program.outputs)}"]


def _tensor(role: str, name: str, tensor: TensorConfig) -> str:
    if tensor.size > _MOST_VALUES:
        return f"{role} {name}: {tensor!r}"
    values = ", ".join(f"{value:.6g}" if tensor.dtype.kind == "f" else str(value) for value in tensor.data.ravel())
    return f"{role} {name}: {tensor!r} = {values}"


def _op(op: OpConfig) -> str:
    inputs = [f"{slot}={'+'.join(names)}" for slot, names in op.inputs.items() if names]
    attrs = [
        f"{name}=<{len(value.ops)} ops>" if isinstance(value, BlockConfig) else f"{name}={value!r}"
        for name, value in op.attrs.items()
    ]
    lacking = f" without {', '.join(op.left_out)}" * bool(op.left_out)
    return f"{', '.join(op.output_names)} = {op.type}({', '.join(inputs + attrs)}){lacking}"
