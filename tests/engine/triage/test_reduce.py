from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st
from support.findings import chain, listing, only_finding

from autoscan import OpConfig, OpTester, ProgramConfig, TensorConfig
from autoscan import strategies as gen
from autoscan.engine.scan import scan
from autoscan.engine.session import Session
from autoscan.engine.settings import Settings
from autoscan.engine.sources.cases import CaseSource
from autoscan.engine.sources.testers import TesterSource
from autoscan.engine.triage import findings
from autoscan.engine.triage.probe import Probe
from autoscan.program import simpler
from autoscan.program.case import Case
from autoscan.program.case_reader import load_case
from autoscan.program.cutting import cut
from autoscan.report.report import Report

#: No test here may depend on the speed of the machine.
UNHURRIED = 300


@pytest.fixture
def faulty(register):
    return partial(register, "faulty_targets")


@pytest.fixture
def find(run_tester, faulty):
    def run(tester, target, **given):
        name = target if target.islower() else faulty(target)
        return run_tester(tester, name, **{"shrink_time": UNHURRIED, "variant": ("static-fp32",)} | given)

    return run


@pytest.fixture
def calls(monkeypatch):
    """calls(owner, "name") gives a list that grows with each call of that function."""

    def watch(owner, name):
        seen, real = [], getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *arguments: seen.append(arguments) or real(*arguments))
        return seen

    return watch


def saved(finding):
    return load_case(Path(finding["case"]))


def scanned(session, source):
    report = Report()
    for event in scan(session, [source]):
        report(event)
    return report


def scale(factor, after):
    return gen.single_op("scale", {"X": TensorConfig([2, 3])}, scale=factor, bias=0.5, bias_after_scale=after)


class Chains(OpTester):
    def sample_program_config(self, draw):
        ops = draw(st.lists(st.sampled_from(["tanh", "sin", "cos", "relu", "abs"]), min_size=2, max_size=4))
        return chain(*ops, shape=(draw(st.integers(1, 4)), 3))


def test_a_cut_feeds_recorded_values_and_keeps_constants_as_weights():
    ops = [
        OpConfig("relu", {"X": ["x"]}, {"Out": ["a"]}),
        OpConfig("abs", {"X": ["w"]}, {"Out": ["b"]}),
        OpConfig("elementwise_add", {"X": ["a"], "Y": ["b"]}, {"Out": ["c"]}),
        OpConfig("tanh", {"X": ["c"]}, {"Out": ["out"]}),
    ]
    program = ProgramConfig(ops, {"w": TensorConfig([2])}, {"x": TensorConfig([2])}, ["out"])
    a, b = TensorConfig.of([1.0, 2.0]), TensorConfig.of([3.0, 4.0])
    assert cut(program, [2], {"a": a, "b": b}) == ProgramConfig([ops[2]], {"b": b}, {"a": a}, ["c"])


@pytest.mark.parametrize("size", range(1, 7))
def test_an_axis_is_never_shortened_to_nothing(size):
    sizes = {p.inputs["t0"].size for p in simpler.shortened(chain("relu", shape=[size]), [("t0", 0)])}
    assert sizes <= set(range(1, size)) and (size == 1 or {1, size - 1} <= sizes)


def test_hundreds_of_ops_are_bisected_down_to_the_faulty_one(find, calls):
    checks = calls(Probe, "run")
    finding = only_finding(find(listing(chain(*["cos", "abs"] * 70, "tanh", *["relu"] * 59)), "WrongTanh"))
    program = saved(finding).program
    assert program.op_types == ["tanh"] and [t.data.tolist() for t in program.inputs.values()] == [[1]]
    assert finding["blame"] | {"text": ""} == {"op": "tanh", "op_index": 0, "pass": None, "kernel": True, "text": ""}
    assert len(checks) < 40


