"""Plain Paddle on the CPU: it says whether a program is valid, at which shapes, and what comes out."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache

from autoscan.oracle.values import compare_outputs, default_tolerance
from autoscan.paddle import wheel
from autoscan.paddle.builder import Model, build_desc, build_model, infer_layouts
from autoscan.paddle.domain import is_in_domain
from autoscan.paddle.models.deployed import model_of
from autoscan.paddle.models.reading import rebuilt
from autoscan.paddle.predictor import PLAIN_CPU, Predictor, make_config
from autoscan.program.config import ProgramConfig
from autoscan.program.runs import (
    LARGEST_MOVED,
    NEW,
    OWN,
    Arrays,
    Ranges,
    Run,
    ShapeRange,
    declared_runs,
    feed_ranges,
    new_feeds,
    through_half,
    widest_run,
)
from autoscan.program.saved import SavedProgram
from autoscan.program.tensor_reader import LARGEST_TENSOR

#: TensorRT reads an integer tensor of at most this many elements as a shape.
_LONGEST_SHAPE_TENSOR = 8


@dataclass(frozen=True)
class Request:
    program: ProgramConfig
    #: Also find a min and a max run, inside `ranges` where a tester declared some.
    moves: bool = False
    ranges: Ranges | None = None
    #: Run exactly these, instead of finding any.
    runs: tuple[Run, ...] | None = None
    #: Collect the ranges of intermediates too.
    observes: bool = False
    #: Round the feeds of the runs that are found through this precision.
    rounding: str | None = None
    #: Also find a run with new values at the program's own shapes.
    renews: bool = False


@dataclass
class Reference:
    #: Paddle's reason, when it refuses the program. Then nothing else is set.
    refusal: str | None = None
    #: The op that has no CPU kernel. Then there is a model but there are no outputs.
    without_kernel: str | None = None
    model: Model | None = None
    #: The same model with -1 for each dimension that moves.
    moving_model: Model | None = None
    runs: list[Run] = field(default_factory=list)
    outputs: dict[str, Arrays] = field(default_factory=dict)
    ranges: Ranges = field(default_factory=dict)
    value_ranges: Ranges = field(default_factory=dict)
    #: The real dtype of each output that Paddle infers none for. The models declare them.
    undeclared_dtypes: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    #: Why, for each end of the declared ranges that is not among the runs.
    unrun_ends: list[str] = field(default_factory=list)


def run_reference(request: Request) -> Reference:
    program = request.program
    own = Run(OWN, program.inputs)
    reference = Reference(runs=[own])
    try:
        reference.model = reference.moving_model = model_of(program)
        predictor = Predictor(make_config(PLAIN_CPU, reference.model))
        reference.outputs[OWN] = predictor.run(own.feeds)
    except Exception as error:
        reference.without_kernel = _op_without_kernel(program, str(error)) if reference.model else None
        if reference.without_kernel is None:
            return Reference(refusal=wheel.error_summary(error))
    else:
        reference.runs = _accepted_runs(request, predictor, reference)
        del predictor  # Finding the ranges may make another.
        reference.undeclared_dtypes = _undeclared_dtypes(program, reference.outputs[OWN])
    if reference.undeclared_dtypes:
        request = replace(request, program=with_declared_dtypes(program, reference.undeclared_dtypes))
        reference.model = reference.moving_model = build_model(request.program)
    _find_ranges(request, reference)
    return reference


def with_declared_dtypes(program: ProgramConfig, dtypes: Mapping[str, str]) -> ProgramConfig:
    """Paddle's Python API declares every output's dtype, and back ends rely on that where the op infers none."""
    if not dtypes:
        return program
    ops = [
        replace(op, outputs_dtype=op.outputs_dtype | {name: dtypes[name] for name in op.output_names if name in dtypes})
        for op in program.ops
    ]
    return replace(program, ops=ops)


def _undeclared_dtypes(program: ProgramConfig, outputs: Arrays) -> dict[str, str]:
    if isinstance(program, SavedProgram):
        return {}
    declared = {name for op in program.ops for name in op.outputs_dtype}
    others = {name: out.dtype.name for name, out in outputs.items() if out.dtype != "float32" and name not in declared}
    layouts = infer_layouts(program) if others else {}
    return {name: dtype for name, dtype in others.items() if name in layouts and layouts[name][1] == "float32"}


def run_plainly(programs: Sequence[ProgramConfig]) -> list[Arrays | None]:
    """Each program's outputs, or None where Paddle refuses it."""
    return [run_reference(Request(program)).outputs.get(OWN) for program in programs]


