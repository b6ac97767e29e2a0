"""A tester is a Hypothesis test and a pytest test like any other."""

import json
import sys

import pytest
from hypothesis import Phase, settings
from hypothesis.database import InMemoryExampleDatabase

from autoscan import OpTester, TensorConfig
from autoscan import strategies as gen
from autoscan.report.conclusion import conclusion_of

HEAD = """
import pytest
from hypothesis import Phase, event, note, seed, settings
from autoscan import Example, OpTester, TensorConfig
from autoscan import strategies as gen

class _Drawn(OpTester):
    op = "relu"
    def sample_program_config(self, draw):
        x = draw(gen.tensors(min_rank=2))
        event("drawn")
        note(f"noted rank {len(x.shape)}")
        return gen.single_op(self.op, {"X": x})

class _Wrong(OpTester):
    def examples(self):
        return [Example(gen.single_op("relu", {"X": TensorConfig.of([1.0])}), {"Out": [2.0]})]
"""
MANY = """
class TestProfile(_Drawn): pass

class TestOnHook(_Drawn):
    @seed(7)
    @settings(max_examples=4, deadline=1)
    def sample_program_config(self, draw): return super().sample_program_config(draw)

class TestInBody(TestOnHook):
    settings = settings(max_examples=2)

class TestNoPhase(_Drawn):
    settings = settings(phases=[Phase.explicit])

class TestNotes(_Drawn):
    def expected_ops(self, program, variant, target): return ["tanh"]

@pytest.mark.parametrize("op", ["tanh", pytest.param("abs", marks=pytest.mark.skip)])
class TestAttribute(_Drawn): pass

class TestArgument(OpTester):
    @pytest.mark.parametrize("kind, size", [("abs", 2)])
    def sample_program_config(self, draw, kind, size): return gen.single_op(kind, {"X": TensorConfig([size])})

@pytest.mark.xfail(raises=AssertionError, strict=True)
class TestXfail(_Wrong): pass

@pytest.mark.xfail(raises=AssertionError)
class TestXfailSlip(_Wrong):
    repeats = 0

@pytest.mark.xfail(strict=True)
class TestXpass(_Drawn): pass

class TestScanFails(_Wrong):
    def test_passes(self, tmp_path): assert tmp_path.is_dir() and self.examples()

class TestMethodFails(_Drawn):
    def test_fails(self): assert False

class TestForgotBase:
    def sample_program_config(self, draw): pass
"""
QUICK = ["--autoscan-target=passes", "--autoscan-shrink-time=0", "--autoscan-report=report.json", "-v"]


@pytest.fixture(autouse=True)
def _outside_ci(monkeypatch):
    monkeypatch.delenv("CI", raising=False)


def outcomes(result):
    lines = [line.split() for line in result.outlines if line.startswith("test_it.py::") and line.endswith("%]")]
    return {words[0].removeprefix("test_it.py::"): words[1] for words in lines}


def test_marks_methods_settings_and_the_last_failed(pytester):
    pytester.makeconftest(
        "from hypothesis import Verbosity, settings\n"
        "settings.register_profile('mine', max_examples=3, derandomize=True, verbosity=Verbosity.verbose)\n"
        "settings.load_profile('mine')"
    )
    pytester.makepyfile(test_it=HEAD + MANY)
    result = pytester.runpytest_subprocess(*QUICK, "--hypothesis-show-statistics")
    failed = [
        "TestNotes",
        "TestXfailSlip",
        "TestXpass",
        "TestScanFails",
        "TestMethodFails::test_fails",
        "TestForgotBase",
    ]
    passed = ["TestProfile", "TestOnHook", "TestInBody", "TestAttribute[tanh]", "TestArgument[abs-2]"]
    assert outcomes(result) == {
        **dict.fromkeys([*passed, "TestScanFails::test_passes", "TestMethodFails"], "PASSED"),
        **dict.fromkeys(failed, "FAILED"),
        **dict.fromkeys(["TestNoPhase", "TestAttribute[abs]"], "SKIPPED"),
        "TestXfail": "XFAIL",
    }
    report = json.loads((pytester.path / "report.json").read_text())
    scans = {scan["tester"].partition("::")[2]: (scan["generated"], *scan["op_types"]) for scan in report["scans"]}
    assert [scans[name] for name in passed] == [(3, "relu"), (4, "relu"), (2, "relu"), (3, "tanh"), (1, "abs")]
    assert report["seed"] == 0 and "test_it.py::TestOnHook draws with a seed of its own, 7." in report["notices"]
    result.stdout.fnmatch_lines(["*_ TestNotes _*", "Notes on a failing*", "noted rank 2", "Trying example*: failing"])
    result.stdout.fnmatch_lines(
        ["*Hypothesis Statistics*", "*TestProfile:", "*3 programs, 3 passing", "*100.00%, drawn"]
    )
    again = pytester.runpytest_subprocess(*QUICK, "--lf", "--maxfail=4")
    assert list(outcomes(again)) == failed[:4]


