"""No slip of a tester's author passes, and each is refused in words that name the hook."""

import numpy as np
import pytest
from hypothesis import assume, example, given, note, settings
from hypothesis import strategies as st

from autoscan import Example, OpTester, SkipReasons, TensorConfig, Variant, known_fault, skip_when
from autoscan import strategies as gen
from autoscan.engine.scan import scan
from autoscan.engine.sources.testers import source_of
from autoscan.report.conclusion import conclusion_of
from autoscan.report.report import Report
from autoscan.tester.discovery import is_runnable, why_never_run

X = TensorConfig([2, 4])
RELU = gen.single_op("relu", {"X": X})


def giving(answer):
    return lambda self, *arguments: answer


def running(op, inputs=None, **more):
    return {"examples": giving([gen.single_op(op, inputs or {"X": X}, **more)])}


@pytest.fixture
def judge(configure):
    """judge(**members) scans a tester of one relu that has those members."""

    def judged(on="passes", **members):
        session, report = configure(target=(on,), shrink_time=0, max_examples=3), Report()
        cls = type("Tester", (OpTester,), {"examples": giving([RELU])} | members)
        for event in scan(session, [source_of(session.selection, "tester", cls)]):
            report(event)
        judged.report = report
        return conclusion_of(report, "tester")

    return judged


def no_return(self, program, *more):
    len(program.ops)


def drops_one(self, program, variant):  # noqa: RET503
    if not program.ops:
        return 1, 1
    1, 2  # noqa: B018


def no_verdict(self, program, variant, expected, actual):
    np.allclose(expected["Out"], actual["Out"])


def sets_repeat(self):
    self.repeat = 3


def draws():
    return lambda self, draw: RELU


