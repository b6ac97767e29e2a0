"""Back ends with planted faults, around a real one. Workers import this module by name."""

import ctypes
import time
from dataclasses import replace

from autoscan.targets.onednn.target import OneDNN
from autoscan.targets.passes.pipeline import run_with_passes
from autoscan.targets.passes.target import Passes
from autoscan.targets.tensorrt.plan import TensorRTPlan


def ops_of(job, op_type):
    return [op for op in job.program.ops if op.type == op_type]


class Planted(Passes):
    """Gives the wrong dtype where `is_wrong`, which is cheaper to confirm than wrong values."""

    def run(self, job):
        outcome = super().run(job)
        if self.is_wrong(job):
            for answer in outcome.answers:
                answer.outputs.update({name: out.astype("float64") for name, out in answer.outputs.items()})
        return outcome


class AlwaysWrong(Planted):
    def is_wrong(self, job):
        return True


class WrongTanh(Planted):
    def is_wrong(self, job):
        return ops_of(job, "tanh")


class WrongTanhAndWrongSin(Planted):
    def is_wrong(self, job):
        return ops_of(job, "tanh") or ops_of(job, "sin")


class WrongFusion(Planted):
    """One pass goes wrong where a sin follows a tanh, however far behind."""

    def is_wrong(self, job):
        behind_tanh = set()
        for op in job.program.ops:
            if op.type == "sin" and behind_tanh.intersection(op.input_names):
                return "fc_fuse_pass" not in job.options.deleted_passes
            if op.type == "tanh" or behind_tanh.intersection(op.input_names):
                behind_tanh.update(op.output_names)
        return False


class WrongFusionAndWrongCos(WrongFusion):
    def is_wrong(self, job):
        return super().is_wrong(job) or ops_of(job, "cos")


class TwoFaultsOfScale(Planted):
    def is_wrong(self, job):
        return any(op.attrs["scale"] < 0 or not op.attrs["bias_after_scale"] for op in ops_of(job, "scale"))


class WrongWhenShapesMove(Planted):
    def is_wrong(self, job):
        shapes = {str(list(run.feeds.values())) for run in job.runs}
        return ops_of(job, "tanh") and len(shapes) > 1


class CrashingTanh(Passes):
    def run(self, job):
        if ops_of(job, "tanh"):
            ctypes.string_at(0)
        return super().run(job)


class HangingTanh(Passes):
    def run(self, job):
        if ops_of(job, "tanh"):
            time.sleep(600)
        return super().run(job)


class WipesItsFeeds(Passes):
    def run(self, job):
        outcome = super().run(job)
        for tensor in job.runs[0].feeds.values():
            tensor.data.fill(0)
        return outcome


class SlowToStart(CrashingTanh):
    SECONDS = 0.3

    def warm_up(self):
        time.sleep(self.SECONDS)
        return []


class WrongEveryOtherTime(Planted):
    counter = None

    def is_wrong(self, job):
        with self.counter.open("a") as file:
            return file.tell() % 2 == file.write(".") - 1


class OneDNNNotInUse(OneDNN):
    def is_off(self, job):
        return True

    def run(self, job):
        return run_with_passes(job, onednn=False) if self.is_off(job) else super().run(job)


class OneDNNWithoutTanh(OneDNNNotInUse):
    def is_off(self, job):
        return ops_of(job, "tanh")


class PlanNotInUse(TensorRTPlan):
    def run(self, job):
        return super().run(replace(job, options=replace(job.options, disabled_ops=job.program.op_types)))
