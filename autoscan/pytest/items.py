"""A tester as pytest's nodes: a test for its scan, one for each set of parameters, and its `test_*` methods."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import pytest

from autoscan.engine.sources.testers import TesterSource, source_of
from autoscan.pytest.run import PytestRun
from autoscan.tester.discovery import instance_of, marks_of, methods_to_test
from autoscan.tester.hypothesis_internals import show_statistics
from autoscan.tester.op_tester import HOOKS, OpTester
from autoscan.tester.slips import methods_of


class TesterItem(pytest.Function):
    __test__ = False
    #: Tells the plugin that it scans.
    is_autoscan_tester = True


class TesterMethods(pytest.Class):
    __test__ = False


class Refused(pytest.Item):
    """Fails in place of a test that would never run, and leaves the module's others alone."""

    def __init__(self, *, why: str, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._why = why

    def runtest(self) -> None:
        pytest.fail(self._why, pytrace=False)

    def reportinfo(self) -> tuple[Any, int, str]:
        return self.path, 0, self.name


def nodes_of_class(parent: pytest.Collector, name: str, cls: type[OpTester], run: PytestRun) -> list[Any]:
    hook_marks = [mark for hook in HOOKS for mark in marks_of(getattr(cls, hook))]
    marks = [*hook_marks, *(mark for base in cls.__mro__ for mark in marks_of(base))]
    parameters = _parameter_names([*marks, *parent.iter_markers("parametrize")])
    scan = _scan_function(partial(_parametrised, cls), run, parameters)
    vars(scan).update(pytestmark=marks, place_as=cls, __test__=True)
    # pytest parametrises a function, and its items are then made again as ours.
    made = parent.ihook.pytest_pycollect_makeitem(collector=parent, name=name, obj=scan)
    nodes: list[Any] = [
        TesterItem.from_parent(
            parent,
            name=item.name,
            originalname=name,
            callobj=scan,
            callspec=getattr(item, "callspec", None),
            fixtureinfo=item._fixtureinfo,
        )
        for item in made
    ]
    methods = methods_to_test(cls, parent.funcnamefilter)  # type: ignore[attr-defined]
    if methods and cls.__init__ is not object.__init__:
        why = f"pytest runs no method of a class that has __init__. Move {name}.{methods[0]} out of the class."
        nodes.append(Refused.from_parent(parent, name=f"{name}.{methods[0]}", why=why))
    elif methods:
        cls.__test__ = True  # type: ignore[attr-defined]  # Its base may have said no for itself.
        nodes.append(TesterMethods.from_parent(parent, name=name))
    return nodes


def item_of_instance(parent: pytest.Collector, name: str, make: Callable[[], OpTester], run: PytestRun) -> TesterItem:
    """It is scanned under its bare name, as on the command line."""
    return TesterItem.from_parent(parent, name=name, callobj=_scan_function(lambda _: make(), run, [], name))


def _scan_function(
    make: Callable[[Mapping[str, Any]], OpTester], run: PytestRun, parameters: list[str], name: str | None = None
) -> Callable[..., None]:
    def scan(request: pytest.FixtureRequest, **given: Any) -> None:
        item, session = request.node, run.session
        source = source_of(session.selection, name or item.nodeid, partial(make, given))
        run.scan([source], run.time_share)
        if isinstance(source, TesterSource) and str(source.statistics):
            show_statistics(item, f"{item.nodeid}:\n\n{source.statistics}")
        run.conclude(source.name, source.notes if isinstance(source, TesterSource) else ())

    wanted = [inspect.Parameter(each, inspect.Parameter.KEYWORD_ONLY) for each in ("request", *parameters)]
    vars(scan)["__signature__"] = inspect.Signature(wanted)
    return scan


def _parameter_names(marks: Iterable[pytest.Mark]) -> list[str]:
    lists = [mark.args[0] if mark.args else mark.kwargs["argnames"] for mark in marks if mark.name == "parametrize"]
    names = [name.strip() for each in lists for name in (each.split(",") if isinstance(each, str) else each)]
    return list(dict.fromkeys(filter(None, names)))


def _parametrised(cls: type[OpTester], given: Mapping[str, Any]) -> OpTester:
    """A parameter goes to the constructor and the hooks that name it. One that none names becomes an attribute."""

    def taken_by(function: Any, after: int = 0) -> dict[str, Any]:
        named = list(inspect.signature(function).parameters)[after:] if given and callable(function) else []
        taken.update(named)
        return {name: given[name] for name in named if name in given}

    taken: set[str] = set()
    tester = instance_of(cls, taken_by(cls))
    for name, ours in methods_of(tester).items():
        if arguments := taken_by(getattr(tester, name), len(ours)):
            setattr(tester, name, partial(getattr(tester, name), **arguments))
    vars(tester).update({name: value for name, value in given.items() if name not in taken})
    return tester
