"""The engine from a tester to a report, on real Paddle workers."""

from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume
from hypothesis import strategies as st

from autoscan import Example, OpTester, SkipReasons, TensorConfig, Variant, known_fault, skip_when
from autoscan import strategies as gen
from autoscan.engine.scan import scan
from autoscan.engine.session import Session
from autoscan.engine.settings import Settings
from autoscan.engine.sources.cases import case_trial
from autoscan.engine.sources.testers import TesterSource
from autoscan.engine.trial import KnownCase
from autoscan.faults.prediction import suspects_of
from autoscan.faults.rule import ExpectedFailure, FailedCheck, Rule
from autoscan.oracle.failure import Failure
from autoscan.oracle.status import Status
from autoscan.program.case import Case, save_case
from autoscan.program.case_reader import load_case
from autoscan.program.check import Check
from autoscan.report.conclusion import conclusion_of, exit_status
from autoscan.report.report import Report
from autoscan.targets.registry import load_target


@pytest.fixture
def misbehaving(register):
    return partial(register, "misbehaving")


def relu(*shape):
    return gen.single_op("relu", {"X": TensorConfig(shape)})


class Relu(OpTester):
    def sample_program_config(self, draw):
        return gen.single_op("relu", {"X": draw(gen.tensors())})


class Listed(OpTester):
    def __init__(self, *examples):
        self._examples = examples

    def examples(self):
        return self._examples


class StaticOnly(Listed):
    def variants(self, program, defaults):
        return [Variant()]


def conclusion(report):
    return conclusion_of(report, "tester")


def only_finding(report):
    (finding,) = report.findings.values()
    return finding


def test_a_right_tester_passes_and_every_check_is_accounted_for(run_tester):
    report = run_tester(Relu(), "onednn", "passes")
    onednn, passes = report.scans
    assert (onednn.generated, onednn.checks, onednn.values_compared, onednn.reached) == (10, 20, 20, 20)
    assert (passes.values_compared, passes.reached, passes.op_types) == (20, 0, {"relu"})
    assert sum(getattr(onednn, status) for status in Status) == onednn.checks
    assert exit_status(report) == 0


def test_filtered_programs_are_replaced_by_valid_ones(run_tester):
    class Picky(Relu):
        def is_program_valid(self, program):
            return len(program.inputs["X"].shape) == 3

    (counts,) = run_tester(Picky(), "passes").scans
    assert counts.filtered > 0 and counts.generated - counts.filtered == 10


class NoneValid(Relu):
    def is_program_valid(self, program):
        return False


class NoneAssumed(OpTester):
    def sample_program_config(self, draw):
        assume(draw(st.integers(0, 9)) > 9)


class AllRefused(OpTester):
    def sample_program_config(self, draw):
        return gen.single_op("pool2d", {"X": draw(gen.tensors(max_rank=2))}, ksize=[1, 1], pooling_type="max")


class AllSkipped(Relu):
    @skip_when(SkipReasons.OTHER, "not today")
    def always(self, program, variant):
        return True


class NoVariant(Relu):
    def variants(self, program, defaults):
        return []


class AllNaN(OpTester):
    def sample_program_config(self, draw):
        return gen.single_op("sqrt", {"X": draw(gen.tensors(low=-3, high=-1))})


@pytest.mark.parametrize(
    ("tester", "why"),
    [
        (NoneValid, "no valid program"),
        (NoneAssumed, "no valid program"),
        (AllRefused, "Paddle refuses 10 of its 10"),
        (AllSkipped, "not today"),
        (NoVariant, "no variant"),
        (AllNaN, "no output had a finite value"),
    ],
)
def test_a_tester_that_checks_nothing_fails_and_says_why(run_tester, tester, why):
    report = run_tester(tester(), "passes")
    assert conclusion(report).outcome == "failed" and why in conclusion(report).reason
    assert not report.findings and exit_status(report) == 1


def test_a_tester_whose_every_check_is_unsupported_is_a_skip(run_tester, misbehaving):
    report = run_tester(Relu(), misbehaving("Declines"))
    assert conclusion(report) == ("skipped", "unsupported: not my kind of op")
    assert report.scans[0].unsupported == 20 and exit_status(report) == 1