def test_a_fault_of_two_ops_keeps_both_and_blames_the_pass(find):
    finding = only_finding(find(listing(chain("abs", "tanh", "relu", "sin", "cos")), "WrongFusion"))
    assert finding["op_types"] == ["tanh", "sin"]
    assert (finding["blame"]["op"], finding["blame"]["pass"]) == ("sin", "fc_fuse_pass")


def test_a_real_fusion_fault_is_cut_out_of_a_saved_case(configure):
    conv = {"strides": [1, 1], "paddings": [1, 1]}
    ops = [
        OpConfig("tanh", {"X": ["x"]}, {"Out": ["a"]}),
        OpConfig("conv2d", {"Input": ["a"], "Filter": ["w"]}, {"Output": ["b"]}, conv),
        OpConfig("clip", {"X": ["b"]}, {"Out": ["c"]}, {"min": -1.0, "max": 1.0}),
        OpConfig("swish", {"X": ["c"]}, {"Out": ["d"]}),
        OpConfig("cos", {"X": ["d"]}, {"Out": ["out"]}),
    ]
    program = ProgramConfig(ops, {"w": TensorConfig([4, 3, 3, 3])}, {"x": TensorConfig([2, 3, 8, 8])}, ["out"])
    session = configure(show_known=True, shrink_time=UNHURRIED)
    finding = only_finding(scanned(session, CaseSource(session.selection, "case", Case(program, "onednn"))))
    assert finding["op_types"] == ["conv2d", "clip", "swish"] and finding["input_elements"] <= 4
    assert finding["blame"]["pass"].startswith("conv_activation_")
    assert finding["variants"] == ["dynamic-fp32", "static-fp32"]

    session = configure(show_known=True, shrink_time=UNHURRIED)
    again = only_finding(scanned(session, CaseSource(session.selection, "again", saved(finding))))
    assert (again["kind"], again["program"]) == ("value", finding["program"])


def test_a_crash_is_reduced_and_shows_its_signal(find):
    finding = only_finding(find(listing(chain("abs", "tanh", "cos")), "CrashingTanh"))
    assert (finding["kind"], finding["op_types"], finding["input_elements"]) == ("crash", ["tanh"], 1)
    assert "SIGSEGV" in finding["message"]


def test_a_hang_is_reduced(find):
    finding = only_finding(find(listing(chain("abs", "tanh", shape=[1])), "HangingTanh", timeout=1.5))
    assert (finding["kind"], finding["op_types"]) == ("timeout", ["tanh"])


def test_a_fault_of_moving_shapes_keeps_its_runs(find):
    finding = only_finding(find(listing(chain("abs", "tanh", "cos")), "WrongWhenShapesMove", variant=("dynamic",)))
    assert finding["op_types"] == ["tanh"] and len(saved(finding).check.runs) > 1


def test_a_reduced_program_stays_valid_for_its_tester(find):
    tester = listing(chain("tanh"), is_program_valid=lambda self, program: program.inputs["t0"].shape[-1] >= 3)
    assert saved(only_finding(find(tester, "WrongTanh"))).program.inputs["t0"].shape == (3,)


@pytest.mark.parametrize(
    ("op_type", "attrs"),
    [("nearest_interp_v2", {"interp_method": "nearest", "out_h": 2, "out_w": 2}), ("dropout", {"is_test": True})],
)
def test_an_attribute_that_says_which_op_it_is_keeps_its_value(find, op_type, attrs):
    tester = listing(gen.single_op(op_type, {"X": TensorConfig([1, 1, 3, 3])}, **attrs))
    name, value = next(iter(attrs.items()))
    assert saved(only_finding(find(tester, "AlwaysWrong"))).program.ops[0].attrs[name] == value


def test_an_op_list_is_never_asked_of_a_cut_program(find):
    whole = chain("abs", "tanh", "cos")
    wrong_list = only_finding(find(listing(whole, expected_ops=lambda *_: ["abs"]), "passes"))
    assert (wrong_list["kind"], saved(wrong_list).program) == ("nodes", whole)

    wrong_values = only_finding(find(listing(whole, expected_ops=lambda *_: whole.op_types), "WrongTanh"))
    assert wrong_values["op_types"] == ["tanh"] and saved(wrong_values).check.expected_ops is None


