"""Running a program op by op."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from autoscan.program.config import BlockConfig, OpConfig, ProgramConfig

from .arguments import Array, Lod
from .attributes import changes_nothing
from .budget import limited, spend
from .registry import DEFINITIONS, Definition, Undefined, require

#: An op reads an element several times: to widen it, to compute with it, and to round the result.
_PASSES = 4
#: The ops that give a row for each row of an input, and so hand on its LoD.
_LOD_FROM = {
    **dict.fromkeys(["mul", "elementwise_add", "concat", "relu", "sigmoid", "tanh", "sequence_conv"], "X"),
    **dict.fromkeys(["lstm", "gru"], "Input"),
}


def calculate(program: ProgramConfig, paddle: int) -> dict[str, Array]:
    """The program's outputs by name, under the conventions of that major version of Paddle.

    It raises `Undefined`, and nothing else, for a program whose outputs it cannot be sure of.
    """
    if unknown := [kind for kind in program.op_types if kind not in DEFINITIONS and kind != "conditional_block"]:
        raise Undefined(f"{unknown[0]} has no definition")
    with limited(), np.errstate(all="ignore"):
        spend(sum(tensor.size for tensor in program.tensors.values()))
        tensors = {name: tensor.data for name, tensor in program.tensors.items()}
        lods = {name: tensor.lod for name, tensor in program.tensors.items() if tensor.lod}
        for op in _reached(program.ops, tensors):
            try:
                results = _run(op, DEFINITIONS[op.type], tensors, lods, paddle)
            except Undefined as error:
                raise Undefined(f"{op.type}: {error}") from None
            except Exception as error:  # NumPy refuses shapes, axes and indices in many ways.
                raise Undefined(f"{op.type}: the definition does not fit: {error}") from error
            is_rowwise = op.type != "concat" or op.attrs.get("axis", 0) == 1
            lod = is_rowwise and lods.get(next(iter(op.inputs.get(_LOD_FROM.get(op.type, ""), ())), ""))
            # The op overwrites even the outputs that its definition does not give.
            for name in op.output_names:
                tensors.pop(name, None)
                lods.pop(name, None)
            tensors |= results
            lods |= dict.fromkeys(results, lod) if lod else {}
    return {name: _read(tensors, name) for name in program.outputs}


def _reached(ops: list[OpConfig], tensors: dict[str, Array]) -> Iterator[OpConfig]:
    """With the ops of each block whose condition holds when its turn comes."""
    for op in ops:
        if op.type != "conditional_block":
            yield op
            continue
        conditions = [_read(tensors, name) for name in op.inputs.get("Cond", ())]
        is_plain = op.attrs.get("is_scalar_condition") and isinstance(op.attrs.get("sub_block"), BlockConfig)
        require(bool(is_plain) and [x.size for x in conditions] == [1], "a block with one scalar condition")
        if conditions[0].item():
            yield from _reached(op.attrs["sub_block"].ops, tensors)


def _run(
    op: OpConfig, definition: Definition, tensors: dict[str, Array], lods: dict[str, Lod], paddle: int
) -> dict[str, Array]:
    parameters, widens = definition.signature.parameters, not definition.sets_dtype
    inputs = {slot: [_read(tensors, name) for name in names] for slot, names in op.inputs.items() if any(names)}
    spend(_PASSES * sum(x.size for arrays in inputs.values() for x in arrays), calls=50)
    dtypes = {x.dtype for slot in definition.alike for x in inputs.get(slot, ())}
    require(len(dtypes) < 2, f"one dtype in {' and '.join(definition.alike)}")

    arguments = {
        name: _as_stored(value)
        for name, value in op.attrs.items()
        if name in parameters or not changes_nothing(name, value)
    }
    for slot, arrays in inputs.items():
        require(all(x.dtype != "uint16" for x in arrays), "another dtype than uint16, which stands for bfloat16")
        require(slot in definition.lists or len(arrays) == 1, f"one tensor in {slot}")
        arrays = [_floats_as(x, np.float64 if widens else x.dtype) for x in arrays]
        arguments[slot] = arrays if slot in definition.lists else arrays[0]
        for name in lods.keys() & op.inputs[slot]:
            if f"{slot}_lod" in parameters:
                arguments[f"{slot}_lod"] = lods[name]
            else:
                require(_LOD_FROM.get(op.type) == slot, f"a tensor without LoD in {slot}")
    if "paddle" in parameters:
        arguments["paddle"] = paddle
    definition.signature.bind(**arguments)  # Its refusal names the argument, and not the Python function.

    results = _by_name(op, definition, definition.function(**arguments))
    floats = [x.dtype for slot in parameters for x in inputs.get(slot, ()) if x.dtype.kind == "f"]
    return {name: _floats_as(x, [*floats, "float32"][0] if widens else x.dtype) for name, x in results.items()}


def _by_name(op: OpConfig, definition: Definition, results: Any) -> dict[str, Array]:
    slots = dict(zip(definition.outputs, results if len(definition.outputs) > 1 else [results], strict=True))
    slots.setdefault("Out", slots[definition.outputs[0]])  # In a case, "Out" can stand for the first slot.
    named: dict[str, Array] = {}
    for slot, names in op.outputs.items():
        if names and slots.get(slot) is not None:
            arrays = slots[slot] if isinstance(slots[slot], list) else [slots[slot]]
            require(len(arrays) == len(names), f"{len(arrays)} names in {slot}")
            spend(sum(map(np.size, arrays)))
            named |= {name: np.asarray(x) for name, x in zip(names, arrays)}
    return named


def _read(tensors: dict[str, Array], name: str) -> Array:
    if name not in tensors:
        raise Undefined(f"no definition gives the tensor {name}")
    return tensors[name]


def _as_stored(value: Any) -> Any:
    """A model holds an attribute as float32, which decides the side of a threshold that an element is on."""
    if isinstance(value, list):
        return [_as_stored(item) for item in value]
    return float(np.float32(value)) if isinstance(value, float) else value


def _floats_as(x: Array, dtype: Any) -> Array:
    """Always a copy, so that a definition may write to what it is given."""
    return x.astype(dtype if x.dtype.kind == "f" else x.dtype, order="C")
