"""What a known fault may excuse, and when a back end that agrees has still not passed."""

import os
from dataclasses import replace

import pytest
from support.findings import chain, listing, only_finding

from autoscan import OpConfig, Variant, catalogue
from autoscan.engine.check.runner import Runner
from autoscan.engine.triage.rule_cases import RuleCases
from autoscan.engine.trial import Task, Trial
from autoscan.faults.rewrites import afterwards
from autoscan.faults.rule import Rule
from autoscan.oracle.numpy_ops import Undefined
from autoscan.paddle.build import fingerprint
from autoscan.program.case import Case, save_case
from autoscan.program.check import Check
from autoscan.report.conclusion import exit_status
from autoscan.report.console import describe_finding, known_fault_lines
from autoscan.targets.machine import Machine
from autoscan.targets.registry import load_target

STATIC = Check("", Variant())


@pytest.fixture
def rules(monkeypatch, tmp_path, faulty_build):
    """rules(op, kind, **statement) makes one rule the whole catalogue. Its case is that op alone."""

    def use(op, kind, **statement):
        save_case(Case(chain(op), check=STATIC), case := tmp_path / "case.json")
        rule = Rule(tmp_path.name, "a note", (faulty_build(),), (kind,), case=case, op_types=(op,), **statement)
        monkeypatch.setattr(catalogue, "known_faults", lambda: [rule])
        return rule

    return use


@pytest.fixture
def check(run_tester):
    return lambda program, target, **given: run_tester(listing(program), target, shrink_time=0, **given)


def fetching_all(program):
    return replace(program, outputs=[name for op in program.ops for name in op.output_names])


def plus_one(op, check):
    return afterwards(op, lambda op: op.result() + 1)


def test_wrong_values_are_excused_only_as_stated(rules, faulty_build, check):
    rules("tanh", "value", instead=(plus_one,))
    (counts,) = check(chain("abs", "tanh"), faulty_build(("tanh", "plus one"))).scans
    assert (counts.known, counts.on_trust) == (2, 0)
    assert only_finding(check(chain("abs", "tanh"), faulty_build(("tanh", "doubled"))))["side"] == "target"
    assert check(fetching_all(chain("abs", "tanh")), faulty_build(("tanh", "plus one"), ("abs", "doubled"))).findings


def too_large(op):
    raise Undefined("the program is too large to calculate")


@pytest.mark.parametrize(
    "statement",
    [
        {"instead": (lambda op, check: afterwards(op, too_large),)},
        {"instead": (plus_one,), "condition": lambda op, check: min(op.attr("axes", [])) < 0},
        {"instead": (plus_one,), "condition": lambda op, check: op.rank("Alpha") > 0},
    ],
)
def test_a_rule_that_cannot_read_a_program_leaves_its_finding(rules, faulty_build, check, statement, monkeypatch):
    rules("tanh", "value", **statement)
    monkeypatch.setattr(RuleCases, "holds", lambda *_: True)
    report = check(chain("tanh"), faulty_build(("tanh", "plus one")))
    assert only_finding(report)["kind"] == "value" and not report.tester_errors


def test_a_known_fault_that_is_shown_as_stated_needs_no_fresh_worker(rules, faulty_build, check, shared_session):
    rules("tanh", "value", instead=(plus_one,))
    worker = shared_session.pool.pairs[0].cpu
    before = worker.call(os.getpid, timeout=60)
    assert check(chain("tanh"), faulty_build(("tanh", "plus one")), show_known=True).findings
    assert worker.pid == before
    assert check(chain("tanh"), faulty_build(("tanh", "doubled"))).findings
    assert worker.pid != before


def test_an_error_is_excused_in_its_words_and_what_it_hid_is_the_finding(rules, faulty_build, check):
    rules("tanh", "error", says="no layer")
    program = fetching_all(chain("tanh", "abs"))
    assert check(program, faulty_build(("tanh", "no layer"))).scans[0].known == 2
    assert only_finding(check(program, faulty_build(("tanh", "no memory"))))["kind"] == "error"
    hidden = only_finding(check(program, faulty_build(("tanh", "no layer"), ("abs", "plus one"))))
    assert (hidden["kind"], hidden["op_types"]) == ("value", ["abs"])


