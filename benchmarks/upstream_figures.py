"""How many of Paddle's own testers pass on autoscan, unchanged.

    python benchmarks/upstream_figures.py PADDLE/test/ir/inference [--only tensorrt|cpu] [--cpu-list FILE]

Further options go to pytest. A file passes when none of its tests fails and at least one of them compared something.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

#: It needs two GPUs, and starts processes of its own.
LEFT_OUT = "test_trt_convert_c_allreduce.py"
EXAMPLES = {"tensorrt": 20, "cpu": 30}


def tester_files(folder: Path, half: str, cpu_list: Path | None) -> list[Path]:
    if half == "tensorrt":
        return [path for path in sorted(folder.glob("test_trt_convert_*.py")) if path.name != LEFT_OUT]
    if cpu_list is not None:
        return [folder / name for name in cpu_list.read_text().split()]
    bases = ("(PassAutoScanTest)", "(MkldnnAutoScanTest)")
    return [path for path in sorted(folder.glob("test_*.py")) if any(base in path.read_text() for base in bases)]


def run_pytest(files: list[Path], examples: int, out: Path, more: list[str]) -> tuple[dict, dict[str, list[str]]]:
    """The JSON report, and the first line of each failure by file name. Nothing is written beside the files."""
    out.mkdir(parents=True, exist_ok=True)
    report, junit = out / "report.json", out / "junit.xml"
    report.unlink(missing_ok=True)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--continue-on-collection-errors"]
    command += [f"--rootdir={files[0].parent}", f"--junitxml={junit}", "-o", "junit_family=xunit1"]
    command += ["--autoscan-compat", f"--autoscan-max-examples={examples}", f"--autoscan-report={report}"]
    command += ["--autoscan-seed=0", "--autoscan-shrink-time=0", *more, *map(str, files)]
    with (out / "pytest.log").open("w") as log:
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        status = subprocess.run(command, cwd=out, env=environment, stdout=log, stderr=log).returncode
    if status not in (0, 1) or not report.exists():
        sys.exit(f"pytest ended with status {status}:\n{(out / 'pytest.log').read_text()[-2000:]}")
    failures = defaultdict(list)
    for test in ElementTree.parse(junit).iter("testcase"):
        for failure in (*test.iter("failure"), *test.iter("error")):
            lines = failure.get("message", "").replace(f"{files[0].parent}/", "").splitlines()
            failures[Path(test.get("file", "")).name].append(" ".join(line.strip() for line in lines[:2]))
    return json.loads(report.read_text()), failures


def print_figures(half: str, files: list[Path], report: dict, failures: dict[str, list[str]]) -> None:
    scans = report["scans"]
    compared = {
        Path(scan["tester"].partition("::")[0]).name
        for scan in scans
        if scan["values_compared"] or scan["nodes_compared"]
    }
    passed = [path for path in files if path.name in compared and path.name not in failures]
    idle = [path.name for path in files if path.name not in compared and path.name not in failures]
    print(f"{half}: {len(passed)} of {len(files)} files pass, {len(failures)} fail, {len(idle)} compare nothing here")
    nodes = sum(scan["nodes_compared"] for scan in scans)
    if half == "tensorrt" and nodes:
        differing = sum(finding["count"] for finding in report["findings"] if finding["kind"] == "nodes")
        # A known fault may be a difference in the counts, so all of those count against the figure.
        agreeing = nodes - differing - sum(scan["known"] for scan in scans)
        print(f"  node counts agree in {agreeing:,} of {nodes:,} checks ({agreeing / nodes:.1%})")
        print(f"  values compared in {sum(scan['values_compared'] for scan in scans):,} checks")
    else:
        print(f"  values compared in {sum(scan['values_compared'] for scan in scans):,} checks, op lists in {nodes:,}")
    for name, reasons in sorted(failures.items()):
        print(f"  fails: {name}: {reasons[0][:240]}")
    print(f"  compare nothing: {', '.join(idle) or 'none'}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="test/ir/inference in Paddle's source")
    parser.add_argument("--only", choices=list(EXAMPLES), help="run one half")
    parser.add_argument("--cpu-list", type=Path, help="names of the CPU files (default: every pass and oneDNN tester)")
    parser.add_argument("--out", type=Path, help="keep the reports, logs and findings here")
    parser.add_argument("--programs", type=int, help="for each tester (default: 20 for TensorRT, 30 for the CPU)")
    parser.add_argument("-n", type=int, default=0, help="pytest-xdist's workers")
    arguments, more = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        for half in [arguments.only] if arguments.only else EXAMPLES:
            files = tester_files(arguments.folder.resolve(), half, arguments.cpu_list)
            if not files:
                parser.error(f"{arguments.folder} holds no {half} tester: name test/ir/inference in Paddle's source")
            out = (arguments.out or Path(scratch)).resolve() / half
            print_figures(
                half, files, *run_pytest(files, arguments.programs or EXAMPLES[half], out, [f"-n{arguments.n}", *more])
            )


if __name__ == "__main__":
    main()
