"""Stands where `paddle.tensorrt` would, in a worker with the CPU wheel. It notes what it is given and converts nothing.

Like the real package, it runs the program to collect shapes, keeps its first configuration, and saves what it made.
"""

import enum
import sys
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from autoscan import Variant
from autoscan.paddle import wheel
from autoscan.paddle.builder import Model, build_desc
from autoscan.program.runs import OWN, Run
from autoscan.targets import Declined, Job
from autoscan.targets.tensorrt import trt_pir
from autoscan.targets.tensorrt.pir_names import pir_names


@dataclass
class Input:
    warmup_data: tuple
    name: str


@dataclass
class FirstInput:
    min_input_shape: tuple
    max_input_shape: tuple
    optim_input_shape: tuple


class Manager:
    _instance = None


@dataclass
class Seen:
    settings: dict = field(default_factory=dict)
    feeds: list = field(default_factory=list)
    home: Path | None = None


def _convert(seen, fails, program, config, scope):
    paddle, ops = wheel.paddle(), program.global_block().ops
    Manager._instance = Manager._instance or config
    seen.settings, seen.home = vars(Manager._instance).copy(), Path.home()
    seen.settings["precision_mode"] = config.precision_mode and Manager._instance.precision_mode.name
    fed = [op for op in ops if op.name() in ("pd_op.data", "pd_op.feed")]
    samples = [getattr(i, "warmup_data", None) or i.generate_input_data() for i in config.inputs]
    seen.feeds = [dict(zip((op.attrs()["name"] for op in fed), arrays)) for arrays in zip(*samples)]
    del seen.settings["inputs"]
    paddle.set_flags({"FLAGS_enable_collect_shape": True})
    if fails:
        raise AssertionError("Failed to build engine")
    executor = paddle.static.Executor(paddle.CPUPlace())
    for feed in seen.feeds:
        executor.run(program, feed=feed, scope=scope)
    Path(config.save_model_dir).mkdir()
    Path(config.save_model_dir, "engine_1.trt").write_bytes(b"an engine")
    fetched = [op.operand_source(0) for op in ops if op.name() == "pd_op.fetch"]
    with paddle.static.scope_guard(scope):
        inputs = [op.result(0) for op in fed]
        paddle.static.save_inference_model(config.save_model_dir, inputs, fetched, executor, program=program)
    return program


@contextmanager
def _installed(seen, is_first_release, fails):
    export = SimpleNamespace(
        Input=FirstInput if is_first_release else Input,
        TensorRTConfig=SimpleNamespace,
        PrecisionMode=enum.Enum("PrecisionMode", "FP32 FP16"),
        convert_to_trt=lambda *arguments: _convert(seen, fails, *arguments),
    )
    modules = {"tensorrt": object(), "paddle.tensorrt.export": export, "paddle.tensorrt.util": sys.modules[__name__]}
    # Its `add` passes for an engine.
    with mock.patch.object(trt_pir, "_ENGINE_OP", "pd_op.add"):
        sys.modules.update(modules)
        try:
            yield
        finally:
            for name in modules:
                del sys.modules[name]


def job_of(program, options, precision="fp32", longer=None):
    model = Model(build_desc(program, {name: [-1] for name in longer or ()}).serialize_to_string(), b"")
    runs = [Run(OWN, program.inputs), *[Run("max", longer)] * bool(longer), Run(OWN, program.inputs)]
    return Job(program, model, Variant(True, precision), options, runs)


def converted(*job, is_first_release=False, fails=False):
    """The outcome or the exception, what the package saw, and whether Paddle is left collecting shapes."""
    with _installed(seen := Seen(), is_first_release, fails):
        try:
            outcome = trt_pir.run_on(job_of(*job), on_gpu=False)
        except (Declined, AssertionError) as error:
            outcome = error
    return outcome, seen, wheel.paddle().get_flags("FLAGS_enable_collect_shape")["FLAGS_enable_collect_shape"]


def is_route_of(program, options):
    return trt_pir.is_route_of(job_of(program, options))


def names_in(program, op_types):
    return pir_names(op_types, job_of(program, None).model)
