"""PassTest: the tests of the new IR's passes."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import compat_targets as faulty
from support import pir_testers as testers

from autoscan.engine.scan import scan
from autoscan.engine.sources.cases import CaseSource
from autoscan.paddle import wheel
from autoscan.program.case_reader import load_case
from autoscan.program.variant import Options
from autoscan.report.report import Report

on_paddle3 = pytest.mark.paddle3


def like(base, **members):
    return type("Tester", (base,), members)


def only_finding(ran):
    assert ran.outcome == "failed", ran.text
    (finding,) = ran.report.findings.values()
    return finding


def replayed(case, session):
    report = Report()
    for event in scan(session, [CaseSource(session.selection, "case", load_case(case))]):
        report(event)
    return report


def assert_shown_without_the_tester(finding, session):
    case = Path(finding["case"])
    assert [again["message"] for again in replayed(case, session).findings.values()] == [finding["message"]]
    script = subprocess.run([sys.executable, case.with_name("repro.py")], capture_output=True, text=True)
    assert script.returncode == 1 and finding["message"] in script.stderr, script.stderr


@on_paddle3
@pytest.mark.parametrize(
    ("tester", "target", "programs"),
    [(testers.Linear, "pir", 2), (testers.OneDNNRelu, "pir-onednn", 1), (testers.InPython, "pir", 1)],
)
def test_values_and_counts_are_compared_for_each_program(run, tester, target, programs):
    ran = run(tester)
    assert ran.outcome == "passed", ran.text
    assert [scan.target for scan in ran.report.scans] == [target]
    assert [ran.total(count) for count in ("values_compared", "nodes_compared", "reached")] == [programs] * 3


@on_paddle3
def test_a_legacy_program_is_translated(run):
    class Tester(testers.OneDNNRelu):
        def sample_program(self):
            paddle = wheel.paddle()
            paddle.enable_static()
            with paddle.pir_utils.OldIrGuard():
                main, startup = paddle.static.Program(), paddle.static.Program()
                with paddle.static.program_guard(main, startup):
                    self.network(
                        paddle, paddle.static.data("x", [2, 4]) + paddle.static.create_parameter([4], "float32")
                    )
            self.feeds, self.pass_attr_list, self.valid_op_map = {"x": [[1, 2, 3, 4]] * 2}, self.passes, self.counts
            yield [main, startup], True

    ran = run(Tester)
    assert (ran.outcome, ran.total("values_compared")) == ("passed", 1), ran.text


@on_paddle3
def test_a_planted_wrong_output_fails_unless_the_tester_skips_its_outputs(run, plant):
    plant("pir", faulty.PirIsOff)
    assert only_finding(run(testers.Linear))["kind"] == "value"

    class Tester(testers.Linear):
        def test(self):
            self.skip_accuracy_verification = True
            self.check_pass_correct()

    ran = run(Tester)
    assert (ran.outcome, ran.total("values_compared"), ran.total("nodes_compared")) == ("passed", 0, 2)


@on_paddle3
def test_a_pass_that_kills_its_process_is_a_finding(run, plant):
    plant("pir", faulty.PirDies)
    assert only_finding(run(like(testers.Linear, shapes=[[2, 4]])))["kind"] == "crash"


@on_paddle3
def test_a_wrong_count_replays(run, configure):
    finding = only_finding(run(like(testers.Linear, counts={"pd_op.fc": 0, "pd_op.add": 1}, shapes=[[2, 4]])))
    assert finding["message"] == "the ops after the passes are ['pd_op.fc'], expected ['pd_op.add']"
    assert_shown_without_the_tester(finding, configure(shrink_time=0))


@on_paddle3
def test_a_pass_gets_its_attributes(run):
    passes = [{"fused_weight_only_linear_pass": {"weight_only_algo": "weight_only_int3"}}]
    finding = only_finding(run(like(testers.Linear, passes=passes, shapes=[[2, 4]])))
    assert "weight_only_int3" in finding["message"]


@on_paddle3
def test_a_wrong_pass_in_python_replays(run, configure):
    finding = only_finding(run(like(testers.InPython, replacement="pd_op.relu"), shrink_time=5))
    assert (finding["kind"], finding["op_types"]) == ("value", ["abs", "abs", "assign"])
    assert_shown_without_the_tester(finding, session := configure(shrink_time=0))
    case = Path(finding["case"])
    case.write_text(case.read_text().replace("1.relu", "1.py_func"))
    (error,) = replayed(case, session).tester_errors
    assert "has the op py_func" in error["message"]


@pytest.mark.parametrize("attrs", [['{"folder": "a\\u002fb"}'], ["[]"], ["{"], ["{}", "{}"]])
def test_the_attributes_of_a_pass_are_one_object_with_no_path(attrs):
    with pytest.raises(ValueError, match="pass_attrs"):
        Options(("some_pass",), pass_attrs=attrs)


@on_paddle3
def test_a_parameter_that_is_never_saved(run):
    def network(self, paddle, x):
        return paddle.nn.LSTM(4, 3)(x)[:1]

    ran = run(like(testers.Base, shapes=[[2, 5, 4]], counts={"pd_op.assign": 1}, network=network))
    assert (ran.outcome, ran.total("values_compared")) == ("passed", 1), ran.text


@on_paddle3
def test_a_finding_is_reduced_and_its_pass_is_blamed(run, plant):
    plant("pir", faulty.PirIsOff)
    passes = [{"matmul_scale_fuse_pass": {}}, *testers.Linear.passes, {"matmul_transpose_fuse_pass": {}}]
    finding = only_finding(run(like(testers.Linear, passes=passes, shapes=[[2, 4]]), shrink_time=60))
    assert finding["op_types"] == ["matmul_v2", "elementwise_add"]
    assert "matmul_add_act_fuse_pass" in finding["blame"]["text"]


@on_paddle3
def test_overridden_hooks_have_their_say(run):
    class DropsAnOp(testers.OneDNNRelu):
        """Paddle cannot load a program with oneDNN's ops, so this one is run where it was made."""

        def run_pir_pass(self, program):
            relu = next(op for op in super().run_pir_pass(program).global_block().ops if "relu" in op.name())
            relu.result(0).replace_all_uses_with(relu.operand_source(0))
            return program

    class Objects(testers.OneDNNRelu):
        def compare_accuracy(self, baseline_data, actual_data, atol, rtol):
            assert actual_data[0].min() > 0, "a zero"

    class Counts(testers.OneDNNRelu):
        def check_fused_ops(self, program):
            self.assertNotIn("onednn_op.relu", str(program), "it was placed")

    class Drifts(testers.OneDNNRelu):
        def run_program(self, executor, startup_program, main_program):
            outputs = super().run_program(executor, startup_program, main_program)
            return [out + ("onednn_op" in str(main_program)) for out in outputs]

    harmless = like(testers.OneDNNRelu, run_pir_pass=lambda *given: testers.Base.run_pir_pass(*given))
    assert run(harmless).outcome == "passed"
    assert only_finding(run(like(DropsAnOp, passes=[], counts={"pd_op.relu": 1})))["kind"] == "value"
    for tester, words in ((DropsAnOp, "Not equal"), (Objects, "a zero"), (Counts, "was placed"), (Drifts, "Not equal")):
        ran = run(tester)
        assert ran.outcome == "failed" and words in ran.text


