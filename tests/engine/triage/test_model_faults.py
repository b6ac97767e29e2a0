"""The file decides, a copy only explains, and the workaround was tried."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support import DATA, ROOT
from support.builds import other_interpreter
from support.findings import only_finding

from autoscan import OpConfig, ProgramConfig, TensorConfig
from autoscan.engine.scan import scan
from autoscan.engine.session import Session
from autoscan.engine.settings import Settings
from autoscan.engine.sources.cases import CaseSource
from autoscan.engine.sources.models import ModelSource, load_in_worker
from autoscan.paddle.builder import build_model
from autoscan.paddle.models.feeds import Wishes
from autoscan.paddle.models.files import find_model
from autoscan.program.case_reader import load_case
from autoscan.program.variant import Options
from autoscan.report.attachments import write_attachments
from autoscan.report.conclusion import exit_status
from autoscan.report.outputs import write_outputs
from autoscan.report.plans import ModelReport
from autoscan.targets.registry import load_target

SOFTPLUS = "softplus", {"threshold": 1.0}
POOL = "pool2d", {"pooling_type": "avg", "ksize": [2, 2], "strides": [2, 2], "ceil_mode": True, "exclusive": False}
SHARED = ROOT.parent / "shared" / "models"
VERDICTS = json.loads((SHARED / "verdicts.json").read_text()) if SHARED.is_dir() else {}


def layers(*ops):
    """The ops, each a type or (type, attributes), after a product with a weight."""
    configs = [OpConfig("elementwise_mul", {"X": ["x"], "Y": ["w"]}, {"Out": ["t0"]})]
    for place, op in enumerate(ops):
        op_type, attrs = (op, {}) if isinstance(op, str) else op
        configs.append(OpConfig(op_type, {"X": [f"t{place}"]}, {"Out": [f"t{place + 1}"]}, attrs))
    weights = {"w": TensorConfig([5], low=1, high=2)}
    return ProgramConfig(configs, weights, {"x": TensorConfig([1, 2, 5, 5])}, [f"t{len(ops)}"])


def checked(session, source):
    report = ModelReport()
    if isinstance(source, Path):
        loaded = load_in_worker(session.pool, find_model(source), Wishes(), 0, 300)
        source = ModelSource(session.selection, "model", loaded, Options(min_subgraph_size=3))
    for event in scan(session, [source]):
        report(event)
        write_attachments(event, session.settings, session.pool)
    write_outputs(report, session.settings)
    assert not report.tester_errors
    return report


@pytest.fixture
def save(shared_session, tmp_path):
    def saved(program, name="model"):
        (tmp_path / name).mkdir()
        return shared_session.pool.call(build_model, program).save(tmp_path / name)[0]

    return saved


@pytest.fixture
def check(configure, needs_target):
    def run(path, target, **given):
        needs_target(target)
        return checked(configure(**{"target": (target,), "show_known": True, "shrink_time": 300} | given), path)

    return run


@pytest.fixture
def only_files_fail(register):
    return register("builds", "FaultyOnFiles")


def calls_of(finding):
    assert set(finding["workaround"][::2]) == {"--config"}
    return finding["workaround"][1::2]


@pytest.mark.paddle3
@pytest.mark.parametrize("name", VERDICTS)
def test_a_shared_model_gets_its_true_verdict(name, check):
    truth = VERDICTS[name]
    report = check(SHARED / name, truth["target"], config=truth["config"])
    assert exit_status(report) == (truth["truth"] == "fails")
    named = {op for finding in report.findings.values() for place in finding["places"] for op in place["op_types"]}
    assert named >= set(truth["ops"]) and bool(named) == bool(truth["ops"])


def test_every_fault_is_named_at_every_place_and_the_workaround_works(save, check):
    far = ["sin"] * 30
    path = save(layers(SOFTPLUS, *far, POOL, "exp", "sin", "exp", "assign", SOFTPLUS))
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    findings = list(check(path, "onednn", variant=("static",)).findings.values())
    assert {f["known_fault"]: [place["tensors"] for place in f["places"]] for f in findings} == {
        "onednn_softplus_ignores_threshold": [["t1"], ["t37"]],
        "onednn_avg_pool_counts_ceil_overhang": [["t32"]],
    }
    assert (
        calls_of(findings[0]) == calls_of(findings[1]) == ['set_mkldnn_op({"assign", "elementwise_mul", "exp", "sin"})']
    )
    assert findings[0]["workaround_tried"]["seconds_before"] > 0 < findings[0]["workaround_tried"]["seconds_after"]
    assert exit_status(check(path, "onednn", config=calls_of(findings[0]))) == 0
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before


def test_a_fusion_is_found_whole_and_its_pass_is_the_workaround(shared_cases, save, check):
    program = load_case(shared_cases / "conv_two_activations.onednn.json").program
    finding = only_finding(check(save(program), "onednn", variant=("static",)))
    assert [place["op_types"] for place in finding["places"]] == [program.op_types]
    assert calls_of(finding) == [f'delete_pass("{finding["blame"]["pass"]}")']


@pytest.mark.parametrize("factor", [1e-9, 1e4])
def test_a_fault_shows_in_outputs_of_any_size_and_rounding_does_not(factor, save, check):
    scale, given = ("scale", {"scale": factor}), {"variant": ("static",), "shrink_time": 0}
    assert exit_status(check(save(layers(SOFTPLUS, scale), "wrong"), "onednn", **given)) == 1
    assert exit_status(check(save(layers("gelu", "softmax", "tanh", scale), "right"), "onednn", **given)) == 0


def test_a_failure_that_no_copy_shows_stands_with_its_op_and_replays(save, check, configure, only_files_fail):
    path = save(layers("tanh", "relu", "sin"))
    finding = only_finding(check(path, only_files_fail, variant=("static",)))
    assert (finding["blame"]["op"], finding["places"][0]["tensors"], finding["workaround"]) == ("relu", ["t2"], None)
    path.unlink()
    session = configure(shrink_time=0)
    replayed = checked(session, CaseSource(session.selection, "case", load_case(Path(finding["case"]))))
    assert only_finding(replayed)["message"] == finding["message"]


def test_full_precision_is_the_way_out_where_no_smaller_change_helps(save, check, register):
    report = check(save(layers("tanh")), register("builds", "WrongInHalf"), variant=("fp16",))
    assert [finding["workaround"] for finding in report.findings.values()][:1] == [["--variant", "fp32"]]


def test_the_script_of_an_unreduced_finding_loads_the_file(save, check):
    finding = only_finding(check(save(layers(SOFTPLUS)), "onednn", variant=("dynamic",), shrink_time=0))
    script = Path(finding["case"]).with_name("repro.py")
    assert "case.model.pdmodel" in script.read_text()
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.returncode == 1 and "elements of t1 differ" in done.stderr, done.stderr


def test_a_baseline_accepts_a_models_faults_and_no_new_one(save, check, tmp_path):
    old, new = save(layers(SOFTPLUS), "old"), save(layers(SOFTPLUS, POOL), "new")
    given = {"baseline": tmp_path / "baseline.json", "variant": ("static",)}
    assert exit_status(check(old, "onednn", baseline_update=True, **given)) == 0
    assert exit_status(check(old, "onednn", **given)) == 0
    report = check(new, "onednn", **given)
    assert only_finding(report)["op_types"] == ["pool2d"] and len(report.accepted) == 1


def test_a_baseline_knows_an_unexplained_file_by_its_digest(save, check, tmp_path, only_files_fail, monkeypatch):
    path, other = save(layers("relu"), "one"), save(layers("relu", "tanh"), "other")
    given = {"baseline": tmp_path / "baseline.json", "variant": ("static",), "shrink_time": 0}
    assert exit_status(check(path, only_files_fail, baseline_update=True, **given)) == 0
    (accepted,) = check(path, only_files_fail, **given).accepted.values()
    assert exit_status(check(other, only_files_fail, **given)) == 1
    monkeypatch.setattr(load_target(only_files_fail), "op_type", "none", raising=False)
    assert accepted["entry"] in check(path, only_files_fail, **given).fixed


def test_the_other_build_is_given_the_file(save, tmp_path, only_files_fail):
    path = save(layers("relu"))
    settings = Settings((only_files_fail,), against=other_interpreter(tmp_path), out=tmp_path / "out", shrink_time=0)
    with Session(settings) as session:
        report = checked(session, path)
    assert exit_status(report) == 0 and [finding["by"] for finding in report.accepted.values()] == ["against"]


@pytest.mark.paddle2
def test_a_copy_that_stands_in_for_the_file_is_said_to_and_gives_no_finding(cli, check, faulty_build):
    assert "Only a translated copy" in cli("model", DATA / "paddle3_model", "--workers", "1").out.splitlines()[0]
    report = check(DATA / "paddle3_model", faulty_build(("while", "plus one")))
    assert not report.findings and (report.scans[0].undecided, report.scans[0].values_compared) == (2, 0)


@pytest.mark.paddle3
def test_a_back_end_that_ignores_the_file_has_not_passed_it(check):
    report = check(DATA / "paddle3_model", "openvino")
    assert (exit_status(report), report.scans[0].unsupported) == (1, 2)


@pytest.mark.parametrize("target", ["onnxruntime", "openvino"])
def test_a_refusal_names_the_ops(target, save, check):
    ((status, note),) = check(save(layers("tanh", "lgamma", "relu", "digamma")), target).scans[0].notes
    assert status == "unsupported" and "lgamma" in note and "digamma" in note and "tanh" not in note


def test_the_opset_that_would_take_the_model_is_tried(save, check):
    (counts,) = check(save(layers("round")), "onnxruntime", variant=("static-opset9",)).scans
    assert (counts.unsupported, counts.passed) == (1, 1) and "round needs opset 11" in str(counts.notes)


@pytest.mark.paddle2
def test_the_plan_gives_causes_and_warns_of_known_faults(save, check):
    to_double, to_float = ("cast", {"in_dtype": 5, "out_dtype": 6}), ("cast", {"in_dtype": 6, "out_dtype": 5})
    program = layers("tanh", "relu", POOL, "lgamma", "sin", "lgamma", to_double, "softplus", to_float, "lgamma")
    program.ops.append(OpConfig("shape", {"Input": program.outputs}, {"Out": ["sizes"]}))
    program.outputs.append("sizes")
    static, _ = check(save(program), "tensorrt-plan").plans
    why = {entry["op"]: entry["why"] for entry in static["left_to_paddle"]}
    assert why["lgamma"] == "Paddle has no TensorRT converter for it"
    assert why["sin"].endswith("too few ops for a minimum subgraph size of 3")
    assert why["shape"] == "TensorRT takes it only under dynamic shapes"
    assert ["t3"] in [fault["tensors"] for fault in static["known_faults"]]


@pytest.mark.paddle2
def test_the_plan_tells_a_dtype_and_a_rank_by_asking_again(save, check):
    ops = [
        OpConfig("arg_max", {"X": ["whole"]}, {"Out": ["places"]}, {"axis": 1, "dtype": 3}),
        OpConfig(
            "affine_channel", {"X": ["flat"], "Scale": ["w"], "Bias": ["w"]}, {"Out": ["y"]}, {"data_layout": "NCHW"}
        ),
    ]
    feeds = {"whole": TensorConfig([2, 3], dtype="int32"), "flat": TensorConfig([2, 3])}
    path = save(ProgramConfig(ops, {"w": TensorConfig([3])}, feeds, ["places", "y"]))
    static, _ = check(path, "tensorrt-plan").plans
    why = {entry["op"]: entry["why"] for entry in static["left_to_paddle"]}
    assert "inputs of int32" in why["arg_max"] and "rank 2" in why["affine_channel"], why
