"""The adapter for Paddle2ONNX's OPConvertAutoScanTest."""

import json
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from autoscan.compat.onnxbase import _test_with_pir

BESIDE_ITS_HARNESS = """
import paddle
from auto_scan_test import BaseNet, OPConvertAutoScanTest
from hypothesis import strategies as st
from onnxbase import _test_only_pir, randtool


class Net(BaseNet):
    def forward(self, x):
        return paddle.cumsum(x, axis=self.config["axis"])


class TestCumsum(OPConvertAutoScanTest):
    def sample_convert_config(self, draw):
        size = draw(st.integers(2, 9))
        config = {
            "op_names": ["cumsum"],
            "test_data_shapes": [lambda: randtool("float", 0, 1, [size])],
            "test_data_types": [["float32"]],
            "opset_version": [9, 11],
            "input_spec_shape": [],
            "axis": 0,
        }
        return config, Net(config)

    @_test_only_pir
    def test(self):
        self.run_and_statis(max_examples=1)
"""


@pytest.fixture
def testers(needs_target):
    """They import Paddle, which collecting the tests should not."""
    needs_target("onnxruntime")
    return import_module("support.convert_testers")


def unary(testers, *apis, **changes):
    return type("Tester", (testers.Unary,), {"apis": apis, "changes": changes})


def test_every_dtype_opset_and_ir_is_checked(run, testers, shared_session):
    class Tester(testers.Unary):
        def sample_convert_config(self, draw):
            config, _ = super().sample_convert_config(draw)
            config["test_data_shapes"].append(lambda: np.array([3]))
            config |= {"test_data_types": [["float32"], ["int32", "int64"]], "opset_version": [9, 15]}
            return config, testers.Scaled(config)

        test = _test_with_pir(testers.Unary.test)

    ran, irs = run(Tester), 1 + shared_session.machine.paddle3
    assert (ran.outcome, ran.total("values_compared")) == ("passed", 2 * 2 * 2 * irs)


@pytest.mark.paddle3
@pytest.mark.parametrize(("new_ir", "suffix"), [(False, ".pdmodel"), (True, ".pir.json")])
def test_the_model_is_saved_in_the_ir_that_the_tester_is_in(run, testers, new_ir, suffix):
    with import_module("autoscan.paddle.wheel").in_ir(new_ir):
        ran = run(unary(testers, "cumsum", opset_version=[9], arguments=[0]))
    (finding,) = ran.report.ordered_findings
    assert list(Path(finding["case"]).parent.rglob(f"*model{suffix}"))


def test_a_wrong_output_of_a_later_model_at_one_opset_fails_it(run, testers, plant):
    plant("onnxruntime", testers.WrongSinAtOpset15)
    ran = run(unary(testers, "tanh", "sin", opset_version=[[15], [13, 15]]))
    (finding,) = ran.report.ordered_findings
    assert (ran.outcome, finding["kind"], finding["variant"]) == ("failed", "value", "static-fp32-opset15")
    assert run(unary(testers, "sin", opset_version=[15], delta=0.01)).outcome == "passed"


def test_an_open_size_is_declared_and_moved(run, testers, plant):
    plant("onnxruntime", testers.WrongSinAtOpset15)
    ran = run(unary(testers, "sin", opset_version=[15], test_data_shapes=[[2, 3]], input_spec_shape=[[-1, 3]]))
    (finding,) = ran.report.ordered_findings
    assert finding["variant"] == "dynamic-fp32-opset15" and "[4, 3]" in Path(finding["case"]).read_text()


def test_an_overridden_run_test_gets_each_sample(run, testers):
    class Tester(testers.Unary):
        def run_test(self, configs):
            super().run_test((configs[0] | {"opset_version": [9, 11, 13]}, configs[1]))

    ran = run(Tester)
    assert (ran.outcome, ran.total("values_compared")) == ("passed", 6)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"op_names": ["one", "two"]}, "a name in op_names and an opset_version for each of 1 models"),
        ({"opset_version": []}, "an opset_version for each"),
        ({"test_data_shapes": [[1], [1]]}, "do not give a dtype for each of its 2 inputs"),
        ({"input_spec_shape": [[1]]}, "input_spec_shape declares [1] for an input of shape [2]"),
        ({"arguments": [1, 2, 3]}, "cannot be traced"),
    ],
)
def test_a_slip_in_its_config_is_named(run, testers, changes, words):
    ran = run(unary(testers, "tanh", **changes))
    assert ran.outcome == "failed" and words in ran.text


def test_a_refused_opset_is_a_finding_that_needs_no_tester(tmp_path, needs_target):
    needs_target("onnxruntime")
    (tester := tmp_path / "test_cumsum.py").write_text(BESIDE_ITS_HARNESS)
    (tmp_path / "auto_scan_test.py").write_text("raise ImportError('its own harness')")

    def python(*arguments):
        return subprocess.run([sys.executable, *arguments], cwd=tmp_path, capture_output=True, text=True)

    ran = python("-m", "pytest", "--autoscan-compat", "--autoscan-shrink-time=0", "--autoscan-report=report.json")
    assert ran.returncode == 1, ran.stdout
    (finding,) = json.loads((tmp_path / "report.json").read_text())["findings"]
    assert "cannot export the program at opset 9" in finding["message"]
    tester.unlink()
    replayed = python("-m", "autoscan", "replay", finding["case"], "--workers=1", "--shrink-time=0")
    assert replayed.returncode == 1 and "cannot export the program at opset 9" in replayed.stdout
    script = python(str(Path(finding["case"]).with_name("repro.py")))
    assert script.returncode not in (0, 2) and "opset_version >= 11" in script.stderr