@on_paddle3
def test_weights_and_feeds_follow_the_seed(run):
    seen = []
    tester = like(testers.Linear, shapes=[[2, 4]], compare_accuracy=lambda _, own, *__: seen.append(own[0].tolist()))
    assert [run(tester, seed=seed).outcome for seed in (1, 1, 2)] == ["passed"] * 3
    assert seen[0] == seen[1] != seen[2]


@on_paddle3
def test_an_absent_device_is_a_skip_that_names_it(run):
    class Tester(testers.Linear):
        def setUp(self):
            if wheel.core().is_compiled_with_cuda():
                self.places.append(wheel.paddle().CUDAPlace(0))

    ran = run(Tester)
    assert ran.outcome == "skipped" and ran.text.endswith("GPU (CUDAPlace)")
    assert list(ran.report.excused.values()) == [ran.text]


@on_paddle3
def test_an_absent_instruction_set_is_a_skip_that_hides_no_wrong_count(run):
    names = (
        "onednn_placement_pass",
        "cpu_bfloat16_placement_pass",
        "cpu_bfloat16_pass",
        "cpu_bfloat16_type_placement_pass",
    )

    class Tester(testers.Base):
        shapes, tolerance = [[1, 2, 4, 4]], 0.1
        passes, counts = [{name: {}} for name in names], {"onednn_op.conv2d": 1}

        def network(self, paddle, x):
            return [paddle.nn.Conv2D(2, 2, 1, bias_attr=False)(x)]

    if wheel.core().supports_bfloat16():
        pytest.skip("describes a processor without bfloat16")
    ran = run(Tester)
    assert ran.outcome == "skipped" and "bfloat16" in ran.text
    assert only_finding(run(like(Tester, counts={"onednn_op.conv2d": 2})))["kind"] == "nodes"


@on_paddle3
@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"setUp": lambda self: None}, "self.places is empty"),
        ({"shapes": []}, "it checked nothing"),
        ({"counts": {}}, "valid_op_map is empty"),
        ({"passes": [{"no_such_pass": {}}]}, "has no pass 'no_such_pass'"),
        ({"sample_program": lambda self: [1]}, "sample_program must yield"),
        ({"network": lambda *_: 1 / 0}, "ZeroDivisionError: division by zero (" + __file__),
        ({"network": lambda self, paddle, x: [paddle.concat([x, x], 7)]}, f"({__file__}, line"),
        ({"network": lambda *_: os.abort()}, "died with SIGABRT"),
        ({"network": lambda self, paddle, x: [x + paddle.static.data("y", [1])]}, "no values for the input 'y'"),
        ({"network": lambda self, paddle, x: [x + paddle.static.data("unused", [1])]}, "float64[1], not float32[1]"),
    ],
)
def test_a_fault_of_the_tester_fails_it_with_the_cause(run, members, words):
    ran = run(like(testers.OneDNNRelu, **members))
    assert ran.outcome == "failed" and words in ran.text, ran.text
    assert not ran.report.findings


@on_paddle3
def test_a_pass_in_python_may_hang_or_skip(run):
    assert "it hung" in run(like(testers.InPython, holds=lambda *_: time.sleep(600)), timeout=1, build_timeout=0.1).text
    ran = run(like(testers.InPython, network=lambda self, *_: self.skipTest("not today")))
    assert (ran.outcome, ran.text) == ("skipped", "not today")


@pytest.mark.paddle2
def test_paddle_2_is_a_skip(run):
    ran = run(testers.Linear)
    assert ran.outcome == "skipped" and "needs Paddle 3" in ran.text
