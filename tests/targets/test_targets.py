"""The CPU targets: pass testers, `reached`, OpenVINO's refusals, a vendor's target, and the doctor."""

import json
import os
import re
import subprocess
import sys
import zipfile

import pytest
from support import ROOT

from autoscan import OpTester, TensorConfig, Variant
from autoscan import strategies as gen
from autoscan.paddle.builder import Model
from autoscan.program.variant import Options
from autoscan.targets import Job
from autoscan.targets.registry import load_target, target_names

PIR, PIR_ONEDNN = (pytest.param(name, marks=pytest.mark.paddle3) for name in ("pir", "pir-onednn"))
PAGE = (ROOT / "docs" / "targets.md").read_text("utf-8")
PASS_TESTERS, VENDOR_MODULE = re.findall(r"```python\n(.*?)```", PAGE, re.S)
(VENDOR_PROJECT,) = re.findall(r"```toml\n(.*?)```", PAGE, re.S)


def fuse_tester(target, **changes):
    """The docs' fuse-pass tester for this target."""
    namespace = {}
    exec(PASS_TESTERS, namespace)
    base = namespace["TestFcFuseInPir" if target.startswith("pir") else "TestFcFuse"]
    return type("Tester", (base,), changes)()


def one_op(op_type, **attrs):
    program = gen.single_op(op_type, {"X": TensorConfig([2, 3])}, **attrs)
    return type("Tester", (OpTester,), {"examples": lambda self: [program]})()


@pytest.mark.parametrize("target", ["passes", "onednn", PIR, PIR_ONEDNN])
class TestPassTesters:
    def test_values_and_the_op_list_are_compared(self, run_tester, target):
        (scan,) = run_tester(fuse_tester(target), target, max_examples=3).scans

        assert scan.checks == scan.passed == scan.values_compared == scan.nodes_compared == 6

    def test_a_pass_that_does_not_fuse_is_a_finding(self, run_tester, target):
        tester = fuse_tester(target, passes=["delete_weight_dequant_linear_op_pass"])

        report = run_tester(tester, target, max_examples=1, shrink_time=0)

        (finding,) = report.findings.values()
        assert finding["kind"] == "nodes"
        assert ("['matmul', 'add']" if "pir" in target else "['matmul_v2', 'elementwise_add']") in finding["message"]

    def test_a_misspelt_pass_is_the_testers_error(self, run_tester, target):
        *others, right = fuse_tester(target).passes

        report = run_tester(fuse_tester(target, passes=[*others, right.replace("fuse", "fuze")]), target)

        assert not report.findings
        assert right in report.tester_errors[0]["message"]

    def test_the_listed_passes_are_those_that_can_be_deleted(self, configure, target):
        def names(**options):
            job = Job(None, Model(b"", b""), Variant(), Options(**options), [])
            return configure().pool.call(load_target(target).pass_names, job)

        first, *others = names()

        assert "constant_folding_pass" in others
        assert names(deleted_passes=[first]) == others


@pytest.mark.paddle3
@pytest.mark.parametrize(
    ("changes", "ops"),
    [
        ({}, ["fc"]),
        ({"ops_after": "conv_activation_onednn_fuse_pass"}, ["matmul", "add"]),
        ({"options": lambda *_: {"deleted_passes": ["matmul_add_act_fuse_pass"]}}, ["fused_matmul"]),
    ],
)
def test_op_list_within_the_new_irs_own_passes(run_tester, changes, ops):
    tester = fuse_tester("pir-onednn", passes=None, expected_ops=lambda *_: ops, **changes)

    (scan,) = run_tester(tester, "pir-onednn", max_examples=1).scans

    assert scan.passed == scan.nodes_compared == 2


@pytest.mark.paddle3
def test_op_list_of_a_program_with_no_weight_leaves_out_constants(run_tester):
    tester = one_op("reduce_max", dim=[0])
    tester.expected_ops = lambda *_: ["max"]

    (scan,) = run_tester(tester, "pir").scans

    assert scan.passed == scan.nodes_compared == 2


@pytest.mark.parametrize("target", ["onednn", PIR_ONEDNN])
@pytest.mark.parametrize(("op_type", "reached"), [("relu", 2), ("sin", 0)])
def test_onednn_is_reached_only_by_its_own_kernels(run_tester, target, op_type, reached):
    (scan,) = run_tester(one_op(op_type), target).scans

    assert (scan.passed, scan.reached) == (2, reached)


@pytest.mark.parametrize("target", ["passes", PIR])
def test_named_passes_are_reached_only_when_they_change_the_program(run_tester, target):
    fused, idle = fuse_tester(target), one_op("sin")
    idle.passes = fused.passes

    assert [run_tester(tester, target, max_examples=1).scans[0].reached for tester in (fused, idle)] == [2, 0]


