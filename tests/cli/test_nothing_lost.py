"""What is left when a scan is interrupted, killed, or cannot write."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

from autoscan import Example, OpTester, TensorConfig
from autoscan import strategies as gen
from autoscan.report.conclusion import conclusion_of, exit_status

WRONG_THEN_ENDLESS = """
from autoscan import Example, OpTester, TensorConfig
from autoscan import strategies as gen


class TestEndless(OpTester):
    def examples(self):
        return [Example(gen.single_op("relu", {"X": TensorConfig.of([1.0])}), {"Out": [2.0]})]

    def sample_program_config(self, draw):
        return gen.single_op("relu", {"X": draw(gen.tensors())})
"""


def start_until_found(folder):
    (folder / "tmp").mkdir(exist_ok=True)
    (folder / "endless.py").write_text(WRONG_THEN_ENDLESS)
    options = ["--target", "passes", "--max-time", "100", "--report", "report.json"]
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


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_a_partial_report_and_no_temporary_file(tmp_path, sent):
    with start_until_found(tmp_path) as scan:
        scan.send_signal(sent)
        out, err = scan.communicate(timeout=120)
    report = json.loads((tmp_path / "report.json").read_text())
    assert (scan.returncode, report["interrupted"], len(report["findings"])) == (1, True, 1)
    assert "partial" in out and "Traceback" not in err
    assert (tmp_path / report["findings"][0]["case"]).is_file() and not list((tmp_path / "tmp").iterdir())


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
    class Wrong(OpTester):
        def examples(self):
            return [Example(gen.single_op("relu", {"X": TensorConfig.of([1.0])}), {"Out": [2.0]})]

    report = run_tester(Wrong(), "passes", out=Path("/proc/self/findings"))
    assert exit_status(report) == 2 and "cannot write /proc/self/findings" in conclusion_of(report, "tester").reason


def test_a_short_soak():
    script = ROOT / "benchmarks" / "soak.py"
    done = subprocess.run(
        [sys.executable, script, "--checks", "1500", "--pause", "0.3"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "1,500 checks, 1,500 passed, 0 findings" in done.stdout
