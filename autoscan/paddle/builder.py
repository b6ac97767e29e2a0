"""Turning a ProgramConfig into a real Paddle model."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from autoscan.errors import did_you_mean
from autoscan.paddle import wheel
from autoscan.program.config import BlockConfig, OpConfig, ProgramConfig
from autoscan.program.tensor import DTYPE_NAMES, TensorConfig

#: Ops that infer nothing when they are added to a block.
_WITHOUT_KERNEL = {"while", "conditional_block", "recurrent", "select_input", "select_output"}
#: Ops that do not infer their outputs' dtype, with the input that Paddle's Python layers take it from.
DTYPE_FROM = {"anchor_generator": "Input", "lookup_table": "W", "reshape": "X", "slice": "Input",
               "strided_slice": "Input", "transpose": "X"}  # fmt: skip
#: The outputs of the batch norms that have to be the very tensor of an input.
_IN_PLACE = {"MeanOut": "Mean", "VarianceOut": "Variance"}
#: Paddle refuses an empty parameter file, so a program with no weight gets this one.
SPARE_WEIGHT = "autoscan_spare_weight"
_SPARE = {SPARE_WEIGHT: TensorConfig.of([0.0])}
# The AttrType numbers of Paddle's framework.proto.
_INTEGER, _FLOAT, _BOOL, _SCALAR = {0, 3, 9, 11}, {1, 4, 12, 15}, {6, 7}, {16, 17}
_LISTS = {3: "_set_int32s_attr", 4: "_set_float32s_attr", 5: "_set_strs_attr", 7: "_set_bools_attr",
          11: "_set_int64s_attr", 12: "_set_float64s_attr"}  # fmt: skip
_SINGLES = {9: "_set_int64_attr", 15: "_set_float64_attr"}

#: The shape and dtype of each tensor, as shape inference gives them; -1 stands for unknown.
Layouts = dict[str, tuple[tuple[int, ...], str]]


@dataclass(frozen=True)
class Model:
    """A serialised inference model."""

    program: bytes
    params: bytes

    def save(self, folder: Path) -> tuple[Path, Path]:
        paths = folder / "model.pdmodel", folder / "model.pdiparams"
        paths[0].write_bytes(self.program)
        paths[1].write_bytes(self.params)
        return paths


def build_model(program: ProgramConfig) -> Model:
    return Model(build_desc(program).serialize_to_string(), serialise_params(program.weights))


def infer_layouts(program: ProgramConfig) -> Layouts:
    desc, tensor = build_desc(program), wheel.var_type("tensor")  # A block does not keep its program alive.
    return {
        var.name(): (tuple(var.shape()), DTYPE_NAMES.get(int(var.dtype()), "other"))
        for var in desc.block(0).all_vars()
        if var.type() == tensor
    }


def build_desc(program: ProgramConfig, declared: Mapping[str, Sequence[int]] | None = None) -> Any:
    """The program as a ProgramDesc. `declared` overrides the shapes of feeds, for the -1s."""
    desc = wheel.core().ProgramDesc()
    block = desc.block(0)
    for holder in ("feed", "fetch"):
        _declare(block, holder, holder).set_persistable(True)
    for column, (name, tensor) in enumerate(program.inputs.items()):
        _declare_tensor(block, name, tensor, (declared or {}).get(name, tensor.shape)).set_need_check_feed(True)
        _append_io(block, "feed", "feed", name, column)
    for name, tensor in (program.weights or _SPARE).items():
        _declare_tensor(block, name, tensor, tensor.shape).set_persistable(True)
    for op in program.ops:
        _append_op(desc, block, op)
    for column, name in enumerate(program.outputs):
        if not block.has_var(name.encode()):
            raise ValueError(f"the program fetches {name!r}, which no op makes")
        _append_io(block, "fetch", name, "fetch", column)
    return desc


def serialise_params(weights: Mapping[str, TensorConfig]) -> bytes:
    """The parameter file, written directly: an executor would cost more than the whole check."""
    parts: list[Any] = []
    for _, tensor in sorted((weights or _SPARE).items()):
        parts.append(struct.pack("<IQ", 0, len(tensor.lod or ())))
        parts += [struct.pack(f"<{len(level) + 1}Q", 8 * len(level), *level) for level in tensor.lod or ()]
        header = b"\x08" + _varint(int(wheel.dtype_code(tensor.dtype)))
        header += b"".join(b"\x10" + _varint(size) for size in tensor.shape)
        parts += [struct.pack("<Ii", 0, len(header)), header, tensor.data.tobytes()]
    return b"".join(parts)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _declare(block: Any, name: str, kind: str, dtype: Any = "float32") -> Any:
    var = block.var(name.encode())
    var.set_type(wheel.var_type(kind))
    if kind in ("tensor", "tensor_array"):
        var.set_dtype(wheel.dtype_code(dtype))
    return var


def _declare_tensor(block: Any, name: str, tensor: TensorConfig, shape: Sequence[int]) -> Any:
    if name in ("feed", "fetch"):
        raise ValueError(f"Paddle reserves the name {name!r}: give the tensor another")
    var = _declare(block, name, "tensor", tensor.dtype)
    var.set_shape(list(shape))
    if tensor.lod:
        var.set_lod_level(len(tensor.lod))
    return var


def _append_io(block: Any, op_type: str, source: str, sink: str, column: int) -> None:
    op = block.append_op()
    op.set_type(op_type)
    op.set_input("X", [source])
    op.set_output("Out", [sink])
    op._set_int32_attr("col", column)


def _append_op(desc: Any, block: Any, config: OpConfig) -> None:
    if config.type not in wheel.op_protos():
        raise ValueError(f"Paddle has no op {config.type!r}.{did_you_mean(config.type, wheel.op_protos())}")
    op = block.append_op()
    op.set_type(config.type)
    for slot, names in config.inputs.items():
        for name in names:
            if name and not block.has_var_recursive(name.encode()):
                raise ValueError(f"{config.type} reads {name!r}, which is no feed, weight or earlier output")
        op.set_input(slot, names)
    for slot, names in _output_slots(config, f"{block.id}_{block.op_size()}").items():
        op.set_output(slot, names)
        for name in names:
            if not block.has_var_recursive(name.encode()):
                _declare(
                    block,
                    name,
                    config.outputs_var_type.get(name, "tensor"),
                    config.outputs_dtype.get(name, "float32"),
                )
    for name, value in config.attrs.items():
        if isinstance(value, BlockConfig):
            op.set_block_attr(name, _append_block(desc, block, value))
        else:
            _set_attr(op, name, value, _attr_types(config.type).get(name))
    op.check_attrs()
    _complete_shapes(block, config)
    if config.type not in _WITHOUT_KERNEL:
        try:
            op.infer_var_type(block)
            op.infer_shape(block)
        except Exception as error:
            required = [slot.name for slot in wheel.op_protos()[config.type].inputs if not slot.dispensable]
            # Some ops do without an input that they call required, so this is no test to make beforehand.
            if absent := [slot for slot in required if not config.inputs.get(slot)]:
                given, cause = ", ".join(config.inputs) or "none", wheel.error_summary(error)
                raise ValueError(f"{config.type} lacks its input {absent[0]} (it is given {given}): {cause}") from None
            raise
    _complete_dtypes(block, config)
    _leave_out(block, op, config)
    if config.type == "sequence_pool":  # It infers as many rows as it is given, which holds only where they are -1.
        pooled = block.find_var_recursive(config.outputs["Out"][0].encode())
        pooled.set_shape([-1, *pooled.shape()[1:]])


def _leave_out(block: Any, op: Any, config: OpConfig) -> None:
    """Only now, since inferring the shapes needs them all."""
    defaults = wheel.core().get_op_attrs_default_value(config.type.encode()) if config.left_out else {}
    for name in config.left_out:
        if name in op.output_names() and name not in config.outputs:
            for spare in op.output(name):
                block._remove_var(spare.encode())
            op.remove_output(name)
        elif name in defaults and op.has_attr(name) and op.attr(name) == defaults[name]:
            op.remove_attr(name)


def _complete_dtypes(block: Any, config: OpConfig) -> None:
    """OpenVINO and the new IR's translator trust what a variable declares."""
    if config.type in ("reduce_all", "reduce_any"):
        dtype = wheel.dtype_code("bool")
    elif config.type in DTYPE_FROM:
        dtype = block.find_var_recursive(config.inputs[DTYPE_FROM[config.type]][0].encode()).dtype()
    else:
        return
    for name in config.output_names:
        if name not in config.outputs_dtype:
            block.find_var_recursive(name.encode()).set_dtype(dtype)


