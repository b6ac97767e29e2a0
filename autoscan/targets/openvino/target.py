"""Paddle 3's OpenVINO engine, which takes a whole model or none of it."""

from __future__ import annotations

import re
from dataclasses import replace

from autoscan.oracle.failure import Failure
from autoscan.oracle.nodes import Partition
from autoscan.oracle.status import Status
from autoscan.paddle import wheel
from autoscan.paddle.models.deployed import is_pir_file
from autoscan.paddle.predictor import Predictor, Setup, block_ops, make_config, runs_as_declared
from autoscan.program.check import ExpectedNodes
from autoscan.program.config import ProgramConfig
from autoscan.program.runs import Run
from autoscan.targets.base import Answer, Declined, Job, Missing, Outcome, Repro, Target
from autoscan.targets.machine import Machine
from autoscan.targets.openvino.repro import run_openvino
from autoscan.targets.pir.target import NEEDS_CPU_WHEEL
from autoscan.workers.inside import printed, scratch_folder

_ENGINE_OP = "openvino_engine"
#: What Paddle says when OpenVINO's front end has no converter for an op, or the converter refuses it.
_REFUSAL = "Can't convert paddle model to openvino model"
#: Paddle only logs an error in feeding or running the engine, and hands out whatever the outputs then hold.
_LOGGED_ERROR = re.compile(r"^E\d+ \S+ +\d+ engine\w*\.(?:cc|h):\d+\] (.+?)\n\n", re.M | re.S)
_PLACE = re.compile(r"(?:Exception from|Check '.*?' failed at) (\S+:\d+):")


class OpenVINO(Target):
    name = "openvino"
    summary = "Paddle's OpenVINO engine: node counts and values"
    takes_config = True

    def missing(self, machine: Machine) -> Missing | None:
        if wheel.ships_library("libopenvino"):
            return None
        return Missing(f"Paddle {machine.paddle} was built without OpenVINO", NEEDS_CPU_WHEEL)

    def expected_nodes(self, program: ProgramConfig) -> ExpectedNodes:
        return 1, len(program.inputs) + len(program.outputs)

    def repro(self, failure: Failure, machine: Machine) -> Repro:
        return Repro(run_openvino)

    def run(self, job: Job) -> Outcome:
        if is_pir_file(job.model):
            why = "Paddle runs a .json model without OpenVINO, whatever the Config says: the engine is a legacy pass"
            raise Declined(Status.UNSUPPORTED, f"{why}. Save the model with FLAGS_enable_pir_api=0")
        # The engine reads the model from files, and would keep its cache in the current folder.
        with scratch_folder() as folder:
            # Some processors would otherwise compute in bfloat16.
            fp32 = wheel.core().AnalysisConfig.Precision.Float32
            calls = [("set_optim_cache_dir", str(folder)), ("enable_openvino_engine", fp32)]
            setup = Setup(calls, replace(job.options, passes=None))
            try:
                predictor = Predictor(make_config(setup, job.model, folder))
            except RuntimeError as error:
                if _REFUSAL in str(error):
                    raise Declined(Status.UNSUPPORTED, "OpenVINO does not convert the model", is_vague=True) from None
                raise RuntimeError(_innermost(str(error))) from error
            runs, notes = runs_as_declared(job.model, job.runs)
            answers = [_answer(predictor, run) for run in runs]
        partition = _partition(job.program, predictor)
        return Outcome(
            answers, reached=bool(partition.engines), partition=partition, notes=notes, run_seconds=predictor.seconds
        )


def _answer(predictor: Predictor, run: Run) -> Answer:
    outputs = predictor.run(run.feeds)
    if logged := _LOGGED_ERROR.search(printed()):
        raise RuntimeError(f"in the {run.label} run, OpenVINO failed and Paddle carried on: {_innermost(logged[1])}")
    return Answer(run.label, outputs)


def _innermost(error: str) -> str:
    """OpenVINO's own words and where they were raised, without the places that passed them on."""
    *outer, words = _PLACE.split(error)
    return f"{words.strip()} (at {outer[-1]})" if outer else error


def _partition(program: ProgramConfig, predictor: Predictor) -> Partition:
    """An engine op does not list its ops: it stands for all those that are gone."""
    desc = predictor.program()
    left = [op.type() for op in block_ops(desc.block(0))]
    taken = [op.type for op in program.ops if op.type not in left]
    return Partition([taken] * left.count(_ENGINE_OP), [op for op in left if op != _ENGINE_OP])
