"""Runs Paddle2ONNX's auto-scan tests on their own harness, and writes why each failed, or null, as JSON.

    python benchmarks/onnx_own_harness.py OUT.json EXAMPLES FILE...

The exporter aborts to say no, so each test gets a process of its own. `onnx_figures.py` calls this.
"""

from __future__ import annotations

import ast
import importlib
import json
import os
import signal
import sys
import tempfile
import unittest
from pathlib import Path

SECONDS_A_TEST = 900


def tests_in(file: Path) -> list[str]:
    classes = [node for node in ast.parse(file.read_text()).body if isinstance(node, ast.ClassDef)]
    methods = [(cls.name, node.name) for cls in classes for node in cls.body if isinstance(node, ast.FunctionDef)]
    return [f"{cls}.{method}" for cls, method in methods if method.startswith("test")]


def cap_examples(cap: int) -> None:
    """As --autoscan-max-examples does."""
    base = importlib.import_module("auto_scan_test").OPConvertAutoScanTest
    run = base.run_and_statis

    def capped(self, max_examples=100, min_success_num=25, **others):
        share = min(1, cap / max_examples)
        run(self, max_examples=min(cap, max_examples), min_success_num=int(min_success_num * share), **others)

    base.run_and_statis = capped


def failure_of(file: Path, test: str, cap: int) -> str:
    sys.path.insert(0, str(file.parent))
    cap_examples(cap)
    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromName(f"{file.stem}.{test}").run(result)
    return "".join(trace for _, trace in result.errors + result.failures)


def failure_in_child(file: Path, test: str, cap: int) -> str | None:
    with tempfile.TemporaryDirectory() as scratch:
        log, said = Path(scratch, "log"), Path(scratch, "failure")
        if (child := os.fork()) == 0:
            try:
                os.chdir(tempfile.mkdtemp(dir=scratch))
                signal.alarm(SECONDS_A_TEST)
                for stream in (1, 2):
                    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream)
                said.write_text(failure_of(file, test, cap))
            finally:
                os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if said.exists():
            return said.read_text()[-3000:] or None
        return f"{log.read_text(errors='replace')[-3000:]}\nThe process ended with status {status}."


def main() -> None:
    out, cap, files = Path(sys.argv[1]), int(sys.argv[2]), [Path(name).resolve() for name in sys.argv[3:]]
    sys.dont_write_bytecode = True
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    for module in ("hypothesis.strategies", "onnx", "paddle", "paddle2onnx"):  # Once, for every child.
        importlib.import_module(module)
    failures = {}
    for file in files:
        for test in tests_in(file):
            failures[f"{file.name}::{test.replace('.', '::')}"] = failure_in_child(file, test, cap)
            out.write_text(json.dumps(failures, indent=1))


if __name__ == "__main__":
    main()
