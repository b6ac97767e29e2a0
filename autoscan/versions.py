"""Version ranges, as `packaging` reads them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version


@cache
def parse_range(text: str) -> SpecifierSet:
    try:
        return SpecifierSet(text, prereleases=True)
    except InvalidSpecifier:
        raise ValueError(f"{text!r} is not a version range: write one such as '<7.0' or '>=8.2,<8.6'") from None


@cache
def _within(version: str | None, text: str) -> bool:
    return version is not None and Version(version) in parse_range(text)


@dataclass(frozen=True)
class Versions:
    """The versions that a tester's rules are judged against."""

    paddle: str | None = None
    #: The TensorRT that Paddle was compiled against, which decides what its teller accepts.
    trt: str | None = None
    #: The TensorRT that is loaded. With none, the compiled version stands in.
    trt_loaded: str | None = None
    onnxruntime: str | None = None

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
        if self.onnxruntime is not None and not _within(versions.onnxruntime, self.onnxruntime):
            return False
        return versions.match(paddle=self.paddle, trt=self.trt, trt_loaded=self.trt_loaded)

    def __str__(self) -> str:
        labels = {"paddle": "Paddle", "trt": "TensorRT", "trt_loaded": "loaded TensorRT", "onnxruntime": "ONNX Runtime"}
        return ", ".join(f"{labels[key]} {text}" for key, text in vars(self).items() if text)
