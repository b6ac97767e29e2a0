"""The options of a scan, declared once for the command line and for pytest. Nothing heavy is imported."""

from __future__ import annotations

import argparse
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from autoscan.program.variant import Options

PROFILES = ("dev", "ci", "nightly")
DEFAULT_OUT = Path("autoscan-findings")
DEFAULT_TIMEOUT, DEFAULT_BUILD_TIMEOUT, DEFAULT_SHRINK_TIME = 30, 300, 20
DEFAULT_MEMORY_LIMIT = 8192
MOST_DEFAULT_WORKERS = 4
#: The options that name a file for the whole scan's results, and all that name a place.
OUTPUTS = ("report", "html", "junit")
PLACES = ("out", "baseline", *OUTPUTS)


def _number(kind: Callable[[str], float], may_be_zero: bool = False) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            number = kind(text)
        except ValueError:
            number = math.nan
        if not (0 <= number < math.inf) or (number == 0 and not may_be_zero):
            wanted = "a whole number" if kind is int else "a number"
            raise argparse.ArgumentTypeError(f"expected {wanted} {'from' if may_be_zero else 'above'} 0, not {text!r}")
        return number

    return parse


def _names(text: str) -> tuple[str, ...]:
    if names := tuple(dict.fromkeys(name.strip() for name in text.split(",") if name.strip())):
        return names
    raise argparse.ArgumentTypeError("expected names separated by commas")


def plain_target_name(name: str) -> str:
    """The same for every way to type a target's name."""
    return re.sub("mkl-?dnn", "onednn", name.strip().lower().replace("_", "-"))


class Shard(NamedTuple):
    number: int
    of: int

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"

    def has(self, place: int) -> bool:
        return place % self.of == self.number - 1


def _shard(text: str) -> Shard:
    found = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
    if not (found and 1 <= int(found[1]) <= int(found[2])):
        raise argparse.ArgumentTypeError(f"expected a part from 1 and the number of parts, such as 2/4, not {text!r}")
    return Shard(int(found[1]), int(found[2]))


def _option(kind: Callable[[str], Any], metavar: str, help: str) -> dict[str, Any]:
    return {"type": kind, "metavar": metavar, "help": help}


class _MoreNames(argparse.Action):
    """A repeated option adds to its names. Keeping only the last would pass a scan that left a target out."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, names: Any, option_string: Any = None) -> None:
        setattr(namespace, self.dest, tuple(dict.fromkeys((*(getattr(namespace, self.dest, None) or ()), *names))))


def _list(help: str) -> dict[str, Any]:
    return _option(_names, "A,B", help) | {"action": _MoreNames}


def _flag(help: str) -> dict[str, Any]:
    return {"action": "store_true", "default": None, "help": help}


_REPEATED = {"action": "append"}

#: By flag. Each becomes the field of `Settings` with the same name; one that is not given is None.
OPTIONS = {
    "target": _list("the targets to check (default: tensorrt, or else tensorrt-plan and onednn)"),
    "max-examples": _option(_number(int), "N", "valid programs to draw for each tester"),
    "seed": _option(int, "N", "draw the same programs as another scan"),
    "max-time": _option(_number(float), "SECONDS", "the budget of the whole scan, shared by its testers"),
    "timeout": _option(_number(float), "SECONDS", f"the limit for one case (default: {DEFAULT_TIMEOUT})"),
    "build-timeout": _option(
        _number(float), "SECONDS", f"more time for a case on a GPU, to build (default: {DEFAULT_BUILD_TIMEOUT})"
    ),
    "shrink-time": _option(
        _number(float, True),
        "SECONDS",
        f"to reduce one finding and blame it; 0 for neither (default: {DEFAULT_SHRINK_TIME})",
    ),
    "memory-limit": _option(
        _number(int), "MIB", f"resident memory for one worker (default: {DEFAULT_MEMORY_LIMIT}, twice on a GPU)"
    ),
    "out": _option(Path, "DIR", f"where findings are saved (default: {DEFAULT_OUT})"),
    "report": _option(Path, "FILE.json", "write the JSON report"),
    "html": _option(Path, "FILE.html", "write the scan as one self-contained page"),
    "junit": _option(Path, "FILE.xml", "write JUnit XML, with a test case for each tester and target"),
    "against": _option(str, "PYTHON", "accept what fails in the same way on the Paddle of that interpreter"),
    "baseline": _option(Path, "PATH", "accept the faults that are recorded in this file"),
    "baseline-update": _flag("record this scan's findings in the baseline, and drop the entries that are fixed"),
    "shard": _option(_shard, "I/N", "scan only the Ith of N parts, from 1"),
    "show-known": _flag("report known faults as findings"),
    "variant": _list("check only such variants: dynamic, fp16, static-fp32, memory, plain and so on"),
    "config": _option(str, "CALL", "a call of Config on the side under test, such as 'enable_memory_optim()'")
    | _REPEATED,
    "load-ops": _option(lambda text: Path(text).expanduser().absolute(), "LIBRARY", "load custom ops") | _REPEATED,
    "workspace": _option(_number(int), "BYTES", f"TensorRT's workspace (default: {Options.workspace_size >> 20} MiB)"),
    "disable-ops": _list("op types to keep out of TensorRT; counts are then not compared"),
    "no-plugin-fp16": _flag("keep Paddle's TensorRT plugins in FP32"),
    "workers": _option(
        _number(int), "N", f"checks to run at once (default: {MOST_DEFAULT_WORKERS}, and more with a GPU)"
    ),
}


def given_options(namespace: Any, prefix: str = "") -> dict[str, Any]:
    """The options that the user gave, by their names in `Settings`."""
    names = [flag.replace("-", "_") for flag in (*OPTIONS, "profile")]
    options = {name: value for name in names if (value := getattr(namespace, prefix + name, None)) is not None}
    return options | {"given": frozenset(options)}
