"""The catalogue's general strategies catch faults that are planted in a real back end."""

from importlib import metadata
from pathlib import Path

import pytest
from support.planted import ACTIVATIONS

from autoscan import catalogue
from autoscan.program.case_reader import load_case
from autoscan.targets import registry


@pytest.fixture
def scan_planted(monkeypatch, run_tester):
    def run(target, tester, **settings):
        entry = metadata.EntryPoint(target, f"support.planted:{target}", registry.ENTRY_POINT_GROUP)
        monkeypatch.setitem(registry._entry_points(), target, entry)
        return run_tester(catalogue.testers()[tester], target, **{"max_examples": 15, "shrink_time": 0} | settings)

    return run


PLANTED = [
    ("DropsAlpha", "leaky_relu"),
    ("DropsReverse", "cumsum"),
    ("TransposesOutput", "elementwise_add"),
    ("AnswersStale", "prelu"),
    ("IncludesThreshold", "thresholded_relu"),
    ("ComparesLoosely", "less_than"),
    ("StopsOneShort", "sigmoid"),
]


@pytest.mark.parametrize(("target", "tester"), PLANTED)
def test_a_planted_fault_is_found_and_the_same_scan_passes_without_it(scan_planted, target, tester):
    assert {finding["kind"] for finding in scan_planted(target, tester).findings.values()} == {"value"}
    sound = scan_planted("Sound", tester)
    assert not sound.findings
    assert sound.scans[0].values_compared == sound.scans[0].checks == 30


def test_a_fault_of_two_ops_is_found_by_graphs_and_reduced_to_them(scan_planted):
    report = scan_planted("ForgetsFirstActivation", "graphs", max_examples=80, variant=("static",), shrink_time=20)
    # No rule names this target, so Paddle's own faults are findings too, such as an output that a pass renames.
    programs = [load_case(Path(f["case"])).program for f in report.findings.values() if f["kind"] == "value"]
    planted = [program.op_types for program in programs if sum(map(ACTIVATIONS.__contains__, program.op_types)) > 1]
    assert planted and all(len(op_types) == 2 for op_types in planted), planted
