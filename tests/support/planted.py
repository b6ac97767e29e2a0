"""Back ends with a planted fault of a kind that real ones have. Workers import this module by name."""

from dataclasses import replace

from autoscan.paddle.builder import build_model
from autoscan.targets import Answer
from autoscan.targets.passes.target import Passes

ACTIVATIONS = (
    "abs",
    "clip",
    "gelu",
    "hard_sigmoid",
    "hard_swish",
    "leaky_relu",
    "mish",
    "relu",
    "relu6",
    "sigmoid",
    "swish",
    "tanh",
)


class Sound(Passes):
    """Runs what `rewritten` makes of each op, and answers with what `changed` makes of each output."""

    def rewritten(self, op):
        return op

    def changed(self, out):
        return out

    def run(self, job):
        program = replace(job.program, ops=[self.rewritten(op) for op in job.program.ops])
        if program.ops != job.program.ops:
            job = replace(job, program=program, model=build_model(program))
        outcome = super().run(job)
        answers = [Answer(a.run, {name: self.changed(out) for name, out in a.outputs.items()}) for a in outcome.answers]
        return replace(outcome, answers=answers)


class DropsAlpha(Sound):
    def rewritten(self, op):
        return replace(op, attrs={name: value for name, value in op.attrs.items() if name != "alpha"})


class DropsReverse(Sound):
    def rewritten(self, op):
        return replace(op, attrs={name: value for name, value in op.attrs.items() if name != "reverse"})


class TransposesOutput(Sound):
    """The shape stays right, and the elements are laid out column by column."""

    def changed(self, out):
        return out.swapaxes(-1, -2).reshape(out.shape) if out.ndim > 1 else out


class AnswersStale(Sound):
    """A run gets the answer of the one before, whenever that has the right shape."""

    def run(self, job):
        outcome = super().run(job)
        for before, answer in zip(outcome.answers, outcome.answers[1:]):
            answer.outputs.update({n: out for n, out in before.outputs.items() if out.shape == answer.outputs[n].shape})
        return outcome


class IncludesThreshold(Sound):
    """x >= threshold, where it should be x > threshold."""

    def rewritten(self, op):
        return replace(op, attrs=op.attrs | {"threshold": op.attrs["threshold"] - 1e-4})


class ComparesLoosely(Sound):
    def rewritten(self, op):
        return replace(op, type=op.type.replace("less_than", "less_equal"))


class StopsOneShort(Sound):
    """The last element of a long row is never written."""

    def changed(self, out):
        out = out.copy()
        if out.ndim and out.shape[-1] > 4:
            out[..., -1] = 0
        return out


class ForgetsFirstActivation(Sound):
    """Right for every single op, and wrong where one activation follows another."""

    def run(self, job):
        self.read = {op.inputs["X"][0] for op in job.program.ops if op.type in ACTIVATIONS}
        return super().run(job)

    def rewritten(self, op):
        is_first = op.type in ACTIVATIONS and op.output_names[0] in self.read
        return replace(op, type="assign", inputs={"X": op.inputs["X"]}, attrs={}) if is_first else op
