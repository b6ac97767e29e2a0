"""A baseline accepts its faults on other seeds and shapes, and no other fault."""

import json

import pytest

from autoscan import catalogue
from autoscan.engine.scan import scan
from autoscan.engine.sources.testers import TesterSource
from autoscan.report.conclusion import exit_status
from autoscan.report.outputs import write_outputs
from autoscan.report.report import Report


@pytest.fixture
def path(tmp_path):
    return tmp_path / "baseline.json"


@pytest.fixture
def scanned(configure, faulty_build, path):
    def run(*faults, ops=("gelu",), update=False, seed=0, target=None, **given):
        settings = {"baseline": path, "baseline_update": update, "seed": seed, "shrink_time": 60 * update}
        session, report = configure(target=(target or faulty_build(*faults),), **settings | given), Report()
        for event in scan(session, [TesterSource(session.selection, op, catalogue.testers()[op]) for op in ops]):
            report(event)
        write_outputs(report, session.settings)
        assert not report.tester_errors
        return report

    return run


def entries(path):
    return json.loads(path.read_text())["entries"]


@pytest.mark.parametrize(
    ("fault", "other"),
    [
        ("plus one", "doubled"),
        ("last doubled", "doubled from rank 3"),
        ("plus one", "doubled from rank 3"),
        ("warped", "warped otherwise"),
        ("warped if approximate", "warped unless approximate"),
        ("no layer", "no memory"),
    ],
)
def test_a_fault_is_accepted_on_new_seeds_and_another_is_not(scanned, path, fault, other):
    known = ("gelu", fault)
    assert exit_status(scanned(known, update=True)) == 0 and len(entries(path)) == 1
    for seed in range(1, 6):
        report = scanned(known, seed=seed)
        assert exit_status(report) == 0 and [finding["by"] for finding in report.accepted.values()] == ["baseline"]
    assert exit_status(scanned(("gelu", other), known, seed=3)) == 1
    assert exit_status(scanned(("gelu", other), seed=3)) == 1
    second_op = scanned(known, ("tanh", "plus one" if "approximate" in fault else fault), ops=("gelu", "tanh"), seed=3)
    assert {finding["tester"] for finding in second_op.findings.values()} == {"tanh"}


def test_an_update_drops_what_is_fixed_and_keeps_notes_and_what_it_did_not_try(scanned, path):
    faults = [(op, "plus one") for op in ("tanh", "gelu", "relu")]
    added = scanned(*faults, ops=("tanh", "gelu", "relu"), update=True, max_examples=2).added_entries
    gelu, relu, tanh = sorted(added)
    document = json.loads(path.read_text())
    document["entries"][0] |= {"note": "the vendor knows", "ticket": "T-1"}
    path.write_text(json.dumps(document), "utf-8-sig")
    before = path.read_bytes()
    fixed = scanned(faults[1], ops=("gelu", "relu"), max_examples=2).fixed  # With rules that other tests have tried.
    assert {name for name in fixed if name.startswith("Faulty-")} == {relu} and path.read_bytes() == before
    assert scanned(faults[1], ops=("gelu", "relu"), update=True, max_examples=2).dropped_entries == {relu}
    assert [(e["name"], e.get("ticket")) for e in entries(path)] == [(gelu, "T-1"), (tanh, None)]


def test_a_known_fault_that_is_shown_can_be_accepted(scanned, path):
    given = {"ops": ("layer_norm",), "target": "onednn", "show_known": True, "variant": ("static",), "max_examples": 20}
    assert exit_status(scanned(update=True, **given)) == 0
    assert "onednn_layer_norm_drops_lone_parameter" in {entry["known_fault"] for entry in entries(path)}
    assert exit_status(report := scanned(seed=1, **given)) == 0 and report.accepted


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"autoscan_baseline": 1, "entries": [', "cut short"),
        ('{"format": 1, "scans": []}', "not a baseline"),
        ('{"autoscan_baseline": 2, "entries": []}', "reads format 1"),
        ('{"autoscan_baseline": 1, "entries": [{"name": "a"}]}', 'entries[0]: the key "case" is missing'),
    ],
)
def test_a_damaged_baseline_is_refused_and_left_as_it_is(cli, path, content, cause):
    path.write_text(content)
    done = cli("scan", "gelu", "--baseline", path, "--baseline-update")
    assert (done.status, done.report, path.read_text()) == (2, None, content) and cause in done.err


def test_an_absent_baseline_is_made_only_by_an_update(cli, path):
    assert "--baseline-update to create it" in cli("scan", "gelu", "--baseline", path).err
    assert "needs --baseline" in cli("scan", "gelu", "--baseline-update").err
