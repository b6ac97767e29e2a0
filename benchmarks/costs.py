"""What autoscan's own machinery costs, each figure beside a yardstick from the same run. It needs the gpu extra."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

from autoscan import OpConfig, OpTester, ProgramConfig, TensorConfig, Variant, catalogue
from autoscan.engine import events
from autoscan.engine.scan import scan
from autoscan.engine.session import Session
from autoscan.engine.settings import Settings
from autoscan.engine.tester_source import TesterSource

README_OPS = ["conv2d", "pool2d", "gelu", "slice"]
PROGRAMS = 150


def seconds(action, times=1):
    def once():
        started = time.perf_counter()
        action()
        return time.perf_counter() - started

    return statistics.median(once() for _ in range(times))


def command(*arguments):
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def start_up(folder):
    bare, helped = seconds(lambda: command("-c", ""), 5), seconds(lambda: command("-m", "autoscan", "--help"), 5)
    print(f"autoscan --help: {helped:.3f} s, {helped / bare:.1f} times a bare Python")
    script = f"""
from autoscan.cli import main
assert main(["scan", *{README_OPS}, "--out", {str(folder)!r}]) == 0
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""
    started = time.perf_counter()
    peak = int(subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stdout.split()[-1])
    print(f"the README's scan: {time.perf_counter() - started:.1f} s, parent's peak {peak / 1024:.0f} MiB")


def verdicts(session, testers):
    sources = [TesterSource(session, name, tester) for name, tester in testers.items()]
    checked = (event for event in scan(session, sources) if isinstance(event, events.ProgramChecked))
    return [event.result.verdicts for event in checked]


def replacing_a_worker(session):
    worker = session.lanes[0].cpu
    replaced = seconds(lambda: (worker.stop(), worker.call(os.getpid, timeout=60)), 9)
    fresh = seconds(lambda: command("-c", "import paddle"))
    print(f"replacing a dead CPU worker: {replaced:.3f} s, {replaced / fresh:.2f} of importing Paddle")


def a_plan_check(session, folder):
    session.reset(Settings(("tensorrt-plan",), max_examples=PROGRAMS, seed=0, out=folder))
    programs = verdicts(session, {name: catalogue.testers()[name] for name in README_OPS})
    # The first check of a program also pays for the reference.
    plan = statistics.median(verdict.seconds for checks in programs for verdict in checks[1:])
    reference = statistics.median(checks[0].seconds for checks in programs if checks) - plan
    print(f"one tensorrt-plan check: {plan * 1e3:.1f} ms, {plan / reference:.1f} times the reference's runs")


def own_cost(session, folder):
    """The parent's processor time, and the worker's outside Paddle's native calls."""
    session.reset(Settings(("onednn",), max_examples=PROGRAMS, seed=0, out=folder, variant=("static",)))
    # Under other names no known fault's case is replayed, and none ends the worker that holds the profile.
    testers = {f"plain {name}": catalogue.testers()[name] for name in README_OPS}
    worker = session.lanes[0].cpu
    before = time.process_time()
    count = len(verdicts(session, testers))
    parent = (time.process_time() - before) / count
    worker.call(
        exec,
        "import cProfile, sys, time; sys.profile = cProfile.Profile(time.process_time); sys.profile.enable()",
        timeout=60,
    )
    verdicts(session, testers)
    native = "'paddle' in str(entry.code) and isinstance(entry.code, str)"
    split = f"[(entry.inlinetime, {native}) for entry in __import__('sys').profile.getstats()]"
    times = worker.call(eval, split, timeout=60)
    worker.stop()
    ours, paddles = (sum(spent for spent, is_native in times if is_native == side) / count for side in (False, True))
    print(
        f"own cost a program: {parent * 1e3:.1f} ms in the parent (drawing, judging), and at most {ours * 1e3:.1f} ms "
        f"in the worker (profiler included), against {paddles * 1e3:.1f} ms in Paddle's calls"
    )


class Chain(OpTester):
    def __init__(self, ops, elements):
        self.ops, self.elements = ops, elements

    def examples(self):
        ops = [OpConfig("tanh", {"X": [f"t{n}"]}, {"Out": [f"t{n + 1}"]}) for n in range(self.ops)]
        return [ProgramConfig(ops, {}, {"t0": TensorConfig([self.elements])}, [f"t{self.ops}"])]

    def variants(self, program, defaults):
        return [Variant()]


def scaling(session, folder):
    session.reset(Settings(("onednn",), seed=0, out=folder))
    worker = session.lanes[0].cpu

    def peak():
        return worker.call(resource.getrusage, resource.RUSAGE_SELF, timeout=60).ru_maxrss * 1024

    def cost(tester):
        worker.stop()
        verdicts(session, {"warm": Chain(1, 1)})

        before = peak()
        spent = seconds(lambda: verdicts(session, {"chain": tester}), 5)
        tracemalloc.start()
        verdicts(session, {"chain": tester})
        held = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return spent, held + peak() - before

    for label, usual, large in (
        ("ops", Chain(10, 100), Chain(100, 100)),
        ("elements", Chain(1, 10**6), Chain(1, 10**7)),
    ):
        (time_before, memory_before), (time_after, memory_after) = cost(usual), cost(large)
        times, memory = time_after / time_before, memory_after / memory_before
        print(f"ten times the {label}: {times:.1f} times the time, {memory:.1f} times the memory")


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        start_up(folder)
        with Session(Settings(out=folder)) as session:
            replacing_a_worker(session)
            for measure in (a_plan_check, own_cost, scaling):
                measure(session, folder)


if __name__ == "__main__":
    main()
