"""How many of Paddle's tests of the new IR's passes pass on autoscan, unchanged, and fail on a planted wrong output.

    python benchmarks/pir_pass_figures.py PADDLE/test/ir/pir/fused_pass [--out FOLDER]

The tests run three times: on their own harness, on autoscan, and on autoscan with one element of each output off
by one. This file is also the pytest plugin of those runs.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import pytest

_RESULTS, _PLANTS = "PIR_FIGURES_RESULTS", "PIR_FIGURES_PLANTS"
_EXECUTED: Counter[str] = Counter()


class End(NamedTuple):
    outcome: str
    why: str
    #: Whether it ran an Executor in its own process, which is how their own harness checks anything.
    executed: bool
    skips_accuracy: bool


@pytest.fixture(autouse=True)
def _watched(request: pytest.FixtureRequest) -> Iterator[None]:
    from paddle.static import Executor

    def run(*arguments: Any, **named: Any) -> Any:
        _EXECUTED[request.node.nodeid] += 1
        return real(*arguments, **named)

    real = Executor.run
    with mock.patch.object(Executor, "run", run):
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Function) -> Any:
    report = yield
    if report.when == "call" or not report.passed:
        why = report.longrepr[2].removeprefix("Skipped: ") if report.skipped else report.longreprtext
        skips = bool(getattr(item.instance, "skip_accuracy_verification", False))
        with open(os.environ[_RESULTS], "a") as results:
            print(json.dumps([item.nodeid, report.outcome, why, item.nodeid in _EXECUTED, skips]), file=results)
    return report


def pytest_configure() -> None:
    if os.environ.get(_PLANTS):
        from autoscan.targets.registry import load_target

        for target in map(load_target, ("pir", "pir-onednn")):
            target.run = Planted(type(target)())  # type: ignore[method-assign]


class Planted(NamedTuple):
    """A target's `run`, which is sent to the workers with it."""

    target: Any

    def __call__(self, job: Any) -> Any:
        outcome = self.target.run(job)
        for array in (array for answer in outcome.answers for array in answer.outputs.values()):
            array.flat[:1] += 1 + np.abs(array.flat[:1]) // 10
        return outcome


def run_pytest(root: Path, paths: list[Path], out: Path, flags: list[str], plants: bool = False) -> dict[str, End]:
    """Nothing is written beside the tests."""
    out.mkdir(parents=True, exist_ok=True)
    (results := out / "results.jsonl").write_text("")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-p", Path(__file__).stem]
    search = os.pathsep.join(filter(None, [str(Path(__file__).resolve().parent), os.environ.get("PYTHONPATH")]))
    variables = {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONPATH": search, _RESULTS: str(results), _PLANTS: "1" * plants}
    with (out / "pytest.log").open("w") as log:
        command += [f"--rootdir={root}", "--tb=line", "--show-capture=no", *flags, *map(str, paths)]
        status = subprocess.run(command, cwd=out, env=os.environ | variables, stdout=log, stderr=log).returncode
    if status not in (0, 1):
        sys.exit(f"pytest ended with status {status}:\n{(out / 'pytest.log').read_text()[-2000:]}")
    return {test: End(*end) for test, *end in map(json.loads, results.read_text().splitlines())}


def print_reasons(title: str, tests: list[str], ends: dict[str, End]) -> None:
    print(f"{title}: {len(tests)}")
    reasons = Counter(f"{ends[test].outcome}: {ends[test].why.strip().partition(chr(10))[0][:200]}" for test in tests)
    for reason, count in reasons.most_common():
        print(f"  {count} {reason.removesuffix(': ')}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="test/ir/pir/fused_pass in Paddle's source")
    parser.add_argument("--out", type=Path, help="keep the logs and findings here")
    arguments = parser.parse_args()
    root = arguments.folder.resolve()
    if not (harnesses := sorted(root.rglob("pass_test.py"))):
        parser.error(f"{root} holds no pass_test.py: name test/ir/pir/fused_pass in Paddle's source")
    with tempfile.TemporaryDirectory() as scratch:
        out, own = (arguments.out or Path(scratch)).resolve(), dict[str, End]()
        for harness in harnesses:  # Each folder has its own, under the one name.
            files = sorted(harness.parent.glob("test_*.py"))
            own |= run_pytest(root, files, out / f"own-{harness.parent.name}", ["-p", "no:autoscan"])
        flags = ["--autoscan-compat", "--autoscan-seed=0", "--autoscan-shrink-time=0"]
        ours = run_pytest(root, [root], out / "autoscan", flags)
        planted = run_pytest(root, [root], out / "planted", [*flags, "--autoscan-max-examples=1"], plants=True)
    passing = [test for test, end in own.items() if end.outcome == "passed"]
    checking = [test for test in passing if own[test].executed]
    print(f"{len(own)} tests, of which {len(passing)} pass on their own harness. On autoscan:")
    print_reasons("those that pass there and run a program", checking, ours)
    print_reasons("those that pass there and run nothing", [test for test in passing if test not in checking], ours)
    print_reasons("those that fail there", [test for test, end in own.items() if end.outcome == "failed"], ours)
    comparing = [test for test in checking if ours[test].outcome == "passed" and not own[test].skips_accuracy]
    missed = [test for test in comparing if planted[test].outcome != "failed" or "value: " not in planted[test].why]
    print(f"A planted wrong output fails {len(comparing) - len(missed)} of the {len(comparing)} that compare values.")
    for test in missed:
        print(f"  missed: {test}")


if __name__ == "__main__":
    main()
