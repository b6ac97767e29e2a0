"""Why the teller refuses an op in silence, told by asking it again with one thing changed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from autoscan.paddle import wheel
from autoscan.program.tensor import DTYPE_NAMES
from autoscan.targets.base import Job

_NO_CONVERTER = "Paddle has no TensorRT converter for it"
_ONLY_MAPPED = "TensorRT takes it as a matrix_multiply, which a pass makes of it only under dynamic shapes"
_OTHERWISE = "TensorRT has a converter for it, but not for these attributes or inputs"


def causes(nodes: Sequence[Any], job: Job, accepted: Callable[[Job], set[int]]) -> dict[int, str]:
    """By the number of each node. `accepted` asks the teller."""
    found = {node.id(): _NO_CONVERTER for node in nodes if not _has_converter(node.op().type())}
    if not job.variant.dynamic_shape:
        found |= {node.id(): _ONLY_MAPPED for node in nodes if node.op().type() in ("mul", "matmul", "matmul_v2")}
    inputs = {node.id(): _variables(node.op().input_arg_names(), node) for node in nodes}
    touched = [var for node in nodes for var in inputs[node.id()] + _variables(node.op().output_arg_names(), node)]

    def ask(other: Job, cause: Callable[[list[Any]], str], field: str = "", value: Any = None) -> None:
        if waiting := [number for number in inputs if number not in found]:
            with _changed(touched if field else [], field, value):
                taken = accepted(other)
            found.update({number: cause(inputs[number]) for number in waiting if number in taken})

    dynamic = replace(job, variant=replace(job.variant, dynamic_shape=True))
    if not job.variant.dynamic_shape:
        ask(dynamic, lambda _: "TensorRT takes it only under dynamic shapes")
    if job.variant.precision == "int8":
        ask(replace(job, variant=replace(job.variant, precision="fp32")), lambda _: "TensorRT does not take it in INT8")
    for other, also in ((job, ""), (dynamic, ", nor under static shapes"))[: 2 - job.variant.dynamic_shape]:
        for dtype in ("float32", "int32"):
            ask(other, partial(_of_dtypes, also), "dtype", wheel.dtype_code(dtype))
        for rank in (4, 3, 2):
            ask(other, partial(_of_ranks, also), "shape", [2] * rank)
    return dict.fromkeys(inputs, _OTHERWISE) | found


def _has_converter(op_type: str) -> bool:
    """Each converter, and each op that the generic plugin can run, leaves a symbol in the wheel."""
    # Some ops go to a converter of a like name, such as transpose2 and depthwise_conv2d.
    plain = op_type.removeprefix("depthwise_").removesuffix("_v2").removesuffix("2")
    names = {op_type, plain, f"{op_type}_tensor", f"{op_type}_weight"}
    converters = [f"TouchConverterRegister_{name}" for name in names]
    plugin = f"TouchDynamicMetaFnRegistrar_{op_type}"
    symbols = [
        *(f"_Z{len(name)}{name}v" for name in converters),
        f"_ZN6paddle9inference8tensorrt{len(plugin)}{plugin}Ev",
    ]
    return any(hasattr(wheel.library(), symbol) for symbol in symbols)


def _variables(names: Sequence[str], node: Any) -> list[Any]:
    """Those that the teller reads: the graph has its own copy of the program."""
    found = (node.op().block().find_var(name.encode()) for name in names)
    return [var for var in found if var is not None and var.type() == wheel.var_type("tensor")]


@contextmanager
def _changed(variables: Sequence[Any], field: str, value: Any) -> Iterator[None]:
    before = [(var, getattr(var, field)()) for var in variables]
    for var in variables:
        getattr(var, f"set_{field}")(value)
    try:
        yield
    finally:
        for var, own in before:
            getattr(var, f"set_{field}")(own)


def _of_dtypes(also: str, inputs: list[Any]) -> str:
    dtypes = sorted({DTYPE_NAMES.get(int(var.dtype()), "another dtype") for var in inputs})
    return f"TensorRT does not take it with these dtypes (inputs of {' and '.join(dtypes)}){also}"


def _of_ranks(also: str, inputs: list[Any]) -> str:
    shapes = " and ".join(f"rank {len(var.shape())}, {list(var.shape())}," for var in inputs)
    return f"TensorRT does not take it with inputs of {shapes.removesuffix(',')}{also}"
