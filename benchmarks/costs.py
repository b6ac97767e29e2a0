"""What autoscan's own machinery costs, each figure beside a yardstick from the same run. It needs the gpu extra."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from itertools import pairwise
from pathlib import Path

import numpy as np

from autoscan import OpConfig, OpTester, ProgramConfig, TensorConfig, Variant, catalogue
from autoscan.engine import events
from autoscan.engine.scan import scan
from autoscan.engine.session import Session
from autoscan.engine.settings import Settings
from autoscan.engine.sources.drawing import drawn_trials
from autoscan.engine.sources.testers import TesterSource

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
    sources = [TesterSource(session.selection, name, tester) for name, tester in testers.items()]
    checked = (event for event in scan(session, sources) if isinstance(event, events.ProgramChecked))
    return [event.result.verdicts for event in checked]


def replacing_a_worker(session):
    worker = session.pool.pairs[0].cpu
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


#: Run in the worker. It times the methods of the Paddle classes that a check uses. Its own cost counts as ours.
STOPWATCH = """
import collections, sys, time
from autoscan.engine.check import in_worker
from autoscan.paddle import wheel
from autoscan.paddle.predictor import Predictor

def timed(function, work):
    def call(*arguments):
        started = time.process_time()
        try:
            return function(*arguments)
        finally:
            sys.in_paddle[work, sides[-1]] += time.process_time() - started
    return call

def as_reference(request, run=in_worker.run_reference):
    sides.append("the reference")
    try:
        return run(request)
    finally:
        sides.pop()

core, sides, sys.in_paddle = wheel.core(), ["the target"], collections.Counter()
in_worker.run_reference = as_reference
Predictor.__del__ = timed(lambda predictor: vars(predictor).clear(), "making")  # Paddle's destructor.
core.create_paddle_predictor = timed(core.create_paddle_predictor, "making")
for owner in "AnalysisConfig AnalysisPredictor ZeroCopyTensor ProgramDesc BlockDesc OpDesc VarDesc".split():
    work = "running" if owner in ("AnalysisPredictor", "ZeroCopyTensor") else "making"
    for name, method in list(vars(getattr(core, owner)).items()):
        if type(method).__name__ == "instancemethod":
            setattr(getattr(core, owner), name, timed(method, work))
"""
#: The worker's processor time, and the part of it in Paddle, by work and side.
CLOCKS = "__import__('time').process_time(), __import__('sys').in_paddle"


def own_cost(session, folder):
    """All processor time of the parent and the worker, less what is spent inside Paddle."""
    session.reset(Settings(("onednn",), max_examples=PROGRAMS, seed=0, out=folder, variant=("static",)))
    # Under other names no known fault's case is replayed, and none ends the worker that holds the stopwatch.
    testers = {f"plain {name}": catalogue.testers()[name] for name in README_OPS}
    worker = session.pool.pairs[0].cpu

    def clocks():
        in_worker, in_paddle = worker.call(eval, CLOCKS, timeout=60)
        return np.array([time.process_time(), in_worker, in_paddle.total()])

    def milliseconds():
        before = clocks()
        count = len(verdicts(session, testers))
        parent, in_worker, paddles = (clocks() - before) / count * 1e3
        drawing = seconds(draw) / count * 1e3
        return parent + in_worker - paddles, drawing, parent - drawing, in_worker - paddles, paddles

    def draw():
        for name, tester in testers.items():
            list(drawn_trials(TesterSource(session.selection, name, tester), 0, PROGRAMS))

    worker.call(exec, STOPWATCH, {}, timeout=60)
    ours, drawing, parent, in_worker, paddles = sorted(milliseconds() for _ in range(5))[2]
    worker.stop()
    print(
        f"own cost a program: {ours:.1f} ms ({drawing:.1f} drawing, {parent:.1f} more in the parent, "
        f"{in_worker:.1f} in the worker), against {paddles:.1f} ms in Paddle's calls"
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
    worker = session.pool.pairs[0].cpu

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

    ladders = {
        "ops": {size: Chain(size, 100) for size in (10, 100)},
        "elements": {10**power: Chain(1, 10**power) for power in range(3, 8)},
    }
    for label, testers in ladders.items():
        costs = [(size, np.array(cost(tester))) for size, tester in testers.items()]
        for (size, before), (_, after) in pairwise(costs):
            times, memory = after / before
            print(
                f"ten times the {label}, from {size:,}: {times:.1f} times the time ({after[0] * 1e3:.0f} ms), "
                f"{memory:.1f} times the memory ({after[1] / 2**20:.1f} MiB)"
            )


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        start_up(folder)
        # On one core, as against Paddle's harness. On two, a core that sleeps between calls counts its waking too.
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        with Session(Settings(out=folder)) as session:
            replacing_a_worker(session)
            for measure in (a_plan_check, own_cost, scaling):
                measure(session, folder)


if __name__ == "__main__":
    main()
