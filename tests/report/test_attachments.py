"""The script and the Markdown report beside a case. Each script runs as its reader would run it, without autoscan."""

import builtins
import os
import re
import runpy
import signal
import subprocess
import symtable
import sys
from pathlib import Path

import numpy as np
import pytest
from support.findings import chain, listing, only_finding

from autoscan import OpConfig, ProgramConfig, TensorConfig, catalogue
from autoscan import strategies as gen
from autoscan.engine.events import FaultFound
from autoscan.engine.finding import Finding
from autoscan.engine.results import Evidence
from autoscan.engine.scan import scan
from autoscan.engine.sources.cases import CaseSource
from autoscan.engine.sources.testers import TesterSource
from autoscan.oracle.failure import KINDS, Failure, native_stack
from autoscan.program.case import Case
from autoscan.program.case_reader import load_case
from autoscan.program.check import Check
from autoscan.program.config import BlockConfig
from autoscan.program.variant import Variant
from autoscan.report.attachments import write_attachments
from autoscan.report.report import Report
from autoscan.report.script import script_files
from autoscan.targets import Repro
from autoscan.targets.registry import load_target, target_names
from autoscan.targets.tensorrt.native.libraries import search_path

HOSTILE = 'x"\'\'\'"""\n```{{ 7 * 7 }} <b>\\'
HALF = gen.single_op("round", {"X": TensorConfig.of([[0.5, 2.5]])})


@pytest.fixture
def attached(configure, needs_target):
    """attached(tester or program, target) gives the one finding, with its files written."""

    def run(subject, target, name="tester", **given):
        needs_target(target)
        defaults = {"target": (target,), "show_known": True, "shrink_time": 0, "variant": ("static-fp32",)}
        session, report = configure(**defaults | given), Report()
        is_program = isinstance(subject, ProgramConfig)
        source = (
            CaseSource(session.selection, name, Case(subject))
            if is_program
            else TesterSource(session.selection, name, subject)
        )
        for event in scan(session, [source]):
            report(event)
            write_attachments(event, session.settings, session.pool)
        return only_finding(report)

    return run


@pytest.fixture
def run_script(tmp_path):
    def run(finding, edit=lambda text: text):
        folder = tmp_path / "sent away"
        folder.mkdir(exist_ok=True)
        (folder / "repro.py").write_text(edit(Path(finding["case"]).with_name("repro.py").read_text()))
        (folder / "autoscan.py").write_text("raise ImportError('the reader does not have autoscan')")
        # With room in its cache for every freed block, glibc notices a double free whatever the heap's layout.
        env = os.environ | {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=65535"}
        if finding["target"] == "tensorrt":  # Its script leaves that to the reader.
            env |= search_path(tmp_path / "links")
        command = [sys.executable, "repro.py"]
        return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=600)

    return run


def known_program(name):
    return load_case(next(fault.case for fault in catalogue.known_faults() if fault.name == name)).program


def assert_fails_alike(finished, finding):
    assert finished.returncode == 1, finished.stderr
    assert f"\n{finding['kind']}: {finding['message'].splitlines()[0].partition(' (atol')[0]}" in "\n" + finished.stderr


def test_a_value_script_fails_and_users_text_stays_text(attached, run_script):
    x = TensorConfig.of(np.resize(np.float32([2, np.nan, -np.inf]), 300))
    op = OpConfig("softplus", {"X": [HOSTILE]}, {"Out": [HOSTILE * 2]}, {"threshold": 1.0})
    program = ProgramConfig([op], {}, {HOSTILE: x}, [HOSTILE * 2])
    finding = attached(program, "onednn", HOSTILE)
    assert_fails_alike(run_script(finding), finding)
    markdown = Path(finding["case"]).with_name("report.md").read_text()
    assert f"````\n{finding['message']}\n````" in markdown and f"- numpy: `{np.__version__}`" in markdown


@pytest.mark.paddle2
def test_a_script_passes_once_the_fault_is_gone(attached, run_script):
    finding = attached(HALF, "onednn", variant=("dynamic",))
    finished = run_script(finding, without_onednn)
    assert (finished.returncode, finished.stdout.strip()) == (0, "No failure.")


def without_onednn(text):
    return text.replace('[("enable_mkldnn",)]', '[("disable_mkldnn",)]')


@pytest.mark.paddle2
def test_a_script_does_not_judge_for_the_testers_comparator(attached, run_script):
    finding = attached(listing(chain("relu"), compare=lambda *_: False), "onednn")
    finished = run_script(finding)
    assert finished.returncode == 2 and "No failure" not in finished.stdout
    assert re.search("^Cannot judge: .*comparator", finished.stderr, re.M)


@pytest.mark.parametrize("target", ["pir", pytest.param("tensorrt-onnx", marks=pytest.mark.paddle2)])
def test_a_shape_script(attached, run_script, target):
    program = gen.single_op("reduce_sum", {"X": TensorConfig([2, 3])}, dim=[0], reduce_all=True)
    finding = attached(program, target)
    assert finding["kind"] == "shape"
    assert_fails_alike(run_script(finding), finding)


@pytest.mark.paddle2
def test_a_dtype_script(attached, run_script):
    finding = attached(known_program("onnx_old_top_k_declares_int32"), "onnxruntime")
    assert finding["kind"] == "dtype"
    assert_fails_alike(run_script(finding), finding)


@pytest.mark.paddle2
def test_an_error_script(attached, run_script):
    finding = attached(known_program("integer_matmul_mapped_to_float_op"), "passes")
    finished = run_script(finding)
    assert finding["kind"] == "error" and finished.returncode == 1
    assert finding["message"].partition(": ")[2][:40] in " ".join(finished.stderr.split())


