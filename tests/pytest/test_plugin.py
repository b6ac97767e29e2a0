import json
import os
import socket
import subprocess
import sys

import pytest

TESTERS = """
from hypothesis import strategies as st

from autoscan import OpTester, TensorConfig
from autoscan import strategies as gen


class TestRight(OpTester):
    def sample_program_config(self, draw):
        return gen.single_op("relu", {"X": draw(gen.tensors(min_rank=2))})

    def expected_trt_nodes(self, program, variant):
        return 1, 2


class TestWrongCounts(TestRight):
    def expected_trt_nodes(self, program, variant):
        return (0, 3) if len(program.inputs["X"].shape) > 2 else (1, 2)


class TestNoValidProgram(TestRight):
    def is_program_valid(self, program):
        return False


class TestKillsPaddle(OpTester):
    def examples(self):
        attrs = dict(axes=[0, 1], starts=[0, 1], ends=[2, 2], decrease_axis=[-1], infer_flags=[1, 1])
        return [gen.single_op("slice", {"Input": TensorConfig([6, 6, 64, 64])}, **attrs)]
"""
QUICK = [
    "--autoscan-max-examples=8",
    "--autoscan-seed=1",
    "--autoscan-timeout=5",
    "--autoscan-shrink-time=0",
    "--autoscan-report=report.json",
]


def report_of(pytester):
    return json.loads((pytester.path / "report.json").read_text())


def essence(report):
    counts = [{key: value for key, value in scan.items() if key != "seconds"} for scan in report["scans"]]
    return counts, sorted((f["tester"], f["kind"], f["case"]) for f in report["findings"] if f["kind"] == "nodes")


@pytest.mark.paddle2
def test_each_wrong_tester_fails_alone_and_xdist_gives_the_same_report(pytester):
    pytester.makepyfile(test_stranger=TESTERS)
    alone = pytester.runpytest_subprocess("-rA", "--autoscan-target=tensorrt-plan,onednn", *QUICK)
    alone.assert_outcomes(passed=1, failed=3)
    alone.stdout.fnmatch_lines(
        ["*is (1, 2), expected (0, 3)*", "*no valid program*", "*the reference*", "PASSED*TestRight"]
    )
    assert "C++ Traceback" not in alone.stdout.str()
    first = report_of(pytester)
    pytester.runpytest_subprocess("-n2", "--autoscan-target=tensorrt-plan,onednn", *QUICK).assert_outcomes(
        passed=1, failed=3
    )
    assert essence(report_of(pytester)) == essence(first) and len(first["scans"]) == 8
    assert all((pytester.path / finding["case"]).is_file() for finding in report_of(pytester)["findings"])


def test_a_remote_worker_sends_its_cases_back(pytester, tmp_path):
    path = pytester.makepyfile(
        test_far="""
        from autoscan import Example, OpTester, TensorConfig
        from autoscan import strategies as gen

        class TestWrittenWrongly(OpTester):
            def examples(self):
                return [Example(gen.single_op("relu", {"X": TensorConfig.of([1.0])}), {"Out": [2.0]})]
        """
    )
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    far = tmp_path / "far"
    far.mkdir()
    serve = [sys.executable, "-u", "-m", "execnet.script.socketserver", address]
    with subprocess.Popen(serve, cwd=far, stdout=subprocess.PIPE) as server:
        try:
            server.stdout.readline()
            gateway = ["-d", "--tx", f"socket={address}//chdir={far}", "--rsyncdir", pytester.path]
            pytester.runpytest_subprocess(*gateway, "--autoscan-target=passes", *QUICK, path).assert_outcomes(failed=1)
        finally:
            server.kill()
    (finding,) = report_of(pytester)["findings"]
    assert not os.path.isabs(finding["case"])
    (theirs,) = far.rglob("case.json")
    assert (pytester.path / finding["case"]).read_bytes() == theirs.read_bytes()


@pytest.mark.parametrize(("profile", "examples"), [("ci", "100"), ("nightly", "7"), ("dev", "100")])
def test_other_tests_are_left_as_they_were(pytester, profile, examples):
    pytester.makeconftest("from hypothesis import settings; settings.register_profile('nightly', max_examples=7)")
    pytester.makepyfile(
        f"""
        import sys
        from hypothesis import settings

        def test_untouched():
            assert settings().max_examples == {examples}
            assert settings.get_profile("ci").derandomize
            assert not {{"paddle", "numpy", "autoscan.engine"}} & set(sys.modules)
        """
    )
    result = pytester.runpytest_subprocess(f"--hypothesis-profile={profile}")
    result.assert_outcomes(passed=1)
    assert "= autoscan =" not in result.stdout.str()


def test_an_unknown_target_ends_the_run_with_one_message(pytester):
    pytester.makepyfile(test_stranger=TESTERS)
    result = pytester.runpytest_subprocess("--autoscan-target=onedn")
    assert result.ret == 2 and "Did you mean onednn" in result.stdout.str() + result.stderr.str()


def test_the_catalogue_runs_in_shards_and_updates_one_baseline(pytester):
    options = ["--pyargs", "autoscan.programs", "-k", "softplus or layer_norm and not _layer", "--autoscan-seed=0"]
    options += ["--autoscan-target=onednn", "--autoscan-variant=static", "--autoscan-show-known"]
    options += ["--autoscan-baseline=baseline.json", "--autoscan-shrink-time=0"]
    pytester.runpytest_subprocess(*options, "--autoscan-baseline-update", "-n", "1").assert_outcomes(passed=2)
    entries = json.loads((pytester.path / "baseline.json").read_text())["entries"]
    assert {entry["tester"] for entry in entries} == {"softplus", "layer_norm"}
    pytester.runpytest_subprocess(*options, "--autoscan-shard=2/2", "--autoscan-junit=a.xml").assert_outcomes(passed=1)
    assert 'name="softplus"' in (pytester.path / "a.xml").read_text()