@pytest.mark.paddle3
def test_openvino_compares_values_and_node_counts(run_tester):
    (scan,) = run_tester(one_op("relu"), "openvino").scans

    assert scan.passed == scan.reached == scan.values_compared == scan.nodes_compared == 2


@pytest.mark.paddle3
@pytest.mark.parametrize("target", ["pir", "openvino"])
def test_a_model_with_fixed_sizes_is_not_run_at_others(run_tester, target):
    tester = one_op("relu")
    tester.variants = lambda *_: [Variant(dynamic_shape=True, concrete_dims=True)]

    (scan,) = run_tester(tester, target).scans

    assert scan.passed == scan.values_compared == 1
    assert any("fixed sizes" in note for _, note in scan.notes)


@pytest.mark.paddle3
def test_an_error_that_openvino_only_logs_is_reported(run_tester):
    tester = one_op("dropout", is_test=True, dropout_implementation="upscale_in_train")

    (finding,) = run_tester(tester, "openvino", show_known=True, shrink_time=0).findings.values()

    assert finding["kind"] == "error"
    assert "Port for tensor name X was not found" in finding["message"]


@pytest.mark.paddle3
@pytest.mark.parametrize(
    ("target", "op_type"), [("openvino", "lgamma"), ("pir", "flatten2"), ("pir-onednn", "flatten2")]
)
def test_an_op_that_the_back_end_lacks_is_unsupported(run_tester, target, op_type):
    (scan,) = run_tester(one_op(op_type), target).scans

    assert (scan.unsupported, scan.passed, scan.failed, scan.reached) == (2, 0, 0, 0)


def vendor_wheel(folder):
    """The docs' package, zipped directly, since a build would need tools from the network."""
    group, entry = re.search(r'entry-points\."(.+)"\]\n(.+)', VENDOR_PROJECT).groups()
    path, info = folder / "acme_autoscan-1.0-py3-none-any.whl", "acme_autoscan-1.0.dist-info"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr("acme_autoscan.py", VENDOR_MODULE)
        wheel.writestr(f"{info}/entry_points.txt", f"[{group}]\n" + entry.replace('"', ""))
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: acme-autoscan\nVersion: 1.0\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")
    return path


def test_a_vendor_adds_a_target_by_installing_a_package(tmp_path):
    site = tmp_path / "site"
    install = ["install", "--no-index", "--disable-pip-version-check", "--target", site, vendor_wheel(tmp_path)]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)

    def autoscan(*arguments):
        path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
        command = [sys.executable, "-m", "autoscan", *arguments, "--target", "acme"]
        return subprocess.run(
            command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True
        )

    scanned = autoscan(
        "scan", "relu", "floor", "gelu", "--max-examples=8", "--seed=0", "--workers=1", "--report=r.json"
    )
    doctor = autoscan("doctor")

    report = json.loads((tmp_path / "r.json").read_text())
    scans = {scan["tester"]: scan for scan in report["scans"]}
    assert scanned.returncode == 1
    assert {(finding["tester"], finding["kind"]) for finding in report["findings"]} == {("floor", "value")}
    assert scans["relu"]["values_compared"] == scans["relu"]["checks"] > 0
    assert scans["gelu"]["unsupported"] == scans["gelu"]["checks"] > 0
    assert doctor.returncode == 0
    assert re.search(r"^acme +untried .*no kernel for matmul_v2", doctor.stdout, re.M)

    # Its script needs neither autoscan nor the vendor's package.
    finding = report["findings"][0]
    folder = (tmp_path / finding["case"]).parent
    (folder / "autoscan.py").write_text("raise ImportError('the reader does not have autoscan')")
    script = subprocess.run([sys.executable, "repro.py"], cwd=folder, capture_output=True, text=True)
    assert script.returncode == 1 and f"value: {finding['message']}" in script.stderr


def test_doctor_tries_every_target_or_says_how_to_get_it(cli, shared_session):
    finished = cli("doctor")

    assert finished.status == 0
    for name in target_names():
        missing = load_target(name).missing(shared_session.machine)
        said = f"missing .*{re.escape(missing.fix)}" if missing else "works +compared"
        assert re.search(f"^{name} +{said}", finished.out, re.M)


def test_doctor_fails_on_a_named_target_that_is_missing(cli, shared_session):
    finished = cli("doctor", "--target", "tensorrt-plan" if shared_session.machine.paddle3 else "openvino")

    assert finished.status == 2
    assert "pip install" in finished.out
