"""The tensorrt target on a real card. Each test holds on any GPU, whether or not the wheel has kernels for it."""

import json
from pathlib import Path

import numpy as np
import pytest
from support.in_worker import remembered_attributes

from autoscan import Dim, Example, OpConfig, OpTester, ProgramConfig, TensorConfig, Variant
from autoscan import strategies as gen
from autoscan.engine.trial import Task, Trial
from autoscan.oracle.status import Status
from autoscan.paddle.reference import Request, run_reference
from autoscan.program.check import Check
from autoscan.program.runs import OWN, Run
from autoscan.program.variant import Options
from autoscan.targets import Job
from autoscan.targets.tensorrt.engine import PLAN_AGREES, gpu_reference
from autoscan.targets.tensorrt.native import gpu

pytestmark = [pytest.mark.gpu, pytest.mark.paddle2]


def fixed(*programs, nodes=None, variants=None, **options):
    class Fixed(OpTester):
        def examples(self):
            return programs

        def expected_trt_nodes(self, program, variant):
            return nodes

        def variants(self, program, defaults):
            return variants or defaults

        def options(self, program, variant):
            return options

    return Fixed()


def conv():
    weight = TensorConfig([4, 3, 3, 3], low=-0.3, high=0.3)
    return gen.single_op("conv2d", {"Input": TensorConfig([2, 3, 8, 8], low=-1, high=1)}, weights={"Filter": weight})


@pytest.fixture
def on_gpu(shared_session):
    return lambda function, *arguments: shared_session.pool.pairs[0].gpu.call(function, *arguments, timeout=300)


def test_an_engine_is_built_counted_and_compared_under_every_variant(run_tester):
    scan, plan = run_tester(fixed(conv(), nodes=(1, 2)), "tensorrt", "tensorrt-plan").scans
    assert (scan.passed, scan.reached, scan.values_compared, scan.nodes_compared) == (4, 4, 4, 4)
    assert scan.notes["remark", PLAN_AGREES] == plan.passed == 4


def test_tensorrt_takes_the_detours(run_tester, on_gpu):
    assert run_tester(fixed(conv(), variants=[Variant()]), "tensorrt").scans[0].passed == 1
    assert on_gpu(remembered_attributes) > 0


def test_an_engine_tells_its_layers(configure):
    program = gen.single_op("gelu", {"X": TensorConfig([2, 8])})
    (verdict,) = configure().examiner.examine("gelu", Trial(program, [Task(Check("tensorrt", Variant(True)))])).verdicts
    assert "pwgen::iErf" in verdict.kernels


def test_a_trial_that_avoids_known_crashes_skips_them(configure):
    program = gen.single_op("p_norm", {"X": TensorConfig([2, 2])}, asvector=True)
    trial = Trial(program, [Task(Check("tensorrt", Variant(True)))], avoids_known_crashes=True)
    (verdict,) = configure().examiner.examine("p_norm", trial).verdicts
    assert verdict.status is Status.SKIPPED and "generic_norm_aborts_on_asvector" in verdict.note


def test_a_check_that_rightly_makes_no_engine_passes_on_its_counts(run_tester):
    program = gen.single_op("log1p", {"X": TensorConfig([2, 8], low=0)})
    scan = run_tester(fixed(program, nodes=(0, 3), variants=[Variant()]), "tensorrt").scans[0]
    assert (scan.passed, scan.nodes_compared, scan.undecided) == (1, 1, 0)


def test_a_failed_build_is_shown_with_tensorrts_own_error(run_tester):
    program = gen.single_op("gather", {"X": TensorConfig([64, 64, 64]), "Index": TensorConfig.of([1, 0], "int32")})
    tester = fixed(program, variants=[Variant(dynamic_shape=True)], workspace_size=16)
    (finding,) = run_tester(tester, "tensorrt", shrink_time=0).findings.values()
    assert "Could not find any implementation for node" in finding["message"]


def test_written_down_outputs_hold_for_the_engine(run_tester):
    program = gen.single_op("relu", {"X": TensorConfig.of([[-1.0, 2.0]])})
    assert run_tester(fixed(Example(program, {"Out": [[0, 2]]})), "tensorrt").scans[0].passed == 4


