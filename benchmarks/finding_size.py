"""How small the findings of a timed scan of `graphs` are, and whether each replays. It needs the Paddle 3 wheel."""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any


def findings_of(folder: Path, *arguments: str) -> list[dict[str, Any]]:
    report = folder / f"{arguments[0]}.json"
    command = [sys.executable, "-m", "autoscan", *arguments, "--show-known", "--report", str(report)]
    finished = subprocess.run([*command, "--out", str(folder / arguments[0])], capture_output=True, text=True)
    if finished.returncode > 1:
        sys.exit(finished.stderr + finished.stdout)
    return json.loads(report.read_bytes())["findings"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--max-time", default="120")
    parser.add_argument("--target", default="onednn,pir-onednn")
    parser.add_argument("--seed", default="0")
    parser.add_argument("--workers", default="2")
    options = [f"--{name.replace('_', '-')}={value}" for name, value in vars(parser.parse_args()).items()]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        findings = findings_of(folder, "scan", "graphs", *options)
        if not findings:
            sys.exit("The scan found nothing to measure.")
        cases = [str(folder / finding["case"]) for finding in findings]
        again = {(f["tester"], f["kind"]) for f in findings_of(folder, "replay", *cases, "--shrink-time=0")}
    replays = [(case, finding["kind"]) in again for case, finding in zip(cases, findings)]
    for finding, does_replay in zip(findings, replays):
        print(
            "{target:11} {kind:7} met {count:3}x {input_elements:5} elements".format(**finding),
            "+".join(finding["op_types"]),
            f"({finding['known_fault'] or 'new'}; {finding['blame']['text']})" + ("" if does_replay else " NO REPLAY"),
        )
    ops, elements = [len(f["op_types"]) for f in findings], [f["input_elements"] for f in findings]
    print(f"{len(findings)} findings from {sum(f['count'] for f in findings)} failures; {sum(replays)} replay")
    print(f"ops: median {statistics.median(ops):g}, most {max(ops)}")
    print(f"input elements: median {statistics.median(elements):g}, most {max(elements)}")


if __name__ == "__main__":
    main()
