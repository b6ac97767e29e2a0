"""The conditions of the faults that need a GPU: what they excuse and what they leave a finding. This needs no GPU."""

from contextlib import suppress
from dataclasses import replace

import pytest
from support.drawing import drawn

from autoscan import OpConfig, ProgramConfig, TensorConfig, Variant, catalogue
from autoscan.faults.rule import FailedCheck
from autoscan.oracle.failure import Failure
from autoscan.paddle.builder import infer_layouts
from autoscan.program.case_reader import load_case
from autoscan.program.sites import UnknownLayout
from autoscan.workers.worker import CallFailed, WorkerLost

pytestmark = pytest.mark.paddle2

FAULTS = {fault.name: fault for fault in catalogue.known_faults() if fault.targets == ("tensorrt",)}
STATIC, DYNAMIC = Variant(), Variant(dynamic_shape=True)


class NeedsTheFailure(Exception):
    pass


class UnseenFailure:
    """Only a GPU can say what the engine printed or returned."""

    def __getattr__(self, name):
        raise NeedsTheFailure


@pytest.fixture
def scene_of(shared_session):
    def check(program, variant, failure):
        return FailedCheck(program, variant, "tensorrt", failure, shared_session.pool.call(infer_layouts, program))

    return check


@pytest.fixture
def excuses(scene_of):
    """The faults that would explain a failure of this kind, which printed nothing."""

    def names(program, variant, kind="value"):
        check = scene_of(program, variant, Failure(kind, ""))
        return {name for name, fault in FAULTS.items() if kind in fault.kinds and fault.condition(check)}

    return names


def op(op_type, out, attrs=None, **inputs):
    return OpConfig(op_type, {slot: [name] for slot, name in inputs.items()}, {"Out": [out]}, attrs or {})


def test_each_condition_holds_for_its_case_or_gets_as_far_as_the_failure(scene_of):
    held, missed = [], []
    for name, fault in FAULTS.items():
        case = load_case(fault.case)
        assert case.about.get("kind") in (None, *fault.kinds), name
        programs = [case.program.with_inputs(run.feeds) for run in case.check.runs or ()] or [case.program]
        failed_checks = (scene_of(program, case.check.variant, UnseenFailure()) for program in programs)
        with suppress(NeedsTheFailure):
            (held if any(map(fault.condition, failed_checks)) else missed).append(name)
    assert not missed and len(held) > 0.8 * len(FAULTS)


def test_no_condition_raises_on_graphs_and_most_wrong_values_stay_findings(shared_session, scene_of):
    tester, failed_checks = catalogue.testers()["graphs"].with_versions(shared_session.machine.versions), []
    for program in drawn(tester.sample_program_config, 150):
        with suppress(WorkerLost, CallFailed):  # Plain Paddle has faults of its own.
            failed_checks += [scene_of(program, variant, Failure("value", "")) for variant in (STATIC, DYNAMIC)]
    excused = set()
    for number, check in enumerate(failed_checks):
        for fault in FAULTS.values():
            with suppress(UnknownLayout):
                if fault.condition(check) and "value" in fault.kinds:
                    excused.add(number)
    assert len(failed_checks) > 280 and 0 < len(excused) < len(failed_checks) / 3


@pytest.mark.parametrize(("source", "is_known"), [("w", True), ("x", False)])
def test_what_is_computed_from_weights_alone_counts_as_a_weight(excuses, source, is_known):
    ops = [op("abs", "a", X=source), op("relu", "b", X="a"), op("elementwise_add", "out", {"axis": -1}, X="x", Y="b")]
    program = ProgramConfig(ops, {"w": TensorConfig((2, 3))}, {"x": TensorConfig((2, 3))}, ["out"])
    assert excuses(program, STATIC) == ({"trt_static_weight_spans_batch"} if is_known else set())
    assert not excuses(program, DYNAMIC)


@pytest.mark.parametrize(
    ("shape", "attrs", "has_reader", "is_known"),
    [
        ((2, 3), {"flatten": True}, True, True),
        ((), {}, True, True),
        ((2, 3), {"flatten": True}, False, False),
        ((2, 3), {"reverse": True}, True, False),
        ((6,), {"flatten": True}, True, False),
    ],
)
def test_a_crash_is_excused_only_behind_a_wrong_shape(excuses, shape, attrs, has_reader, is_known):
    ops = [op("cumsum", "a", {"axis": 0, **attrs}, X="x"), *[op("relu", "b", X="a")] * has_reader]
    program = ProgramConfig(ops, {}, {"x": TensorConfig(shape)}, ops[-1].output_names)
    assert ("trt_misshapen_tensor_breaks_its_reader" in excuses(program, DYNAMIC, "crash")) == is_known


@pytest.mark.parametrize(
    ("name", "attrs", "variant"),
    [
        ("trt_resize_copies_axis_of_same_size", {"scale": [2.0, 2.0]}, None),
        ("trt_resize_copies_axis_of_same_size", {"align_corners": True}, None),
        ("trt_skip_layernorm_drops_epsilon", {"epsilon": 0.0}, None),
        ("trt_skip_layernorm_drops_epsilon", {}, STATIC),
        ("trt_packed_attention_mixes_up_parts", {}, STATIC),
        ("trt_misplaces_bools_of_moving_shape", {}, STATIC),
    ],
)
def test_a_near_miss_stays_a_finding(excuses, name, attrs, variant):
    case = load_case(FAULTS[name].case)
    assert name in excuses(case.program, case.check.variant)
    last = case.program.ops[-1]
    changed = replace(case.program, ops=[*case.program.ops[:-1], replace(last, attrs=last.attrs | attrs)])
    assert name not in excuses(changed, variant or case.check.variant)


@pytest.mark.parametrize(
    ("log", "first_op", "is_known"),
    [
        ("munmap_chunk(): invalid pointer\n", "transpose2", True),
        ("malloc_consolidate(): invalid chunk size\n", "transpose2", True),
        ("Could not find any implementation for node\n", "transpose2", False),
        ("munmap_chunk(): invalid pointer\n", "relu", False),
    ],
)
def test_flip_is_excused_only_for_a_damaged_heap_behind_its_two_ops(scene_of, log, first_op, is_known):
    fault = FAULTS["trt_flip_damages_heap"]
    program = load_case(fault.case).program
    first, *rest = program.ops
    first = first if first.type == first_op else replace(first, type=first_op, attrs={})
    check = scene_of(replace(program, ops=[first, *rest]), DYNAMIC, Failure("crash", "", log=log))
    assert fault.condition(check) == is_known
