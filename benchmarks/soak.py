"""Scan for a long time while killing and stopping the scan's own workers at random.

It fails unless every check is accounted for, nothing is reported as a finding, and memory is flat.
"""

import argparse
import os
import random
import signal
import statistics
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from autoscan import OpTester
from autoscan import strategies as gen
from autoscan.engine import events
from autoscan.engine.scan import scan
from autoscan.engine.session import Session
from autoscan.engine.settings import Settings
from autoscan.engine.sources.testers import TesterSource
from autoscan.report.report import Report

#: How much the median resident size may grow from the second quarter of the scan to the last.
MOST_GROWTH = 1.15


class Harmless(OpTester):
    """Programs that every back end gets right, so that any finding is a false one."""

    passes = ("simplify_with_basic_ops_pass",)

    def sample_program_config(self, draw):
        return gen.single_op("relu", {"X": draw(gen.tensors(max_size=9))})


def resident_mib(pid):
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20
    return 0


def harass(session, seed, pause, done, sent):
    chance = random.Random(seed)
    while not done.wait(chance.expovariate(1 / pause)):
        blow = chance.choice([signal.SIGKILL] * 4 + [signal.SIGSTOP])
        if pid := chance.choice(session.pool.pairs).cpu.pid:
            with suppress(ProcessLookupError):
                os.kill(pid, blow)
                sent.append(blow)


def soak(checks, workers, seed, pause):
    report, sizes, sent, done = Report(), [], [], threading.Event()
    with tempfile.TemporaryDirectory() as out:
        settings = Settings(("passes",), max_examples=checks // 2, seed=seed, workers=workers, timeout=3, out=Path(out))
        with Session(settings) as session:
            source = TesterSource(session.selection, "harmless", Harmless())
            harasser = threading.Thread(target=harass, args=(session, seed, pause, done, sent))
            harasser.start()
            try:
                for event in scan(session, [source]):
                    report(event)
                    if isinstance(event, events.ProgramChecked) and report.scans[0].generated % 10 == 0:
                        sizes.append(
                            (resident_mib("self"), max(resident_mib(pair.cpu.pid) for pair in session.pool.pairs))
                        )
            finally:
                done.set()
                harasser.join()
    return report, sizes, sent


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checks", type=int, default=100_000)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--pause", type=float, default=2.0, help="mean seconds between two blows")
    arguments = parser.parse_args()
    report, sizes, sent = soak(**vars(arguments))
    (counts,), quarter = report.scans, len(sizes) // 4
    print(
        f"{counts.checks:,} checks, {counts.passed:,} passed, {len(report.findings)} findings, {report.seconds:.0f} s"
    )
    print(f"{sent.count(signal.SIGKILL)} workers killed, {sent.count(signal.SIGSTOP)} stopped")
    problems = {
        "not every check was run and passed": not counts.values_compared == counts.passed == arguments.checks // 2 * 2,
        "a finding is false": report.findings or report.tester_errors,
        "no worker was hit": not sent,
    }
    for name, series in zip(("parent", "largest worker"), zip(*sizes)):
        early, late = statistics.median(series[quarter : 2 * quarter]), statistics.median(series[-quarter:])
        print(f"{name}: {early:.0f} MiB in the second quarter, {late:.0f} MiB in the last")
        problems[f"the {name} grew"] = late > early * MOST_GROWTH
    sys.exit("; ".join(problem for problem, holds in problems.items() if holds) or 0)


if __name__ == "__main__":
    main()