def test_the_gpu_reference_agrees_with_the_cpu_on_what_cudnn_serves(shared_session, on_gpu):
    program = conv()
    cpu = shared_session.pool.call(run_reference, Request(program))
    outputs = on_gpu(gpu_reference, Job(program, cpu.model, Variant(), Options(), [Run(OWN, program.inputs)]))
    np.testing.assert_allclose(outputs[OWN]["Out"], cpu.outputs[OWN]["Out"], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    "program",
    [
        pytest.param(gen.single_op("mish", {"X": TensorConfig([2, 8])}), id="a plugin"),
        pytest.param(gen.single_op("arg_max", {"X": TensorConfig([2, 8], fill="distinct")}, axis=1), id="a cast"),
        pytest.param(gen.single_op("log1p", {"X": TensorConfig([2, 8], low=0)}), id="an op left to Paddle"),
    ],
)
def test_a_check_that_needs_a_paddle_kernel_is_undecided_without_one(run_tester, on_gpu, program):
    scan = run_tester(fixed(program, variants=[Variant(dynamic_shape=True)]), "tensorrt").scans[0]
    expected = (1, 1, 0) if on_gpu(gpu.has_kernels) else (0, 0, 1)
    assert (scan.passed, scan.values_compared, scan.undecided) == expected


def test_a_shape_tensor_follows_the_run(run_tester):

    rows = Dim("rows", 4)
    inputs = {"X": TensorConfig([rows, Dim.fixed(6)]), "Shape": TensorConfig.of_dims([rows.derived(times=2), 3])}
    tester = fixed(gen.single_op("reshape2", inputs), nodes=(1, 3), variants=[Variant(dynamic_shape=True)])
    scan = run_tester(tester, "tensorrt").scans[0]
    assert (scan.passed, scan.values_compared) == (1, 1)


def test_a_second_engine_gets_the_range_of_its_intermediate_input(run_tester, on_gpu):
    ops = [
        OpConfig(name, {"X": [x]}, {"Out": [out]})
        for name, x, out in (("relu", "x", "a"), ("sin", "a", "b"), ("exp", "b", "c"))
    ]
    program = ProgramConfig(ops, {}, {"x": TensorConfig([3, 5])}, ["c"])
    tester = fixed(program, nodes=(2, 3), variants=[Variant(dynamic_shape=True)], disabled_ops=["sin"])
    scan = run_tester(tester, "tensorrt").scans[0]
    assert (scan.reached, scan.nodes_compared, scan.failed) == (1, 1, 0)
    assert scan.values_compared == on_gpu(gpu.has_kernels)


def test_static_inputs_that_share_no_batch_are_not_applicable(run_tester):
    program = gen.single_op("elementwise_add", {"X": TensorConfig([3, 4]), "Y": TensorConfig([1, 4])})
    assert run_tester(fixed(program, variants=[Variant()]), "tensorrt").scans[0].not_applicable == 1


def test_int8_by_calibration_compares_the_run_that_uses_the_table(run_tester):
    scan = run_tester(
        fixed(conv(), nodes=(1, 2), variants=[Variant(precision="int8")], calibrate=True), "tensorrt"
    ).scans[0]
    assert (scan.passed, scan.values_compared) == (1, 1)


def test_a_finding_keeps_its_engine(run_tester):
    report = run_tester(fixed(conv(), nodes=(0, 3), variants=[Variant()]), "tensorrt", shrink_time=0)
    (finding,) = report.findings.values()
    assert finding["kind"] == "nodes"
    assert [path for path in Path(finding["case"]).parent.glob("*.trt") if path.stat().st_size]


def test_the_shared_cases_are_reported(cli, shared_cases):
    cases = sorted(shared_cases.glob("*.tensorrt.json"))
    done = cli("replay", "--show-known", "--shrink-time", 0, "--workers", 3, *cases)
    found = {(finding["tester"], finding["kind"]) for finding in done.report["findings"]}
    assert cases and {(str(case), json.loads(case.read_text())["note"].partition(":")[0]) for case in cases} <= found
