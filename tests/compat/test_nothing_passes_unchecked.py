"""One test for each of the ten ways in which Paddle's own harness passes without checking."""

import numpy as np
import pytest
from support import compat_targets as faulty
from support import compat_testers as testers

from autoscan.compat import IgnoreReasons, OpConfig


def kinds(ran):
    return [finding["kind"] for finding in ran.report.findings.values()]


def test_all_programs_invalid(run):
    class Tester(testers.OneDNNRelu):
        def is_program_valid(self, program_config):
            return False

    ran = run(Tester)
    assert ran.outcome == "failed"
    assert "no valid program" in ran.text


def test_all_cases_skipped(run):
    class Tester(testers.TrtRelu):
        def test(self):
            self.add_skip_case(lambda program, config: True, IgnoreReasons.TRT_NOT_SUPPORT, "never")
            self.run_test()

    ran = run(Tester)
    assert ran.outcome == "failed"
    assert "every check was withheld" in ran.text
    assert ran.noted("skipped", "TRT_NOT_SUPPORT: never") == 4


@pytest.mark.parametrize("base", [testers.OneDNNRelu, testers.FcFusion, testers.TrtRelu])
def test_no_predictor_configuration(run, base):
    class Tester(base):
        def sample_predictor_configs(self, program_config):
            yield from ()

    ran = run(Tester)
    assert ran.outcome == "failed"
    assert "yielded no configuration" in ran.text


def test_int8_configurations_dropped_in_silence(run):
    class Tester(testers.TrtConv):
        def sample_predictor_configs(self, program_config):
            yield list(super().sample_predictor_configs(program_config))[-1]

    ran = run(Tester)
    assert ran.outcome == "skipped"
    assert "INT8" in ran.text
    assert ran.noted("not_applicable", "INT8") == 1


def test_nan_against_nan(run):
    class Tester(testers.OneDNNRelu):
        def sample_program_configs(self):
            yield testers.unary("log", [2, 4], lambda shape: np.full(shape, -1, np.float32))

    ran = run(Tester)
    assert ran.outcome == "failed"
    assert "no output had a finite value" in ran.text


def test_a_wrong_dtype(run, plant):
    plant("onednn", faulty.Widens)
    ran = run(testers.OneDNNRelu)
    assert (ran.outcome, kinds(ran)) == ("failed", ["dtype"])


def test_a_missing_output(run, plant):
    class Tester(testers.OneDNNRelu):
        def sample_program_configs(self):
            program = testers.unary("relu", [2, 4])
            program.ops.append(OpConfig("tanh", {"X": ["x"]}, {"Out": ["z"]}))
            program.outputs.append("z")
            yield program

    assert run(Tester).outcome == "passed"
    plant("onednn", faulty.LosesAnOutput)
    ran = run(Tester)
    assert (ran.outcome, kinds(ran)) == ("failed", ["shape"])


def test_an_ignore_rule_that_swallows_any_exception(run, plant):
    class Tester(testers.OneDNNRelu):
        def test(self):
            self.add_ignore_check_case(lambda program, config: True, IgnoreReasons.MKLDNN_ACCURACY_ERROR, "is off")
            self.run_test()

    plant("onednn", faulty.IsSlightlyOff)
    ran = run(Tester)
    assert (ran.outcome, ran.noted("known", "is off")) == ("skipped", 2)
    plant("onednn", faulty.Raises)
    ran = run(Tester)
    assert (ran.outcome, kinds(ran)) == ("failed", ["error"])


def test_a_wrong_result_from_the_reloaded_engine(run, plant):
    plant("tensorrt", faulty.Engine)
    assert run(testers.TrtRelu).outcome == "passed"
    plant("tensorrt", faulty.ReloadsWrongly)
    ran = run(testers.TrtRelu)
    assert ran.outcome == "failed"
    assert "from the reloaded engine" in ran.text


def test_one_shape_an_engine(run, plant):
    plant("tensorrt", faulty.KeepsItsFirstShape)
    ran = run(testers.TrtRelu)
    assert (ran.outcome, ran.total("failed")) == ("failed", 2)
    assert {finding["variant"] for finding in ran.report.findings.values()} == {"dynamic-fp32-concrete"}
