"""What a CPU can run of Paddle 3's route to TensorRT: all but the conversion itself."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support import paddle_tensorrt

from autoscan import OpConfig, ProgramConfig, TensorConfig
from autoscan.compat.predictor_config import Config
from autoscan.compat.tasks import Request, tasks_of
from autoscan.engine.settings import Settings
from autoscan.program.check import Tolerance
from autoscan.program.variant import Options
from autoscan.targets.base import Reach
from autoscan.targets.machine import Machine
from autoscan.targets.registry import load_target
from autoscan.targets.tensorrt import engine

PROGRAM = ProgramConfig(
    [
        OpConfig("elementwise_add", {"X": ["x"], "Y": ["w"]}, {"Out": ["sum"]}),
        OpConfig("reduce_max", {"X": ["sum"]}, {"Out": ["most"]}, {"dim": [0]}),
    ],
    {"w": TensorConfig.of([10.0])},
    {"x": TensorConfig.of([1.0, 2.0])},
    ["sum", "most"],
)
LONGER = {"x": TensorConfig.of([5.0, 4.0, 3.0])}
OWN_BUILD = Machine("0.0.0", True, "10.5.0", "10.5.0", ("A100",))


@pytest.fixture
def convert(configure):
    def converted(program=PROGRAM, options=None, precision="fp32", longer=LONGER, **how):
        options = options or Options()
        return configure().pool.call(partial(paddle_tensorrt.converted, **how), program, options, precision, longer)

    return converted


@pytest.mark.paddle3
class TestAroundTheConversion:
    @pytest.mark.parametrize(("is_first_release", "sizes"), [(False, [2, 3]), (True, [2, 2, 3])])
    def test_every_run_and_the_saved_model_answer(self, convert, is_first_release, sizes):
        outcome, seen, _ = convert(is_first_release=is_first_release)
        values = [{name: np.asarray(array).tolist() for name, array in a.outputs.items()} for a in outcome.answers]
        own = {"sum": [11, 12], "most": 12}
        assert values == [own, {"sum": [15, 14, 13], "most": 15}, own, own]
        assert outcome.answers[-1].by == "the reloaded engine"
        assert [feed["x"].size for feed in seen.feeds] == sizes
        assert outcome.reached and outcome.partition is None and outcome.ops is None

    def test_a_program_with_no_weights_is_reloaded(self, convert):
        program = replace(PROGRAM, weights={}, inputs=PROGRAM.weights | PROGRAM.inputs)
        outcome, _, _ = convert(program, longer=None)
        assert outcome.answers[-1].outputs["sum"].tolist() == [11, 12]

    def test_each_check_has_its_own_folder_and_configuration(self, convert):
        (outcome, first, _), (_, second, _) = convert(), convert(precision="fp16")
        folders = [Path(seen.settings["save_model_dir"]).parent for seen in (first, second)]
        assert folders == [first.home, second.home] and len(set(folders)) == 2 and not folders[0].exists()
        assert (first.settings["precision_mode"], second.settings["precision_mode"]) == ("FP32", "FP16")
        assert outcome.files == {"engine-0.trt": b"an engine"}

    def test_a_failed_conversion_does_not_leave_paddle_collecting_shapes(self, convert):
        error, _, is_collecting = convert(fails=True)
        assert str(error) == "Failed to build engine" and not is_collecting

    def test_calls_with_a_counterpart_are_passed_on(self, convert):
        calls = ["exp_disable_tensorrt_ops(['reduce_max'])", "disable_tensorrt_half_ops(['elementwise_add'])"]
        settings = convert(options=Options().with_calls([*calls, "set_tensorrt_optimization_level(1)"]))[1].settings
        assert "pd_op.max" in settings["disable_ops"] and "pd_op.add" in settings["ops_run_float"]
        assert settings["optimization_level"] == 1
        assert convert(options=Options(config_calls=["enable_memory_optim()"]))[0].status == "unsupported"

    def test_a_program_with_no_feed_is_not_applicable(self, convert):
        program = replace(PROGRAM, weights=PROGRAM.weights | PROGRAM.inputs, inputs={})
        assert "needs a program with a feed" in convert(program, longer=None)[0].reason

    @pytest.mark.parametrize(
        ("named", "meant"), [("mul", "matmul"), ("reduce_max", "max"), ("max", "max"), ("pd_op.max", "max")]
    )
    def test_ops_get_the_names_that_the_translator_gives(self, configure, named, meant):
        product = OpConfig("mul", {"X": ["x"], "Y": ["w"]}, {"Out": ["sum"]})
        program = ProgramConfig(
            [product, PROGRAM.ops[1]], {"w": TensorConfig([2, 2])}, {"x": TensorConfig([2, 2])}, ["most"]
        )
        names = configure().pool.call(paddle_tensorrt.names_in, program, [named])
        assert set(names) & {"pd_op.matmul", "pd_op.max"} == {f"pd_op.{meant}"}


@pytest.mark.parametrize(
    ("options", "on_paddle3"),
    [({}, True), ({"run_pir": True}, True), ({"run_pir": False}, False), ({"ops_after": "fc_fuse_pass"}, False)],
)
def test_the_route_follows_the_wheel_and_the_tester(configure, options, on_paddle3):
    session = configure()
    is_new = session.pool.call(paddle_tensorrt.is_route_of, PROGRAM, Options(**options))
    assert is_new == (on_paddle3 and session.machine.paddle3)


@pytest.mark.parametrize(("run_pir", "nodes"), [(False, (1, 2)), (True, None)])
def test_a_legacy_tester_chooses_its_route(monkeypatch, run_pir, nodes):
    monkeypatch.setattr(engine, "find_bindings", Path)
    monkeypatch.setattr(engine.trt_pir, "is_route_of", lambda job: job.options.run_pir)
    (config := Config()).enable_use_gpu(100, 0)
    config.enable_tensorrt_engine()
    session = SimpleNamespace(machine=OWN_BUILD, settings=Settings(), pool=None)
    (task,) = tasks_of(session, Request(config, Tolerance(1e-5, 1e-5), nodes=(1, 2), run_pir=run_pir))
    assert (task.check.options.run_pir, task.check.expected_nodes) == (run_pir, nodes)
    assert (load_target("tensorrt").reach(task.check) is Reach.SURELY) == run_pir


@pytest.mark.parametrize(
    ("machine", "words"),
    [
        (OWN_BUILD, "Python package of TensorRT 10.5.0"),
        (replace(OWN_BUILD, trt_loaded=None), "Python package of TensorRT 10.5.0"),
        (Machine("0.0.0", False, "8.6.1", None, ("A100",)), "libraries of TensorRT 8.6.1"),
        (Machine("3.3.1", True), "WITH_TENSORRT=ON, or make another environment"),
    ],
)
def test_no_fix_replaces_the_users_build(monkeypatch, machine, words):
    monkeypatch.setattr(engine, "find_bindings", lambda: None)
    fix = load_target("tensorrt").missing(machine).fix
    assert words in fix and "pip install" not in fix.partition("another environment")[0]
