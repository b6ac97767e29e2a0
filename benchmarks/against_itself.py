"""Whether --against is a gate: `graphs` against the same build must pass, and fail once one copy has a fault.

    python benchmarks/against_itself.py TARGET... [--seeds N] [--first-seed N]

The fault makes the outputs wrong in the programs that have an elementwise_add.
"""

import argparse
import sys
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from autoscan.engine.session import Session
from autoscan.engine.settings import Settings
from autoscan.engine.sources.testers import TesterSource
from autoscan.report.conclusion import exit_status
from autoscan.report.console import describe_finding
from autoscan.report.report import Report

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.builds import other_interpreter
from support.wrong_outputs import wrong_outputs

from autoscan import catalogue
from autoscan.engine.scan import scan


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("targets", nargs="+")
    for option, default in {"seeds": 10, "first-seed": 1, "workers": 2}.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(
            against=other_interpreter(Path(folder)), out=Path(folder), shrink_time=0, workers=given.workers
        )
        with Session(settings) as session:
            for target in given.targets:
                each = [replace(settings, target=(target,), seed=seed) for seed in seeds]
                same = [status(session, one) for one in each]
                with wrong_outputs(target, op_type="elementwise_add"):
                    planted = [status(session, one, is_planted=True) for one in each]
                print(f"{target}: exit statuses {same} with the same build, {planted} with the fault", flush=True)


def status(session, settings, is_planted=False):
    """With the fault planted, a scan ends at its first finding, which settles its status."""
    # Under a time budget few programs are queued ahead, and so few are checked in vain.
    session.reset(replace(settings, max_time=3600, max_examples=settings.examples) if is_planted else settings)
    report = Report()
    with closing(scan(session, [TesterSource(session.selection, "graphs", catalogue.testers()["graphs"])])) as events:
        for event in events:
            report(event)
            if is_planted and report.findings:
                break
    for finding in () if is_planted else report.findings.values():
        print(describe_finding(finding))
    return exit_status(report)


if __name__ == "__main__":
    main()
