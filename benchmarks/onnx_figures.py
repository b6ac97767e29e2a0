"""How many of Paddle2ONNX's auto-scan tests pass on their own harness, and how many of those on autoscan, unchanged.

    python benchmarks/onnx_figures.py PADDLE2ONNX/tests [--examples N] [--out FOLDER]

Then the tests that pass on both run once more, with a wrong element planted in each output of ONNX Runtime.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from autoscan.targets.onnx.runtime import OnnxRuntime
from autoscan.targets.registry import load_target

HERE = Path(__file__).parent
PLANTED_EXAMPLES = 2


class WrongElement(OnnxRuntime):
    def run(self, job):
        outcome = super().run(job)
        for answer in outcome.answers:
            for name, output in answer.outputs.items():
                answer.outputs[name] = wrong = np.array(output)
                if wrong.size:
                    wrong.flat[-1] = 0 if wrong.flat[-1] > 0.5 else 1
        return outcome


def pytest_configure() -> None:
    """This file is also the plugin that plants it."""
    load_target("onnxruntime").__class__ = WrongElement


def on_own_harness(files: list[Path], examples: int, out: Path) -> dict[str, str | None]:
    """Why each test fails, or None. A result that is already in `out` is kept."""
    if not (result := out / f"own-{examples}.json").exists():
        partial = result.with_suffix(".part")
        subprocess.run([sys.executable, HERE / "onnx_own_harness.py", partial, str(examples), *files], check=True)
        partial.rename(result)
    return json.loads(result.read_text())


def on_autoscan(folder: Path, tests: list[str], examples: int, out: Path, *more: str) -> dict[str, str | None]:
    """Why each test fails or is skipped, or None."""
    out.mkdir(exist_ok=True)
    (junit := out / "junit.xml").unlink(missing_ok=True)
    command = [sys.executable, "-m", "pytest", "-v", "-p", "no:cacheprovider", f"--rootdir={folder}", *more]
    command += [f"--junitxml={junit}", "--autoscan-compat", f"--autoscan-max-examples={examples}"]
    command += ["--autoscan-seed=0", "--autoscan-shrink-time=0", f"--autoscan-report={out / 'report.json'}"]
    path = os.pathsep.join(filter(None, [str(HERE.resolve()), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONPATH": path, "ORT_DISABLE_TELEMETRY": "1"}
    with (out / "pytest.log").open("w") as log:
        command += [f"{folder}/{test}" for test in tests]
        status = subprocess.run(command, cwd=out, env=environment, stdout=log, stderr=log).returncode
    if status not in (0, 1):
        sys.exit(f"pytest ended with status {status}:\n{(out / 'pytest.log').read_text()[-2000:]}")
    reasons = {}
    for case in ElementTree.parse(junit).iter("testcase"):
        module, cls = case.attrib["classname"].split(".")[-2:]
        ends = [f"{end.tag}: {end.get('message')}" for end in case if end.tag in ("failure", "error", "skipped")]
        reasons[f"{module}.py::{cls}::{case.get('name')}"] = " ".join(ends[0].split()) if ends else None
    return reasons


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="tests in Paddle2ONNX's source")
    parser.add_argument("--examples", type=int, default=10, help="samples of a test, on both sides (default: 10)")
    parser.add_argument("--out", type=Path, help="keep the results, logs and findings here")
    parser.add_argument("-n", type=int, default=0, help="pytest-xdist's workers")
    arguments = parser.parse_args()
    folder, workers = arguments.folder.resolve(), f"-n{arguments.n}"
    if not (
        files := [path for path in sorted(folder.glob("test_*.py")) if "OPConvertAutoScanTest" in path.read_text()]
    ):
        parser.error(f"{folder} holds no OPConvertAutoScanTest: name tests in Paddle2ONNX's source")
    with tempfile.TemporaryDirectory() as scratch:
        (out := (arguments.out or Path(scratch)).resolve()).mkdir(parents=True, exist_ok=True)
        own = on_own_harness(files, arguments.examples, out)
        passing = [test for test, why in own.items() if why is None]
        print(f"own harness: {len(passing)} of {len(own)} tests in {len(files)} files pass", flush=True)
        ours = on_autoscan(folder, passing, arguments.examples, out / "autoscan", workers)
        both = [test for test in passing if ours[test] is None]
        print(f"autoscan: {len(both)} of those {len(passing)} pass ({len(both) / len(passing):.1%})")
        print("".join(f"  {test}: {why[:300]}\n" for test, why in ours.items() if why), end="", flush=True)
        planted = on_autoscan(folder, both, PLANTED_EXAMPLES, out / "planted", workers, "-p", Path(__file__).stem)
        missed = [test for test in both if not (planted[test] or "").startswith("failure")]
        print(f"with a wrong element planted: {len(both) - len(missed)} of those {len(both)} fail")
        print("".join(f"  does not fail: {test}\n" for test in missed), end="")


if __name__ == "__main__":
    main()
