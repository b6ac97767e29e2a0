"""Back ends whose faults need a later run, a setting or a precision. Workers import this module by name."""

from dataclasses import replace

import numpy as np

from autoscan.paddle.builder import build_model
from autoscan.paddle.predictor import PLAIN_CPU, Predictor, make_config
from autoscan.program.cutting import cut
from autoscan.program.runs import through_bfloat16
from autoscan.program.tensor import TensorConfig
from autoscan.targets import Answer, Outcome, Repro, Target
from autoscan.targets.onednn.target import OneDNN
from autoscan.targets.passes.repro import run_passes
from autoscan.targets.passes.target import Passes


def keeping_first_answer(job):
    outcome = run_passes(job)
    return Outcome([Answer(run.label, outcome.answers[0].outputs) for run in job.runs], reached=True)


def drifting_on_feeds_seen_before(job):
    outcome, seen = run_passes(job), set()
    for answer in outcome.answers:
        answer.outputs.update({name: out + (answer.run in seen) for name, out in answer.outputs.items()})
        seen.add(answer.run)
    return replace(outcome, reached=True)


def reusing_its_buffers(job):
    outcome = run_passes(job)
    buffers = outcome.answers[-1].outputs
    return Outcome([Answer(answer.run, buffers) for answer in outcome.answers], reached=True)


def wrong_with_threads(job):
    outcome = run_passes(job)
    for answer in outcome.answers if "threads" in job.variant.settings else ():
        answer.outputs.update({name: out + 1 for name, out in answer.outputs.items()})
    return replace(outcome, reached=True)


class _Scripted(Passes):
    def run(self, job):
        return type(self).function(job)

    def repro(self, failure, machine):
        return Repro(type(self).function)


class KeepsFirstAnswer(_Scripted):
    function = keeping_first_answer


class DriftsOnFeedsSeenBefore(_Scripted):
    function = drifting_on_feeds_seen_before


class ReusesItsBuffers(_Scripted):
    function = reusing_its_buffers


class WrongWithThreads(_Scripted):
    function = wrong_with_threads


class Bfloat16(Target):
    """Plain Paddle op by op, with every result rounded as a bfloat16 kernel leaves it."""

    precisions, factor = ("fp32", "bf16"), 1

    def run(self, job):
        return Outcome([Answer(run.label, self.outputs(job.program, run.feeds)) for run in job.runs], reached=True)

    def outputs(self, program, feeds):
        values, program = dict(feeds), program.with_inputs(feeds)
        for place in range(len(program.ops)):
            part = cut(program, [place], values)
            made = Predictor(make_config(PLAIN_CPU, build_model(part))).run(part.inputs)
            values |= {name: TensorConfig.of(through_bfloat16(out)) for name, out in made.items()}
        return {name: values[name].data * np.float32(self.factor) for name in program.outputs}


class Bfloat16TooLarge(Bfloat16):
    factor = 1.25


class Int8TooLarge(OneDNN):
    def run(self, job):
        outcome = super().run(job)
        for answer in outcome.answers:
            answer.outputs.update({name: out * np.float32(1.25) for name, out in answer.outputs.items()})
        return outcome