def _accepted_runs(request: Request, predictor: Predictor, reference: Reference) -> list[Run]:
    program, outputs, is_saved = request.program, reference.outputs, isinstance(request.program, SavedProgram)
    refusals: dict[str, str] = {}

    # A saved model is run at the shapes that its owner gave. Those that are made up for it must suit its ops.
    is_made_up = request.moves and request.runs is None and request.ranges is None
    copy = rebuilt(program) if isinstance(program, SavedProgram) and is_made_up else None

    def is_sound(run: Run) -> bool:
        if not is_saved:
            return is_in_domain(program.with_inputs(run.feeds))
        with suppress(Exception):  # A copy that does not build says nothing of the file.
            return copy is None or is_in_domain(copy.with_inputs(run.feeds))
        return True

    def refusal(run: Run) -> str | None:
        if request.rounding:
            run.feeds.update(through_half(run.feeds, request.rounding))
        try:
            if not is_sound(run):
                return "an op's inputs do not fit each other there"
            # A block that is skipped keeps what an earlier run made, where a fresh predictor has nothing to give.
            is_fresh = not is_saved and "conditional_block" in program.op_types
            result = (Predictor(make_config(PLAIN_CPU, reference.model)) if is_fresh else predictor).run(run.feeds)
        except Exception as error:  # A refusal is the answer to the question, not a fault.
            return f"Paddle refuses it: {wheel.error_summary(error)}"
        # An output that loses its rank or all its elements belongs to another program.
        if any(result[n].ndim != own.ndim or (own.size and not result[n].size) for n, own in outputs[OWN].items()):
            return "an output is empty there, or has another rank"
        outputs[run.label] = result
        return None

    def accepts(run: Run) -> bool:
        refusals[run.label] = refusal(run) or ""
        return not refusals[run.label]

    if request.runs is not None:
        others = [run for run in request.runs if run.label != OWN and accepts(run)]
    elif not request.moves:
        others = []
    elif request.ranges is not None:
        ends = declared_runs(program, request.ranges, LARGEST_TENSOR if is_saved else LARGEST_MOVED)
        others = [run for run in ends if accepts(run)]
        for label in (label for label in ("min", "max") if label not in outputs):
            shapes = ", ".join(f"{name} as {list(getattr(given, label))}" for name, given in request.ranges.items())
            is_empty = any(min(getattr(given, label), default=1) < 1 for given in request.ranges.values())
            why = refusals.get(label, "it is empty" if is_empty else "it is too large")
            reference.unrun_ends.append(f"The {label} end, {shapes}, was not run: {why}")
    else:
        others = [run for label in ("min", "max") if (run := widest_run(program, label, accepts))]
    if request.renews and request.runs is None:
        others += _new_run(program, predictor, outputs, accepts, reference.remarks)
    return sorted([Run(OWN, program.inputs), *others], key=lambda run: {"min": 0, OWN: 1}.get(run.label, 2))


