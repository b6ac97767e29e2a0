import unittest
from dataclasses import dataclass

import pytest

from autoscan.compat.current import Unittest, running_under
from autoscan.report.report import Report
from autoscan.targets.registry import load_target


@dataclass
class Ran:
    outcome: str
    text: str
    report: Report

    def total(self, count):
        return sum(getattr(scan, count) for scan in self.report.scans)

    def noted(self, status, words):
        notes = (item for scan in self.report.scans for item in scan.notes.items())
        return sum(count for (kind, note), count in notes if kind == status and words in note)


@pytest.fixture
def run(configure):
    """run(TesterClass, **settings) runs its method `test` as unittest would, on the shared workers."""

    def run_test(tester, **given):
        framework = Unittest(configure(**{"max_examples": None, "shrink_time": 0} | given))
        result = unittest.TestResult()
        with running_under(framework):
            unittest.TestSuite([tester("test")]).run(result)
        ends = {"failed": result.failures, "error": result.errors, "skipped": result.skipped}
        outcome, text = next(((name, end[0][1]) for name, end in ends.items() if end), ("passed", ""))
        return Ran(outcome, text, framework.current)

    return run_test


@pytest.fixture
def plant(monkeypatch):
    """plant("onednn", Faulty) makes a target behave as another class does."""
    return lambda name, faulty: monkeypatch.setattr(load_target(name), "__class__", faulty)


@pytest.fixture
def no_gpu(shared_session):
    if shared_session.machine.gpus:
        pytest.skip("describes a machine without a GPU")
