"""--against: only what is new on this build fails the scan."""

import re

import pytest
from support.builds import other_interpreter

from autoscan import catalogue
from autoscan.engine.scan import scan
from autoscan.engine.session import Session
from autoscan.engine.settings import Settings
from autoscan.engine.sources.testers import TesterSource
from autoscan.report.conclusion import exit_status
from autoscan.report.report import Report


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder = tmp_path_factory.mktemp("against")
    with Session(Settings(against=other_interpreter(folder), out=folder)) as session:
        yield session


@pytest.fixture
def scanned(session, tmp_path):
    def run(target, *ops, **given):
        session.reset(Settings((target,), seed=0, out=tmp_path, **{"max_examples": 2, "shrink_time": 0} | given))
        report = Report()
        for event in scan(session, [TesterSource(session.selection, op, catalogue.testers()[op]) for op in ops]):
            report(event)
        assert not report.tester_errors
        return report

    return run


@pytest.mark.parametrize("fault", ["plus one", "no layer", "stale"])
def test_what_fails_alike_there_is_accepted_and_listed(scanned, faulty_build, fault):
    report = scanned(faulty_build(("gelu", fault), there=[("gelu", fault)]), "gelu")
    assert exit_status(report) == 0 and not report.findings
    assert [(finding["by"], finding["count"]) for finding in report.accepted.values()] == [("against", 4)]


@pytest.mark.parametrize(
    ("here", "there", "words"),
    [
        ("plus one", "doubled", "fails in another way"),
        ("no layer", "no memory", "fails in another way"),
        ("plus one", "refused", "could not be tried .* not in this build"),
    ],
)
def test_anything_else_fails_the_scan_and_a_regression_comes_first(scanned, faulty_build, here, there, words):
    target = faulty_build(("gelu", here), ("tanh", "plus one"), there=[("gelu", there)])
    report = scanned(target, "gelu", "tanh", max_examples=1, shrink_time=5)
    regression, other = report.to_dict()["findings"]
    assert (regression["tester"], regression["regression"], other["regression"]) == ("tanh", True, False)
    assert re.search(words, other["against"]) and exit_status(report) == 1


def test_a_known_fault_is_tried_there_too(scanned):
    report = scanned("onednn", "layer_norm", max_examples=20, variant=("static",))
    assert exit_status(report) == 0 and report.scans[0].known
    assert "onednn_layer_norm_drops_lone_parameter" in {finding["known_fault"] for finding in report.accepted.values()}


@pytest.mark.parametrize(
    ("python", "cause"), [("nowhere", "not a program"), (".", "a folder"), ("true", "with Paddle")]
)
def test_a_bad_interpreter_is_refused_before_any_check(cli, python, cause):
    done = cli("scan", "gelu", "--against", python)
    assert (done.status, done.report) == (2, None) and cause in done.err