def test_a_tester_that_raises_is_named_with_its_line(run_tester):
    class Broken(Relu):
        def tolerance(self, program, variant):
            return program.inputs["Y"]

    report = run_tester(Broken(), "passes")
    assert "tolerance raised KeyError: 'Y'" in conclusion(report).reason and "test_scan.py" in conclusion(report).reason
    assert exit_status(report) == 2


@pytest.mark.parametrize(
    ("target", "kind", "words"),
    [
        ("Segfaults", "crash", "SIGSEGV"),
        ("Aborts", "crash", "SIGABRT"),
        ("Hangs", "timeout", "no answer"),
        ("Raises", "error", "no such layer"),
    ],
)
def test_a_death_is_a_finding_with_a_case_and_the_scan_goes_on(run_tester, misbehaving, target, kind, words):
    timeout = 2 if kind == "timeout" else 30
    report = run_tester(StaticOnly(relu(2), relu(5), relu(3)), misbehaving(target), timeout=timeout, shrink_time=0)
    finding = only_finding(report)
    assert finding["kind"] == kind and words in finding["message"]
    assert (report.scans[0].passed, report.scans[0].failed) == (2, 1)
    assert load_case(Path(finding["case"])).program == relu(5)


def test_the_back_ends_log_goes_into_the_finding_and_not_the_console(run_tester, misbehaving, capfd):
    finding = only_finding(run_tester(StaticOnly(relu(5)), misbehaving("Raises")))
    assert "the back end's own log" in Path(finding["case"]).with_name("log.txt").read_text()
    assert capfd.readouterr() == ("", "")


@pytest.mark.paddle2
def test_a_program_that_kills_paddle_while_it_is_built_is_a_finding(run_tester):
    attrs = {"axes": [0, 1], "starts": [0, 1], "ends": [2, 2], "decrease_axis": [-1], "infer_flags": [1, 1]}
    killer = gen.single_op("slice", {"Input": TensorConfig([6, 6, 64, 64])}, **attrs)
    report = run_tester(StaticOnly(killer, relu(2)), "passes", timeout=5, shrink_time=0)
    finding = only_finding(report)
    assert finding["kind"] in ("crash", "timeout") and "the reference" in finding["message"]
    assert report.scans[0].passed == 1


def test_damage_from_one_program_is_not_blamed_on_the_next(run_tester, misbehaving):
    report = run_tester(StaticOnly(relu(5), relu(2)), misbehaving("HoldsAGrudge"))
    (lone,) = report.not_repeated
    assert not report.findings and report.scans[0].passed == 2
    assert load_case(Path(lone["case"])).program == relu(2)
    assert load_case(Path(lone["earlier_cases"][-1])).program == relu(5)


def test_a_target_that_changes_its_feeds_is_a_finding_and_does_not_change_the_next_targets(run_tester, register):
    program = gen.single_op("relu", {"X": TensorConfig.of([[1.0, 2.0]])})
    report = run_tester(StaticOnly(program), register("faulty_targets", "WipesItsFeeds"), "passes")
    assert [each.passed for each in report.scans] == [0, 1] and not report.not_repeated
    assert "changed the caller's input X" in only_finding(report)["message"]


def test_two_different_answers_are_a_finding_only_when_repeats_are_asked_for(run_tester, misbehaving):
    tester = StaticOnly(relu(4))
    assert not run_tester(tester, misbehaving("Drifts")).findings
    tester.repeats = 2
    assert "different answers" in only_finding(run_tester(tester, "Drifts", shrink_time=0))["message"]


def test_dynamic_shapes_run_at_min_opt_and_max_and_the_case_holds_each_feed(run_tester, misbehaving):
    x, w = TensorConfig([3, 4]), TensorConfig([4, 2])
    program = gen.single_op("matmul_v2", {"X": x}, weights={"Y": w})
    report = run_tester(Listed(program), misbehaving("WrongAtMax"), shrink_time=0)
    finding = only_finding(report)
    assert finding["variant"] == "dynamic-fp32" and "in the max run" in finding["message"]
    runs = load_case(Path(finding["case"])).check.runs
    assert [(run.label, run.feeds["X"].shape) for run in runs] == [("min", (2, 4)), ("opt", (3, 4)), ("max", (6, 4))]


