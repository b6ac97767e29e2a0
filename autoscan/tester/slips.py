"""What can be seen to be wrong with a tester before it runs."""

from __future__ import annotations

import inspect
from collections.abc import Collection, Iterator
from numbers import Integral
from typing import Any

import hypothesis

from autoscan.errors import UsageError, nearest
from autoscan.faults.rule import ExpectedFailure
from autoscan.tester.hypothesis_internals import decorators_on
from autoscan.tester.op_tester import HOOKS, OpTester
from autoscan.tester.reading import is_used
from autoscan.tester.tellers import SkipRule, rules_of
from autoscan.versions import parse_range

_ATTRIBUTES = ("targets", "paddle", "repeats", "passes", "ops_after", "undeclared")
_LIKENESS = 0.8
#: What people write who know another harness, with what does that job here.
_ELSEWHERE = {
    "sample_predictor_configs": "variants, expected_trt_nodes and tolerance",
    "sample_program_configs": "examples or sample_program_config",
    "sample_program": "sample_program_config",
    "generate_dynamic_shape": "shape_ranges",
    "generate_trt_nodes_num": "expected_trt_nodes",
    "assert_tensors_near": "compare",
    "assert_op_size": "expected_trt_nodes",
    "assert_op_list": "expected_ops",
    "expected_nodes": "expected_trt_nodes",
    "trt_nodes": "expected_trt_nodes",
    "is_valid": "is_program_valid",
    "comparator": "compare",
    "max_examples": "@settings(max_examples=...) on sample_program_config",
    **dict.fromkeys(["atol", "rtol"], "tolerance"),
    **dict.fromkeys(["backend", "backends"], "targets"),
    **dict.fromkeys(["precision", "precisions"], "variants"),
    **dict.fromkeys(["add_skip_trt_case", "add_skip_pass_case", "add_ignore_pass_case"], "@skip_when or @known_fault"),
}
_INSTEAD_OF = {
    "example": "Yield fixed programs from the hook examples(self).",
    "given": "The hook sample_program_config(self, draw) draws with draw(strategy).",
    "composite": "The hook sample_program_config(self, draw) gets draw without it.",
    "reproduce_failure": "Run `autoscan replay` on the finding's case, or give the scan's seed.",
    "settings": "Put it on the hook sample_program_config, or write `settings = settings(...)` in the class's body.",
    "seed": "Put it on the hook sample_program_config.",
}


def require_no_slip(tester: OpTester) -> None:
    for find in (_misspelt_names, _misplaced_decorators, _wrong_methods, _wrong_attributes):
        if slip := next(find(tester), None):
            raise UsageError(slip)


def _parameters_of(hook: str) -> list[str]:
    return list(inspect.signature(getattr(OpTester, hook)).parameters)[1:]


def methods_of(tester: OpTester) -> dict[str, list[str]]:
    """Each hook and rule, with the parameters that it is called with."""
    rules = [name for kind in (SkipRule, ExpectedFailure) for _, name in rules_of(tester, kind)]
    return {hook: _parameters_of(hook) for hook in HOOKS} | {name: ["program", "variant"] for name in rules}


def _misspelt_names(tester: OpTester) -> Iterator[str]:
    """A name is the author's own if it is unlike ours, or if their code uses it."""
    cls, methods = type(tester), methods_of(tester)
    for name in dict.fromkeys([*vars(tester), *dir(cls)]):
        if name.startswith(("_", "test")) or hasattr(OpTester, name) or name in methods:
            continue
        near = nearest(name, [*HOOKS, *_ATTRIBUTES], _LIKENESS)[:1]
        meant = _ELSEWHERE.get(name.lower()) or "".join(near)
        if meant and not is_used(name, cls):
            yield (
                f"{name} is no hook or attribute of OpTester, and nothing uses it. Did you mean {meant}? "
                "If it is your own, start its name with an underscore."
            )


def _misplaced_decorators(tester: OpTester) -> Iterator[str]:
    cls = type(tester)
    for place, decorated in {"the class": cls, **{name: getattr(cls, name) for name in methods_of(tester)}}.items():
        for name in decorators_on(decorated):
            if not (place == "sample_program_config" and name in ("settings", "seed")):
                yield f"@{name} has no effect on {place}. {_INSTEAD_OF[name]}"
    for name in dir(cls):
        if name != "settings" and isinstance(getattr(cls, name, None), hypothesis.settings) and not is_used(name, cls):
            yield f"the settings in {name} have no effect. {_INSTEAD_OF['settings']}"


def _wrong_methods(tester: OpTester) -> Iterator[str]:
    for name, wanted in methods_of(tester).items():
        advice = f"Write `def {name}({', '.join(['self', *wanted])})`."
        if not callable(method := getattr(tester, name)) or inspect.iscoroutinefunction(method):
            yield f"{name} is {method!r}, but must be a plain method. {advice}"
            return
        try:
            given = list(inspect.signature(method).bind(*wanted).arguments)
        except TypeError as error:
            yield f"{name} cannot be called with ({', '.join(wanted)}): {error}. {advice}"
        except ValueError:  # It is written in C, and has no signature to show.
            continue
        else:
            # Most comparisons hold either way round.
            ordered = [(ours, theirs) for ours, theirs in zip(wanted, given) if ours not in ("expected", "actual")]
            if any(theirs != ours and theirs in wanted for ours, theirs in ordered):
                yield f"{name} has its parameters in the wrong order. {advice}"


def _wrong_attributes(tester: OpTester) -> Iterator[str]:
    wanted = {
        "repeats": (isinstance(tester.repeats, Integral) and tester.repeats >= 1, "a whole number from 1"),
        "targets": (bool(tester.targets) and _are_names(tester.targets), 'a list of names such as ["onednn"]'),
        "passes": (_are_names(tester.passes) and not isinstance(tester.passes, str), "a list of names"),
        "undeclared": (_are_names(tester.undeclared), "a list of names"),
        "ops_after": (isinstance(tester.ops_after, str), "the name of a pass"),
        "paddle": (_is_range(tester.paddle), 'a range of versions such as "<3"'),
    }
    for name, (is_right, what) in wanted.items():
        if not is_right and (value := getattr(tester, name)) is not getattr(OpTester, name):
            yield f"{name} is {value!r}, but must be {what}."
    if getattr(type(tester), "profile", None) is not OpTester.profile:
        yield "profile is set for you, so the class's own has no effect. Choose one with --hypothesis-profile."


def _are_names(names: Any) -> bool:
    return isinstance(names, Collection) and all(isinstance(n, str) for n in names)


def _is_range(text: Any) -> bool:
    try:
        return isinstance(text, str) and parse_range(text) is not None
    except ValueError:
        return False
