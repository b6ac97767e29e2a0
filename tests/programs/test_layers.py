"""The native catalogue: what it draws, that Paddle makes of it what the recipes say, and a scan of it."""

import os
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from autoscan.programs import recipes
from autoscan.programs.layers.script import Script
from autoscan.programs.layers.spellings import SPELLINGS
from hypothesis import strategies as st
from support.drawing import drawn
from support.in_worker import eager_layouts
from support.wrong_outputs import wrong_outputs

from autoscan import OpTester, TensorConfig, catalogue
from autoscan import strategies as gen
from autoscan.program.traced import TracedProgram
from autoscan.versions import Versions


@pytest.fixture(scope="module")
def networks():
    """Each with its feeds, the outputs that the recipes expect, and the ops that they drew."""
    tester = catalogue.testers()["layers"].with_versions(Versions("3.3.1"))

    def sample(draw):
        g = Script(draw, tester._recipes, SPELLINGS)
        outputs, _ = tester.grow(g)
        return *g.network(outputs), [(value.shape, value.dtype) for value in outputs], {op.type for op in g.ops}

    return drawn(sample, 400)


def test_they_have_layers_control_flow_and_most_of_the_ops_that_can_be_spelt(networks):
    def share(pattern):
        return np.mean([bool(re.search(pattern, network.source, re.M)) for network, *_ in networks])

    assert share(r"= nn\.") > 0.5 and share(r"^ {8}if ") > 0.08 and share(r"^ {8}(while|for) ") > 0.04
    assert share(r"^ {12}(if|while|for) ") > 0.01
    assert len(set().union(*(op_types for *_, op_types in networks)) & SPELLINGS.keys()) > 0.6 * len(SPELLINGS)


def test_only_an_op_with_a_recipe_is_spelt():
    assert SPELLINGS.keys() <= recipes().keys()


@pytest.mark.paddle3
def test_each_runs_in_dynamic_graph_mode_and_gives_what_the_recipes_say(networks, shared_session):
    with shared_session.pool.spare_worker() as worker:
        found = worker.call(eager_layouts, [(network, feeds) for network, feeds, *_ in networks], timeout=300)
    for (network, _, expected, _), layouts in zip(networks, found, strict=True):
        assert layouts == expected, network.source


def test_drawing_does_not_import_paddle():
    script = (
        "import sys; from autoscan import catalogue; from support.drawing import drawn\n"
        "assert drawn(catalogue.testers()['layers'].sample_program_config, 20) and 'paddle' not in sys.modules"
    )
    subprocess.run(
        [sys.executable, "-c", script], check=True, env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    )


@pytest.mark.paddle3
def test_a_scan_passes_on_the_new_ir_and_counts_its_passes(run_tester):
    report = run_tester(catalogue.testers()["layers"], max_examples=12, variant=("static",), shrink_time=0)
    assert not report.findings and not report.tester_errors
    pir, onednn = report.scans
    assert (pir.target, onednn.target) == ("pir", "pir-onednn")
    assert pir.passes["inplace_pass"] and len(+onednn.passes) >= 8


@pytest.mark.paddle3
def test_a_wrong_output_is_a_finding(run_tester):
    with wrong_outputs("pir"):
        report = run_tester(catalogue.testers()["layers"], "pir", max_examples=2, variant=("static",), shrink_time=0)
    assert {finding["kind"] for finding in report.findings.values()} == {"value"}


@pytest.mark.paddle3
def test_named_with_a_target_it_runs_there(cli):
    done = cli("scan", "layers", "--target", "passes", "--max-examples", 1, "--seed", 0, "--workers", 1)
    assert [(scan["target"], scan["values_compared"]) for scan in done.report["scans"]] == [("passes", 2)]


@pytest.mark.paddle2
def test_on_paddle_2_it_is_a_skip_that_says_why(cli):
    assert "layers: it is for Paddle >=3" in " ".join(cli("scan", "layers").out.split())


@pytest.mark.paddle3
def test_a_network_that_cannot_be_saved_is_invalid_and_no_error(run_tester):
    class Unsaveable(OpTester):
        def examples(self):
            for function in (lambda x: x.reshape([7]), lambda x: x.tanh()):
                yield TracedProgram(replace(gen.traced(function, TensorConfig([2])).call, is_generated=True))

    report = run_tester(Unsaveable(), "pir", variant=("dynamic",))
    assert not report.tester_errors and report.scans[0].values_compared == 1


@pytest.mark.paddle3
def test_drawing_a_setting_for_a_network_that_cannot_be_saved_is_no_error(run_tester, monkeypatch):
    monkeypatch.setattr("autoscan.engine.sources.deployments._WITH_SETTING", 1)

    class Unsaveable(OpTester):
        def sample_program_config(self, draw):
            size = draw(st.sampled_from([7, 2]))
            call = gen.traced(lambda x: x.reshape([size]).tanh(), TensorConfig([2])).call
            return TracedProgram(replace(call, is_generated=True))

    report = run_tester(Unsaveable(), "pir", variant=("dynamic",))
    assert not report.tester_errors and report.scans[0].invalid
