"""Paddle's TensorRT passes and its real Config, without a GPU."""

import pytest
from support.in_worker import trt_config_facts

from autoscan import OpConfig, OpTester, ProgramConfig, TensorConfig, Variant, catalogue
from autoscan import strategies as gen
from autoscan.engine.sources.cases import case_trial
from autoscan.oracle.failure import Failure
from autoscan.paddle.reference import Request, run_reference
from autoscan.program.case import Case
from autoscan.program.case_reader import load_case
from autoscan.program.check import Check
from autoscan.program.runs import ShapeRange
from autoscan.program.variant import Options
from autoscan.report.conclusion import conclusion_of
from autoscan.targets import Job
from autoscan.targets.registry import load_target
from autoscan.targets.tensorrt.engine import NO_KERNELS, has_paddle_plugin
from autoscan.targets.tensorrt.nhwc import ranges_after_nhwc_pass

pytestmark = pytest.mark.paddle2
STATIC, DYNAMIC = Variant(), Variant(dynamic_shape=True)


def chain(*op_types, shape=(2, 3)):
    ops = [OpConfig(op_type, {"X": [f"t{n}"]}, {"Out": [f"t{n + 1}"]}) for n, op_type in enumerate(op_types)]
    return ProgramConfig(ops, {}, {"t0": TensorConfig(shape, low=0.1, high=1)}, [f"t{len(ops)}"])


@pytest.fixture
def planned(configure):
    def plan(program, variant, **options):
        case = Case(program, check=Check("", variant, Options(**options)))
        (verdict,) = configure().examiner.examine("plan", case_trial(case, [load_target("tensorrt-plan")])).verdicts
        assert verdict.status == "passed", verdict
        return verdict.partition

    return plan


def test_an_op_with_no_converter_splits_the_engine(planned):
    partition = planned(chain("relu", "exp", "log1p", "tanh"), DYNAMIC)
    assert sorted(partition.engines) == [["relu", "exp"], ["tanh"]]
    assert (partition.counts, partition.left_to_paddle) == ((2, 3), ["log1p"])


def test_a_refusal_comes_with_its_reason(planned):
    assert planned(chain("gelu", shape=[4]), STATIC).refusals == [
        ("gelu", "static shapes need inputs of rank 2 or more")
    ]
    sliced = gen.single_op("slice", {"Input": TensorConfig([2, 3])}, axes=[0], starts=[0], ends=[1], infer_flags=[1])
    assert "Invalid slice axis" in planned(sliced, STATIC).refusals[0][1]


def test_options_reach_the_subgraph_pass(planned):
    assert planned(chain("relu", "exp"), STATIC, disabled_ops=["exp"]).refusals == [
        ("exp", "disabled by the configuration")
    ]
    assert planned(chain("relu", "exp"), STATIC, min_subgraph_size=3).counts == (0, 4)


def test_a_teller_that_asks_the_plugin_registry_gets_an_answer(planned):
    weights = {"Scale": TensorConfig([4]), "Bias": TensorConfig([4])}
    program = gen.single_op("group_norm", {"X": TensorConfig([1, 4, 2, 2])}, weights=weights, groups=2)
    assert planned(program, DYNAMIC).counts == (1, 2)


class SkipLayerNorm(OpTester):
    ops_after = "trt_skip_layernorm_fuse_pass"
    fused = ["skip_layernorm"]

    def examples(self):
        ops = [
            OpConfig("elementwise_add", {"X": ["x"], "Y": ["y"]}, {"Out": ["sum"]}, {"axis": -1}),
            OpConfig(
                "layer_norm", {"X": ["sum"], "Scale": ["s"], "Bias": ["b"]}, {"Y": ["out"]}, {"begin_norm_axis": 2}
            ),
        ]
        feeds = {"x": TensorConfig([1, 2, 8]), "y": TensorConfig([1, 2, 8])}
        return [ProgramConfig(ops, {"s": TensorConfig([8]), "b": TensorConfig([8])}, feeds, ["out"])]

    def variants(self, program, defaults):
        return [STATIC]

    def options(self, program, variant):
        return {"deleted_passes": ["split_layernorm_to_math_ops_pass"]}

    def expected_ops(self, program, variant, target):
        return self.fused


