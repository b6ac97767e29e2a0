"""Paddle's own TensorRT passes, teller and fuser, run with no GPU and no TensorRT.

A predictor cannot be created without a GPU, so the passes are applied one by one. The subgraph pass
runs in calibration mode, where it returns just before it would create an engine.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from itertools import takewhile
from typing import Any, NamedTuple

from autoscan.oracle.nodes import Partition
from autoscan.oracle.status import Status
from autoscan.paddle import wheel
from autoscan.paddle.models.reading import with_weights
from autoscan.paddle.pass_facts import place_after
from autoscan.paddle.pass_log import is_on, verbose_log
from autoscan.paddle.predictor import block_ops, pass_list, require_passes
from autoscan.targets.base import Declined, Job
from autoscan.targets.tensorrt.causes import causes
from autoscan.targets.tensorrt.native.pass_attrs import Long, set_attrs
from autoscan.targets.tensorrt.trt_setup import ENGINE_OP, engine_inputs, partition_of, shape_maps, trt_setup
from autoscan.workers.inside import printed

SUBGRAPH_PASS = "tensorrt_subgraph_pass"
#: The GLOG_vmodule that makes op_teller and the subgraph pass log their reasons. Paddle frees this string twice
#: when a process exits, which is harmless only up to the 15 characters that a std::string keeps off the heap.
TELLER_LOG = "*ller=3,te*ss=3"
_PHI_FLOAT32 = 10
_NEVER = 1 << 30
#: The passes that leave every op in its place, with the attribute that each turns on.
_ONLY_SETS = {"adaptive_pool2d_convert_global_pass": "global_pooling", "add_support_int8_pass": "support_int8"}
_TAG = "autoscan_probe"
_TELLER_LINE = re.compile(r"op_teller\.cc:\d+\] (.*)|subgraph_pass\.cc:\d+\] (\S+) op is not in TensorRT")
_TELLER_NOISE = re.compile(r"meta info|DynamicMetaFn|KernelSignature|CompatiblePhiKernel")


@dataclass
class Plan:
    partition: Partition
    #: The op types after the pass that the options name, or else at the end.
    ops: list[str] | None
    engine_inputs: list[str]
    #: Each pass before the subgraph pass, and whether it changed the ops.
    passes: dict[str, bool]


def plan(job: Job, has_gpu: bool = False) -> Plan:
    if any("varseqlen" in call for call in job.options.config_calls):
        raise Declined(Status.UNDECIDED, "the plan does not know the passes of enable_tensorrt_varseqlen")
    for call in job.options.config_calls:
        if re.search("enable_tensorrt_engine|set_trt_dynamic_shape_info|explicit_quantization|switch_ir_optim", call):
            raise Declined(Status.UNDECIDED, f"the plan cannot follow {call}; see --min-subgraph-size and --range")
    passes = _pass_list(job)
    early = list(takewhile(lambda name: name != SUBGRAPH_PASS, passes))
    watched = place_after(job.options.ops_after, passes) if job.lists_ops and job.options.ops_after else None
    if watched is not None and watched > len(early) + 1 and not has_gpu:
        raise Declined(
            Status.UNDECIDED, f"{job.options.ops_after} runs among the GPU's fusions, after the subgraph pass"
        )
    with _loaded(job) as (desc, graph):
        changed: dict[str, bool] = {}
        _apply_passes(early[:watched], graph, job, changed)
        ops = _op_types(graph) if watched is not None and watched <= len(early) else None
        _apply_passes(early[watched:] if watched else [], graph, job, changed)
        partition, inputs = _partitioned(graph, desc, job, SUBGRAPH_PASS in passes)
        if job.lists_ops and ops is None:
            # The later passes touch only the ops that were left to Paddle, and have never changed a count.
            _apply_passes(passes[len(early) + 1 : watched or 0], graph, job, {})
            ops = _op_types(graph)
        return Plan(partition, ops, inputs, changed)


def ops_after_early_pass(job: Job) -> list[str] | None:
    """The op list after `options.ops_after`, which a predictor does not show."""
    return plan(job, has_gpu=True).ops


def _partitioned(graph: Any, desc: Any, job: Job, makes_engines: bool) -> tuple[Partition, list[str]]:
    """Apply the subgraph pass. Returns what it did, and the tensors that its engines are fed."""
    given, marked = [node.op().type() for node in _op_nodes(graph)], set()
    if makes_engines:
        if job.variant.precision == "int8" and not job.options.calibrate:
            marked = _mark_refused_for_int8(graph, desc, job)
        _subgraph_pass(job, desc, job.options.min_subgraph_size, as_calibration=True).apply(graph)
    left = [node for node in _op_nodes(graph) if node.op().type() not in ("feed", "fetch", ENGINE_OP)]
    if makes_engines:
        _require_registered([node.op().type() for node in left])
    for node in (node for node in left if node.id() in marked):
        node.op().remove_attr("skip_quant")
    logged = _teller_reasons(left, graph, desc, job) if makes_engines else {}
    reasons = {node.id(): _why_left(node, logged, job) for node in left}
    silent = [node for node in left if reasons[node.id()] is None]
    found = causes(silent, job, lambda other: _accepted(graph, desc, other)) if makes_engines else {}
    refusals = [(node.op().type(), reasons[node.id()] or found.get(node.id(), "no engines are made")) for node in left]
    made = frozenset(output.name() for node in left for output in node.outputs)
    final = [node.op() for node in _op_nodes(graph)]
    inputs = [name for op in final if op.type() == ENGINE_OP for name in engine_inputs(op)]
    return replace(partition_of(final, desc), refusals=refusals, given=given, left_outputs=made), inputs


def _require_registered(op_types: list[str]) -> None:
    """Some passes make ops that only a converter knows. A predictor raises if one is left outside the engines."""
    for op_type in op_types:
        if op_type not in wheel.op_protos():
            raise RuntimeError(f"a pass made an op that Paddle cannot run: Operator ({op_type}) is not registered")


@contextmanager
def _loaded(job: Job) -> Iterator[tuple[Any, Any]]:
    """The model as a graph, with the scope of its weights kept alive beside it."""
    core = wheel.core()
    desc, scope = core.ProgramDesc(job.model.program), core.Scope()
    try:
        for name, weight in with_weights(job.program).weights.items():
            scope.var(name).get_tensor().set(weight.data, core.CPUPlace())
        graph = core.Graph(desc)
        graph.set_not_owned("__param_scope__", scope)
        yield desc, graph
    finally:
        scope._remove_from_pool()


def _pass_list(job: Job) -> list[str]:
    passes = pass_list(trt_setup(job))
    require_passes(job.options, lambda: passes)
    return passes


def _apply_passes(names: list[str], graph: Any, job: Job, changed: dict[str, bool]) -> None:
    before = _Snapshot.of(graph)
    for name in names:
        settings = before.settings_of(name)
        _pass_for(name, job, before).apply(graph)
        after = _Snapshot.of(graph)
        differs = after.ops != before.ops or after.settings_of(name) != settings
        changed[name], before = changed.get(name, False) or differs, after


class _Snapshot(NamedTuple):
    #: Each op's type, by its node's number.
    ops: dict[int, str]
    #: Not to be read after the next pass, which may free them. While they live, no snapshot need make them again.
    wrappers: Any

    @classmethod
    def of(cls, graph: Any) -> _Snapshot:
        nodes = graph.nodes()
        ops = {node.id(): op for node in nodes if node.is_op() and (op := node.op())}
        return cls({number: op.type() for number, op in ops.items()}, (nodes, ops))

    def settings_of(self, pass_name: str) -> set[int]:
        """The ops on which the attribute is on that this pass sets."""
        attr = _ONLY_SETS.get(pass_name)
        return {number for number, op in self.wrappers[1].items() if is_on(op, attr)} if attr else set()


def _op_nodes(graph: Any) -> list[Any]:
    return sorted((node for node in graph.nodes() if node.is_op() and node.op()), key=lambda node: node.id())


def _op_types(graph: Any) -> list[str]:
    """In the order in which a predictor would run them."""
    desc, to_program = wheel.core().ProgramDesc(), wheel.core().get_pass("graph_to_program_pass")
    to_program.set_not_owned("program", desc)
    to_program.apply(graph.clone())
    return [op.type() for op in block_ops(desc.block(0)) if op.type() not in ("feed", "fetch")]


def _common_attrs(dynamic: bool, int8: bool) -> dict[str, Any]:
    switches = [
        "use_varseqlen",
        "with_interleaved",
        "enable_gpu_mixed",
        "use_cutlass",
        "enable_low_precision_io",
    ]
    return dict.fromkeys(switches, False) | {
        "with_dynamic_shape": dynamic,
        "enable_int8": int8,
        "disable_logs": True,
        "tensorrt_transformer_posid": "",
        "tensorrt_transformer_maskid": "",
        "model_precision": _PHI_FLOAT32,
        "gpu_device_id": 0,
    }


@cache
def _plain_pass(name: str, dynamic: bool, int8: bool) -> Any:
    ir_pass = wheel.core().get_pass(name)
    set_attrs(ir_pass, _common_attrs(dynamic, int8))
    return ir_pass


def _pass_for(name: str, job: Job, graph: _Snapshot) -> Any:
    settings = (name, job.variant.dynamic_shape, job.variant.precision == "int8")
    # The one pass that reads the ranges, which it does for each layer_norm that it finds.
    if name != "split_layernorm_to_math_ops_pass" or "layer_norm" not in graph.ops.values():
        return _plain_pass(*settings)
    ir_pass, ends = _plain_pass.__wrapped__(*settings), shape_maps(job.ranges)
    set_attrs(ir_pass, {f"{key}_input_shape": ends[key[:3]] for key in ("min", "max", "optim")})
    return ir_pass


def _subgraph_pass(job: Job, desc: Any, min_subgraph_size: int, as_calibration: bool = False) -> Any:
    options, int8 = job.options, job.variant.precision == "int8"
    off = [
        "use_cuda_graph",
        "mark_output",
        "trt_allow_build_at_runtime",
        "trt_tuned_dynamic_shape",
        "trt_use_dla",
        "use_inspector",
        "inspector_serialize",
        "disable_trt_plugin_fp16",
        "context_memory_sharing",
        "use_static_engine",
    ]
    maps = [f"{end}_{kind}" for end in ("min", "max", "optim") for kind in ("input_shape", "shape_tensor")]
    attrs = _common_attrs(job.variant.dynamic_shape, int8 or as_calibration) | {
        **dict.fromkeys(off, False),
        **{name: {} for name in maps},
        **{name: {"none"} for name in ("mixed_black_list", "mixed_white_list", "trt_ops_run_float")},
        "program": desc,
        "use_calib_mode": as_calibration or options.calibrate,
        "use_explicit_quantization": options.explicit_quantization,
        "min_subgraph_size": min_subgraph_size,
        "trt_disabled_ops": ["feed", "fetch", *options.disabled_ops],
        "max_batch_size": 1,
        "workspace_size": Long(options.workspace_size),
        "trt_precision_mode": _PHI_FLOAT32,
        "output_tensor_names": [],
        "trt_shape_range_info_path": "",
        "model_opt_cache_dir": ".",
        "predictor_id": 0,
        "trt_dla_core": 0,
        "optimization_level": 3,
    }
    ir_pass = wheel.core().get_pass(SUBGRAPH_PASS)
    set_attrs(ir_pass, attrs)
    return ir_pass


def _mark_refused_for_int8(graph: Any, desc: Any, job: Job) -> set[int]:
    """INT8 without calibration has a list of its own, which the real run's calibration mode would not use."""
    accepted = _accepted(graph, desc, job)
    refused = [node for node in _op_nodes(graph) if node.id() not in accepted and not node.op().has_attr("skip_quant")]
    for node in refused:
        node.op()._set_bool_attr("skip_quant", True)
    return {node.id() for node in refused}