def _complete_shapes(block: Any, config: OpConfig) -> None:
    """What Paddle's Python layers declare for an op, because its shape inference does not."""

    def variables(names: Sequence[str]) -> list[Any]:
        return [block.find_var_recursive(name.encode()) for name in names]

    if config.type == "select_input":
        branches, (chosen,) = variables(config.inputs["X"]), variables(config.output_names)
        if chosen.type() == wheel.var_type("tensor"):
            columns = zip(*(branch.shape() for branch in branches))
            chosen.set_shape([sizes[0] if len(set(sizes)) == 1 else -1 for sizes in columns])
    elif config.type == "rnn":  # It refuses a state whose batch is unknown beside an input whose batch is known.
        batch = variables(config.inputs["Input"])[0].shape()[1]
        for state in variables(config.inputs["PreState"]):
            state.set_shape([batch if axis == 1 and size < 0 else size for axis, size in enumerate(state.shape())])


def _append_block(desc: Any, parent: Any, config: BlockConfig) -> Any:
    block = desc.append_block(parent)
    for name in config.vars:
        var = _declare(block, name, config.vars_var_type.get(name, "tensor"), config.vars_dtype.get(name, "float32"))
        if name in config.vars_lod_level:
            var.set_lod_level(config.vars_lod_level[name])
    for op in config.ops:
        _append_op(desc, block, op)
    return block


