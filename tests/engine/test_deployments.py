"""Runs in sequence, and the settings that deployments use."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.findings import chain, listing, only_finding

from autoscan import OpConfig, OpTester, ProgramConfig, TensorConfig, Variant
from autoscan import strategies as gen
from autoscan.engine.scan import scan
from autoscan.engine.settings import Settings
from autoscan.engine.sources.cases import CaseSource
from autoscan.engine.sources.drawing import drawn_trials
from autoscan.engine.sources.testers import TesterSource
from autoscan.errors import UsageError
from autoscan.program.case_reader import load_case
from autoscan.program.runs import new_feeds
from autoscan.program.variant import SETTINGS
from autoscan.report.attachments import write_attachments
from autoscan.report.report import Report

FC = gen.single_op("matmul_v2", {"X": TensorConfig([2, 4])}, weights={"Y": TensorConfig([4, 3])})


class Tanh(OpTester):
    def sample_program_config(self, draw):
        return gen.single_op("tanh", {"X": draw(gen.tensors(min_rank=1, min_size=2))})


def scanned(session, source):
    report = Report()
    for event in scan(session, [source]):
        report(event)
        write_attachments(event, session.settings, session.pool)
    return report


@pytest.fixture
def found(configure, register):
    """found(tester, target) gives the one finding of a target with a planted fault, and its case."""

    def run(tester, target, module="deployed_targets", **given):
        session = configure(target=(register(module, target),), **given)
        finding = only_finding(scanned(session, TesterSource(session.selection, "tester", tester)))
        case = load_case(Path(finding["case"]))
        session = configure(shrink_time=0, out=session.settings.out / "replayed")
        replayed = only_finding(scanned(session, CaseSource(session.selection, "case", case)))
        assert (replayed["variant"], replayed["message"]) == (finding["variant"], finding["message"])
        return finding, case

    return run


def variants_drawn(session, tester, seed=0):
    trials = drawn_trials(TesterSource(session.selection, "tester", tester), seed, 200)
    return [[task.check.variant for task in trial.tasks] for trial in trials]


@pytest.mark.parametrize(
    ("target", "words"),
    [("KeepsFirstAnswer", "in the new run"), ("DriftsOnFeedsSeenBefore", "a second run"), ("ReusesItsBuffers", "new")],
)
def test_a_fault_of_a_later_run_is_found_under_static_shapes_and_keeps_its_sequence(found, target, words):
    finding, case = found(listing(chain("sin", "tanh")), target, variant=("static",))
    assert words in finding["message"] and len(case.program.ops) == 1
    assert [run.label for run in case.check.runs] == ["opt", "new"]


@pytest.mark.parametrize("shrink_time", [0, 5])
def test_a_fault_of_the_first_run_keeps_no_sequence(found, shrink_time):
    _, case = found(
        listing(chain("tanh")), "AlwaysWrong", "faulty_targets", variant=("static",), shrink_time=shrink_time
    )
    assert [run.label for run in case.check.runs] == ["opt"]


def test_new_values_keep_rows_whole_and_leave_attributes_alone():
    given = {"X": TensorConfig.of([[1.0, 2.0], [3.0, 4.0]]), "Shape": TensorConfig.of([4, 1], "int32")}
    feeds = new_feeds(gen.single_op("reshape2", given))
    assert feeds["X"].data.tolist() == [[3, 4], [1, 2]] and feeds["Shape"].data.tolist() == [4, 1]


def test_a_tester_is_not_held_to_values_that_it_filters_or_that_its_comparator_does_not_know(run_tester, register):
    program, target = chain("tanh"), register("deployed_targets", "KeepsFirstAnswer")
    own = program.inputs["t0"].data
    filtering = listing(program, is_program_valid=lambda self, program: (program.inputs["t0"].data == own).all())
    comparing = listing(program, compare=lambda self, p, v, expected, actual: np.allclose(actual["t1"], np.tanh(own)))
    for tester, name in ((filtering, target), (comparing, "passes")):
        report = run_tester(tester, name, variant=("static",))
        assert report.scans[0].passed == 1 and not report.tester_errors


def test_a_share_of_the_programs_has_settings_in_no_more_checks_and_by_the_seed(configure):
    session = configure(target=("onednn",))
    drawn = variants_drawn(session, Tanh())
    assert drawn == variants_drawn(session, Tanh()) != variants_drawn(session, Tanh(), seed=1)
    assert {len(variants) for variants in drawn} == {2}
    assert 45 < sum(any(variant.settings for variant in variants) for variants in drawn) < 90
    assert {name for variants in drawn for v in variants for name in v.settings} == set(SETTINGS) - {"tensors"}


def test_hooks_are_asked_about_the_variants_that_they_know(configure):
    class Picky(Tanh):
        def tolerance(self, program, variant):
            return {Variant(): (1e-5, 1e-4), Variant(dynamic_shape=True): (1e-4, 1e-4)}[variant]

    class Choosing(Tanh):
        def variants(self, program, defaults):
            return [Variant(), Variant(settings=["cache"])]

    assert any(v.settings for variants in variants_drawn(configure(target=("onednn",)), Picky()) for v in variants)
    drawn = variants_drawn(configure(target=("onednn", "passes")), Choosing())
    assert {tuple(map(str, variants)) for variants in drawn} == {("static-fp32", "static-fp32-cache", "static-fp32")}


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        (("plain",), {"static-fp32", "dynamic-fp32"}),
        (("memory",), {"static-fp32-memory", "dynamic-fp32-memory"}),
        (("dynamic-cloned-cache", "static-plain"), {"dynamic-fp32-cache-cloned", "static-fp32"}),
    ],
)
def test_settings_are_picked_by_name(configure, patterns, expected):
    drawn = variants_drawn(configure(target=("onednn",), variant=patterns), Tanh())
    assert all(set(map(str, variants)) == expected for variants in drawn)


def test_settings_that_do_not_exist_or_do_not_combine_are_refused():
    with pytest.raises(ValueError, match="unknown setting 'memroy'"):
        Variant(settings=["memroy"])
    with pytest.raises(UsageError, match="two ways to feed"):
        Settings(variant=("shared-concurrent",))


def test_a_finding_names_only_the_setting_that_it_needs_and_its_script_has_it(found):
    finding, case = found(Tanh(), "WrongWithThreads", variant=("static-memory-threads",), max_examples=2)
    assert finding["variants"] == ["static-fp32-threads"] and case.check.variant.settings == ("threads",)
    assert finding["message"].startswith("only with the setting threads")
    script = Path(finding["case"]).with_name("repro.py")
    ran = subprocess.run([sys.executable, script], capture_output=True, text=True, env=os.environ | {"PYTHONPATH": ""})
    assert ran.returncode == 1 and "value: " in ran.stderr


def test_a_fault_that_needs_no_setting_is_one_finding_without_any(found):
    patterns = ("static-memory", "static-cloned", "static-threads")
    finding, case = found(listing(chain("tanh")), "AlwaysWrong", "faulty_targets", variant=patterns)
    assert (finding["count"], finding["variants"], case.check.variant) == (3, ["static-fp32"], Variant())


@pytest.mark.parametrize("target", ["passes", "onednn", "pir", "pir-onednn"])
def test_every_setting_runs_on_paddle(run_tester, needs_target, target):
    needs_target(target)
    report = run_tester(listing(FC), target, variant=tuple(f"dynamic-{name}" for name in SETTINGS), show_known=True)
    known = {finding["variant"].rpartition("-")[2]: finding["known_fault"] for finding in report.findings.values()}
    assert known.keys() <= {"tensors", "reloaded", "cloned"} and all(known.values())
    assert report.scans[0].passed >= 4


def test_clones_of_a_reloaded_model_still_find_its_files(run_tester, needs_target):
    needs_target("pir")
    assert run_tester(listing(FC), "pir", variant=("static-reloaded-concurrent",)).scans[0].passed == 1


def test_a_tensor_that_is_overwritten_after_it_was_handed_back_is_found(run_tester):
    finding = only_finding(run_tester(listing(FC), "passes", variant=("static-tensors",), show_known=True))
    assert "a later run changed the output" in finding["message"]


@pytest.mark.parametrize(("target", "setting"), [("passes", "shared"), ("onednn", "shared"), ("passes", "tensors")])
def test_a_program_that_assigns_to_its_input_may_change_the_callers(run_tester, target, setting):
    assigning = OpConfig("scale", {"X": ["x"]}, {"Out": ["x"]}, {"scale": 2.0})
    ops = [assigning, OpConfig("tanh", {"X": ["x"]}, {"Out": ["out"]})]
    program = ProgramConfig(ops, {}, {"x": TensorConfig([2, 3])}, ["out"])
    report = run_tester(listing(program), target, variant=(f"static-{setting}",), shrink_time=0)
    assert not report.findings and report.scans[0].checks == 1


def test_clones_choose_their_kernels_by_the_same_first_run_as_their_parent(run_tester):
    attrs = {"pooling_type": "max", "ksize": [2, 1], "adaptive": True}
    program = gen.single_op("pool2d", {"X": TensorConfig([1, 1, 2, 1])}, **attrs)
    assert not run_tester(listing(program), "onednn", variant=("dynamic-concurrent",), shrink_time=0).findings


def test_a_kept_filter_is_recognised_behind_an_op_whose_size_is_not_declared(run_tester):
    top = OpConfig("top_k_v2", {"X": ["x"], "K": ["k"]}, {"Out": ["top"], "Indices": ["at"]}, {"axis": 0})
    conv = OpConfig("conv2d", {"Input": ["top"], "Filter": ["w"]}, {"Output": ["out"]})
    feeds = {"x": TensorConfig([2, 2, 3, 3]), "k": TensorConfig.of([2], "int32"), "w": TensorConfig([2, 2, 2, 2])}
    report = run_tester(listing(ProgramConfig([top, conv], {}, feeds, ["out"])), "onednn", variant=("static",))
    assert not report.findings and report.scans[0].known == 1
