import json
import os
import signal
from dataclasses import replace
from importlib import metadata

import numpy as np
import pytest
from packaging.version import Version

from autoscan import Dim, Example, OpConfig, OpTester, ProgramConfig, TensorConfig, Variant
from autoscan.engine.scan import scan
from autoscan.engine.sources.cases import CaseSource
from autoscan.program.case_reader import load_case
from autoscan.report.report import Report
from autoscan.targets.machine import Machine
from autoscan.targets.onnx import export, nvidia
from autoscan.targets.onnx.child import Child
from autoscan.targets.registry import load_target
from autoscan.workers.worker import WorkerLost

BOTH = pytest.mark.parametrize("target", ["onnxruntime", "tensorrt-onnx"])


def single(op, inputs, weights=None, output="Out", **attrs):
    slots = {slot: [slot.lower()] for slot in (*inputs, *(weights or ()))}
    feeds, fixed = ({slot.lower(): tensor for slot, tensor in given.items()} for given in (inputs, weights or {}))
    return ProgramConfig([OpConfig(op, slots, {output: ["out"]}, attrs)], fixed, feeds, ["out"])


def tensor(values, dtype="float32"):
    return TensorConfig.of(np.array(values, dtype))


@pytest.fixture
def check(run_tester, needs_target):
    """check(target, *programs) scans fixed programs, and gives the one scan's counts and the findings."""

    def run(target, *programs, only=None, **settings):
        class Tester(OpTester):
            def examples(self):
                return programs

            def variants(self, program, defaults):
                return only or defaults

        needs_target(target)
        report = run_tester(Tester(), target, shrink_time=0, **settings)
        (counts,) = report.scans
        return counts, list(report.findings.values())

    return run


@pytest.fixture
def replay(configure, needs_target):
    def run(path, target):
        needs_target(target)
        session, report = configure(target=(target,), show_known=True, shrink_time=0), Report()
        for event in scan(session, [CaseSource(session.selection, path.name, load_case(path))]):
            report(event)
        return report

    return run


def kinds(findings):
    return {finding["kind"] for finding in findings}


def test_each_shared_case_is_reported_with_the_kind_in_its_note(shared_cases, replay):
    paths = sorted(shared_cases.glob("*.onnxruntime.json"))
    found = {path.name: kinds(replay(path, "onnxruntime").findings.values()) for path in paths}
    if Version(metadata.version("onnxruntime")) >= Version("1.29"):
        # ONNX Runtime has since fixed this one.
        assert not found.pop("avg_pool_ceil_inclusive_divisor.onnxruntime.json", None)
    assert len(found) >= 5
    for name, reported in found.items():
        assert json.loads((shared_cases / name).read_text())["note"].partition(":")[0] in reported, name


@pytest.mark.parametrize("name", ["conv_add_width_vector", "conv_two_activations", "slice_to_scalar"])
def test_programs_that_onednn_gets_wrong_pass(shared_cases, replay, name):
    (counts,) = replay(shared_cases / f"{name}.onednn.json", "onnxruntime").scans
    assert counts.passed == counts.values_compared == counts.checks == 3


def test_values_are_compared_with_weights_in_their_places(check):
    ops = [
        OpConfig("elementwise_sub", {"X": ["x"], "Y": ["z_first"]}, {"Out": ["less"]}, {"axis": -1}),
        OpConfig("elementwise_mul", {"X": ["less"], "Y": ["a_second"]}, {"Out": ["out"]}, {"axis": -1}),
    ]
    weights = {"z_first": tensor([1, 2]), "idle": tensor([9, 9, 9]), "a_second": tensor([10, 100])}
    program = ProgramConfig(ops, weights, {"x": tensor([[5, 5]]), "unread": tensor([0])}, ["out", "less"])
    counts, _ = check("onnxruntime", Example(program, {"out": [[40, 300]], "less": [[4, 3]]}))
    assert counts.passed == counts.values_compared == counts.reached == 3


@BOTH
def test_an_op_with_no_converter_is_unsupported_and_costs_no_worker(check, shared_session, target):
    relu = single("relu", {"X": TensorConfig([2, 3])})
    check(target, relu)
    worker = shared_session.pool.pairs[0].cpu.pid
    counts, findings = check(target, single("acosh", {"X": tensor([2, 3])}), relu)
    assert counts.unsupported == counts.passed == counts.checks / 2
    assert ("unsupported", "Paddle2ONNX has no converter for acosh") in counts.notes
    assert not findings
    assert shared_session.pool.pairs[0].cpu.pid == worker


def test_the_opset_is_never_raised_in_silence(check):
    program = single("tril_triu", {"X": TensorConfig([3, 3])}, diagonal=0, lower=True)
    counts, _ = check("onnxruntime", program, only=[Variant(opset=13), Variant(opset=14)])
    assert (counts.unsupported, counts.passed) == (1, 1)
    (note,) = (note for status, note in counts.notes if status == "unsupported")
    assert note.startswith("Paddle2ONNX cannot export the program at opset 13; ") and note.endswith("needs opset 14")


def test_a_dtype_with_no_kernel_is_unsupported(check):
    counts, _ = check("onnxruntime", single("tan", {"X": tensor([1], "float64")}))
    assert counts.notes == {("unsupported", "ONNX Runtime has no Tan kernel for this dtype"): 3}


