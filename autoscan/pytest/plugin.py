"""The plugin's hooks. Until a tester is collected it imports nothing heavy and changes nothing."""

from __future__ import annotations

import copy
import random
import sys
from collections.abc import Generator
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pytest

from autoscan.options import OPTIONS, OUTPUTS

if TYPE_CHECKING:
    from autoscan.pytest.run import PytestRun

_RUN = pytest.StashKey["PytestRun"]()
_SEED = pytest.StashKey[int]()
#: The attribute of a test report that carries its scan to the controller under xdist.
_CARRIER = "autoscan"
#: The modules of other harnesses. `autoscan.compat` has an adapter of the same name for each.
_HARNESS = ("auto_scan_test", "pass_test", "program_config", "trt_layer_auto_scan_test")
#: Where this one exists it is left in place, since tests that have no adapter use it too.
_HELPERS = ("onnxbase",)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("autoscan", "scanning Paddle's inference back ends")
    for flag, definition in OPTIONS.items():
        group.addoption(f"--autoscan-{flag}", **definition)
    group.addoption(
        "--autoscan-compat",
        action="store_true",
        help="run testers written for Paddle's own harness on autoscan, even where that harness lies beside them",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    for names, is_first in ((_HARNESS, early_config.known_args_namespace.autoscan_compat), (_HELPERS, False)):
        sys.meta_path.insert(0 if is_first else len(sys.meta_path), finder := _Adapters(names))
        early_config.add_cleanup(finder.withdraw)


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    """A harness's files have names like tests, and the adapters stand in their place."""
    is_harness = collection_path.suffix == ".py" and collection_path.stem in _HARNESS
    return True if is_harness and config.getoption("autoscan_compat") else None


class _Adapters:
    """An import hook that gives the adapters under the names of Paddle's harness."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self._names = names

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in self._names else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(f"autoscan.compat.{module.__name__}")

    def withdraw(self) -> None:
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not self]
        for name in self._names:
            if getattr(sys.modules.get(name), "__name__", name) != name:
                del sys.modules[name]


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    worker = getattr(config, "workerinput", {})
    config.stash[_SEED] = worker.get("autoscan_seed", random.SystemRandom().randrange(1_000_000))
    config.pluginmanager.register(_Collector(config), "autoscan-collector")
    if any(config.getoption(f"autoscan_{name}") for name in OUTPUTS):
        # A signal between two scans, or to xdist's controller, would lose the outputs too.
        config.add_cleanup((stack := ExitStack()).close)
        stack.enter_context(import_module("autoscan.engine.interrupts").signals_as_interrupts())
    if (profile := config.getoption("hypothesis_profile", None)) in ("dev", "nightly"):
        from autoscan.pytest.profiles import offer_profile

        offer_profile(config, profile)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    node.workerinput["autoscan_seed"] = node.config.stash[_SEED]


def current_run(config: pytest.Config) -> PytestRun:
    if _RUN not in config.stash:
        from autoscan.pytest.run import PytestRun

        config.stash[_RUN] = PytestRun(config, config.stash[_SEED])
        config.add_cleanup(config.stash[_RUN].close)
    return config.stash[_RUN]


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector: pytest.Collector, name: str, obj: object) -> list[Any] | None:
    testers = sys.modules.get("autoscan.tester.op_tester")
    if testers is not None and isinstance(obj, testers.NamedTesters):
        from autoscan.pytest.items import item_of_instance

        run = current_run(collector.config)
        return [item_of_instance(collector, key, partial(copy.copy, made), run) for key, made in obj.make().items()]
    # A class that lacks its base may be in a file that has imported only the strategies.
    if not (isinstance(obj, type) and "autoscan.program.config" in sys.modules):
        return None
    from autoscan.pytest.items import Refused, nodes_of_class
    from autoscan.tester.discovery import is_runnable, why_never_run
    from autoscan.tester.op_tester import OpTester

    module = collector.getparent(pytest.Module)
    is_its_own = module is not None and obj.__module__ == module.obj.__name__
    if not issubclass(obj, OpTester):
        why = why_never_run(obj) if is_its_own else None
        return [Refused.from_parent(collector, name=name, why=why)] if why else None
    return (
        nodes_of_class(collector, name, obj, current_run(collector.config)) if is_its_own and is_runnable(obj) else []
    )


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    if type(collector) is getattr(sys.modules.get("autoscan.pytest.items"), "TesterMethods", None):
        report.nodeid += "::"  # The scan has the class's own id, and --lf would take this report for its pass.
    raised = getattr(getattr(report, "call", None), "excinfo", None)
    if report.failed and raised and "autoscan.tester.op_tester" in sys.modules:
        from autoscan.tester.discovery import advice_on

        report.longrepr = advice_on(raised.value) or report.longrepr
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    if not _is_adapted_tester(item):
        return (yield)
    from autoscan.compat.current import running_under

    run = current_run(item.config)
    _ = run.session  # Here, since unittest would catch the exit on a missing target.
    with running_under(run):
        return (yield)


def _scans(item: pytest.Item) -> bool:
    return hasattr(item, "is_autoscan_tester") or _is_adapted_tester(item)


def _is_adapted_tester(item: pytest.Item) -> bool:
    bases = sys.modules.get("autoscan.compat.adapted_test")
    return bases is not None and issubclass(getattr(item, "cls", None) or object, bases.AdaptedTest)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if _RUN in item.config.stash and (parcel := item.config.stash[_RUN].take_parcel()):
        setattr(report, _CARRIER, parcel)
    return report


class _Collector:
    """Merges the scans of all tests, wherever they ran, into one report."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    def pytest_collectstart(self) -> None:
        # Most of these testers import Paddle themselves, which takes as long as it does in the workers.
        if self._config.getoption("autoscan_compat") and not self._config.option.collectonly:
            current_run(self._config).start()

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Other tests run in every shard."""
        scanning = {item.nodeid for item in items if _scans(item)}
        if scanning and (shard := self._config.getoption("autoscan_shard")):
            from autoscan.engine.sources.shards import testers_of

            if (own := testers_of(shard, scanning)) is None:
                current_run(self._config).shard = shard
                return
            self._config.hook.pytest_deselected(items=[item for item in items if item.nodeid in scanning - own])
            items[:] = [item for item in items if item.nodeid not in scanning - own]

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if count := sum(map(_scans, session.items)):
            current_run(self._config).scanning_tests = count

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, _CARRIER) and not hasattr(self._config, "workerinput"):
            current_run(self._config).receive(getattr(report, _CARRIER))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        is_wanted = _RUN in self._config.stash or any(self._config.getoption(f"autoscan_{name}") for name in OUTPUTS)
        if is_wanted and not hasattr(self._config, "workerinput") and not self._config.option.collectonly:
            current_run(self._config).finish(session)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if _RUN in self._config.stash:
            self._config.stash[_RUN].summarise(terminalreporter)
