"""A tester that overrides run_test_config."""

from pathlib import Path

import numpy as np
import pytest
from support import compat_targets as faulty
from support import compat_testers as testers

from autoscan.program.case_reader import load_case


@pytest.mark.parametrize("tester", [testers.WrapsItsRun, testers.RunsItsPredictor])
def test_the_targets_answer_goes_through_it(run, plant, tester):
    ran = run(tester)
    assert (ran.outcome, ran.total("values_compared"), ran.total("reached")) == ("passed", 2, 2)
    plant("onednn", faulty.IsSlightlyOff)
    ran = run(tester, max_examples=1)
    assert [finding["kind"] for finding in ran.report.findings.values()] == ["value"]


def test_its_configuration_and_its_feeds_are_the_ones_that_run_and_are_saved(run, plant):
    class Tester(testers.OneDNNRelu):
        def run_test_config(self, model, params, prog_config, pred_config, feed_data):
            pred_config.set_mkldnn_cache_capacity(3)
            feed_data["x"]["data"][:] = 7
            return super().run_test_config(model, params, prog_config, pred_config, feed_data)

    plant("onednn", faulty.IsSlightlyOff)
    (finding,) = run(Tester, max_examples=1).report.findings.values()
    case = load_case(Path(finding["case"]))
    assert case.check.options.config_calls == ("set_mkldnn_cache_capacity(3)",)
    assert (case.program.inputs["x"].data == 7).all()


def test_what_it_returns_is_what_is_compared(run, plant):
    class Rounds(testers.OneDNNRelu):
        def run_test_config(self, *given):
            return {"y": super().run_test_config(*given)["y"].argmax(axis=1)}

    class Spoils(testers.OneDNNRelu):
        def run_test_config(self, model, params, prog_config, pred_config, feed_data):
            outputs = super().run_test_config(model, params, prog_config, pred_config, feed_data)
            return {"y": outputs["y"] + pred_config.ir_optim()}

    assert run(Spoils, max_examples=1).outcome == "failed"
    plant("onednn", faulty.IsSlightlyOff)
    assert run(Rounds).outcome == "passed"


def test_every_run_that_it_makes_is_checked(run, plant):
    class WarmsUp:
        def run_test_config(self, model, params, prog_config, pred_config, feed_data):
            ones = {"x": {"data": np.ones_like(feed_data["x"]["data"]), "lod": None}}
            super().run_test_config(model, params, prog_config, pred_config, ones)
            return super().run_test_config(model, params, prog_config, pred_config, feed_data)

    drawn = run(type("Tester", (WarmsUp, testers.FcFusion), {}))
    assert (drawn.outcome, drawn.total("nodes_compared")) == ("passed", 6)
    plant("onednn", faulty.IsSlightlyOff)
    assert run(type("Tester", (WarmsUp, testers.OneDNNRelu), {}), max_examples=1).total("failed") == 2


def test_a_model_that_it_changes_is_the_one_that_runs(run):
    seen = []

    class Tester(testers.OneDNNRelu):
        def run_test_config(self, model, *rest):
            seen.append(outputs := super().run_test_config(model.replace(b"relu", b"tanh"), *rest))
            return outputs

    ran = run(Tester, max_examples=1)
    assert (ran.outcome, ran.total("values_compared")) == ("passed", 1)
    assert all(outputs["y"].min() < 0 for outputs in seen)


def test_node_counts_are_still_compared(run, needs_target):
    needs_target("tensorrt-plan")

    class Tester(testers.TrtRelu):
        def run_test_config(self, *given):
            return super().run_test_config(*given)

    ran = run(Tester, target=("tensorrt-plan",))
    assert (ran.outcome, ran.total("nodes_compared")) == ("passed", 4)


@pytest.mark.parametrize(
    ("override", "words"),
    [
        (lambda *_: None, "must return the outputs by name"),
        (lambda *_: {"y": 0}, "ran no predictor"),
        (lambda *_: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_one_that_runs_nothing_fails_with_the_cause(run, override, words):
    ran = run(type("Tester", (testers.OneDNNRelu,), {"run_test_config": override}))
    assert ran.outcome == "failed" and words in ran.text
