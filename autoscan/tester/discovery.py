"""Which of a module's classes are testers to scan. One that nobody runs looks like a pass."""

from __future__ import annotations

import inspect
import re
import traceback
import unittest
from collections.abc import Callable, Mapping
from typing import Any

from hypothesis.errors import InvalidArgument

from autoscan.errors import UsageError
from autoscan.tester.op_tester import OpTester, overrides
from autoscan.tester.reading import family_of, is_used, names_read_by

#: No class has one of these by chance.
_TELLING_HOOKS = ("sample_program_config", "expected_trt_nodes", "expected_ops", "is_program_valid", "shape_ranges")
_NAME_OF_A_BASE = re.compile("^_|Base|Abstract|Mixin")


def is_runnable(candidate: object) -> bool:
    """Whether a module's attribute is a tester to scan, rather than a base for others."""
    if not (isinstance(candidate, type) and issubclass(candidate, OpTester)) or candidate is OpTester:
        return False
    name = candidate.__name__
    if name.startswith("_") or "__test__" in vars(candidate):
        return not name.startswith("_") and bool(vars(candidate)["__test__"])
    if name.startswith("Test"):
        return True
    is_named_a_test = name.endswith(("Test", "Tests", "TestCase")) and not _NAME_OF_A_BASE.search(name)
    is_wanted = not candidate.__subclasses__() or (is_named_a_test and _is_complete(candidate))
    return is_wanted and getattr(candidate, "__test__", True)


def _is_complete(tester: type[OpTester]) -> bool:
    """Whether it has programs, and leaves nothing that it reads for its subclasses to fill in."""
    if inspect.isabstract(tester) or not any(overrides(tester, hook) for hook in ("sample_program_config", "examples")):
        return False
    read = names_read_by(member for base in tester.__mro__ for member in vars(base).values())
    theirs = {name for child in family_of(tester)[1:] for name in vars(child)} - set(vars(OpTester))
    return not any(_is_blank(getattr(tester, name, None)) for name in read & theirs)


def _is_blank(member: object) -> bool:
    if inspect.isfunction(member):
        return "NotImplementedError" in member.__code__.co_names
    return any(member is blank for blank in (None, NotImplemented, ...)) or (isinstance(member, str) and not member)


def instance_of(cls: type[OpTester], arguments: Mapping[str, Any]) -> OpTester:
    try:
        inspect.signature(cls).bind(**arguments)
    except TypeError as error:
        raise UsageError(f"{cls.__name__}.__init__ cannot be called: {error}. Give it a default.") from None
    if inspect.isabstract(cls):
        raise UsageError(f"{cls.__name__} is abstract. Define the methods that it lacks, or start its name with _.")
    return cls(**arguments)


def marks_of(marked: object) -> list[Any]:
    """The pytest marks of a class or a function, without those that it inherits."""
    marks = getattr(marked, "__dict__", {}).get("pytestmark", [])
    return [getattr(mark, "mark", mark) for mark in (marks if isinstance(marks, (list, tuple)) else [marks])]


def methods_to_test(cls: type, is_test: Callable[[str], bool] = lambda name: name.startswith("test")) -> list[str]:
    return [name for name in dir(cls) if is_test(name) and callable(getattr(cls, name, None))]


def why_never_run(candidate: object) -> str | None:
    """For a class that is written as a tester, and is none."""
    if not isinstance(candidate, type) or issubclass(candidate, (OpTester, unittest.TestCase)):
        return None
    name = candidate.__name__
    is_named_a_test = name.startswith("Test") or ("Test" in name and not _NAME_OF_A_BASE.search(name))
    if not (is_named_a_test and getattr(candidate, "__test__", True)):
        return None
    may_have_examples = (name.startswith("Test") or name.endswith("Test")) and not methods_to_test(candidate)
    hooks = [h for h in (*_TELLING_HOOKS, *["examples"] * may_have_examples) if callable(getattr(candidate, h, None))]
    if type.__subclasses__(candidate) and not name.startswith("Test"):
        return None
    if any(issubclass(member, (OpTester, unittest.TestCase)) for member in family_of(candidate)):
        return None
    if unused := [hook for hook in hooks if not is_used(hook, candidate)]:
        return (
            f"{name} has the hook {unused[0]} but no base class, so it would never run. Write class {name}(OpTester)."
        )
    return None


def advice_on(error: BaseException) -> str | None:
    """For a module that does not load because Hypothesis refuses @settings on a tester's class."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    if not (isinstance(error, InvalidArgument) and frames and "@settings" in str(error)):
        return None
    for value in frames[-1].f_locals.values():
        if isinstance(value, type) and issubclass(value, OpTester):
            return (
                f"@settings cannot decorate the class {value.__name__}. Put it on the hook sample_program_config, "
                "or write `settings = settings(...)` in the class's body."
            )
    return None
