"""Shards and their merged report, JUnit XML, and what GitHub Actions shows."""

import json
from xml.etree import ElementTree

import pytest
from support import DATA

from autoscan import catalogue
from autoscan.engine.scan import scan
from autoscan.engine.sources.shards import sources_of
from autoscan.engine.sources.testers import TesterSource
from autoscan.options import Shard
from autoscan.report.conclusion import exit_status
from autoscan.report.report import Report

HOSTILE = "x\n::warning::<b>&%0A\x01```"
COUNTS = ("generated", "checks", "passed", "values_compared")


def counts(report):
    return {(scan["tester"], scan["target"]): [scan[key] for key in COUNTS] for scan in report["scans"]}


@pytest.fixture
def scanned(configure, tmp_path):
    def run(ops, shard=None):
        session, report = configure(target=("passes",), max_examples=2, shard=shard), Report()
        sources = [TesterSource(session.selection, op, catalogue.testers()[op]) for op in ops]
        for event in scan(session, sources_of(shard, sources)):
            report(event)
        report.write(path := tmp_path / f"{shard.number if shard else 'whole'}.json")
        assert exit_status(report) == 0
        return path

    return run


@pytest.mark.parametrize("ops", [["relu"], ["tanh", "relu", "gelu", "abs"]])
def test_shards_merge_into_the_whole_scan(scanned, cli, ops):
    whole, parts = scanned(ops), [scanned(ops, Shard(number, 3)) for number in (1, 2, 3)]
    merged = cli("report", *parts)
    assert merged.status == 0 and counts(merged.report) == counts(json.loads(whole.read_text()))
    lacking = cli("report", parts[0], parts[2])
    assert lacking.status == 1 and "no report of shard 2/3" in lacking.out
    whole.write_bytes(parts[0].read_bytes())
    assert "count twice" in cli("report", whole, *parts).err


@pytest.mark.parametrize("shard", ["0/2", "3/2", "2", "a/b"])
def test_a_shard_that_is_none_is_refused(cli, shard):
    assert "such as 2/4" in cli("scan", "--shard", shard).err


def test_the_first_releases_report_opens_whole(cli, tmp_path):
    stored = json.loads((DATA / "report1.json").read_text())
    done = cli("report", DATA / "report1.json", "--html", "page.html", "--junit", "junit.xml")
    assert done.status == 1 and stored["findings"][0]["known_fault"] in (tmp_path / "page.html").read_text()
    for key in ("scans", "findings"):
        for old, new in zip(stored[key], done.report[key], strict=True):
            assert old | {"case": None} == {name: new[name] for name in old} | {"case": None}
    assert all(done.report[key] == stored[key] for key in stored.keys() - {"scans", "findings"})


@pytest.mark.parametrize("damage", [lambda r: r.pop("testers"), lambda r: r["findings"][0].pop("blame"), dict.clear])
def test_a_damaged_report_is_refused(cli, tmp_path, damage):
    damage(document := json.loads((DATA / "report1.json").read_text()))
    (tmp_path / "a.json").write_text(json.dumps(document))
    done = cli("report", "a.json")
    assert done.status == 2 and "a.json" in done.err and "bug" not in done.err


def test_users_text_stays_text_in_junit_and_on_github(cli, tmp_path, monkeypatch):
    document = json.loads((DATA / "report1.json").read_text())
    document["findings"][0]["message"] = HOSTILE
    (tmp_path / "a.json").write_text(json.dumps(document))
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary := tmp_path / "summary.md"))
    summary.write_text("an earlier line\n")
    done = cli("report", "a.json", "--junit", "junit.xml")

    root = ElementTree.parse(tmp_path / "junit.xml").getroot()
    cases = {(case.get("name"), case.get("classname")): case.find("failure") for case in root.iter("testcase")}
    assert cases.keys() == counts(document).keys() and (root.get("tests"), root.get("failures")) == ("4", "1")
    assert "::warning::<b>&%0A\\x01" in cases["softplus", "onednn"].text
    assert "autoscan replay --show-known" in cases["softplus", "onednn"].text

    stop, *lines = done.out.splitlines()
    (annotation,) = lines[lines.index(f"::{stop.removeprefix('::stop-commands::')}::") + 1 :]
    assert annotation.startswith("::error title=value%3A softplus") and "%0A  ::warning::<b>&%250A" in annotation
    assert summary.read_text().startswith("an earlier line\n## autoscan failed") and "\n````\n" in summary.read_text()
