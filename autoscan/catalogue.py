"""The way in to the op catalogue and its known faults, which ship as `autoscan.programs`."""

from __future__ import annotations

import sys
from functools import cache
from importlib import import_module, util
from pathlib import Path
from types import ModuleType

from autoscan.faults.rule import Rule
from autoscan.tester.op_tester import OpTester

_NAME = "autoscan.programs"


@cache
def package() -> ModuleType:
    beside = Path(__file__).parent.with_name("programs") / "__init__.py"
    if _NAME in sys.modules or util.find_spec(_NAME) is not None:
        return import_module(_NAME)
    # Python was started in a checkout, where the folder lies beside the package instead of inside it.
    spec = util.spec_from_file_location(_NAME, beside)
    assert spec is not None and spec.loader is not None
    sys.modules[_NAME] = module = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def testers() -> dict[str, OpTester]:
    """A fresh tester for each name that `autoscan scan` takes."""
    return package().testers()


@cache
def known_faults() -> list[Rule]:
    package()
    return import_module(f"{_NAME}.faults").all_faults()
