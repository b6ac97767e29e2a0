"""Skip tellers: rules that keep a check from running."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from autoscan.options import plain_target_name
from autoscan.versions import VersionRanges, Versions

Method = TypeVar("Method", bound=Callable[..., Any])
T = TypeVar("T")
_RULES = "_autoscan_rules"
TRT_TARGETS = ("tensorrt", "tensorrt-plan")


class SkipReasons(enum.Enum):
    TRT_NOT_IMPLEMENTED = "Paddle has no converter for it"
    TRT_NOT_SUPPORT = "TensorRT cannot do it"
    PASS_ACCURACY_ERROR = "a pass gets it wrong"
    MKLDNN_ACCURACY_ERROR = "oneDNN gets it wrong"
    OTHER = "see the note"


_DEFAULT_TARGETS = {
    SkipReasons.TRT_NOT_IMPLEMENTED: TRT_TARGETS,
    SkipReasons.TRT_NOT_SUPPORT: TRT_TARGETS,
    SkipReasons.MKLDNN_ACCURACY_ERROR: ("onednn", "pir-onednn"),
}


@dataclass(frozen=True)
class SkipRule:
    reason: SkipReasons
    note: str
    versions: VersionRanges
    #: None means every target.
    targets: tuple[str, ...] | None

    def is_in_force(self, target: str, versions: Versions) -> bool:
        is_on_target = self.targets is None or plain_target_name(target) in map(plain_target_name, self.targets)
        return is_on_target and self.versions.hold_for(versions)

    def __str__(self) -> str:
        return f"{self.reason.name}: {self.note}" + (f" ({self.versions})" if str(self.versions) else "")


def skip_when(
    reason: SkipReasons,
    note: str,
    *,
    trt: str | None = None,
    trt_loaded: str | None = None,
    paddle: str | None = None,
    targets: str | Sequence[str] | None = None,
) -> Callable[[Method], Method]:
    """Mark a tester's method `(self, program, variant) -> bool`: where it is true, the check is skipped.

    `trt` is the version that Paddle was compiled against and `trt_loaded` the one in use. Unless
    `targets` is given, a reason that names a back end holds for that back end's targets only.
    """
    if not isinstance(reason, SkipReasons):
        raise TypeError(f"skip_when's first argument is one of SkipReasons, not {reason!r}")
    if not isinstance(note, str) or not note.strip():
        raise ValueError("skip_when needs a note that says why")
    chosen = _DEFAULT_TARGETS.get(reason) if targets is None else as_names(targets)
    return attaching(SkipRule(reason, note, VersionRanges(paddle, trt, trt_loaded), chosen))


def as_names(names: str | Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def attaching(rule: Any) -> Callable[[Method], Method]:
    def attach(method: Method) -> Method:
        setattr(method, _RULES, (rule, *getattr(method, _RULES, ())))
        return method

    return attach


def rules_of(tester: object, kind: type[T]) -> list[tuple[T, str]]:
    """The rules of one kind on a tester, inherited ones too, each with its method's name."""
    return [(rule, name) for rule, name in _attached(type(tester)) if isinstance(rule, kind)]  # type: ignore[arg-type]


@cache
def _attached(tester: type) -> list[tuple[Any, str]]:
    return [(rule, name) for name in dir(tester) for rule in getattr(getattr(tester, name, None), _RULES, ())]
