"""Declaring each tensor's real dtype, as a model that was saved from Python does.

Some ops infer no dtype, and their outputs stay declared as float32. Paddle never looks, but an exporter does.
"""

from __future__ import annotations

from dataclasses import replace

from autoscan.paddle import wheel
from autoscan.paddle.builder import Model, build_model
from autoscan.paddle.predictor import PLAIN_CPU, Predictor, make_config
from autoscan.program.config import ProgramConfig


def with_true_dtypes(model: Model, program: ProgramConfig) -> Model:
    desc = wheel.core().ProgramDesc(model.program)
    variables = {var.name(): var for var in desc.block(0).all_vars() if var.type() == wheel.var_type("tensor")}
    floats = {name for name, var in variables.items() if var.dtype() == wheel.dtype_code("float32")}
    used = {*program.outputs, *(name for op in program.ops for name in op.input_names)}
    made = [name for op in program.ops for name in op.output_names if name in used & floats]
    if not made:
        return model
    try:
        fetching = build_model(replace(program, outputs=list(dict.fromkeys(made))))
        arrays = Predictor(make_config(PLAIN_CPU, fetching)).run(program.inputs)
    except Exception:  # One of them cannot be fetched, so all stay as they were declared.
        return model
    for name, array in arrays.items():
        variables[name].set_dtype(wheel.dtype_code(array.dtype))
    return replace(model, program=desc.serialize_to_string())
