"""Configurations for a GPU without TensorRT. The tests that are marked `gpu` need a card, and hold on any."""

import pytest
from support import compat_targets as faulty
from support import compat_testers as testers
from support import pir_testers
from support.in_worker import summary_of

from autoscan.compat import CutlassAutoScanTest, pass_test
from autoscan.compat.predictor_config import Config
from autoscan.targets.gpu.pipeline import gpu_passes
from autoscan.targets.machine import Machine
from autoscan.targets.registry import load_target


def kinds(ran):
    return [finding["kind"] for finding in ran.report.findings.values()]


def with_cutlass():
    config = Config()
    config.enable_use_gpu(256, 0, testers.precision("Half"))
    config.exp_enable_use_cutlass()
    return config


def test_it_needs_a_card_and_a_wheel_for_one():
    missing = load_target("gpu").missing
    assert "no GPU" in missing(Machine("2.6.2", has_cuda=True)).why
    assert "without CUDA" in missing(Machine("3.3.1", gpus=("A100",))).why
    assert missing(Machine("2.6.2", gpus=("A100",), has_cuda=True)) is None


@pytest.mark.paddle2
def test_the_notes_make_a_real_config(shared_session):
    config = with_cutlass()
    assert (config.family, config.variant.precision, config.obstacle) == ("gpu", "fp16", None)
    on_gpu, with_tensorrt, summary = shared_session.pool.call(summary_of, config.variant, config.options)
    assert on_gpu and not with_tensorrt
    assert ["use_cutlass", "true"] in [line.replace("|", " ").split() for line in summary.splitlines()]
    assert "conv_elementwise_add_fuse_pass" in shared_session.pool.call(gpu_passes)
    assert shared_session.machine.has_cuda


def test_values_and_op_lists_are_compared(run, plant):
    plant("gpu", faulty.GpuOnTheCpu)
    ran = run(testers.GpuFcFusion, max_examples=2)
    assert [(scan.target, scan.values_compared, scan.nodes_compared) for scan in ran.report.scans] == [("gpu", 2, 2)]
    assert ran.outcome == "passed"


@pytest.mark.parametrize(("target", "kind"), [(faulty.GpuIsOff, "value"), (faulty.GpuFailsToLaunch, "error")])
def test_a_fault_is_a_finding(run, plant, target, kind):
    plant("gpu", target)
    assert kinds(run(testers.GpuFcFusion, max_examples=1)) == [kind]


def test_a_card_that_the_wheel_has_no_kernels_for_still_shows_a_wrong_op_list(run, plant):
    plant("gpu", faulty.GpuWithoutKernels)
    ran = run(testers.GpuFcFusion, max_examples=1)
    assert (ran.outcome, ran.total("values_compared")) == ("skipped", 0) and "none for this GPU" in ran.text
    assert kinds(run(type("Tester", (testers.GpuFcFusion,), {"ops": ["mul"]}), max_examples=1)) == ["nodes"]


@pytest.mark.paddle3
def test_a_pass_test_goes_to_the_gpu_even_where_the_cpu_has_no_kernel(run, plant, monkeypatch):
    class Tester(pir_testers.Base):
        dtype, counts = "float16", {"pd_op.tanh": 1}

        def network(self, paddle, x):
            out = paddle.tanh(x.astype("float32"))
            out.get_defining_op().operand(0).set_source(x)  # This wheel refuses to build it directly.
            out.set_type(x.type())
            return [out.astype("float32")]

    plant("gpu", faulty.GpuOnTheCpu)
    monkeypatch.setitem(pass_test._DEVICES, "CPUPlace", "GPU")
    ran = run(pir_testers.Linear)
    assert [(scan.target, scan.passed) for scan in ran.report.scans] == [("gpu", 2)]
    # This GPU has no such kernel either, so the error shows that the target was asked.
    ran = run(Tester)
    assert kinds(ran) == ["error"] and "plain Paddle" not in ran.text, ran.text


@pytest.mark.gpu
@pytest.mark.paddle2
def test_a_card_gives_op_lists_and_values_or_says_why_not(run):
    ran = run(testers.GpuFcFusion)
    assert [(scan.target, scan.nodes_compared, scan.reached) for scan in ran.report.scans] == [("gpu", 6, 6)], ran.text
    assert ran.total("values_compared") + ran.noted("undecided", "none for this GPU") == 6
    assert kinds(run(type("Tester", (testers.GpuFcFusion,), {"ops": ["mul"]}), max_examples=1)) == ["nodes"]


@pytest.mark.gpu
@pytest.mark.paddle2
def test_a_card_computes_a_convolution(run, plant):
    class Tester(CutlassAutoScanTest):
        sample_program_configs = testers.TrtConv.sample_program_configs

        def sample_predictor_configs(self, program_config):
            program_config.ops[0].attrs["use_cudnn"] = True
            yield self.create_inference_config(use_gpu=True), (1e-4, 1e-4)

        def test(self):
            self.run_test()

    plant("gpu", faulty.GpuTrusted)
    ran = run(Tester)
    assert (ran.outcome, ran.total("values_compared")) == ("passed", 1), ran.text
