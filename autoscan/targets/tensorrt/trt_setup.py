"""The Config of a Paddle-TensorRT predictor, shared by the target that runs it and the one that plans it."""

from __future__ import annotations

import json
from itertools import takewhile
from pathlib import Path
from typing import Any

from autoscan.oracle.nodes import Partition
from autoscan.paddle import wheel
from autoscan.paddle.builder import infer_layouts
from autoscan.paddle.predictor import Setup, block_ops, pass_list
from autoscan.program.runs import Ranges, ShapeRange
from autoscan.program.saved import SavedProgram
from autoscan.program.variant import Variant
from autoscan.targets.base import Job

VARIANTS = tuple(Variant(dynamic, precision) for dynamic in (False, True) for precision in ("fp32", "fp16"))
ENGINE_OP = "tensorrt_engine"
NO_RANGE = "an engine input would have no shape range, since the reference never computes it"
_POOL_MIB = 64
PLAIN_GPU = Setup([("enable_use_gpu", _POOL_MIB, 0), ("switch_ir_optim", False)])


def trt_setup(job: Job, max_batch_size: int = 1, folder: Path | None = None) -> Setup:
    """With a folder, engines are serialised into it and shape tensors get their range file there."""
    options, precision = job.options, job.variant.precision
    modes = wheel.core().AnalysisConfig.Precision
    calls: list[tuple[Any, ...]] = [
        # Without this first, TensorRT stays off and nothing says so.
        ("enable_use_gpu", _POOL_MIB, 0),
        (
            "enable_tensorrt_engine",
            options.workspace_size,
            options.max_batch_size or max_batch_size,
            options.min_subgraph_size,
            {"fp32": modes.Float32, "fp16": modes.Half, "int8": modes.Int8}[precision],
            folder is not None,
            options.calibrate and precision == "int8",
        ),
    ]
    if options.explicit_quantization:
        calls.append(("enable_tensorrt_explicit_quantization",))
    if options.disabled_ops:
        calls.append(("exp_disable_tensorrt_ops", list(options.disabled_ops)))
    if job.variant.dynamic_shape:
        ends = shape_maps(job.ranges)
        calls.append(("set_trt_dynamic_shape_info", ends["min"], ends["max"], ends["opt"], not options.plugin_fp16))
        if job.value_ranges and folder is not None:
            path = folder / "shape_ranges.pbtxt"
            path.write_text(range_file(job.ranges, job.value_ranges), "utf-8")
            calls.append(("enable_tuned_tensorrt_dynamic_shape", str(path), False))
    return Setup(calls, options)


def batch_sizes(job: Job) -> dict[str, int]:
    """The first size of each tensor. A deployment of a saved model knows only those of its feeds."""
    if isinstance(job.program, SavedProgram):
        return {name: int(tensor.shape[0]) for name, tensor in job.program.inputs.items() if tensor.shape}
    return {name: shape[0] for name, (shape, _) in infer_layouts(job.program).items() if shape}


def passes_before_engines(job: Job) -> list[str]:
    return list(takewhile(lambda name: name != "tensorrt_subgraph_pass", pass_list(trt_setup(job))))


def shape_maps(ranges: Ranges) -> dict[str, dict[str, list[int]]]:
    """A map of shapes for each end. A 0-D tensor takes [1], and an empty map would mean static shapes."""
    ranges = ranges or {"autoscan_no_feed": ShapeRange((), (), ())}
    return {end: {name: list(getattr(r, end)) or [1] for name, r in ranges.items()} for end in ShapeRange._fields}


def range_file(ranges: Ranges, value_ranges: Ranges) -> str:
    """Paddle's ShapeRangeInfos as text, the only way to give TensorRT a shape tensor's values."""
    shapes, entries = shape_maps(ranges), []
    for name, values in value_ranges.items():
        fields = [f"{end}_shape: {size}" for end in ShapeRange._fields for size in shapes[end][name]]
        fields += [f"{end}_value: {value}" for end in ShapeRange._fields for value in getattr(values, end)]
        entries.append(f"shape_range_info {{ name: {json.dumps(name, ensure_ascii=False)} {' '.join(fields)} }}\n")
    return "".join(entries)


def engine_inputs(engine: Any) -> list[str]:
    """The tensors that an engine is fed at run time."""
    return [name for name in engine.input("Xs") if name not in engine.attr("parameters")]


def engines_of(desc: Any) -> list[Any]:
    return [op for op in block_ops(desc.block(0)) if op.type() == ENGINE_OP]


def partition_of(ops: list[Any], desc: Any) -> Partition:
    """`desc` is the program that holds the engines' sub-blocks."""
    blocks = [desc.block(op._block_attr_id("sub_block")) for op in ops if op.type() == ENGINE_OP]
    engines = [[inner.type() for inner in block_ops(block)] for block in blocks]
    return Partition(engines, [op.type() for op in ops if op.type() != ENGINE_OP])