@pytest.mark.paddle3
def test_a_crash_script_dies_of_the_same_signal(attached, run_script):
    finding = attached(known_program("onednn_batch_norm_needs_scale_and_bias"), "pir-onednn")
    assert "SIGSEGV" in finding["message"] and any("BatchNorm" in frame for frame in finding["stack"])
    assert finding["stack"][0] in Path(finding["case"]).with_name("report.md").read_text()
    finished = run_script(finding)
    assert finished.returncode == -signal.SIGSEGV and "BatchNorm" in finished.stderr


@pytest.mark.paddle2
def test_a_hang_script_gives_up_with_a_stack(attached, run_script):
    body = BlockConfig([OpConfig("assign", {"X": ["go"]}, {"Out": ["go"]})])
    loop = OpConfig(
        "while",
        {"X": [], "Condition": ["go"]},
        {"Out": ["go"], "StepScopes": ["scopes"]},
        {"sub_block": body, "is_test": True},
        outputs_var_type={"scopes": "step_scopes"},
    )
    finding = attached(ProgramConfig([loop], {}, {"go": TensorConfig.of([True])}, ["go"]), "passes", timeout=1)
    finished = run_script(finding)
    assert finding["kind"] == "timeout" and finished.returncode == 1
    assert "Timeout (0:00:01)" in finished.stderr and "in run_all" in finished.stderr


@pytest.mark.parametrize("target", ["tensorrt-plan", pytest.param("tensorrt", marks=pytest.mark.gpu)])
def test_a_node_count_script(attached, run_script, target):
    tester = listing(chain("relu", "lgamma", "tanh"), expected_trt_nodes=lambda *_: (1, 2))
    finding = attached(tester, target, variant=("dynamic-fp32",))
    assert [op["place"] for op in finding["graph"]["ops"]][1] == "Paddle" and "(2, 3)" in finding["message"]
    assert_fails_alike(run_script(finding), finding)


@pytest.mark.parametrize(
    "target", [pytest.param("onednn", marks=pytest.mark.paddle2), pytest.param("pir", marks=pytest.mark.paddle3)]
)
def test_an_op_list_script(attached, run_script, target):
    program = chain("relu", "tanh")
    options = {"config_calls": ["enable_memory_optim [true]"]}
    finding = attached(listing(program, expected_ops=lambda *_: ["relu"], options=lambda *_: options), target)
    assert finding["kind"] == "nodes"
    assert_fails_alike(run_script(finding), finding)


@pytest.mark.parametrize(
    "target",
    [
        pytest.param("onnxruntime", marks=pytest.mark.paddle3),
        "openvino",
        pytest.param("tensorrt", marks=pytest.mark.gpu),
    ],
)
def test_the_script_of_another_back_end(attached, run_script, target):
    leaky = gen.single_op("leaky_relu", {"X": TensorConfig.of([[-1.0, 2.0]])}, alpha=0.5)
    finding = attached(leaky if target == "onnxruntime" else HALF, target, variant=("dynamic-fp32",))
    assert_fails_alike(run_script(finding), finding)


def test_native_frames_are_read_innermost_first():
    log = (
        "1 warning\n---\nC++ Traceback (most recent call last):\n---\n0   Run()\n1   phi::Kernel<float>(int)\n\n"
        "---\nError Message Summary:\n---\nFatalError: `Segmentation fault`\n2 more lines"
    )
    assert native_stack(log) == ["phi::Kernel<float>(int)", "Run()"] and native_stack("1 warning") == []


def made_up_finding(target, failure, folder):
    check = Check(target, Variant(dynamic_shape=True), expected_nodes=(1, 2))
    return Finding("tester", target, failure, Evidence(chain("relu", "tanh"), check), "id", folder / "case.json")


@pytest.mark.parametrize("target", target_names())
def test_every_built_in_target_has_scripts_that_define_all_that_they_use(configure, tmp_path, target):
    session, path = configure(), tmp_path / "repro.py"
    for failure in [*(Failure(kind, HOSTILE) for kind in KINDS), Failure("nodes", "", "op list")]:
        finding = made_up_finding(target, failure, tmp_path)
        path.write_text(text := script_files(finding, session.settings, session.pool)["repro.py"])
        defined = runpy.run_path(path)
        assert used_globals(symtable.symtable(text, "repro.py", "exec")) <= {
            *defined,
            *dir(builtins),
            "__annotations__",
        }
        assert not re.search(r"^\s*(from|import) autoscan", text, re.M)
        assert [op.type for op in defined["failing_case"]().program.ops] == ["relu", "tanh"]
        assert re.findall(r"^(?:def|class) (\w+)", text, re.M)[:3] == ["failing_case", "main", "show_failure"]


@pytest.mark.parametrize(
    ("hook", "why"),
    [(lambda *_: None, "gives no Repro"), (lambda *_: Repro(lambda job: None), "module-level"), (int, "TypeError")],
)
def test_the_report_says_why_there_is_no_script(configure, monkeypatch, tmp_path, hook, why):
    session, finding = configure(), made_up_finding("passes", Failure("error", "no"), tmp_path)
    monkeypatch.setattr(type(load_target("passes")), "repro", staticmethod(hook))
    write_attachments(FaultFound(finding), session.settings, session.pool)
    assert not (tmp_path / "repro.py").exists()
    assert re.search(f"no stand-alone script: .*{why}", (tmp_path / "report.md").read_text())


def used_globals(scope):
    own = {symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global() and symbol.is_referenced()}
    return own.union(*map(used_globals, scope.get_children()))
