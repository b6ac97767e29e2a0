from pathlib import Path

import hypothesis
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import compat_targets as faulty
from support import compat_testers as testers

from autoscan.compat import (
    BlockConfig,
    IgnoreReasons,
    OpConfig,
    PirMkldnnAutoScanTest,
    ProgramConfig,
    TensorConfig,
    VarType,
)
from autoscan.program.case_reader import load_case


def fc_fusion(**arguments):
    return type("Tester", (testers.FcFusion,), {"arguments": testers.FcFusion.arguments | arguments})


def test_values_and_op_lists_are_compared_under_the_name_of_the_file_and_class(run):
    ran = run(testers.FcFusion)
    (scan,) = ran.report.scans
    assert ran.outcome == "passed"
    assert scan.tester.endswith("compat_testers.py::FcFusion")
    assert (scan.target, scan.values_compared, scan.nodes_compared) == ("passes", 6, 6)


def test_a_wrong_op_list_is_shrunk_and_saved(run):
    class Tester(testers.FcFusion):
        def sample_predictor_configs(self, program_config):
            is_tall = program_config.inputs["x"].shape[0] > 3
            yield self.create_inference_config(), ["mul"] if is_tall else ["fc"], (1e-5, 1e-5)

    ran = run(Tester, shrink_time=60)
    (finding,) = ran.report.findings.values()
    case = load_case(Path(finding["case"]))
    assert "['fc'], expected ['mul']" in ran.text
    assert (case.program.inputs["x"].shape, case.check.expected_ops) == ((4, 1), ("mul",))


def test_the_op_list_is_the_one_after_the_last_named_pass(run):
    class Tester(fc_fusion(passes=["fc_fuse_pass", "simplify_with_basic_ops_pass"])):
        def sample_predictor_configs(self, program_config):
            yield self.create_inference_config(), ["mul", "elementwise_add"], (1e-5, 1e-5)

    assert run(Tester).outcome == "passed"


@pytest.mark.parametrize(
    ("name", "said"),
    [("fc_fuse_pas", "Did you mean fc_fuse_pass"), ("fc_mkldnn_pass", "not among the passes that run")],
)
def test_a_pass_that_never_runs_fails_the_tester(run, name, said):
    ran = run(fc_fusion(passes=[name]))
    assert ran.outcome == "failed"
    assert said in ran.text


def test_an_edited_pass_list_is_the_one_that_runs(run):
    class Tester(fc_fusion(passes=["is_test_pass"])):
        def sample_predictor_configs(self, program_config):
            config = self.create_inference_config()
            config.delete_pass("fc_fuse_pass")
            yield config, ["mul", "elementwise_add"], (1e-5, 1e-5)
            config = self.create_inference_config()
            config.pass_builder().set_passes(["is_test_pass"])
            config.pass_builder().insert_pass(0, "fc_fuse_pass")
            yield config, ["fc"], (1e-5, 1e-5)

    ran = run(Tester)
    assert (ran.outcome, ran.total("nodes_compared")) == ("passed", 12)
    assert any("is_test_pass does not declare" in notice for notice in ran.report.notices)


@pytest.mark.parametrize("word", ["mkldnn", "onednn"])
def test_either_name_of_onednn_works_on_either_wheel(run, word):
    class Tester(fc_fusion(passes=[f"fc_{word}_pass"])):
        def sample_predictor_configs(self, program_config):
            config = self.create_inference_config(**{f"use_{word}": True})
            assert getattr(config, f"{word}_enabled")()
            yield config, ["fc"], (1e-4, 1e-4)

    ran = run(Tester)
    assert (ran.outcome, ran.total("reached")) == ("passed", 6)


def test_gpu_configurations_are_counted_and_alone_make_a_skip(run, no_gpu):
    class Both(testers.FcFusion):
        def sample_predictor_configs(self, program_config):
            yield self.create_inference_config(use_gpu=True), ["fc"], (1e-5, 1e-5)
            yield from super().sample_predictor_configs(program_config)

    class GpuOnly(testers.FcFusion):
        def sample_predictor_configs(self, program_config):
            yield self.create_inference_config(use_gpu=True), ["fc"], (1e-5, 1e-5)

    both, alone = run(Both), run(GpuOnly)
    assert (both.outcome, both.noted("unsupported", "no GPU")) == ("passed", 6)
    assert alone.outcome == "skipped"
    assert "no GPU" in alone.text


