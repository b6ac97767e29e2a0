"""A target with chosen faults, which can differ between this interpreter and another."""

import os
import shlex
import sys
import time
from dataclasses import replace

import numpy as np

from autoscan import Variant
from autoscan.program.saved import SavedProgram
from autoscan.targets import Answer, Declined
from autoscan.targets.passes.target import Passes
from support import ROOT


def fail(error):
    raise error


#: Each takes an op and its right result.
FAULTS = {
    "plus one": lambda op, out: out + 1,
    "doubled": lambda op, out: out * 2,
    "last doubled": lambda op, out: np.where(np.arange(out.size).reshape(out.shape) == out.size - 1, out * 2 + 1, out),
    "doubled from rank 3": lambda op, out: out * 2 if out.ndim >= 3 else out,
    "warped": lambda op, out: out + np.cos(3 * out) + 2,
    "warped otherwise": lambda op, out: out + np.sin(3 * out) + 2,
    "warped if approximate": lambda op, out: out + (np.cos(3 * out) + 2) * op.attrs.get("approximate", False),
    "warped unless approximate": lambda op, out: out + (np.sin(out) + 2) * (not op.attrs.get("approximate")),
    "stale": lambda op, out: out + 1 + int.from_bytes(os.urandom(2), "big"),
    "no layer": lambda op, out: fail(RuntimeError(f"no layer for {out.shape}")),
    "no memory": lambda op, out: fail(RuntimeError("out of memory")),
    "hang from rank 3": lambda op, out: time.sleep(600) if out.ndim >= 3 else os.abort(),
    "undecided": lambda op, out: fail(Declined("undecided", "no kernel here")),
    "refused": lambda op, out: fail(Declined("unsupported", "not in this build")),
}


class Faulty(Passes):
    """`here` and `there` list (op type, fault). A fault changes what is fetched of that op."""

    here = there = ()

    def run(self, job):
        outcome = super().run(job)
        for op_type, fault in self.there if "IS_OTHER_BUILD" in os.environ else self.here:
            ops = {name: op for op in job.program.ops if op.type == op_type for name in op.output_names}
            outcome.answers = [
                Answer(
                    run, {n: np.asarray(FAULTS[fault](ops[n], x), x.dtype) if n in ops else x for n, x in out.items()}
                )
                for run, out, _ in outcome.answers
            ]
        return outcome


class FaultyOnFiles(Passes):
    """Wrong in each saved model that has such an op, and right in any copy of it."""

    op_type = "relu"

    def run(self, job):
        outcome = super().run(job)
        if isinstance(job.program, SavedProgram) and self.op_type in job.program.op_types:
            outcome.answers = [Answer(run, {n: x + 1 for n, x in out.items()}) for run, out, _ in outcome.answers]
        return outcome


class WrongInHalf(Passes):
    variants, precisions = (Variant(), Variant(precision="fp16")), ("fp32", "fp16")

    def run(self, job):
        outcome = super().run(replace(job, variant=Variant()))
        error = job.variant.precision == "fp16"
        outcome.answers = [Answer(run, {n: x + error for n, x in out.items()}) for run, out, _ in outcome.answers]
        return outcome


def other_interpreter(folder):
    """This Python under another name."""
    path, tests = folder / "other python", shlex.quote(str(ROOT / "tests"))
    path.write_text(f'#!/bin/sh\nIS_OTHER_BUILD=1 PYTHONPATH={tests} exec {shlex.quote(sys.executable)} "$@"\n')
    path.chmod(0o755)
    return str(path)
