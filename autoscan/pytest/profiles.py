"""Hypothesis's profiles under pytest: ours by name, and the user's own by their values."""

from __future__ import annotations

import re
from typing import Any

import pytest
from hypothesis import settings
from hypothesis.errors import InvalidArgument

from autoscan.options import PROFILES
from autoscan.tester.hypothesis_internals import is_in_ci, is_stock

_OFFERED = pytest.StashKey[settings]()
#: --hypothesis-verbosity and --hypothesis-explain derive a profile with such a name.
_DERIVED = re.compile(r"(-with-\w+-(verbosity|phase))+$")


def offer_profile(config: pytest.Config, name: str) -> None:
    """Let Hypothesis accept the name. It changes no setting, and a user's profile of that name stays."""
    try:
        settings.get_profile(name)
    except InvalidArgument:
        settings.register_profile(name, settings.default)
        config.stash[_OFFERED] = settings.get_profile(name)


def profile_options(config: pytest.Config) -> dict[str, Any]:
    """The fields of `Settings` that the loaded profile decides."""
    loaded = settings.get_profile(settings.get_current_profile_name())
    name = _DERIVED.sub("", settings.get_current_profile_name())
    profile = settings.get_profile(name)
    is_ours = profile is config.stash.get(_OFFERED, None) or is_stock(name)
    if is_ours and is_in_ci() and not config.getoption("hypothesis_profile", None):
        name = "dev"  # Hypothesis loads `ci` by itself there, whose fixed seed would never find anything new.
    return {
        "profile": name if name in PROFILES else "dev",
        "hypothesis_profile": None if is_ours else profile,
        "verbosity": loaded.verbosity,
    }
