"""Version ranges, as `packaging` reads them."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version


@cache
def parse_range(text: str) -> SpecifierSet:
    try:
        return SpecifierSet(text, prereleases=True)
    except InvalidSpecifier:
        raise ValueError(f"{text!r} is not a version range: write one such as '<7.0' or '>=8.2,<8.6'") from None


@cache
def _within(version: str | None, text: str) -> bool:
    return version is not None and Version(version) in parse_range(text)


def paddle_release(version: str, is_paddle3: bool) -> str:
    """A build from source calls itself 0.0.0, and a fork anything. Either counts as the newest of its line."""
    with suppress(InvalidVersion):
        major = Version(version).major
        if major >= 3 if is_paddle3 else major == 2:
            return version
    return "3.999" if is_paddle3 else "2.6.999"


@dataclass(frozen=True)
class Versions:
    """The versions that a tester's rules are judged against."""

    paddle: str | None = None
    #: The TensorRT that Paddle was compiled against, which decides what its teller accepts.
    trt: str | None = None
    #: The TensorRT that is loaded. With none, the compiled version stands in.
    trt_loaded: str | None = None

    def match(self, *, paddle: str | None = None, trt: str | None = None, trt_loaded: str | None = None) -> bool:
        """Whether every given range holds. A range on a version that is absent does not."""
        asked = ((self.paddle, paddle), (self.trt, trt), (self.trt_loaded or self.trt, trt_loaded))
        return all(_within(version, text) for version, text in asked if text is not None)


@dataclass(frozen=True)
class VersionRanges:
    paddle: str | None = None
    trt: str | None = None
    trt_loaded: str | None = None
    onnxruntime: str | None = None

    def __post_init__(self) -> None:
        for text in filter(None, vars(self).values()):
            parse_range(text)

    def hold_for(self, versions: Versions) -> bool:
        return versions.match(paddle=self.paddle, trt=self.trt, trt_loaded=self.trt_loaded)

    def are_newer_than(self, versions: Versions) -> bool:
        return bool(self._paddles and versions.paddle and Version(versions.paddle) < min(self._paddles))

    def share_line_with(self, versions: Versions) -> bool:
        """Whether a release that they name has the same major version."""
        lines = {release.major for release in self._paddles}
        return not lines or versions.paddle is None or Version(versions.paddle).major in lines

    @property
    def _paddles(self) -> list[Version]:
        return [Version(bound.version.removesuffix(".*")) for bound in parse_range(self.paddle or "")]

    def __str__(self) -> str:
        labels = {"paddle": "Paddle", "trt": "TensorRT", "trt_loaded": "loaded TensorRT", "onnxruntime": "ONNX Runtime"}
        return ", ".join(f"{labels[key]} {text}" for key, text in vars(self).items() if text)
