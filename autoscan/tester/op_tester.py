"""The class that a developer subclasses."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from autoscan.program.check import ExpectedNodes
from autoscan.program.config import ProgramConfig
from autoscan.program.runs import Arrays
from autoscan.program.variant import Variant
from autoscan.tester.tellers import SkipRule, rules_of
from autoscan.versions import Versions

if TYPE_CHECKING:
    from hypothesis.strategies import DrawFn

Tester = TypeVar("Tester", bound="OpTester")
HOOKS = (
    "sample_program_config", "examples", "is_program_valid", "expected_trt_nodes", "expected_ops", "variants",
    "shape_ranges", "tolerance", "options", "compare",
)  # fmt: skip


@dataclass(frozen=True)
class Example:
    """A fixed program. The reference and the target must both match `outputs`, where they are written down."""

    program: ProgramConfig
    #: By name, or in order for a traced function.
    outputs: Mapping[str, Any] | Sequence[Any] | None = None


class OpTester:
    """Draws programs and says what must hold of them. Every hook but the first has a default.

    The hooks of one program are called right after it is drawn, so they can share state on `self`.
    """

    #: The versions in use, set before any hook is called.
    versions = Versions()
    #: "dev", "ci" or "nightly", set before any hook is called.
    profile = "dev"
    #: The targets that this tester is for. With none named, it serves every target.
    targets: Sequence[str] | None = None
    #: The Paddle versions that it is for, such as "<3". On others it is a skip.
    paddle: str | None = None
    #: How often each check runs. Two different answers are a finding.
    repeats = 1
    #: Run exactly these passes, instead of the target's own list.
    passes: Sequence[str] | None = None
    #: Compare `expected_ops` with the ops right after this pass, instead of at the end.
    ops_after: str | None = None
    #: Attributes and slots that its ops do not declare, and that are meant all the same.
    undeclared: Sequence[str] = ()

    def sample_program_config(self, draw: DrawFn) -> ProgramConfig:
        """Draw one program. A tester with only `examples` leaves this out."""
        raise NotImplementedError

    def examples(self) -> Iterable[Example | ProgramConfig]:
        """Fixed programs, checked before the drawn ones."""
        return ()

    def is_program_valid(self, program: ProgramConfig) -> bool:
        return True

    def expected_trt_nodes(self, program: ProgramConfig, variant: Variant) -> ExpectedNodes | None:
        """(engine ops, other ops with feed and fetch). None compares no counts."""
        return None

    def expected_ops(self, program: ProgramConfig, variant: Variant, target: str) -> Sequence[str] | None:
        """The op types after the passes, in order, without feed and fetch. None compares no list."""
        return None

    def variants(self, program: ProgramConfig, defaults: Sequence[Variant]) -> Iterable[Variant]:
        """The variants to check on a target, given that target's own. It drops a precision that it lacks."""
        return defaults

    def shape_ranges(self, program: ProgramConfig) -> Mapping[str, Sequence[Sequence[int]]] | None:
        """(min, max) or (min, opt, max) shapes for the feeds that move. None lets the reference find them."""
        return None

    def tolerance(self, program: ProgramConfig, variant: Variant) -> tuple[float, float] | None:
        """(atol, rtol) for floats. None takes the precision's default."""
        return None

    def options(self, program: ProgramConfig, variant: Variant) -> Mapping[str, Any]:
        """Settings of the back end, such as `workspace_size`, `disabled_ops` or `calibrate`."""
        return {}

    def compare(self, program: ProgramConfig, variant: Variant, expected: Arrays, actual: Arrays) -> Any:
        """Override to replace the comparison of values: assert, or return whether they agree."""
        raise NotImplementedError

    def with_versions(self: Tester, versions: Versions) -> Tester:
        """A copy whose rules see other versions, to test branches that the installed wheel never takes."""
        other = copy.copy(self)
        other.versions = versions
        return other

    def skipped_by(self, program: ProgramConfig, variant: Variant, target: str = "tensorrt") -> SkipRule | None:
        """The first of the tester's `skip_when` rules that holds."""
        for rule, name in rules_of(self, SkipRule):
            if rule.is_in_force(target, self.versions) and getattr(self, name)(program, variant):
                return rule
        return None


class NamedTesters(NamedTuple):
    """In a test module, it has pytest collect testers that are made, and not written as classes."""

    make: Callable[[], Mapping[str, OpTester]]


def overrides(tester: type[OpTester], hook: str) -> bool:
    return getattr(tester, hook) is not getattr(OpTester, hook)
