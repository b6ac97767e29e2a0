import json
import subprocess
import sys

import pytest

TESTER = """
import sys
import unittest

from auto_scan_test import MkldnnAutoScanTest
from program_config import OpConfig, ProgramConfig, TensorConfig


class TestRelu(MkldnnAutoScanTest):
    def sample_program_configs(self):
        for rows in range(1, 9):
            op = OpConfig("relu", {"X": ["x"]}, {"Out": ["y"]})
            yield ProgramConfig([op], {}, {"x": TensorConfig(shape=[rows, 4])}, ["y"])

    def sample_predictor_configs(self, program_config):
        yield self.create_inference_config(use_mkldnn=True), (1e-5, 1e-5)

    def test(self):
        self.run_test()
        assert "paddle" not in sys.modules


class TestNoValidProgram(TestRelu):
    def is_program_valid(self, program_config):
        return False


class TestXpu(TestRelu):
    def sample_predictor_configs(self, program_config):
        yield self.create_inference_config(use_xpu=True), (1e-5, 1e-5)
"""
WHOSE = "import {0}\ndef test(): print('from', {0}.__file__)"


@pytest.mark.parametrize("workers", [0, 2])
def test_pytest_runs_a_file_as_it_is_into_one_report(pytester, workers):
    pytester.makepyfile(test_relu=TESTER)
    result = pytester.runpytest_subprocess(f"-n{workers}", "--autoscan-max-examples=3", "--autoscan-report=report.json")
    result.assert_outcomes(passed=1, failed=1, skipped=1)
    scans = json.loads((pytester.path / "report.json").read_text())["scans"]
    assert [(scan["tester"], scan["target"], scan["values_compared"], scan["unsupported"]) for scan in scans] == [
        ("test_relu.py::TestNoValidProgram", "onednn", 0, 0),
        ("test_relu.py::TestRelu", "onednn", 3, 0),
        ("test_relu.py::TestXpu", "xpu", 0, 3),
    ]


@pytest.mark.parametrize(("flags", "home"), [([], "test_a_module*"), (["--autoscan-compat"], "autoscan/compat")])
def test_a_module_of_that_name_wins_unless_the_flag_is_given(pytester, flags, home):
    pytester.makepyfile(program_config="", test_whose=WHOSE.format("program_config"))
    pytester.runpytest_subprocess("-s", *flags).stdout.fnmatch_lines([f"*from */{home}/program_config.py"])


def test_the_files_of_the_harness_are_not_collected_as_tests(pytester):
    pytester.makepyfile(pass_test="raise SystemExit", test_whose=WHOSE.format("pass_test"))
    pytester.runpytest_subprocess("--autoscan-compat").assert_outcomes(passed=1)


def test_plain_unittest_runs_them_from_autoscan_compat(tmp_path):
    text = TESTER.replace("auto_scan_test", "autoscan.compat").replace("from program_config", "from autoscan.compat")
    (tmp_path / "test_relu.py").write_text(text)
    result = subprocess.run([sys.executable, "-m", "unittest"], cwd=tmp_path, capture_output=True, text=True)
    assert "FAILED (failures=1, skipped=1)" in result.stderr
    assert "Values compared in 8 checks" in result.stderr