def _accepted(graph: Any, desc: Any, job: Job) -> set[int]:
    """The numbers of the nodes that the teller takes. It is asked on a copy, where no subgraph is large enough."""
    nodes = _op_nodes(graph)
    for node in nodes:
        node.op()._set_int32_attr(_TAG, node.id())
    clone = graph.clone()
    _subgraph_pass(job, desc, _NEVER).apply(clone)
    for node in nodes:
        node.op().remove_attr(_TAG)
    return {node.op().attr(_TAG) for node in _op_nodes(clone) if node.op().has_attr("converter_type")}


def _teller_reasons(left: list[Any], graph: Any, desc: Any, job: Job) -> dict[str, list[str]]:
    """What the teller logs as it refuses each op type. It also talks of ops that it takes, so it sees none."""
    taken = [node.op() for node in left if node.op().has_attr("converter_type")]
    if len(taken) == len(left):
        return {}
    reasons: dict[str, list[str]] = {}
    start, said = len(printed()), ""
    for op in taken:
        op._set_bool_attr("skip_quant", True)
    with verbose_log():
        _accepted(graph, desc, job)
    for op in taken:
        op.remove_attr("skip_quant")
    for line, refused in _TELLER_LINE.findall(printed(start)):
        if refused:
            reasons.setdefault(refused, []).append(said)
            said = ""
        elif not _TELLER_NOISE.search(line):
            said = line.strip()
    return reasons


def _why_left(node: Any, logged: dict[str, list[str]], job: Job) -> str | None:
    """The teller's reason, or one that is plain to see."""
    op = node.op()
    if op.type() in job.options.disabled_ops:
        return "disabled by the configuration"
    if op.has_attr("converter_type"):
        return f"its engine would have too few ops for a minimum subgraph size of {job.options.min_subgraph_size}"
    if op.has_attr("sub_block"):
        return "control flow stays in Paddle, with the ops in its block"
    fed = [source.var() for source in node.inputs if source.var() and not source.var().persistable()]
    tensor = wheel.var_type("tensor")
    if not job.variant.dynamic_shape and any(var.type() == tensor and len(var.shape()) < 2 for var in fed):
        return "static shapes need inputs of rank 2 or more"
    return " / ".join(sorted(set(filter(None, logged.get(op.type(), ()))))) or None
