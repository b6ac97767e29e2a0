"""The options that only `autoscan model` takes. Nothing heavy is imported."""

from __future__ import annotations

import math
import re
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from pathlib import Path
from typing import Any

#: A whole network needs more time than one op, and its owner cares about known faults as much as new ones.
DEFAULTS = {"timeout": 300.0, "shrink_time": 120.0, "seed": 0, "show_known": True}


def add_model_options(parser: ArgumentParser) -> None:
    parser.add_argument("path", type=Path, metavar="PATH", help="a .pdmodel or .json file, its prefix or its folder")
    for flag, read, metavar, purpose in (
        ("shape", _shape, "1,3,224,224", "an input's shape (default for unknown sizes: 1 for the first, else 64)"),
        ("range", _range, "MIN:MAX", "an input's least and greatest dynamic shape (default: half and twice)"),
        (
            "data",
            lambda text: Path(text).absolute(),
            "FILE.npy",
            "an input's values; or an .npz file that holds several by name",
        ),
    ):
        parser.add_argument(
            f"--{flag}", type=_named(read), action="append", default=[], metavar=f"[NAME=]{metavar}", help=purpose
        )
    parser.add_argument(
        "--tolerance", type=_tolerance, metavar="ATOL,RTOL", help="for floats (default: by the size of the outputs)"
    )
    parser.add_argument(
        "--min-subgraph-size",
        type=_count,
        default=0,
        metavar="N",
        help="as in enable_tensorrt_engine (default: %(default)s)",
    )
    parser.set_defaults(**DEFAULTS)
    parser.epilog = (
        "Here --timeout is {timeout:g}, --shrink-time {shrink_time:g} and --seed {seed} by default, "
        "and --show-known is always on."
    ).format(**DEFAULTS)


def _named(read: Callable[[str], Any]) -> Callable[[str], tuple[str | None, Any]]:
    def parse(text: str) -> tuple[str | None, Any]:
        name, _, value = text.partition("=") if "=" in text else ("", "", text)
        return name or None, read(value)

    return parse


def _shape(text: str) -> tuple[int, ...]:
    sizes = re.split(r"\s*[,xX]\s*|\s+", text.strip(" []()").removesuffix(",")) if text.strip(" []()") else []
    if not all(size.isdecimal() and int(size) for size in sizes):
        raise ArgumentTypeError(f"expected sizes above 0 such as 1,3,224,224, not {text!r}")
    return tuple(map(int, sizes))


def _range(text: str) -> tuple[tuple[int, ...], ...]:
    if text.count(":") != 1:
        raise ArgumentTypeError(f"expected two shapes such as 1,3,32,32:8,3,64,64, not {text!r}")
    return tuple(map(_shape, text.split(":")))


def _tolerance(text: str) -> tuple[float, float]:
    try:
        atol, rtol = map(float, text.split(","))
    except ValueError:
        atol = rtol = math.nan
    if not (0 <= atol < math.inf and 0 <= rtol < math.inf):
        raise ArgumentTypeError(f"expected two numbers from 0 such as 1e-4,1e-3, not {text!r}")
    return atol, rtol


def _count(text: str) -> int:
    if not text.isdecimal() or len(text) > 9:
        raise ArgumentTypeError(f"expected a number of ops, not {text!r}")
    return int(text)