def test_a_setter_is_passed_on_or_else_the_check_is_counted_as_unsupported(run):
    class Tester(testers.OneDNNRelu):
        def sample_predictor_configs(self, program_config):
            for call in (lambda c: c.set_mkldnn_op({"tanh"}), lambda c: c.enable_lite_engine()):
                config = self.create_inference_config(use_mkldnn=True)
                call(config)
                yield config, (1e-5, 1e-5)

    ran = run(Tester)
    assert (ran.total("values_compared"), ran.total("reached")) == (2, 0)
    assert ran.noted("unsupported", "enable_lite_engine") == 2


def test_a_real_config_from_before_the_test_is_read(run):
    import paddle.inference

    config = paddle.inference.Config()
    config.enable_mkldnn()
    config.pass_builder().set_passes(["conv_bn_fuse_pass"])

    class Tester(fc_fusion(passes=["conv_bn_fuse_pass"])):
        def sample_predictor_configs(self, program_config):
            yield config, ["mul", "elementwise_add"], (1e-5, 1e-5)

    ran = run(Tester)
    assert (ran.outcome, [scan.target for scan in ran.report.scans]) == ("passed", ["onednn"])


def test_the_cap_scales_min_success_num_and_never_raises_the_testers_number(run):
    capped = run(fc_fusion(max_examples=1000, min_success_num=1000), max_examples=4)
    assert (capped.outcome, capped.total("checks")) == ("passed", 4)
    assert run(testers.FcFusion, max_examples=50).total("checks") == 6


def test_the_dev_profile_multiplies_by_ten(run, monkeypatch):
    monkeypatch.setenv("HYPOTHESIS_TEST_PROFILE", "dev")
    assert run(fc_fusion(max_examples=1, min_success_num=1)).total("checks") == 10


def test_drawing_goes_on_until_enough_programs_are_valid(run):
    class Tester(fc_fusion(min_success_num=6)):
        def is_program_valid(self, program_config):
            return program_config.inputs["x"].shape[0] % 4 == 0

    ran = run(Tester)
    assert (ran.outcome, ran.total("checks")) == ("passed", 6)
    assert ran.total("filtered") > 0


@pytest.mark.parametrize("hook", ["add_ignore_pass_case", "add_skip_pass_case"])
def test_ignored_programs_do_not_count_towards_min_success_num(run, hook):
    def ignore_all(self):
        self.add_skip_case(lambda program, config: True, IgnoreReasons.PASS_ACCURACY_ERROR, "all")

    ran = run(type("Tester", (fc_fusion(max_examples=2, min_success_num=1),), {hook: ignore_all}))
    assert ran.outcome == "failed"
    assert "min_success_num" in ran.text


def test_max_duration_holds(run):
    assert "max_duration" in run(fc_fusion(max_duration=1e-9)).text


def test_reproduce_checks_the_one_program_of_its_blob(run):
    @hypothesis.settings(print_blob=True)
    @given(st.integers(1, 30), st.integers(1, 30), st.integers(1, 30))
    def fails(rows, inner, columns):
        assert rows < 7

    with pytest.raises(AssertionError) as failure:
        fails()
    blob = "".join(failure.value.__notes__).rpartition("b'")[2].partition("'")[0].encode()
    seen = []

    class Tester(fc_fusion(reproduce=hypothesis.reproduce_failure(hypothesis.__version__, blob))):
        def is_program_valid(self, program_config):
            return not seen.append(program_config.inputs["x"].shape)

    ran = run(Tester)
    assert (ran.outcome, ran.total("checks"), seen) == ("passed", 1, [[7, 1]])


def test_the_testers_tolerance_is_honoured(run, plant):
    class Loose(testers.OneDNNRelu):
        def sample_predictor_configs(self, program_config):
            yield self.create_inference_config(use_mkldnn=True), (0.02, 0)

    plant("onednn", faulty.IsSlightlyOff)
    assert (run(Loose).outcome, run(testers.OneDNNRelu).outcome) == ("passed", "failed")


