"""Targets with a planted fault. Workers import this module by name."""

import os
from unittest import mock

import numpy as np

from autoscan.paddle import wheel
from autoscan.targets.base import Answer
from autoscan.targets.gpu import pipeline
from autoscan.targets.gpu.target import Gpu
from autoscan.targets.onednn.target import OneDNN
from autoscan.targets.passes.pipeline import default_passes
from autoscan.targets.pir.target import Pir
from autoscan.targets.tensorrt.native import gpu


class Changing(OneDNN):
    def run(self, job):
        outcome = super().run(job)
        outcome.answers = [answer._replace(outputs=self.changed(answer.outputs)) for answer in outcome.answers]
        return outcome


class Widens(Changing):
    def changed(self, outputs):
        return {name: values.astype(np.float64) for name, values in outputs.items()}


class LosesAnOutput(Changing):
    def changed(self, outputs):
        return dict(list(outputs.items())[:-1])


class IsSlightlyOff(Changing):
    def changed(self, outputs):
        return {name: values + np.float32(0.01) for name, values in outputs.items()}


class Raises(Changing):
    def changed(self, outputs):
        raise RuntimeError("no primitive for this layout")


class Engine(OneDNN):
    """Stands where TensorRT would, and computes on the CPU."""

    def missing(self, machine):
        return None


class ReloadsWrongly(Engine):
    def run(self, job):
        outcome = super().run(job)
        own = next(answer for answer in outcome.answers if answer.run == "opt")
        outcome.answers.append(Answer("opt", {name: v + 1 for name, v in own.outputs.items()}, "the reloaded engine"))
        return outcome


class KeepsItsFirstShape(Engine):
    def run(self, job):
        outcome = super().run(job)
        own = next(answer for answer in outcome.answers if answer.run == "opt")
        outcome.answers = [answer._replace(outputs=own.outputs) for answer in outcome.answers]
        return outcome


class PirIsOff(Pir):
    """Where the passes have changed the program."""

    def run(self, job):
        outcome = super().run(job)
        if not outcome.reached:
            return outcome
        outcome.answers = [
            Answer(run, {n: v + 0.01 for n, v in outputs.items()}) for run, outputs, _ in outcome.answers
        ]
        return outcome


class PirDies(Pir):
    def run(self, job):
        return os.abort() if job.options.pass_manager else super().run(job)


class GpuOnTheCpu(Gpu):
    """The whole target, in a worker whose Paddle takes no notice of being sent to a GPU."""

    has_kernels, last_error = True, 0

    def missing(self, machine):
        return None

    def uses_gpu(self, machine):
        return False

    def warm_up(self):
        return []

    def run(self, job):
        paddle = wheel.paddle()
        with (
            mock.patch.object(wheel.core().AnalysisConfig, "enable_use_gpu", lambda *_: None),
            mock.patch.object(pipeline, "gpu_passes", lambda *_: list(default_passes(True))),
            mock.patch.object(paddle, "CUDAPlace", lambda _: paddle.CPUPlace()),
            mock.patch.object(gpu, "has_kernels", lambda: self.has_kernels),
            mock.patch.object(gpu, "take_last_error", lambda: self.last_error),
        ):
            return super().run(job)


class GpuWithoutKernels(GpuOnTheCpu):
    has_kernels = False


class GpuFailsToLaunch(GpuOnTheCpu):
    last_error = 700


class GpuIsOff(GpuOnTheCpu):
    def run(self, job):
        outcome = super().run(job)
        outcome.answers = [Answer(run, {n: v + 1 for n, v in outputs.items()}) for run, outputs, _ in outcome.answers]
        return outcome


class GpuTrusted(Gpu):
    """For a program that needs only cuDNN, whose kernels run on any card."""

    def run(self, job):
        with mock.patch.object(gpu, "has_kernels", lambda: True):
            return super().run(job)
