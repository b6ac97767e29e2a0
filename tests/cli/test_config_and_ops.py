"""--config and --load-ops."""

import json
import shutil
import subprocess
import sys
from importlib import util
from pathlib import Path

import pytest
from support import ROOT
from support.findings import chain, listing, only_finding

from autoscan import OpConfig, ProgramConfig, TensorConfig
from autoscan.errors import UsageError
from autoscan.program.case import Case, save_case
from autoscan.program.case_reader import load_case
from autoscan.program.config_calls import parse_call, spell_call

SOFTPLUS = ProgramConfig(
    [OpConfig("softplus", {"X": ["x"]}, {"Out": ["y"]}, {"threshold": 1.0})], {}, {"x": TensorConfig.of([2.0])}, ["y"]
)


@pytest.mark.parametrize(
    ("text", "call"),
    [
        ("enable_memory_optim", ("enable_memory_optim", (), {})),
        (" config.enable_memory_optim(x=True); ", ("enable_memory_optim", (), {"x": True})),
        ("set_mkldnn_cache_capacity [10]", ("set_mkldnn_cache_capacity", (10,), {})),
        (spell_call("set_mkldnn_op", [{"b", "a"}]), ("set_mkldnn_op", ({"a", "b"},), {})),
    ],
)
def test_a_call_is_read_as_typed(text, call):
    assert parse_call(text) == call


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("enable_memory_optimize()", "has no enable_memory_optimize. Did you mean enable_memory_optim"),
        ("delete_pass('fc_fuse')", "no pass 'fc_fuse'. Did you mean fc_fuse_pass"),
        ("set_mkldnn_cache_capacity([1])", "has the wrong arguments: it takes .*int"),
        ("set_mkldnn_cache_capacity(len([]))", "not one call with literal arguments"),
        ("enable_profile(); enable_profile()", "not one call with literal arguments"),
        ("set_optim_cache_dir('here')", "no call that could name a path"),
    ],
)
def test_a_wrong_call_is_refused(configure, call, cause):
    with pytest.raises(UsageError, match=f"--config: .*{cause}"):
        configure(config=[call])


def test_a_case_can_name_no_path(tmp_path):
    save_case(Case(SOFTPLUS), path := tmp_path / "case.json")
    for call in ("set_optim_cache_dir('here')", 'set_optim_cache_dir ["here"]', "set_model(b'here')"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"options": {"config_calls": [call]}}))
        with pytest.raises(UsageError, match="could name a path"):
            load_case(path)


def test_a_call_reaches_the_predictor_and_the_case(run_tester):
    given = {"show_known": True, "shrink_time": 0, "variant": ("static",)}
    assert not run_tester(listing(SOFTPLUS), "onednn", config=["set_mkldnn_op({'relu'})"], **given).findings
    finding = only_finding(run_tester(listing(SOFTPLUS), "onednn", config=["set_mkldnn_op(['softplus'])"], **given))
    assert load_case(Path(finding["case"])).check.options.config_calls == ("set_mkldnn_op(['softplus'])",)


def test_a_target_with_no_predictor_refuses_a_call(run_tester, needs_target):
    needs_target("onnxruntime")
    (error,) = run_tester(listing(chain("relu")), "onnxruntime", config=["enable_memory_optim()"]).tester_errors
    assert "--config is for Paddle's Config, which onnxruntime does not use" in error["message"]


def test_what_is_no_library_is_refused(cli, tmp_path):
    assert "--load-ops" in (done := cli("scan", "relu", "--load-ops", "gone.so")).err and "no such file" in done.err
    (tmp_path / "text.so").write_text("not a library")
    done = cli("scan", "relu", "--load-ops", "text.so", "--workers", "1")
    assert done.status == 2 and "Paddle cannot load ops from" in done.err


@pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")
def test_a_custom_op_runs_with_its_library_and_its_finding_replays(cli, tmp_path):
    paddle, library = Path(util.find_spec("paddle").origin).parent, tmp_path / "twice.so"
    flags = ["-std=c++17", "-shared", "-fPIC", "-w", f"-I{paddle}/include", f"-I{paddle}/include/third_party"]
    linking = [f"-L{paddle}/base", "-l:libpaddle.so", f"-Wl,-rpath,{paddle}/base"]
    subprocess.run(["g++", *flags, ROOT / "tests/support/custom_op.cc", "-o", library, *linking], check=True)
    ops = [*SOFTPLUS.ops, OpConfig("twice", {"X": ["y"]}, {"Out": ["z"]})]
    save_case(Case(ProgramConfig(ops, {}, SOFTPLUS.inputs, ["z"]), "onednn"), tmp_path / "own.json")
    options = "--workers", "1", "--show-known", "--shrink-time", "0", "--variant", "static"
    done = cli("replay", "own.json", "--load-ops", library, *options)
    (finding,) = done.report["findings"]
    assert "got 4.25" in finding["message"] and "--load-ops twice.so" in done.out
    case = tmp_path / finding["case"]
    assert "twice.so" not in case.read_text()
    script = subprocess.run([sys.executable, case.with_name("repro.py")], capture_output=True, text=True)
    assert script.returncode == 1 and "got 4.25" in script.stderr
    without = cli("replay", case, *options)
    assert without.status == 2 and "no op 'twice'" in without.out
