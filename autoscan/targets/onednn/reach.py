"""Whether oneDNN took a part in a program, and whether it should have."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from autoscan.program.sites import Site
from autoscan.targets.base import Job, Outcome, Reach
from autoscan.workers.inside import printed

#: A primitive with its implementation, after "onednn_verbose,v1,primitive,exec". Older versions leave out the middle.
_EXECUTED = re.compile(r"_verbose,(?:\w+,){0,2}exec,\w+,(\w+,[^,]*)")
PLACEMENT_PASSES = ("mkldnn_placement_pass", "onednn_placement_pass")
#: The ops that execute a primitive on every float32 input, under either IR.
_ALWAYS = {
    "abs", "batch_norm", "clip", "conv2d", "conv2d_transpose", "conv3d", "depthwise_conv2d", "elementwise_add",
    "elementwise_mul", "elementwise_sub", "elu", "exp", "gelu", "hard_swish", "leaky_relu", "mish", "mul", "prelu",
    "relu", "relu6", "round", "sigmoid", "softmax", "softplus", "sqrt", "stack", "sum", "swish", "tanh",
}  # fmt: skip
#: The ops that do so in some forms.
_WHERE: dict[str, Callable[[Site], Any]] = {
    "concat": lambda op: not op.has("AxisTensor"),
    "layer_norm": lambda op: op.attr("begin_norm_axis", 1) == op.rank() - 1,
    "pool2d": lambda op: not op.attr("adaptive"),
    "scale": lambda op: op.attr("scale", 1) != 1,
}
#: The other ops that have a kernel, under one IR or both.
_SOMETIMES = {
    "elementwise_div", "expand_v2", "flatten2", "flatten_contiguous_range", "matmul", "matmul_v2", "nearest_interp_v2",
    "pad", "reduce_max", "reduce_mean", "reduce_min", "reduce_sum", "shuffle_channel", "slice", "split", "squeeze2",
    "transpose", "transpose2",
}  # fmt: skip


def with_kernels(outcome: Outcome, precision: str) -> Outcome:
    """An op can be marked for oneDNN and still get a plain kernel, so only an executed primitive counts."""
    log = printed()
    kernels = frozenset(_EXECUTED.findall(log))
    notes = outcome.notes + _notes_on_precision(precision, log)
    return replace(outcome, reached=bool(kernels), kernels=kernels, notes=notes)


def _notes_on_precision(precision: str, log: str) -> list[str]:
    """Paddle leaves an op in FP32 where it has no scale or no kernel for it, and the check then shows little."""
    dtypes = {"bf16": "bf16", "int8": "[su]8"}.get(precision)
    has_run = dtypes is None or re.search(rf"_verbose,[\w,]*exec,cpu,(?!reorder).*src\w*[_:]{dtypes}", log)
    return [] if has_run else [f"no kernel computed in {precision}"]


def reach_of(job: Job) -> Reach:
    program, options = job.program, job.options
    dtypes = {tensor.dtype.name for tensor in program.tensors.values() if tensor.dtype.kind == "f"}
    has_kernel = dtypes == {"float32"} and {*_ALWAYS, *_WHERE, *_SOMETIMES}.intersection(program.op_types)
    if not has_kernel or set(PLACEMENT_PASSES).intersection(options.deleted_passes):
        return Reach.NO
    # Among other ops it may be folded or fused away, and a configuration may keep it from oneDNN.
    op, *others = program.ops
    first = next((program.inputs.get(name) for name in op.input_names), None)
    is_plain = not (others or options.changed()) and first is not None and first.dtype == "float32" and first.size
    is_taken = is_plain and (op.type in _ALWAYS or (op.type in _WHERE and _WHERE[op.type](Site(program, op))))
    return Reach.SURELY if is_taken else Reach.PERHAPS
