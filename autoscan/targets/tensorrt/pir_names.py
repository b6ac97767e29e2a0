"""The names under which `paddle.tensorrt` knows a program's ops."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from autoscan.paddle import wheel
from autoscan.paddle.builder import Model
from autoscan.paddle.models.deployed import is_pir_file
from autoscan.paddle.models.pir_forms import FORMS
from autoscan.paddle.predictor import block_ops

_CONSTANTS = ("pd_op.full", "pd_op.full_int_array")


def pir_names(op_types: Collection[str], model: Model) -> list[str]:
    """Takes legacy types, such as reduce_max, and the new IR's names with or without their dialect."""
    names = {name for op_type in op_types for name in _namesakes(op_type)}
    if op_types and not is_pir_file(model):
        desc = wheel.core().ProgramDesc(model.program)
        _program, values = wheel.paddle().pir.translate_to_pir_with_param_map(desc)
        for op in (op for op in block_ops(desc.block(0)) if op.type() in op_types):
            if (made := _translation_of(op, values)).isdisjoint(_namesakes(op.type())):
                names |= made
    return sorted(names)


def _namesakes(op_type: str) -> set[str]:
    if "." in op_type:
        return {op_type}
    forms = [name for name, form in FORMS.items() if form.type == op_type]
    plain = {op_type, wheel.core()._get_phi_kernel_name(op_type), *forms}
    return {f"pd_op.{name}{in_place}" for name in plain for in_place in ("", "_")}


def _translation_of(op: Any, values: dict[str, list[Any]]) -> set[str]:
    """The ops that lie between a legacy op's inputs and its outputs."""
    seen = {value.id for name in op.input_arg_names() for value in values.get(name, ())}
    pending, names = [value for name in op.output_arg_names() for value in values.get(name, ())], set()
    while pending:
        if (value := pending.pop()).initialized() and value.id not in seen:
            seen.add(value.id)
            names.add((maker := value.get_defining_op()).name())
            pending += maker.operands_source()
    return {name for name in names if not name.startswith("builtin.") and name not in _CONSTANTS}
