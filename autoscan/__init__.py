"""Property testing for Paddle's inference back ends."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from autoscan.program.check import Tolerance
    from autoscan.program.config import OpConfig, ProgramConfig
    from autoscan.program.dims import Dim
    from autoscan.program.tensor import TensorConfig
    from autoscan.program.variant import Variant
    from autoscan.tester.known_faults import known_fault
    from autoscan.tester.op_tester import Example, OpTester
    from autoscan.tester.tellers import SkipReasons, skip_when
    from autoscan.versions import Versions

__all__ = [
    "Dim",
    "Example",
    "OpConfig",
    "OpTester",
    "ProgramConfig",
    "SkipReasons",
    "TensorConfig",
    "Tolerance",
    "Variant",
    "Versions",
    "known_fault",
    "skip_when",
]

# Loaded on first use, so that `autoscan --help` and other projects' pytest runs pay for none of it.
_HOMES = {
    "Dim": "program.dims",
    "Example": "tester.op_tester",
    "OpConfig": "program.config",
    "OpTester": "tester.op_tester",
    "ProgramConfig": "program.config",
    "SkipReasons": "tester.tellers",
    "TensorConfig": "program.tensor",
    "Tolerance": "program.check",
    "Variant": "program.variant",
    "Versions": "versions",
    "known_fault": "tester.known_faults",
    "skip_when": "tester.tellers",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'autoscan' has no attribute {name!r}")
    return getattr(import_module(f"autoscan.{_HOMES[name]}"), name)
