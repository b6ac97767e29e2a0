"""Between a tester's program and the engine's. Only attributes are read, so a private copy's classes do as well."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from autoscan.compat import program_config as theirs
from autoscan.errors import UsageError
from autoscan.program.config import VAR_TYPES, BlockConfig, OpConfig, ProgramConfig
from autoscan.program.tensor import TensorConfig


def converted(program: Any, float_type: Any = None) -> ProgramConfig:
    """A snapshot, which the tester's later changes do not reach."""
    if not hasattr(program, "ops"):
        raise UsageError(f"it gave {type(program).__name__} where a ProgramConfig belongs")

    def tensors(configs: Mapping[str, Any]) -> dict[str, TensorConfig]:
        spared = getattr(program, "no_cast_list", None) or ()
        return {name: _tensor(config, None if name in spared else float_type) for name, config in configs.items()}

    return ProgramConfig(
        list(map(_op, program.ops)), tensors(program.weights), tensors(program.inputs), program.outputs
    )


def converted_back(program: ProgramConfig) -> theirs.ProgramConfig:
    """For a hook to look at, which may change what it is given."""

    def tensors(configs: Mapping[str, TensorConfig]) -> dict[str, theirs.TensorConfig]:
        return {name: theirs.TensorConfig(tensor.lod, data=np.array(tensor.data)) for name, tensor in configs.items()}

    ops = [
        theirs.OpConfig(op.type, op.inputs, op.outputs, op.attrs, outputs_dtype=op.outputs_dtype or None)
        for op in copy.deepcopy(program.ops)
    ]
    return theirs.ProgramConfig(ops, tensors(program.weights), tensors(program.inputs), list(program.outputs))


def _tensor(config: Any, float_type: Any) -> TensorConfig:
    is_cast = float_type is not None and config.data.dtype in (np.float32, np.float16)
    return TensorConfig.of(config.data, float_type if is_cast else None, config.lod)


def _op(op: Any) -> OpConfig:
    attrs = {name: _attribute(value) for name, value in op.attrs.items()}
    dtypes, kinds = getattr(op, "outputs_dtype", None), getattr(op, "outputs_var_type", None)
    return OpConfig(op.type, op.inputs, op.outputs, attrs, dtypes or {}, _var_types(kinds))


def _attribute(value: Any) -> Any:
    if hasattr(type(value), "__members__"):  # One of Paddle's enums, such as a dtype.
        return int(value)
    if not hasattr(value, "vars_lod_level"):
        return value
    dtypes = {name: np.dtype(dtype).name for name, dtype in (value.vars_dtype or {}).items()}
    levels = dict(value.vars_lod_level or {})
    return BlockConfig(list(map(_op, value.ops)), list(value.vars), dtypes, _var_types(value.vars_var_type), levels)


def _var_types(kinds: Mapping[str, Any] | None) -> dict[str, str]:
    return {name: VAR_TYPES[kind.value - 1] for name, kind in (kinds or {}).items()}