def test_a_tester_can_state_the_ops_after_a_fuse_pass(run_tester):
    tester = SkipLayerNorm()
    assert run_tester(tester, "tensorrt-plan").scans[0].passed == 1
    tester.fused = ["elementwise_add", "layer_norm"]
    (finding,) = run_tester(tester, "tensorrt-plan").findings.values()
    assert "the ops after the passes are ['skip_layernorm']" in finding["message"]


def test_without_expected_counts_the_plan_checks_nothing(run_tester):
    class Silent(OpTester):
        def examples(self):
            return [chain("relu")]

    assert "expected_trt_nodes gave none" in conclusion_of(run_tester(Silent(), "tensorrt-plan"), "tester").reason


def test_the_report_names_the_stand_in(configure, run_tester):
    configure().pool.pairs[0].cpu.stop()
    assert any("stand-in" in notice for notice in run_tester(SkipLayerNorm(), "tensorrt-plan").notices)


def test_the_real_config_gets_tensorrt_the_precision_and_a_range_file(shared_session, tmp_path):
    ranges = {"shape": ShapeRange((2,), (2,), (2,))}
    values = {"shape": ShapeRange((1, 3), (2, 3), (4, 3))}
    job = Job(None, None, Variant(True, "fp16"), Options(), [], ranges, values)
    facts = shared_session.pool.call(trt_config_facts, job, tmp_path)
    assert facts == (True, True, "Half", True, True, False, True)
    assert "min_value: 1 min_value: 3 opt_value: 2" in (tmp_path / "shape_ranges.pbtxt").read_text()


def test_an_engine_after_an_nhwc_op_gets_its_range_in_the_layout_that_it_will_see(shared_session, planned):
    attrs = {"ksize": [1, 1], "pooling_type": "max", "paddings": [0, 0, 0, 0], "data_format": "NHWC"}
    program = gen.single_op("pool2d", {"X": TensorConfig([2, 3, 4, 5])}, **attrs)
    assert planned(program, DYNAMIC).counts == (2, 3)
    ranges = ranges_after_nhwc_pass(
        program, shared_session.pool.call(run_reference, Request(program, observes=True)).ranges
    )
    assert (ranges["X"].opt, ranges["Out"].opt) == ((2, 3, 4, 5), (2, 5, 3, 4))


def test_tensorrts_own_kernels_are_not_taken_for_paddles_plugins():
    assert has_paddle_plugin(b"\0pool_plugin_dynamic\0")
    assert not has_paddle_plugin(b"N15cask_plugin_trt7IKernelIN8cask_trt13PoolingShaderEE18SegmentKPluginImplE\0")


def test_a_failed_plugin_build_is_undecided_only_on_a_gpu_without_kernels():
    def death(node):
        return Failure("crash", "", log=f"Could not find any implementation for node {node} (Output: out).")

    target = load_target("tensorrt")
    assert target.decline_crash(death("swish"), [NO_KERNELS]).status == "undecided"
    assert (
        target.decline_crash(death("swish"), [])
        is target.decline_crash(death("{ForeignNode[einsum"), [NO_KERNELS])
        is None
    )


def test_an_op_that_only_a_converter_knows_cannot_be_left_to_paddle(configure, planned):
    fault = next(fault for fault in catalogue.known_faults() if fault.name == "static_fusion_makes_unknown_op")
    case = load_case(fault.case)
    (verdict,) = configure().examiner.examine("plan", case_trial(case, [load_target("tensorrt-plan")])).verdicts
    assert "(preln_groupnorm_act) is not registered" in verdict.failure.message
    assert planned(case.program, DYNAMIC).engines == [["preln_groupnorm_act"]]
    # A tester of that pass alone asks for no engines.
    alone = planned(case.program, STATIC, passes=["preln_elementwise_groupnorm_act_pass"])
    assert alone.left_to_paddle == ["preln_groupnorm_act"]