def test_a_tester_can_declare_its_ranges_and_its_tolerance(run_tester, misbehaving):
    class Declared(Listed):
        def shape_ranges(self, program):
            return {"X": ([1, 2], [9, 2])}

    finding = only_finding(run_tester(Declared(relu(2, 2)), misbehaving("WrongAtMax"), shrink_time=0))
    assert "18 of 18 elements" in finding["message"]

    class Lenient(Declared):
        def tolerance(self, program, variant):
            return 1.5, 0

    assert conclusion(run_tester(Lenient(relu(2, 2)), "WrongAtMax")).outcome == "passed"


def test_a_range_keeps_out_of_windows_that_paddle_accepts_by_accident(run_tester, misbehaving):
    attrs = {"ksize": [1, 2], "strides": [1, 2], "pooling_type": "max"}
    program = gen.single_op("pool2d", {"X": TensorConfig([3, 1, 1, 2])}, **attrs)
    finding = only_finding(run_tester(Listed(program), misbehaving("WrongAtMax"), shrink_time=0))
    assert load_case(Path(finding["case"])).check.runs[0].feeds["X"].shape == (2, 1, 1, 2)


def test_written_down_outputs_bind_the_reference_too(run_tester):
    program = gen.single_op("relu", {"X": TensorConfig.of([-1.0, 2.0])})
    assert conclusion(run_tester(Listed(Example(program, {"Out": [0, 2]})), "onednn")).outcome == "passed"
    finding = only_finding(run_tester(Listed(Example(program, {"Out": [1, 2]})), "onednn"))
    assert "the reference" in finding["message"] and "written-down" in finding["message"]


def test_a_comparator_decides_instead_of_the_tolerance(run_tester):
    class Strict(Listed):
        def compare(self, program, variant, expected, actual):
            assert np.all(actual["Out"] > 0), "a zero"

    assert "a zero" in only_finding(run_tester(Strict(relu(4)), "passes", shrink_time=0))["message"]


def with_known_fault(case):
    class Knows(StaticOnly):
        @known_fault("five is too many", targets="Raises", kind="error", case=case)
        def flat(self, program, variant):
            return program.inputs["X"].shape == (5,)

    return Knows


def test_a_known_fault_is_counted_and_hides_nothing_outside_its_condition(run_tester, misbehaving, tmp_path):
    save_case(Case(relu(5)), tmp_path / "five.json")
    knows, target = with_known_fault(tmp_path / "five.json"), misbehaving("Raises")
    report = run_tester(knows(relu(5), relu(2)), target)
    assert (report.scans[0].known, conclusion(report).outcome) == (1, "passed")
    assert conclusion(run_tester(knows(relu(5)), target)) == ("skipped", "known: flat: five is too many")
    assert only_finding(run_tester(knows(relu(1, 5)), target, shrink_time=0))["known_fault"] is None
    assert only_finding(run_tester(knows(relu(5)), target, show_known=True))["known_fault"] == "flat"


def test_a_known_fault_whose_case_passes_fails_its_tester(run_tester, misbehaving, tmp_path):
    save_case(Case(relu(2)), tmp_path / "fixed.json")
    report = run_tester(with_known_fault(tmp_path / "fixed.json")(relu(2)), misbehaving("Raises"))
    assert conclusion(report).outcome == "failed" and "no longer shows" in conclusion(report).reason


def test_a_condition_that_needs_an_unknown_shape_suspects_no_op():
    rule = Rule("unsure", "it cannot tell", ("passes",), ("error",), condition=lambda op, check: op.layout("absent"))
    assert not list(suspects_of(rule, FailedCheck(relu(5), Variant(), "passes", Failure("error", ""))))


@pytest.mark.parametrize(("name", "worker"), [("NeedsAFreshWorker", "cpu"), ("NeedsAFreshGpuWorker", "gpu")])
def test_a_damaged_worker_neither_breaks_a_target_nor_cures_a_known_fault(
    configure, misbehaving, tmp_path, name, worker
):
    save_case(Case(relu(5)), tmp_path / "five.json")
    session, target = configure(), load_target(misbehaving(name))
    fault = ExpectedFailure("five", "five is too many", (target.name,), ("error",))
    known_case = KnownCase(fault, case_trial(load_case(tmp_path / "five.json"), [target], (fault,)))

    for _ in ("before the target has started", "and after"):
        for pair in session.pool.pairs:
            getattr(pair, worker).call(exec, "import os; os.environ['DAMAGED'] = 'yes'", timeout=60)
        result = session.examiner.examine_known_case("five", known_case)
        assert {verdict.known for verdict in result.verdicts} == {fault}
    for pair in session.pool.pairs:
        getattr(pair, worker).stop()