def test_a_wrong_op_list_of_a_drawn_program_is_shrunk_by_drawing_again(find):
    class Miscounting(Chains):
        def expected_ops(self, program, variant, target):
            return program.op_types[: 2 if "cos" in program.op_types else None]

    finding = only_finding(find(Miscounting(), "passes", max_examples=15))
    assert finding["kind"] == "nodes" and sorted(finding["op_types"]) == ["cos", "tanh", "tanh"]


def test_no_time_for_shrinking_means_no_further_check(find, calls):
    checks, whole = calls(Probe, "_examine"), chain("abs", "tanh")
    finding = only_finding(find(listing(whole, chain("abs", "tanh", "cos")), "WrongTanh", shrink_time=0))
    assert saved(finding).program == whole and not finding["blame"]["text"] and not checks


def test_each_fault_shows_once_among_bystanders_and_is_shrunk_once(find, calls, tmp_path):
    reductions = calls(findings, "reduce_failure")
    report = find(Chains(), "WrongTanhAndWrongSin", max_examples=15, variant=())
    assert sorted(finding["op_types"] for finding in report.findings.values()) == [["sin"], ["tanh"]]
    assert sum(finding["count"] for finding in report.findings.values()) == report.scans[0].failed > 10
    assert len(reductions) == 2
    assert len(list(tmp_path.glob("findings/*/case.json"))) == 2


def test_an_earlier_findings_ops_do_not_hide_a_new_fault(find):
    # The second program has the first one's ops too, in an order in which they are bystanders.
    report = find(listing(chain("tanh", "sin"), chain("sin", "cos", "tanh")), "WrongFusionAndWrongCos")
    assert [finding["op_types"] for finding in report.findings.values()] == [["tanh", "sin"], ["cos"]]


def test_two_faults_of_one_op_show_separately(find):
    report = find(listing(scale(-2.0, True), scale(3.0, False), scale(-1.0, True)), "TwoFaultsOfScale")
    assert [(saved(finding).program.ops[0].attrs, finding["count"]) for finding in report.findings.values()] == [
        ({"scale": -2.0, "bias": 0.0, "bias_after_scale": True}, 2),
        ({"scale": 1.0, "bias": 0.0, "bias_after_scale": False}, 1),
    ]


def test_a_program_with_two_faults_that_were_both_found_is_not_shrunk_again(find, calls):
    reductions = calls(findings, "reduce_failure")
    report = find(listing(scale(-2.0, True), scale(1.0, False), scale(-2.0, False)), "TwoFaultsOfScale")
    assert len(report.findings) == len(reductions) == 2 and report.scans[0].failed == 3


def test_the_findings_do_not_depend_on_the_number_of_workers(find, faulty, tmp_path):
    def facts(report):
        return [(f["id"], f["count"], f["program"], Path(f["case"]).parent.name) for f in report.findings.values()]

    alone = find(Chains(), "WrongTanhAndWrongSin", max_examples=5)
    given = {"seed": 0, "max_examples": 5, "variant": ("static-fp32",), "shrink_time": UNHURRIED}
    with Session(Settings(("WrongTanhAndWrongSin",), workers=2, out=tmp_path / "two", **given)) as session:
        together = scanned(session, TesterSource(session.selection, "tester", Chains()))
    assert facts(together) == facts(alone) != []


@pytest.mark.paddle2
def test_a_fault_at_one_value_keeps_that_value(find):
    x = TensorConfig.of(np.array([[1.25, -3.1, 7.7], [0.3, 2.5, 9.9]], "float32"))
    finding = only_finding(find(listing(gen.single_op("round", {"X": x})), "onednn", show_known=True))
    assert saved(finding).program.inputs["X"].data.tolist() == [2.5]