def test_an_own_comparison_sees_the_tester_as_it_was_for_that_program(run, plant):
    class Tester(testers.OneDNNRelu):
        def sample_program_configs(self):
            for self.rows in (2, 3):
                yield testers.unary("relu", [self.rows, 4])

        def assert_tensors_near(self, atol, rtol, tensor, baseline):
            self.assertEqual(len(tensor["y"]), self.rows)
            super().assert_tensors_near(atol, rtol, {"y": tensor["y"] - np.float32(0.01)}, baseline)

    assert run(Tester).outcome == "failed"
    plant("onednn", faulty.IsSlightlyOff)
    assert run(Tester).outcome == "passed"


class TestOwnGiven:
    @staticmethod
    def make(valid):
        class Tester(testers.OneDNNRelu):
            def sample_program_configs(self, rows):
                yield testers.unary("relu", [rows, 4])

            def is_program_valid(self, program_config):
                return valid(program_config.inputs["x"].shape[0])

            @hypothesis.settings(max_examples=30, deadline=0.001)
            @given(rows=st.integers(1, 1000))
            def test(self, **kwargs):
                self.run_test(**kwargs)

        return Tester

    def test_it_gets_the_cap_and_no_deadline_for_that_test_alone(self, run):
        tester, before = self.make(lambda rows: True), hypothesis.settings.default
        ran = run(tester, max_examples=5)
        assert (ran.outcome, ran.total("checks")) == ("passed", 5)
        assert hypothesis.settings.default is before
        assert run(tester).total("checks") == 30

    def test_nothing_checked_is_judged_for_the_whole_method(self, run):
        assert run(self.make(lambda rows: rows > 1), max_examples=8).outcome == "passed"
        assert run(self.make(lambda rows: False), max_examples=8).outcome == "failed"


def test_a_hook_that_raises_is_named_and_one_that_skips_skips(run):
    class Raises(testers.FcFusion):
        def is_program_valid(self, program_config):
            return program_config.inputs["absent"]

    class Skips(testers.FcFusion):
        def is_program_valid(self, program_config):
            self.skipTest("not today")

    assert "is_program_valid raised KeyError" in run(Raises).text
    skipped = run(Skips)
    assert (skipped.outcome, skipped.text) == ("skipped", "not today")


def test_a_block_runs(run):
    class Tester(testers.OneDNNRelu):
        def sample_program_configs(self):
            body = BlockConfig([OpConfig("relu", {"X": ["x"]}, {"Out": ["y"]})], [])
            ops = [
                OpConfig("assign", {"X": ["x"]}, {"Out": ["y"]}),
                OpConfig(
                    "conditional_block",
                    {"Cond": ["flag"], "Input": ["x"]},
                    {"Out": ["y"], "Scope": ["scope"]},
                    outputs_var_type={"scope": VarType.STEP_SCOPES},
                    sub_block=body,
                    is_scalar_condition=True,
                ),
            ]
            inputs = {"x": TensorConfig(shape=[2, 3]), "flag": TensorConfig(data_gen=lambda: np.array([True]))}
            yield ProgramConfig(ops, {}, inputs, ["y"])

    ran = run(Tester)
    assert (ran.outcome, ran.total("values_compared")) == ("passed", 1)


def test_the_new_ir_runs_where_the_wheel_has_it(run, shared_session):
    class Tester(PirMkldnnAutoScanTest, testers.OneDNNRelu):
        pass

    ran = run(Tester)
    assert [scan.target for scan in ran.report.scans] == ["pir-onednn"]
    assert ran.outcome == ("passed" if shared_session.machine.paddle3 else "skipped")


@pytest.mark.parametrize(("rows", "reduced"), [(0, 1), (5, 5)])
def test_reduction_keeps_to_what_the_tester_held_valid_when_it_made_the_program(run, plant, rows, reduced):
    class Tester(testers.OneDNNRelu):
        def sample_program_configs(self):
            self.rows = rows
            yield testers.unary("relu", [5, 4])
            self.rows = 99

        def is_program_valid(self, program_config):
            return program_config.inputs["x"].shape[0] >= self.rows and program_config.ops[0].type == "relu"

    plant("onednn", faulty.IsSlightlyOff)
    (finding,) = run(Tester, shrink_time=60).report.findings.values()
    assert load_case(Path(finding["case"])).program.inputs["x"].size == reduced