def _output_slots(config: OpConfig, place: str) -> dict[str, list[str]]:
    """The op's outputs, completed: "Out" stands for the first slot, and required ones get a spare name."""
    every, required = _output_definitions(config.type)
    slots = dict(config.outputs)
    if "Out" in slots and every and "Out" not in every and every[0] not in slots:
        slots[every[0]] = slots.pop("Out")
    for slot in (slot for slot in required if slot not in slots):
        slots[slot] = config.inputs.get(_IN_PLACE.get(slot, "")) or [f"{config.type}_{place}.{slot}"]
    return slots


@cache
def _output_definitions(op_type: str) -> tuple[list[str], list[str]]:
    outputs = wheel.op_protos()[op_type].outputs
    return [slot.name for slot in outputs], [s.name for s in outputs if not (s.dispensable or s.duplicable)]


@cache
def _attr_types(op_type: str) -> dict[str, int]:
    extras = wheel.core().get_op_extra_attrs(op_type)
    types = {name: {float: 1, bool: 6}[type(v)] for name, v in extras.items() if type(v) in (float, bool)}
    return types | {attr.name: attr.type for attr in wheel.op_protos()[op_type].attrs}


def _set_attr(op: Any, name: str, value: Any, attr_type: int | None) -> None:
    """Set an attribute as the type that the op declares, so that 1 and 1.0 mean the same."""
    is_list = isinstance(value, list)
    value = [_coerced(item, attr_type) for item in value] if is_list else _coerced(value, attr_type)
    setter = (_LISTS if is_list else _SINGLES).get(attr_type or 0, "_set_attr")
    if attr_type is None and isinstance(
        value, bool
    ):  # Of an attribute that the op does not declare, it would be an int.
        setter = "_set_bool_attr"
    try:
        getattr(op, setter)(name, value)
    except TypeError:
        raise TypeError(f"attribute {name} of {op.type()} cannot be {value!r}") from None


def _coerced(value: Any, attr_type: int | None) -> Any:
    if not isinstance(value, (int, float)):
        return value
    if attr_type in _FLOAT:
        return float(value)
    if attr_type in _INTEGER and float(value).is_integer():
        return int(value)
    if attr_type in _BOOL and value in (0, 1):
        return bool(value)
    return wheel.core().Scalar(value) if attr_type in _SCALAR else value
