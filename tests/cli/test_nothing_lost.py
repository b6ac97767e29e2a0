"""What is left when a scan is interrupted, killed, or cannot write."""

import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from support import ROOT

from autoscan import Example, OpTester, TensorConfig
from autoscan import strategies as gen
from autoscan.engine.events import FaultFound
from autoscan.engine.scan import scan
from autoscan.engine.settings import Settings
from autoscan.engine.sources.cases import CaseSource
from autoscan.engine.sources.testers import TesterSource
from autoscan.engine.triage.store import Store
from autoscan.program.case_reader import load_case
from autoscan.report.attachments import with_attachments
from autoscan.report.conclusion import conclusion_of, exit_status
from autoscan.report.console import last_line
from autoscan.report.outputs import write_outputs
from autoscan.report.report import Report

WRONG_THEN_ENDLESS = """
from autoscan import Example, OpTester, TensorConfig
from autoscan import strategies as gen


class TestEndless(OpTester):
    def examples(self):
        return [Example(gen.single_op("relu", {"X": TensorConfig.of([1.0])}), {"Out": [2.0]})]

    def sample_program_config(self, draw):
        return gen.single_op("relu", {"X": draw(gen.tensors())})
"""


class Wrong(OpTester):
    def examples(self):
        return [Example(gen.single_op("relu", {"X": TensorConfig.of([1.0])}), {"Out": [2.0]})]


def start_until_found(folder):
    (folder / "tmp").mkdir(exist_ok=True)
    (folder / "endless.py").write_text(WRONG_THEN_ENDLESS)
    options = ["--target", "passes", "--max-time", "100", "--report", "report.json", "--html", "page.html"]
    scan = subprocess.Popen(
        [sys.executable, "-m", "autoscan", "scan", "endless.py", *options],
        cwd=folder,
        env={**os.environ, "TMPDIR": str(folder / "tmp")},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    assert any(line.startswith("found:") for line in scan.stderr)
    return scan


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt_leaves_a_partial_report_and_no_temporary_file(tmp_path, sent):
    with start_until_found(tmp_path) as scan:
        # As an impatient user does, until the last output is there.
        while not (tmp_path / "page.html").exists() and scan.poll() is None:
            scan.send_signal(sent)
            time.sleep(0.02)
        out, err = scan.communicate(timeout=120)
    report = json.loads((tmp_path / "report.json").read_text())
    assert (scan.returncode, report["interrupted"], len(report["findings"])) == (1, True, 1)
    assert (tmp_path / "page.html").is_file() and "partial" in out and "Traceback" not in err
    assert (tmp_path / report["findings"][0]["case"]).is_file() and not list((tmp_path / "tmp").iterdir())


def test_a_terminal_that_is_closed_leaves_the_outputs(tmp_path):
    (tmp_path / "endless.py").write_text(WRONG_THEN_ENDLESS)
    options = ["--target", "passes", "--max-time", "100", "--workers", "1", "--report", "a.json", "--html", "a.html"]
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "autoscan", "scan", "endless.py", *options]
    with subprocess.Popen(command, cwd=tmp_path, stdout=theirs, stderr=theirs) as running:
        os.close(theirs)
        shown = b""
        while b"found:" not in shown:
            shown += os.read(ours, 4096)
        os.close(ours)
        running.send_signal(signal.SIGHUP)
    report = json.loads((tmp_path / "a.json").read_text())
    assert report["interrupted"] and len(report["findings"]) == 1 and (tmp_path / "a.html").is_file()


def test_an_interrupt_that_python_discards_in_a_finaliser_ends_the_scan_quietly(run_tester, monkeypatch):
    discarded = []
    monkeypatch.setattr(sys, "unraisablehook", lambda unraisable: discarded.append(unraisable.exc_type))
    hook = sys.unraisablehook

    class Interrupting:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    class Broken:
        def __del__(self):
            raise ValueError

    class Relu(OpTester):
        def examples(self):
            Interrupting()
            Broken()
            return [gen.single_op("relu", {"X": TensorConfig([2])})]

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        report = run_tester(Relu(), "passes")
    finally:
        restored = signal.signal(signal.SIGINT, previous)
    assert (discarded, report.interrupted, restored) == ([ValueError], True, signal.default_int_handler)
    assert sys.unraisablehook is hook