class Sometimes(OpTester):
    def __init__(self):
        self.drawn = []

    def sample_program_config(self, draw):
        self.drawn.append(draw(st.integers(1, 6)))
        return gen.single_op("relu", {"X": draw(gen.tensors([self.drawn[-1]]))})


def test_the_dev_profile_replays_an_earlier_failure_first(run_tester, misbehaving):
    assert run_tester(Sometimes(), misbehaving("Raises"), max_examples=40, shrink_time=0).findings
    assert not run_tester(Sometimes(), "Raises", max_examples=1, profile="ci", seed=None).findings
    assert run_tester(Sometimes(), "Raises", max_examples=1, seed=None, shrink_time=0).findings


def test_a_seed_gives_the_same_programs_and_another_gives_others(run_tester):
    testers = [Sometimes() for _ in range(3)]
    for tester, seed in zip(testers, (1, 1, 2)):
        run_tester(tester, "passes", seed=seed)
    assert testers[0].drawn == testers[1].drawn != testers[2].drawn


def test_any_number_of_workers_gives_the_same_findings(misbehaving, tmp_path):
    def scanned(workers):
        settings = Settings((misbehaving("Raises"),), seed=3, max_examples=30, workers=workers, out=tmp_path)
        with Session(settings) as session:
            report = Report()
            for event in scan(session, [TesterSource(session.selection, name, Sometimes()) for name in "ab"]):
                report(event)
        return report.findings, [entry.to_dict() | {"seconds": 0} for entry in report.scans]

    alone = scanned(1)
    assert len(alone[0]) == 2 and alone == scanned(3)


def test_a_time_budget_is_shared_and_lifts_the_limit_on_examples(configure):
    session, report = configure(target=("passes",), max_examples=None, max_time=600), Report()
    events = scan(session, [TesterSource(session.selection, name, Relu()) for name in "abc"])
    drawn = Counter()
    while drawn.total() < 150:
        report(next(events))
        drawn = Counter({entry.tester: entry.generated for entry in report.scans})
    events.close()
    assert len(drawn) == 3 and min(drawn.values()) > 0


def test_the_start_of_a_worker_is_charged_to_the_program_that_lost_the_last(configure, register):
    session, target = configure(), load_target(register("faulty_targets", "SlowToStart"))

    def charged_beyond_its_time(op_type):
        case = Case(gen.single_op(op_type, {"X": TensorConfig([2])}), check=Check("", Variant()))
        result = session.examiner.examine(op_type, case_trial(case, [target]), confirms=False)
        return result.cost - result.verdicts[0].seconds

    charged_beyond_its_time("relu")
    crash, after = charged_beyond_its_time("tanh"), charged_beyond_its_time("relu")
    assert crash >= target.SECONDS and after < 0


def test_one_variant_can_be_picked(run_tester):
    assert run_tester(Relu(), "passes", variant=("dynamic",)).scans[0].checks == 10


@pytest.mark.paddle2
def test_an_output_whose_dtype_paddle_does_not_infer_is_declared_as_what_it_is(run_tester, misbehaving):
    program = gen.single_op("flatten2", {"X": TensorConfig([5, 1], dtype="int32")}, axis=1)
    finding = only_finding(run_tester(StaticOnly(program), misbehaving("Raises"), shrink_time=0))
    assert load_case(Path(finding["case"])).program.ops[0].outputs_dtype == {"Out": "int32"}


def test_a_bug_in_autoscan_is_not_blamed_on_the_tester(run_tester, monkeypatch):
    monkeypatch.setattr("autoscan.engine.check.runner.judge", None)
    reason = conclusion(run_tester(Relu(), "passes")).reason
    assert "a bug in autoscan" in reason and "Traceback" in reason and "runner.py" in reason