def _new_run(
    program: ProgramConfig,
    predictor: Predictor,
    outputs: dict[str, Arrays],
    accepts: Callable[[Run], bool],
    remarks: list[str],
) -> list[Run]:
    """Where new values would change an output's shape, which a static model declares, the run has the old ones."""

    def layout(label: str) -> list[tuple[int, ...]]:
        return [array.shape for array in outputs[label].values()]

    run, own = Run(NEW, new_feeds(program)), outputs[OWN]
    if not accepts(run) or layout(NEW) != layout(OWN):
        run, outputs[NEW] = Run(NEW, dict(program.inputs)), own
    with suppress(Exception):
        if compare_outputs(own, predictor.run(program.inputs), default_tolerance("fp32", own)) is None:
            return [run]
    remarks.append("plain Paddle does not repeat its own answer, so static shapes ran only once")
    del outputs[NEW]
    return []


def _find_ranges(request: Request, reference: Reference) -> None:
    program = request.program
    reference.ranges = feed_ranges(program, reference.runs)
    if request.observes:
        seen, read = _observe(program, reference), {name for op in program.ops for name in op.input_names}
        for name, own in seen[OWN].items():
            arrays = [tensors[name] for tensors in seen.values() if name in tensors]
            reference.ranges[name] = ShapeRange.around(own.shape, (array.shape for array in arrays))
            if own.dtype.kind == "i" and own.ndim <= 1 and 0 < own.size <= _LONGEST_SHAPE_TENSOR and name in read:
                values = [array.ravel().tolist() for array in arrays]
                reference.value_ranges[name] = ShapeRange.around(own.ravel().tolist(), values)
    for name, declared in (request.ranges or {}).items():
        found = reference.ranges.get(name, declared)
        if len(declared.opt) == len(found.opt):
            reference.ranges[name] = ShapeRange.around(declared.opt, (*declared, *found))
    moving = {
        name: [low if low == high else -1 for low, high in zip(shapes.min, shapes.max)]
        for name, shapes in reference.ranges.items()
        if name in program.inputs and shapes.min != shapes.max
    }
    if moving and reference.model is not None and not isinstance(program, SavedProgram):
        try:
            desc = build_desc(program, moving)
        except Exception:  # Some ops cannot infer their shape from a -1, and then keep concrete sizes.
            return
        reference.moving_model = Model(desc.serialize_to_string(), reference.model.params)


def _observe(program: ProgramConfig, reference: Reference) -> dict[str, Arrays]:
    """In each run, every tensor that an engine could have as an input."""
    seen = {
        run.label: {name: tensor.data for name, tensor in run.feeds.items()} | reference.outputs.get(run.label, {})
        for run in reference.runs
    }
    read = {name for op in program.ops for name in op.input_names}
    inner = [n for op in program.ops for n in op.output_names if n in read and n not in op.outputs_var_type]
    if inner and reference.outputs:
        fetching = replace(program, outputs=list(dict.fromkeys(inner)))
        if isinstance(fetching, SavedProgram):
            fetching.first_ops = len(program.ops)
        try:
            for label, tensors in Predictor(make_config(PLAIN_CPU, model_of(fetching))).run_all(reference.runs):
                seen[label] |= tensors
        except Exception:  # One of them cannot be fetched. An engine that needs its range will say so.
            pass
    return seen


def _op_without_kernel(program: ProgramConfig, message: str) -> str | None:
    """The op that failed only because it is for GPUs, and not because its dtype is wrong everywhere."""
    lacks = re.search(r"no kernels which are registered|is not registered|Selected wrong|not have kernel", message)
    failed = re.search(r"\[operator < (\S+) > error\]", message)
    if in_new_ir := re.search(r"op \[pd_op\.(\w+)\] kernel output args \(0\)", message):
        lacks = failed = in_new_ir
    if not (lacks and failed):
        return None
    has_half = any(tensor.dtype == "float16" for tensor in program.tensors.values())
    return failed[1] if has_half or failed[1] not in _ops_with_cpu_kernels() else None


@cache
def _ops_with_cpu_kernels() -> set[str]:
    kernels = wheel.core()._get_all_register_op_kernels()
    return {op for op, keys in kernels.items() if any("cpu" in key.lower() for key in keys)}
