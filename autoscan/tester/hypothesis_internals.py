"""All that autoscan needs of Hypothesis beyond its public interface.

Each internal is looked up when it is used. Where a release lacks one, its comfort is lost and the scan goes on.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import cache
from pkgutil import resolve_name
from typing import Any
from unittest import mock

import hypothesis

_SETTINGS, _SEED = "_hypothesis_internal_use_settings", "_hypothesis_internal_use_seed"
#: The attribute that each decorator leaves on what it decorates.
_MARKS = {
    "given": "is_hypothesis_test",
    "composite": "is_hypothesis_strategy_function",
    "example": "hypothesis_explicit_examples",
    "reproduce_failure": "_hypothesis_internal_use_reproduce_failure",
    "settings": "_hypothesis_internal_settings_applied",
    "seed": _SEED,
}
_PROVIDERS, _RUNNER = "internal.conjecture.providers", "internal.conjecture.engine:ConjectureRunner"
_OWN_CACHE: dict[Any, Any] = {}


@cache
def _internal(name: str) -> Any:
    try:
        return resolve_name(f"hypothesis.{name}")
    except (ImportError, AttributeError):
        return None


def decorators_on(function: object) -> list[str]:
    return [name for name, mark in _MARKS.items() if getattr(function, mark, None) is not None]


def settings_on(function: object) -> hypothesis.settings | None:
    """What its @settings gave."""
    return getattr(function, _SETTINGS, None) if "settings" in decorators_on(function) else None


def seed_on(function: object) -> Hashable | None:
    return getattr(function, _SEED, None)


def overridden(test: object, settings: hypothesis.settings, seed: Hashable) -> AbstractContextManager[Any]:
    """Other settings and another seed for a @given test, for a while."""
    return mock.patch.dict(vars(test), {_SETTINGS: settings, _SEED: seed})


def is_in_ci() -> bool:
    """Whether Hypothesis takes this for CI. It knows each vendor's variable, and tox's."""
    return bool((_internal("_settings:is_in_ci") or bool)())


def is_stock(name: str) -> bool:
    """Whether the profile comes with Hypothesis, and still has the values that it came with."""
    stock = {"default": "_settings:default", "ci": "_settings:CI"}.get(name)
    return stock is not None and repr(_internal(stock)) in ("None", repr(hypothesis.settings.get_profile(name)))


def without_local_constants() -> AbstractContextManager[Any]:
    """Hypothesis mixes in constants from whatever modules are loaded, which would tie a seed to the process."""
    providers = _internal(_PROVIDERS)
    if not all(hasattr(providers, name) for name in ("_get_local_constants", "CONSTANTS_CACHE", "Constants")):
        return nullcontext()
    return mock.patch.multiple(providers, _get_local_constants=providers.Constants, CONSTANTS_CACHE=_OWN_CACHE)


def without_mutations() -> AbstractContextManager[Any]:
    """Hypothesis follows a draw with several near-copies of it, which cost a whole check each and find little."""
    if not hasattr(_internal(_RUNNER), "generate_mutations_from"):
        return nullcontext()
    return mock.patch.object(_internal(_RUNNER), "generate_mutations_from", lambda *_: None)


@dataclass
class Remarks:
    """What a tester said with `note` and `event`."""

    notes: list[str] = field(default_factory=list)
    events: set[str] = field(default_factory=set)


@contextmanager
def listening(remarks: Remarks) -> Iterator[None]:
    """Lets this thread call `note`, `event` and `assume`, even outside a draw."""
    with ExitStack() as stack:
        with suppress(TypeError, AttributeError):
            _listen(stack, remarks)
        yield


def _listen(stack: ExitStack, remarks: Remarks) -> None:
    def finish(was_final: bool) -> None:
        context.is_final = was_final
        remarks.events.update(f"{name}: {more}" if more != "" else name for name, more in events.items())

    if not hypothesis.currently_in_test_context():
        data = _internal("internal.conjecture.data:ConjectureData").for_choices([])
        stack.enter_context(_internal("control:BuildContext")(data, wrapped_test=listening))
    context = _internal("control:current_build_context")()
    events = context.data.events
    stack.enter_context(_internal("reporting:with_reporter")(remarks.notes.append))
    stack.enter_context(_internal("_settings:local_settings")(_with_normal_verbosity()))
    # Notes are passed on only in the last run of a failing example.
    stack.callback(finish, context.is_final)
    context.is_final = True


@cache
def _with_normal_verbosity() -> hypothesis.settings:
    return hypothesis.settings(hypothesis.settings.get_profile("default"), verbosity=hypothesis.Verbosity.normal)


def show_statistics(item: Any, text: str) -> None:
    """Hypothesis's pytest plugin prints it under --hypothesis-show-statistics."""
    item.hypothesis_statistics = text