def test_an_unrelated_output_is_checked_where_what_feeds_the_op_cannot_be(rules, faulty_build, check):
    rules("tanh", "error", says="no layer")
    program = chain("sin", "tanh")
    beside = OpConfig("abs", {"X": list(program.inputs)}, {"Out": ["beside"]})
    program = replace(program, ops=[*program.ops, beside], outputs=[*program.outputs, "beside"])
    faults = ("tanh", "no layer"), ("sin", "undecided")
    (counts,) = check(program, faulty_build(*faults)).scans
    assert (counts.known, counts.on_trust) == (2, 2)
    assert only_finding(check(program, faulty_build(*faults, ("abs", "plus one"))))["op_types"] == ["abs"]


@pytest.mark.parametrize("beside", [("abs", "sin", "cos"), ("sin", "cos", "abs")])
def test_an_output_that_cannot_be_judged_hides_no_other(rules, faulty_build, check, beside):
    rules("tanh", "error", says="no layer")
    program = chain("tanh")
    ops = [OpConfig(name, {"X": list(program.inputs)}, {"Out": [name]}) for name in beside]
    program = replace(program, ops=[*program.ops, *ops], outputs=[*program.outputs, *beside])
    faults = ("tanh", "no layer"), ("sin", "undecided")
    (counts,) = check(program, faulty_build(*faults)).scans
    assert (counts.known, counts.on_trust) == (2, 2)
    assert "abs" in only_finding(check(program, faulty_build(*faults, ("abs", "plus one"))))["op_types"]


def test_an_unpredictable_fault_is_on_trust_and_covers_only_its_op(rules, faulty_build, check):
    rules("tanh", "value", unpredictable="stale memory")
    program = fetching_all(chain("abs", "tanh"))
    report = check(program, faulty_build(("tanh", "stale")))
    assert list(known_fault_lines(report)) == ["Known faults excused 2 of 2 checks (100.0%), 2 of them on trust."]
    assert check(program, faulty_build(("tanh", "stale"), ("abs", "plus one"))).findings


@pytest.mark.parametrize(("statement", "known"), [({"unpredictable": "it damages the heap"}, 1), ({"says": "ABRT"}, 0)])
def test_only_a_fault_that_damages_the_heap_may_also_hang(rules, faulty_build, check, statement, known):
    save_case(Case(chain("tanh", shape=[2]), check=STATIC), rules("tanh", "crash", **statement).case)
    (counts,) = check(chain("tanh"), faulty_build(("tanh", "hang from rank 3")), timeout=1, variant=("static",)).scans
    assert (counts.known, counts.on_trust) == (known, known)


def test_a_known_hang_is_not_waited_for_again(rules, faulty_build, configure):
    save_case(Case(chain("tanh", shape=[2]), check=STATIC), rules("tanh", "crash", unpredictable="heap damage").case)
    trial = Trial(chain("tanh"), [Task(Check(faulty_build(("tanh", "hang from rank 3")), Variant()))])
    (verdict,) = configure(timeout=1, show_known=True).examiner.examine("tester", trial).verdicts
    assert verdict.known and (verdict.failure.kind, verdict.frequency.tries) == ("timeout", 1)


def test_a_rule_whose_case_passes_excuses_nothing_and_is_named(rules, faulty_build, check):
    rule = rules("tanh", "value", unpredictable="stale memory")
    save_case(Case(chain("tanh", shape=[2]), check=STATIC), rule.case)
    report = check(chain("tanh"), faulty_build(("tanh", "doubled from rank 3")))
    assert report.findings and report.to_dict()["fixed"].count(rule.name) == 1


