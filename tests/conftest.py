import json
import os
import tempfile
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import pytest
from hypothesis import settings

from autoscan.cli import main
from autoscan.engine.scan import scan
from autoscan.engine.session import Session
from autoscan.engine.settings import Settings
from autoscan.engine.sources.testers import TesterSource
from autoscan.pytest.items import TesterItem
from autoscan.report.report import Report
from autoscan.targets import registry
from autoscan.targets.registry import load_target

pytest_plugins = ["pytester"]

settings.register_profile("own", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("own")

#: No test reads what another run remembered of this build, nor writes to the user's cache.
CACHE = tempfile.TemporaryDirectory(prefix="autoscan-tests-")
os.environ["XDG_CACHE_HOME"] = CACHE.name
for name in ("CI", "__TOX_ENVIRONMENT_VARIABLE_ORIGINAL_CI", "GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY"):
    os.environ.pop(name, None)

IS_PADDLE2 = any(metadata.distributions(name="paddlepaddle-gpu"))


def pytest_collection_modifyitems(items):
    """The testers in these files are material for tests, and many are wrong on purpose."""
    items[:] = [item for item in items if not isinstance(item, TesterItem)]


def pytest_runtest_setup(item):
    if item.get_closest_marker("paddle2") and not IS_PADDLE2:
        pytest.skip("needs the Paddle 2.6 wheel")
    if item.get_closest_marker("paddle3") and IS_PADDLE2:
        pytest.skip("needs the Paddle 3 wheel")


@pytest.fixture(autouse=True)
def _gpu_marker(request):
    if request.node.get_closest_marker("gpu"):
        request.getfixturevalue("needs_target")("tensorrt")


@pytest.fixture(scope="session")
def shared_session(tmp_path_factory):
    """One set of workers for all tests, since importing Paddle costs more than most of them."""
    with Session(Settings(out=tmp_path_factory.mktemp("findings"))) as session:
        yield session


@pytest.fixture
def configure(shared_session, tmp_path):
    """configure(**settings) gives the shared session those settings, and no memory of other tests."""

    def configured(**given):
        defaults = {"seed": 0, "max_examples": 10, "out": tmp_path / "findings", "shrink_time": 5}
        shared_session.reset(Settings(**defaults | given))
        return shared_session

    return configured


@pytest.fixture
def needs_target(shared_session):
    def skip_without(*names):
        for name in names:
            if missing := load_target(name).missing(shared_session.machine):
                pytest.skip(f"needs the {name} target: {missing.why}")

    return skip_without


@pytest.fixture
def register(monkeypatch):
    """register("module", "Class") makes that class of a module in tests/support a target for one test."""

    def add(module, name):
        entry = metadata.EntryPoint(name, f"support.{module}:{name}", registry.ENTRY_POINT_GROUP)
        monkeypatch.setitem(registry._entry_points(), name, entry)
        return name

    return add


@pytest.fixture
def run_tester(configure):
    """run_tester(tester, "onednn", **settings) scans one tester, named "tester", and gives the Report."""

    def run(tester, *targets, **given):
        session, report = configure(target=targets, **given), Report()
        for event in scan(session, [TesterSource(session.selection, "tester", tester)]):
            report(event)
        return report

    return run


@pytest.fixture
def faulty_build(register, monkeypatch):
    """faulty_build(("gelu", "plus one"), there=[...]) gives the name of a target with those faults."""
    target = load_target(register("builds", "Faulty"))

    def plant(*here, there=()):
        monkeypatch.setattr(target, "here", here)
        monkeypatch.setattr(target, "there", there)
        return target.name

    return plant


@dataclass
class Finished:
    status: int
    out: str
    err: str
    report: dict | None


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """cli("scan", "gelu") runs the command in a scratch folder, with workers of its own (about 2 s)."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        report = tmp_path / "report.json"
        report.unlink(missing_ok=True)
        wants_report = (
            arguments[:1] in (("scan",), ("replay",), ("model",), ("report",)) and "--report" not in arguments
        )
        status = main([*map(str, arguments), *["--report", str(report)] * wants_report])
        out, err = capsys.readouterr()
        return Finished(status, out, err, json.loads(report.read_text()) if report.exists() else None)

    return run


@pytest.fixture(scope="session")
def shared_cases():
    """The folder of sample faults for the installed wheel, which lies beside some checkouts."""
    root = Path(__file__).parents[2] / "shared" / "cases"
    if not root.is_dir():
        pytest.skip("there is no ../shared/cases beside this checkout")
    return root / ("paddle-2.6.2" if IS_PADDLE2 else "paddle-3.3.1")
