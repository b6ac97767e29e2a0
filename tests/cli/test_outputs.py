"""An output never replaces what is the user's, and goes where they point it."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import ROOT

from autoscan.engine.settings import Settings
from autoscan.errors import UsageError
from autoscan.report import outputs
from autoscan.report.report import Report

OPTIONS = ("report", "html", "junit")
EMPTY_BASELINE = '{"autoscan_baseline": 1, "entries": []}'


@pytest.fixture
def stored(tmp_path):
    return shutil.copy(ROOT / "tests" / "data" / "report1.json", tmp_path / "stored.json")


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize(
    "content", ["import autoscan\n", '{"format": 1}', "<!DOCTYPE html>", "<testsuites/>", EMPTY_BASELINE]
)
def test_a_file_of_another_kind_is_left_alone(cli, tmp_path, option, content):
    (tmp_path / "test_a.py").write_text(content)
    done = cli("scan", f"--{option}", "test_a.py", "test_b.py")
    assert done.status == 2 and f"--{option} would overwrite" in done.err
    assert (tmp_path / "test_a.py").read_text() == content


@pytest.mark.parametrize("option", OPTIONS)
def test_an_output_replaces_its_own_kind_through_a_link_and_no_other(cli, tmp_path, stored, option):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    assert [cli("report", stored, f"--{option}", "link").status for _ in range(2)] == [1, 1]
    real = (tmp_path / "real").stat()
    assert (tmp_path / "link").is_symlink() and real.st_size and real.st_mode & 0o777 == 0o600
    for other in set(OPTIONS) - {option}:
        assert "would overwrite" in cli("report", stored, f"--{other}", "link").err


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("report stored.json --report alias", "also uses"),
        ("report stored.json --report new --html ./new", "both name"),
        ("scan gelu --report new --out new", "both name"),
        ("scan gelu --junit new --baseline new --baseline-update", "both name"),
        ("scan gelu --report new --baseline new", "also uses"),
        ("scan empty.py --report empty.py", "also uses"),
        ("scan gelu --baseline stored.json --baseline-update", "not a baseline"),
        ("scan gelu --baseline /dev/null --baseline-update", "not a file"),
    ],
)
def test_an_output_is_neither_an_input_nor_another_output(cli, tmp_path, stored, arguments, complaint):
    (tmp_path / "alias").symlink_to(stored)
    (tmp_path / "empty.py").touch()
    before, done = stored.read_bytes(), cli(*arguments.split())
    assert done.status == 2 and complaint in done.err
    assert stored.read_bytes() == before and not (tmp_path / "new").exists()


def test_a_pipe_gets_the_report_and_stays_a_pipe(cli, tmp_path, stored):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as threads:
        read = threads.submit(pipe.read_text)
        cli("report", stored, "--report", pipe, "--html", os.devnull, "--junit", os.devnull)
    assert json.loads(read.result())["findings"] and pipe.is_fifo()


def test_standard_output_gets_only_the_report_after_what_it_holds(tmp_path, stored):
    (log := tmp_path / "log").write_text("earlier\n")
    (tmp_path / "stdout").symlink_to("/dev/stdout")
    with log.open("a") as stream:
        command = [sys.executable, "-m", "autoscan", "report", stored, "--report", tmp_path / "stdout"]
        done = subprocess.run(command, stdout=stream, stderr=subprocess.PIPE, text=True)
    earlier, _, report = log.read_text().partition("\n")
    assert earlier == "earlier" and json.loads(report)["findings"] and "Testers:" in done.stderr


def test_an_output_that_fails_stops_no_other_and_a_file_that_came_meanwhile_stays(tmp_path):
    settings = Settings(**{option: tmp_path / option for option in OPTIONS})
    settings.require_writable_outputs()
    settings.report.mkdir()
    settings.junit.write_text("mine")
    with pytest.raises(UsageError, match=r"it is a folder.*--junit would overwrite"):
        outputs.write_outputs(Report(), settings)
    assert "<title>" in settings.html.read_text() and settings.junit.read_text() == "mine"


def test_names_are_taken_as_people_type_them(cli):
    done = cli("scan", "GELU", "--target", "MKLDNN,oneDNN", "--variant", "Static_FP32", "--max-examples", "2")
    assert [(scan["tester"], scan["target"], scan["checks"]) for scan in done.report["scans"]] == [
        ("gelu", "onednn", 2)
    ]
    assert {"softplus:", "onednn:"} <= set(cli("list", "Softplus", "MKL-DNN").out.split())
    settings = Settings(target=("PIR_mkldnn", "TensorRT"), disable_ops=("ReLU",))
    assert settings.target == ("pir-onednn", "tensorrt") and "relu" in settings.disable_ops