WEIGHT = TensorConfig([4])
SLIPS = [
    ({"expected_trt_node": giving((7, 7))}, "expected_trt_node is no hook*Did you mean expected_trt_nodes?"),
    ({"is_program_vaild": giving(False)}, "is_program_vaild *Did you mean is_program_valid?"),
    ({"example": giving([])}, "example is no hook*Did you mean examples?"),
    ({"target": "onednn"}, "target is no hook*Did you mean targets?"),
    ({"REPEATS": 3}, "REPEATS is no hook*Did you mean repeats?"),
    ({"__init__": sets_repeat}, "repeat is no hook*"),
    ({"sample_predictor_configs": giving([])}, "sample_predictor_configs *Did you mean variants*"),
    ({"max_examples": 500}, "max_examples *@settings*"),
    ({"tolerance": 1e-3}, "tolerance is 0.001*`def tolerance(self, program, variant)`*"),
    ({"tolerance": lambda self, program: None}, "tolerance cannot be called with (program, variant)*"),
    ({"tolerance": lambda self, variant, program: None}, "tolerance has its parameters in the wrong order*"),
    ({"rule": skip_when(SkipReasons.OTHER, "why")(lambda self: True)}, "rule cannot be called*"),
    ({"rule": skip_when(SkipReasons.OTHER, "why")(giving((False, "no")))}, "rule gave (False, 'no')*"),
    ({"repeats": 0}, "repeats is 0, but*"),
    ({"targets": []}, "targets is *"),
    ({"targets": ["onedn"]}, "unknown target*Did you mean onednn*"),
    ({"passes": "fc_fuse_pass"}, "passes is 'fc_fuse_pass', but*"),
    ({"paddle": 3}, "paddle is 3, but*"),
    ({"profile": "nightly"}, "profile is set for you*"),
    ({"sample_program_config": example(1)(draws())}, "@example has no effect on sample_program_config*examples(self)*"),
    ({"sample_program_config": given(draw=st.none())(draws())}, "@given has no effect*"),
    ({"examples": settings(max_examples=2)(giving([RELU]))}, "@settings has no effect on examples*"),
    ({"sample_program_config": giving(st.none())}, "sample_program_config gave *ProgramConfig"),
    ({"examples": giving(RELU)}, "examples gave ProgramConfig, but*"),
    ({"examples": giving(None)}, "examples gave None, but*"),
    ({"examples": giving([Example(RELU, {"out": X.data})])}, "examples gave values for 'out'*Did you mean Out?"),
    ({"examples": giving([Example(RELU, [1.0])])}, "examples gave an Example whose outputs are no dict*"),
    ({"examples": giving([Example(RELU, {"Out": [[1], [1, 2]]})])}, "examples gave *not an array of numbers."),
    ({"is_program_valid": no_return}, "is_program_valid gave nothing*"),
    ({"is_program_valid": giving((False, "why"))}, "is_program_valid gave (False, 'why')*"),
    ({"expected_ops": no_return}, "expected_ops gave nothing*"),
    ({"expected_ops": giving({"relu"})}, "expected_ops gave {'relu'}, but*"),
    ({"tolerance": drops_one}, "tolerance gave nothing*"),
    ({"tolerance": giving(1e-3)}, "tolerance gave 0.001, but*(atol, rtol)*"),
    ({"tolerance": giving((np.nan, 0))}, "tolerance gave (nan, 0), but*"),
    ({"variants": giving(["fp16"])}, "variants gave *"),
    ({"variants": giving(Variant())}, "variants gave *"),
    ({"variants": giving([Variant("fp16")])}, "variants gave *True or False*"),
    ({"options": giving({"workspace": 1})}, "options gave the unknown key 'workspace'. Did you mean workspace_size?"),
    ({"options": giving({"calibrate": "no"})}, "options gave 'no' for calibrate*"),
    ({"options": giving({"config_calls": ["not a call ("]})}, "options gave a wrong value*"),
    ({"options": giving(None)}, "options gave None, but*"),
    ({"compare": giving((False, "why"))}, "compare gave (False, 'why')*"),
    ({"compare": giving(0.5)}, "compare gave 0.5*"),
    ({"compare": giving(np.ones(3, bool))}, "compare gave array*"),
    ({"compare": no_verdict}, "compare accepts outputs that are plainly wrong*"),
    ({"compare": giving(True)}, "compare accepts outputs that are plainly wrong*"),
    ({"shape_ranges": giving({"X": ([4, 4], [1, 4])})}, "shape_ranges gives X *a size falls*"),
    ({"shape_ranges": giving({"X": ([0, 4], [3, 4])})}, "shape_ranges gives X *sizes start at 1."),
    ({"shape_ranges": giving({"x": ([1, 4], [3, 4])})}, "shape_ranges names 'x'*Did you mean X?"),
    ({"shape_ranges": giving({"X": (1, 4)})}, "shape_ranges must give X*"),
    ({"shape_ranges": giving([1, 4])}, "shape_ranges gave *"),
    (
        running("reshape2", shape=[4, 2]) | {"shape_ranges": giving({"X": ([1, 3], [2, 4])})},
        "shape_ranges gives a range that cannot be run. The min end*",
    ),
    (running("softplus", treshold=1.0), "in examples: softplus has no attribute 'treshold'*Did you mean threshold?*"),
    (running("softplus", limit=1.0), "*no attribute 'limit'*It has beta, threshold.*undeclared*"),
    (running("reduce_sum", axis=[0]), "*no attribute 'axis'*Did you mean dim?*"),
    (running("layer_norm", weights={"scale": WEIGHT}), "*no input slot 'scale'*Did you mean Scale?*"),
    (running("relu", {"x": X}), "*relu has no input slot 'x'*Did you mean X?*"),
    (running("top_k_v2", outputs=["Out", "Index"]), "*no output slot 'Index'*Indices*"),
]


@pytest.mark.parametrize(("members", "message"), SLIPS, ids=[message[:40] for _, message in SLIPS])
def test_a_slip_is_refused(judge, members, message):
    outcome, reason = judge(**members)
    assert outcome == "error"
    pytest.LineMatcher([reason]).fnmatch_lines([f"{message}*"])


@pytest.mark.parametrize("hook", [no_return, drops_one, giving((1, -2)), giving(1), giving("all")])
def test_node_counts_are_two_counts_or_a_none_that_is_meant(judge, needs_target, hook):
    needs_target("tensorrt-plan")
    assert judge("tensorrt-plan", expected_trt_nodes=hook).reason.startswith("expected_trt_nodes gave")


def test_an_end_too_large_to_run_is_said_and_is_no_slip(judge):
    assert judge(shape_ranges=giving({"X": ([1, 4], [4000, 4000])})).outcome == "passed"
    assert any("was not run" in note for _, note in judge.report.scans[0].notes)


def test_an_absent_input_is_named(judge):
    assert "matmul_v2 lacks its input Y" in judge(**running("matmul_v2")).reason