def test_a_case_runs_once_for_a_build(rules, faulty_build, configure, monkeypatch):
    rule, target = rules("tanh", "value", instead=(plus_one,)), faulty_build(("tanh", "plus one"))
    session, runs, real = configure(), [], RuleCases.run_case
    monkeypatch.setattr(RuleCases, "run_case", lambda *arguments: runs.append(1) or real(*arguments))
    for build in ("one", "one", "another"):
        monkeypatch.setitem(vars(session.pool), "build", build)
        with session.pool.pair() as pair:
            assert RuleCases(session.pool).holds(Runner(pair, session.examiner.timeouts, chain("abs")), target, rule)
    assert len(runs) == 2


def test_a_build_is_told_from_another_by_its_files(shared_session, tmp_path):
    (tmp_path / "kernel.so").write_text("old")
    before, again = (shared_session.pool.call(fingerprint, [tmp_path], []) for _ in range(2))
    (tmp_path / "kernel.so").write_text("rebuilt")
    assert before == again != shared_session.pool.call(fingerprint, [tmp_path], [])


def test_a_pass_tester_is_not_excused_by_a_fault_of_its_own_pass(run_tester):
    def scanned(name, **members):
        program = next(fault for fault in catalogue.known_faults() if fault.name == name).load_case().program
        return run_tester(listing(program, **members), "onednn", shrink_time=0, variant=("static",))

    passes = ["simplify_with_basic_ops_pass"]
    assert scanned("removed_dropout_renames_output").scans[0].known == 1
    assert only_finding(scanned("removed_dropout_renames_output", passes=passes))["known_fault"]
    assert scanned("onednn_layer_norm_drops_lone_parameter", passes=passes).scans[0].known == 1


@pytest.mark.parametrize(
    ("stand_in", "ops", "words"),
    [
        ("OneDNNNotInUse", ["relu"], "it is not in use"),
        ("OneDNNNotInUse", ["tanh", "lgamma"], "it is not in use"),
        ("OneDNNNotInUse", ["lgamma"], None),
        ("OneDNNWithoutTanh", ["tanh"], "left tanh to Paddle"),
        ("OneDNNWithoutTanh", ["relu"], None),
    ],
)
def test_a_back_end_that_should_take_part_and_does_not_fails(register, check, stand_in, ops, words):
    report = check(chain(*ops), register("faulty_targets", stand_in))
    assert words in only_finding(report)["message"] if words else exit_status(report) == 0


@pytest.mark.parametrize(("nodes", "status"), [("any", 1), ((0, 3), 0)])
def test_a_tester_that_expects_no_engine_needs_none(run_tester, register, needs_target, nodes, status):
    needs_target("tensorrt-plan")
    tester = listing(chain("relu"), expected_trt_nodes=lambda *_: nodes)
    assert exit_status(run_tester(tester, register("faulty_targets", "PlanNotInUse"), shrink_time=0)) == status


def test_plain_paddle_can_be_the_wrong_side(check):
    case = next(fault for fault in catalogue.known_faults() if fault.name == "adaptive_max_pool_slides").load_case()
    assert only_finding(check(case.program, "onednn", show_known=True, variant=("static",)))["side"] == "reference"


def test_a_flaky_failure_says_how_often_it_showed(check, register, tmp_path, monkeypatch):
    target = load_target(register("faulty_targets", "WrongEveryOtherTime"))
    monkeypatch.setattr(target, "counter", tmp_path / "counter")
    finding = only_finding(check(chain("tanh"), target.name, variant=("static",)))
    assert finding["flaky"] == {"showed": 4, "tries": 7} and "flaky: it showed in 4 of 7" in describe_finding(finding)


@pytest.mark.parametrize(
    ("version", "is_paddle3", "holding", "other"),
    [
        ("0.0.0", False, "==2.6.*", ">=3"),
        ("0.0.0", True, ">=3.3", "<3"),
        ("acme-7", True, ">=3", "<3.4"),
        ("3.2.2", True, "<3.3", "<3"),
    ],
)
def test_a_source_build_counts_as_the_newest_of_its_line(version, is_paddle3, holding, other):
    versions = Machine(version, is_paddle3).versions
    assert versions.match(paddle=holding) and not versions.match(paddle=other)