def test_two_scans_share_a_folder_and_what_they_saved_replays_after_sigkill(tmp_path, cli):
    with start_until_found(tmp_path) as first, start_until_found(tmp_path) as second:
        first.kill()
        second.kill()
    done = cli("replay", "autoscan-findings", "--out", "again")
    assert done.status == 1 and [finding["kind"] for finding in done.report["findings"]] == ["value"]


def test_a_place_that_cannot_be_written_is_refused_before_the_scan(tmp_path, cli):
    (tmp_path / "file").touch()
    done = cli("scan", "gelu", "--out", "file/findings")
    assert done.status == 2 and "is not a folder" in done.err


def test_a_finding_that_cannot_be_saved_is_an_error_that_names_the_cause(run_tester):
    report = run_tester(Wrong(), "passes", out=Path("/proc/self/findings"))
    assert exit_status(report) == 2 and "cannot write /proc/self/findings" in conclusion_of(report, "tester").reason
    assert "1 finding" in last_line(report, Counter())


def test_a_signal_while_the_outputs_are_written_loses_none(tmp_path, monkeypatch):
    report, settings = Report(), Settings(report=tmp_path / "a.json", html=tmp_path / "a.html")
    monkeypatch.setattr(report, "write", lambda path: signal.raise_signal(signal.SIGINT) or Report.write(report, path))
    write_outputs(report, settings)
    assert settings.report.is_file() and settings.html.is_file()


def test_a_second_scan_keeps_what_the_user_has_edited(configure):
    def scan_once():
        session, report = configure(target=("passes",), shrink_time=0), Report()
        scanned = scan(session, [TesterSource(session.selection, "tester", Wrong())])
        for event in with_attachments(scanned, session.settings, session.pool):
            report(event)
        return Path(report.ordered_findings[0]["case"]), " ".join(report.notices)

    case, _ = scan_once()
    assert scan_once() == (case, "")
    edited = [case.with_name("report.md"), case.with_name("repro.py")]
    for path in edited:
        path.write_text("mine")
    again, notices = scan_once()
    assert again == case and notices.count("was edited") == 2
    case.write_text("mine")
    beside, _ = scan_once()
    assert json.loads(beside.read_text())["kind"] == "value" and {p.read_text() for p in (case, *edited)} == {"mine"}


def test_a_scan_removes_no_folder_that_another_has_reported(configure, tmp_path):
    session = configure(target=("passes",), shrink_time=0)
    scanned = scan(session, [TesterSource(session.selection, "tester", Wrong())])
    (found,) = [event.finding for event in scanned if isinstance(event, FaultFound)]
    reducing, reporting = Store(tmp_path / "out", {}), Store(tmp_path / "out", {})
    unreduced, reported = replace(found), replace(found)
    reducing.save_for_now(unreduced)
    reporting.save(reported)
    reducing.settle(unreduced, found)
    assert list((tmp_path / "out").glob("*/case.json")) == [reported.case]


def test_a_comparators_finding_does_not_replay_as_a_pass(run_tester, configure):
    class Strict(OpTester):
        def examples(self):
            return [gen.single_op("relu", {"X": TensorConfig.of([1.0])})]

        def compare(self, program, variant, expected, actual):
            return actual["Out"][0] == 2

    (finding,) = run_tester(Strict(), "passes", shrink_time=0).findings.values()
    case = load_case(Path(finding["case"]))
    for stored in (replace(case, note=""), replace(case, about={})):
        session, report = configure(), Report()
        for event in scan(session, [CaseSource(session.selection, "case", stored)]):
            report(event)
        assert (exit_status(report), report.scans[0].passed, report.scans[0].undecided) == (2, 0, 1)
        assert "cannot judge" in conclusion_of(report, "case").reason


def test_a_short_soak():
    script = ROOT / "benchmarks" / "soak.py"
    done = subprocess.run(
        [sys.executable, script, "--checks", "1500", "--pause", "0.3"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "1,500 checks, 1,500 passed, 0 findings" in done.stdout
