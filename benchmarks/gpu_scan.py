"""How much a timed scan of the catalogue gets done on a GPU, and where its workers' time goes.

    python benchmarks/gpu_scan.py [--seeds 1 2 3] [--max-time 480] [--workers 14] [--target tensorrt,tensorrt-plan]

The rules are proved first, as they are once for a build. Each round is then an `autoscan scan` in a new process, with
no time for reducing findings. The kernel cache is empty at the start, and is kept from round to round.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path

from excuses import try_cases

from autoscan import cli
from autoscan.engine.check import in_worker
from autoscan.engine.check.runner import Runner
from autoscan.engine.session import Session
from autoscan.engine.settings import Settings
from autoscan.engine.triage.examiner import Examiner
from autoscan.targets.tensorrt.engine import PLAN_AGREES, PLAN_DIFFERS
from autoscan.workers.worker import Worker

ENGINES, GRAPHS = "checks that built an engine, a minute", "programs of graphs"


class Stopwatch:
    """Each moment of a pair goes to one cause."""

    def __init__(self):
        self.seconds, self.times, self._thread = Counter(), Counter(), threading.local()
        self._watch(Examiner, "examine", lambda *_: "in the scan's own process, between calls", is_outermost=True)
        self._watch(Runner, "_warm_worker", lambda *_: "waiting for a worker to start", has_parts=False)
        self._watch(Worker, "stop", lambda *_: "ending a worker")
        self._watch(Worker, "call", _purpose)

    def _watch(self, owner, name, cause, is_outermost=False, has_parts=True):
        real = getattr(owner, name)

        def watched(*arguments, **named):
            if not (is_outermost or getattr(self._thread, "parts", None) is not None):
                return real(*arguments, **named)
            outer, self._thread.parts = getattr(self._thread, "parts", None), [] if has_parts else None
            started, answer = time.monotonic(), None
            try:
                return (answer := real(*arguments, **named))
            finally:
                taken, label = time.monotonic() - started, cause(arguments, answer)
                self.seconds[label] += taken - sum(self._thread.parts or ())
                self.times[label] += 1
                self._thread.parts = None if outer is None else [*outer, taken]

        setattr(owner, name, watched)


def _purpose(arguments, answer):
    if arguments[1] not in (in_worker.run_job, in_worker.run_kept):
        return "the reference and the proofs, on the CPU"
    if not hasattr(answer, "reached"):
        return "the target, where it raised or died"
    if "{ForeignNode" in answer.kernels:
        return "the target, on engines that Myelin compiles"
    return "the target, on other engines" if answer.reached else "the target, where it made no engine"


def prove(given):
    with Session(Settings(workers=given.workers)) as session:
        started = time.monotonic()
        try_cases(session, given.target.partition(",")[0], {"graphs"})
        print(f"proving the rules took {time.monotonic() - started:.0f} s", flush=True)
        print("rules whose cases pass:", session.examiner.cases.fixed)


def scanned(given, seed, folder):
    stopwatch, file = Stopwatch(), folder / "report.json"
    options = {"target": given.target, "max-time": given.max_time, "workers": given.workers, "shrink-time": 0}
    options |= {"seed": seed, "out": folder / "findings", "report": file}
    folder.mkdir(parents=True)
    with (folder / "summary.txt").open("w") as summary, redirect_stdout(summary):
        cli.main(["scan", *(f"--{name}={value}" for name, value in options.items())])
    report = json.loads(file.read_text())
    figures, room = figures_of(report, given), given.workers * report["seconds"]
    print(f"\n{', '.join(report['environment']['gpus'])}; seed {seed}; {report['seconds']:.0f} s")
    print(*(f"{figure:>9,.0f}  {name}" for name, figure in figures.items()), sep="\n")
    for cause, seconds in stopwatch.seconds.most_common():
        print(f"{seconds / room:>9.1%}  {cause} ({stopwatch.times[cause]:,} times)")
    print(f"{1 - stopwatch.seconds.total() / room:>9.1%}  with no program to check", flush=True)
    return figures


def figures_of(report, given):
    """The rate is over the budget, in which all the checks began. A scan may wait longer for one that hangs."""
    target = given.target.partition(",")[0]
    scans, notes = [scan for scan in report["scans"] if scan["target"] == target], Counter()
    total = {name: sum(scan[name] for scan in scans) for name in scans[0] if isinstance(scans[0][name], int)}
    for scan in scans:
        notes.update({note["note"]: note["count"] for note in scan["notes"]})
    compared = [scan for scan in scans if scan["values_compared"] and scan["reached"] and scan["tester"] != "graphs"]
    return {
        ENGINES: total["reached"] / given.max_time * 60,
        GRAPHS: sum(scan["generated"] for scan in scans if scan["tester"] == "graphs"),
        "op types whose engines' values were compared": len({op for scan in compared for op in scan["op_types"]}),
        "findings": len(report["findings"]),
        **{name: count for name, count in total.items() if count},
        **{note: count for note, count in notes.items() if note.startswith((PLAN_AGREES, PLAN_DIFFERS))},
    }


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--max-time", type=int, default=480)
    parser.add_argument("--workers", type=int, default=14)
    parser.add_argument("--target", default="tensorrt", help="the figures are those of the first")
    parser.add_argument("--out", type=Path, help="keep each round's report and findings there")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = scratch
        in_new_process(prove, given)
        rounds = [
            in_new_process(scanned, given, seed, (given.out or Path(scratch)) / str(seed)) for seed in given.seeds
        ]
    for name in (ENGINES, GRAPHS):
        print(f"median {name}: {statistics.median(each[name] for each in rounds):,.0f}")


if __name__ == "__main__":
    main()
