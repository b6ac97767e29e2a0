"""Back ends that go wrong in set ways, around a real one. Workers import this module by name."""

import ctypes
import os
import signal
import time
from dataclasses import replace

from autoscan.targets import Answer, Declined, Outcome
from autoscan.targets.passes.target import Passes


def is_marked(job):
    """Programs whose first feed has five elements misbehave, so that a scan has others to go on with."""
    return next(iter(job.program.inputs.values())).size == 5


class Segfaults(Passes):
    def run(self, job):
        if is_marked(job):
            ctypes.string_at(0)
        return super().run(job)


class Aborts(Passes):
    def run(self, job):
        if is_marked(job):
            os.abort()
        return super().run(job)


class Hangs(Passes):
    def run(self, job):
        if is_marked(job):
            time.sleep(600)
        return super().run(job)


class Raises(Passes):
    def run(self, job):
        if is_marked(job):
            print("the back end's own log")
            raise RuntimeError("no such layer")
        return super().run(job)


class Declines(Passes):
    def run(self, job):
        raise Declined("unsupported", "not my kind of op")


class Drifts(Passes):
    """Right within any tolerance, but never the same twice."""

    def run(self, job):
        outcome = super().run(job)
        drifted = [
            Answer(answer.run, {name: out * out.dtype.type(1 + 1e-6 * n) for name, out in answer.outputs.items()})
            for n, answer in enumerate(outcome.answers)
        ]
        return replace(outcome, answers=drifted)


class WrongAtMax(Passes):
    def run(self, job):
        outcome = super().run(job)
        for answer in outcome.answers:
            if answer.run == "max":
                answer.outputs["Out"] += 1
        return outcome


class HoldsAGrudge(Passes):
    """A marked program passes, and leaves the process broken for the next."""

    def run(self, job):
        if os.environ.get("DAMAGED") and not is_marked(job):
            os.kill(os.getpid(), signal.SIGSEGV)
        os.environ["DAMAGED"] = "yes" * is_marked(job)
        return super().run(job)


class NeedsAFreshWorker(Raises):
    """It cannot start in a process that is marked as damaged, and its fault does not show in one."""

    def warm_up(self):
        if os.environ.get("DAMAGED"):
            os.abort()

    def run(self, job):
        return Passes.run(self, job) if os.environ.get("DAMAGED") else super().run(job)


class NeedsAFreshGpuWorker(NeedsAFreshWorker):
    """It makes no predictor, which in a GPU worker would need TensorRT."""

    def uses_gpu(self, machine):
        return True

    def run(self, job):
        return Outcome() if os.environ.get("DAMAGED") else super().run(job)


class SegfaultsOnAGpu(Segfaults):
    """It tells which process ran each program, and how many that one had run before."""

    def uses_gpu(self, machine):
        return True

    def run(self, job):
        if is_marked(job):
            return super().run(job)
        os.environ["RUNS"] = str(before := int(os.environ.get("RUNS", -1)) + 1)
        return Outcome(notes=[f"{os.getpid()} {before}"])