def test_what_is_the_authors_own_stays_legal(run_tester):
    class Own(OpTester):
        TARGET = "MKLDNN"
        targets = [TARGET]
        undeclared = ["limit"]
        unused_constant, option, _example = 3, 2.0, None

        def example(self, op, **attrs):
            note(op)
            return gen.single_op(op, {"X": X}, **attrs)

        def unused_helper(self, program):
            raise AssertionError

        def examples(self):
            yield self.example("softplus", limit=self.option, out_threshold=1.0, Input_scale=1.0, use_cudnn=False)
            yield self.example("relu", tag=1)
            yield self.example("tanh")
            yield self.example("abs")
            statistics = dict.fromkeys(["Scale", "Bias", "Mean", "Variance"], TensorConfig([4], low=0.5, high=2))
            yield gen.single_op("batch_norm", {"X": TensorConfig([2, 4, 3, 3])}, weights=statistics, is_test=True)

        def is_program_valid(self, program):
            return assume(program.op_types != ["tanh"])

        def tolerance(self, program, variant):
            if variant.dynamic_shape:
                return 1e-3, np.float32(1e-3)
            return None

        def compare(self, program, variant, expected, actual):
            if program.op_types != ["softplus"]:
                np.testing.assert_allclose(np.sort(actual["Out"], None), np.sort(expected["Out"], None), atol=1e-4)

        @skip_when(SkipReasons.OTHER, "why", targets="OneDNN")
        def example_rule(self, program, variant):
            return program.op_types == ["abs"]

    report = run_tester(Own(), "onednn")
    (counts,) = report.scans
    assert conclusion_of(report, "tester").outcome == "passed"
    assert (counts.passed, counts.skipped, counts.filtered, counts.invalid) == (6, 2, 1, 0)
    assert ["relu has no attribute 'tag'" in notice for notice in report.notices] == [True]


def test_a_known_faults_case_is_judged_by_the_comparator_that_found_it(judge):
    def compare(self, program, variant, expected, actual):
        note("the note")
        return False

    assert judge(compare=compare).outcome == "failed"
    (finding,) = judge.report.findings.values()
    assert "the note" in finding["message"]
    rule = known_fault("why", targets="Passes", kind="value", case=finding["case"])(giving(True))
    assert judge(compare=compare, rule=rule).outcome == "skipped"


def test_which_classes_are_run():
    class ReluTest(OpTester):
        examples = giving([RELU])

    class UnaryTest(OpTester):
        op = None

        def examples(self):
            return [gen.single_op(self.op, {"X": X})]

    class BaseTest(ReluTest):
        pass

    class Leaf(BaseTest, UnaryTest):
        op = "relu"

    class TestForgotBase:
        examples = giving([RELU])

    class TestMixedIn:
        sample_program_config = draws()

    class TestWhole(TestMixedIn, OpTester):
        pass

    class TestOrdinary:
        def examples(self):
            return [1]

        def test_it(self):
            assert self.examples()

    class MyTestData:
        examples = compare = giving([])

    every = [MyTestData, ReluTest, UnaryTest, BaseTest, Leaf, TestForgotBase, TestMixedIn, TestWhole, TestOrdinary]
    assert list(filter(is_runnable, every)) == [ReluTest, Leaf, TestWhole]
    assert list(filter(why_never_run, every)) == [TestForgotBase]


def test_the_command_line_refuses_a_slip_and_scans_the_rest(cli, tmp_path):
    (tmp_path / "test_a.py").write_text(
        """
import pytest
from autoscan import OpTester, TensorConfig, strategies as gen
class TestForgot:
    def sample_program_config(self, draw): pass
class TestRight(OpTester):
    def examples(self): return [gen.single_op("relu", {"X": TensorConfig([2])})]
    def test_more(self): pass
class TestNeeds(TestRight):
    def __init__(self, op): pass
@pytest.mark.parametrize("op", ["relu"])
class TestMany(TestRight): pass
"""
    )
    done = cli("scan", "test_a.py", "--target", "passes", "--workers", "1")
    errors = [error["message"] for error in done.report["tester_errors"]]
    pytest.LineMatcher(errors).fnmatch_lines(["*class TestForgot(OpTester).", "TestNeeds.__init__*", "*only pytest*"])
    assert done.status == 2 and done.report["scans"][0]["passed"] and "only pytest runs TestRight's" in done.err