@BOTH
def test_dying_on_an_accepted_op_is_a_crash_with_the_last_words(check, target):
    program = single("prelu", {"X": tensor(-1)}, {"Alpha": tensor([0.5])}, mode="all")
    _, findings = check(target, program, only=[Variant(opset=13)], show_known=True)
    assert kinds(findings) == {"crash"}
    assert "Rank of input should greater than 2" in findings[0]["message"]


def test_an_output_whose_dtype_paddle_does_not_infer_is_exported_with_its_real_one(check):
    counts, _ = check("onnxruntime", single("share_data", {"X": tensor([1, 2], "int32")}))
    assert counts.passed == 3


@BOTH
def test_a_model_with_concrete_sizes_is_not_fed_others(check, target):
    only = [Variant(dynamic_shape=True, concrete_dims=True)]
    counts, _ = check(target, single("relu", {"X": TensorConfig([2, 3])}), only=only)
    assert counts.passed == 1


def test_a_build_is_not_counted_as_values_compared(check, shared_session):
    if shared_session.machine.gpus:
        pytest.skip("with a GPU the engine runs")
    images = TensorConfig([Dim("n", 2), Dim.fixed(3), Dim("h", 6), Dim("w", 8)])
    program = single("conv2d", {"Input": images}, {"Filter": TensorConfig([4, 3, 3, 3])}, "Output", strides=[2, 2])
    counts, _ = check("tensorrt-onnx", program)
    assert (counts.passed, counts.built, counts.reached, counts.values_compared) == (2, 2, 2, 0)
    assert not counts.notes


def test_a_build_shows_a_wrong_shape(check):
    program = single("reduce_sum", {"X": TensorConfig([2, 2])}, dim=[0, 1], keep_dim=False)
    _, findings = check("tensorrt-onnx", program, show_known=True)
    assert [finding["message"] for finding in findings] == ["out has shape [1], expected []"]


def test_tensorrt_is_fed_an_input_that_is_fetched_too(check):
    program = replace(single("relu", {"X": TensorConfig([2, 3])}), outputs=["out", "x"])
    counts, findings = check("tensorrt-onnx", program)
    assert (counts.passed, findings) == (2, [])


def test_a_size_that_depends_on_values_is_named_as_unchecked(check, shared_session):
    if shared_session.machine.gpus:
        pytest.skip("with a GPU the engine runs")
    program = single("reshape2", {"X": tensor([1, 2, 3, 4, 5, 6]), "Shape": tensor([3, 2], "int32")}, shape=[3, 2])
    counts, _ = check("tensorrt-onnx", program)
    assert counts.built == 2
    assert [n for (_, note), n in counts.notes.items() if "was not checked" in note] == [2]


def test_tensorrt_declines_doubles(check):
    counts, _ = check("tensorrt-onnx", single("abs", {"X": tensor([1], "float64")}))
    assert counts.notes == {("unsupported", "this TensorRT has no float64"): 2}


def test_telemetry_is_off_in_a_worker_that_ran_onnx_runtime(check, shared_session):
    check("onnxruntime", single("relu", {"X": TensorConfig([1])}))
    assert shared_session.pool.call(os.getenv, "ORT_DISABLE_TELEMETRY") == "1"


@pytest.mark.parametrize(
    ("machine", "installed", "fix"),
    [
        (Machine("2.6.2"), None, 'pip install ".[gpu,onnx]"'),
        (Machine("3.3.1", paddle3=True), None, 'pip install ".[cpu,onnx]"'),
        (Machine("0.0.0"), None, 'pip install ".[onnx]" paddle2onnx==1.3.1'),
        (Machine("3.3.1", True, "10.5.0"), None, 'pip install ".[onnx]" "paddle2onnx>=2"'),
        (Machine("2.6.2"), "2.1.0", 'pip uninstall -y paddle2onnx && pip install ".[gpu,onnx]"'),
        (Machine("3.3.1", paddle3=True), "1.3.1", 'pip uninstall -y paddle2onnx && pip install ".[cpu,onnx]"'),
    ],
)
def test_a_missing_or_mismatched_exporter_names_its_fix(monkeypatch, machine, installed, fix):
    monkeypatch.setattr(export, "installed_version", lambda _: installed)
    assert export.missing_exporter(machine).fix == fix


def test_tensorrt_alone_serves_only_with_a_gpu(monkeypatch):
    monkeypatch.setattr(nvidia, "has_rtx", lambda: False)
    monkeypatch.setattr(nvidia, "has_tensorrt", lambda: True)
    monkeypatch.setattr(export, "installed_version", lambda _: "1.3.1")
    target, machine = load_target("tensorrt-onnx"), Machine("2.6.2")
    assert target.missing(machine).fix == 'pip install ".[gpu,onnx,rtx]"'
    assert target.missing(replace(machine, gpus=("A100",))) is None


def test_a_child_is_kept_until_it_dies_and_survives_a_kill_from_outside():
    child = Child()
    first = child.call(os.getpid)
    with pytest.raises(ValueError, match="invalid literal"):
        child.call(int, "x")
    assert child.call(os.getpid) == first != os.getpid()
    os.kill(first, signal.SIGKILL)
    assert child.call(os.getpid) != first
    with pytest.raises(WorkerLost, match="status 3"):
        child.call(os._exit, 3)
