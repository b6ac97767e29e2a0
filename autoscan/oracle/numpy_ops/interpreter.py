"""Running a program op by op."""

import inspect
from typing import Any

import numpy as np

from autoscan.program.config import OpConfig, ProgramConfig

from .arguments import Array
from .registry import DEFINITIONS, Definition, Undefined


def calculate(program: ProgramConfig, paddle: int) -> dict[str, Array]:
    """The program's outputs by name, under the conventions of that major version of Paddle."""
    tensors = {name: tensor.data for name, tensor in program.tensors.items()}
    for op in program.ops:
        if op.type not in DEFINITIONS:
            raise Undefined(f"{op.type} has no definition")
        try:
            tensors |= _run(op, DEFINITIONS[op.type], tensors, paddle)
        except Undefined as error:
            raise Undefined(f"{op.type}: {error}") from None
    return {name: _read(tensors, name) for name in program.outputs}


def _run(op: OpConfig, definition: Definition, tensors: dict[str, Array], paddle: int) -> dict[str, Array]:
    signature = inspect.signature(definition.function)
    inputs = {slot: [_read(tensors, name) for name in names] for slot, names in op.inputs.items() if names}
    floats = [x.dtype for slot in signature.parameters for x in inputs.get(slot, ()) if x.dtype.kind == "f"]
    widens = not definition.sets_dtype

    arguments = op.attrs | ({"paddle": paddle} if "paddle" in signature.parameters else {})
    for slot, arrays in inputs.items():
        arrays = [_floats_as(x, np.float64 if widens else x.dtype) for x in arrays]
        if slot not in definition.lists and len(arrays) > 1:
            raise Undefined(f"the definition takes one tensor in {slot}")
        arguments[slot] = arrays if slot in definition.lists else arrays[0]
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise Undefined(f"the definition does not fit: {error}") from None

    with np.errstate(all="ignore"):
        results = _by_name(op, definition, definition.function(**arguments))
        return {name: _floats_as(x, [*floats, "float32"][0] if widens else x.dtype) for name, x in results.items()}


def _by_name(op: OpConfig, definition: Definition, results: Any) -> dict[str, Array]:
    slots = dict(zip(definition.outputs, results if len(definition.outputs) > 1 else [results], strict=True))
    slots.setdefault("Out", slots[definition.outputs[0]])  # In a case, "Out" can stand for the first slot.
    named: dict[str, Array] = {}
    for slot in op.outputs.keys() & slots.keys():
        arrays = slots[slot] if isinstance(slots[slot], list) else [slots[slot]]
        named |= {name: np.asarray(x) for name, x in zip(op.outputs[slot], arrays, strict=True)}
    return named


def _read(tensors: dict[str, Array], name: str) -> Array:
    if name not in tensors:
        raise Undefined(f"no definition gives the tensor {name}")
    return tensors[name]


def _floats_as(x: Array, dtype: Any) -> Array:
    """Always a copy, so that a definition may write to what it is given."""
    return x.astype(dtype if x.dtype.kind == "f" else x.dtype)
