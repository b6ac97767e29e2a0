"""A wrong output, planted in a real target under its own name so that the catalogue's rules apply."""

import os
from contextlib import contextmanager

import numpy as np

from autoscan.targets import Answer
from autoscan.targets.registry import load_target


def spoilt(array, has_values):
    """Every element is wrong. Where there are none to compare, the shape is."""
    if not has_values or not array.size:
        return np.stack([array, array])
    if array.dtype.kind == "f":
        return np.asarray(np.where(np.isfinite(array) & (np.abs(array) < 1e4), array * 1.25 + np.pi, 7), array.dtype)
    return np.asarray(~array)


class WrongOutputs:
    """Stands before the target's `run`, and travels to the workers with it."""

    def __init__(self, target, only, op_type):
        self.target, self.only, self.op_type = target, only, op_type

    def __call__(self, job):
        outcome = type(self.target).run(self.target, job)
        if "IS_OTHER_BUILD" in os.environ or self.op_type not in (None, *job.program.op_types):
            return outcome
        outcome.answers = [
            Answer(run, {name: self.given(name, out, outcome) for name, out in outputs.items()}, by)
            for run, outputs, by in outcome.answers
        ]
        return outcome

    def given(self, name, array, outcome):
        return spoilt(array, outcome.has_values) if self.only in (None, name) else array


@contextmanager
def wrong_outputs(name, only=None, op_type=None):
    """Every output of that target is wrong, or the one of that name; in every program, or in those with that op."""
    target = load_target(name)
    target.run = WrongOutputs(target, only, op_type)
    try:
        yield
    finally:
        del target.run