def test_pdb_stops_at_the_arrays_and_x_at_the_first_failure(pytester):
    pytester.makepyfile(test_it=HEAD + "class TestA(_Wrong): pass\nclass TestB(_Wrong): pass")
    typed = b"p 'seen', program.op_types, expected['Out'].tolist(), actual['Out'].tolist()\nc\n"
    result = pytester.run(sys.executable, "-m", "pytest", "--pdb", "-x", *QUICK, stdin=typed)
    assert "('seen', ['relu'], [2.0], [1.0])" in result.stdout.str()
    result.assert_outcomes(failed=1)


def test_an_output_does_not_replace_a_test_file(pytester):
    first, _ = pytester.makepyfile(test_a="def test_a(): pass"), pytester.makepyfile(test_b="def test_b(): pass")
    result = pytester.runpytest_subprocess("--autoscan-report", "test_a.py", "test_b.py")
    assert result.ret == 2 and "would overwrite" in result.stdout.str() and first.read_text() == "def test_a(): pass"


def test_a_hangup_between_scans_leaves_the_report(pytester):
    hangup = "def test_hangup():\n    import signal; signal.raise_signal(signal.SIGHUP)"
    pytester.makepyfile(test_it=f"{HEAD}class TestA(_Wrong): pass\n{hangup}")
    pytester.runpytest_subprocess(*QUICK)
    report = json.loads((pytester.path / "report.json").read_text())
    assert report["interrupted"] and len(report["findings"]) == 1


def test_settings_on_the_class_is_refused_with_the_spelling_that_works(pytester):
    pytester.makepyfile(test_it=HEAD + "@settings(max_examples=3)\nclass TestA(_Drawn): pass")
    pytester.runpytest_subprocess("--co").stdout.fnmatch_lines(
        ["*cannot decorate the class TestA. Put it on the hook*"]
    )


@pytest.mark.parametrize(
    ("conftest", "options", "wanted"),
    [
        ("", ["--hypothesis-verbosity=verbose"], "25 777"),
        ("import os; os.environ['CI'] = 'true'; settings.load_profile('ci')", [], "25 777"),
        ("", ["--hypothesis-profile=nightly"], "1000 777"),
        ("settings.load_profile('ci')", [], "50 0"),
        ("settings.register_profile('ci', max_examples=100)", ["--hypothesis-profile=ci"], "100 777"),
        ("settings.register_profile('default', max_examples=7)", [], "7 777"),
        (
            "settings.register_profile('a', max_examples=7, derandomize=True)",
            ["--hypothesis-profile=a", "--autoscan-max-examples=9", "--autoscan-seed=5"],
            "9 5",
        ),
    ],
)
def test_an_option_wins_over_their_profile_and_that_over_ours(pytester, conftest, options, wanted):
    pytester.makeconftest(f"from hypothesis import settings\n{conftest}")
    pytester.makepyfile(
        f"""
        from autoscan.engine.sources.plan import PlannedSource, plan_of
        from autoscan.pytest.run import PytestRun

        def test_plan(pytestconfig):
            plan = plan_of(PlannedSource(), PytestRun(pytestconfig, 777).settings)
            assert f"{{plan.examples}} {{plan.seed}}" == {wanted!r}
        """
    )
    pytester.runpytest_subprocess(*options).assert_outcomes(passed=1)


def test_phases_and_the_database_are_honoured(run_tester, faulty_build, tmp_path):
    class Gelu(OpTester):
        def examples(self):
            return [gen.single_op("relu", {"X": TensorConfig([2])})]

        def sample_program_config(self, draw):
            return gen.single_op("gelu", {"X": draw(gen.tensors([5, 6]))})

    def run(database, *phases):
        profile = settings(settings.get_profile("default"), max_examples=2, database=database, phases=phases)
        report = run_tester(Gelu(), target, hypothesis_profile=profile, seed=None, max_examples=None, fallback_seed=1)
        is_whole = ["[5, 6]" in "".join(finding["program"]) for finding in report.findings.values()]
        return conclusion_of(report, "tester").outcome, sum(scan.generated for scan in report.scans), is_whole

    target, database = faulty_build(("gelu", "plus one")), InMemoryExampleDatabase()
    assert run(database, Phase.reuse) == ("skipped", 0, [])
    assert run(database, Phase.explicit) == ("passed", 1, [])
    assert run(None, Phase.generate, Phase.shrink) == ("failed", 2, [False])
    assert run(database, Phase.generate) == ("failed", 2, [True])
    assert run(database, Phase.reuse) == ("failed", 1, [True])
    assert not (tmp_path / "findings" / ".failed-draws").exists()
