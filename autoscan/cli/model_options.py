"""The options that only `autoscan model` takes. Nothing heavy is imported."""

from __future__ import annotations

import math
import os
import re
from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path

Shape = tuple[int, ...]
#: A whole network needs more time than one op, and its owner cares about known faults as much as new ones.
DEFAULTS = {"timeout": 300.0, "shrink_time": 120.0, "seed": 0, "show_known": True}


def add_model_options(parser: ArgumentParser) -> None:
    parser.add_argument("path", type=Path, metavar="PATH", help="a .pdmodel or .json file, its prefix or its folder")
    for flag, read, metavar, purpose in (
        ("shape", _shapes, "1,3,224,224", "an input's shape (default for unknown sizes: 1 for the first, else 64)"),
        ("range", _range, "MIN:MAX", "an input's least and greatest dynamic shape (default: half and twice)"),
        ("data", _data, "FILE.npy", "an input's values; or an .npz file that holds several by name"),
    ):
        parser.add_argument(
            f"--{flag}", type=read, action="extend", default=[], metavar=f"[NAME=]{metavar}", help=purpose
        )
    parser.add_argument(
        "--tolerance", type=_tolerance, metavar="ATOL,RTOL", help="for floats (default: each element's own bound)"
    )
    parser.add_argument(
        "--min-subgraph-size",
        type=_count,
        default=3,
        metavar="N",
        help="as in enable_tensorrt_engine (default: %(default)s)",
    )
    parser.set_defaults(**DEFAULTS)
    parser.epilog = (
        "Here --timeout is {timeout:g}, --shrink-time {shrink_time:g} and --seed {seed} by default, "
        "and --show-known is always on."
    ).format(**DEFAULTS)


def _shapes(text: str) -> list[tuple[str | None, Shape]]:
    """Also as trtexec has them: x:1x3x8x8,y:1x4, where a name may be in quotes."""
    entries = []
    for entry in re.split(r",(?=[^,]*[=:])", text) if re.match(r"[^,]*[=:]", text) else [text]:
        *name, sizes = re.split(r"[=:](?=[^=:]*$)", entry)
        entries.append((_name("".join(name)), _shape(sizes)))
    return entries


def _name(text: str) -> str | None:
    return text.strip().strip("'\"") or None


def _shape(text: str) -> Shape:
    inside = text.strip(" []()").removesuffix(",").strip()
    sizes = re.split(r"\s*[,xX*\u00d7]\s*|\s+", inside) if inside else []
    if not all(size.isdecimal() and int(size) for size in sizes):
        raise ArgumentTypeError(f"expected sizes above 0 such as 1,3,224,224, not {text!r}")
    return tuple(map(int, sizes))


def _range(text: str) -> list[tuple[str | None, tuple[Shape, Shape]]]:
    if (found := re.fullmatch(r"(?:(.*)[=:])?([^=:]*):([^=:]*)", text)) is None:
        raise ArgumentTypeError(f"expected two shapes such as 1,3,32,32:8,3,64,64, not {text!r}")
    least, most = _shape(found[2]), _shape(found[3])
    if len(least) != len(most):
        raise ArgumentTypeError(f"the min {list(least)} and the max {list(most)} must have one rank")
    if any(low > high for low, high in zip(least, most)):
        raise ArgumentTypeError(f"the min {list(least)} is above the max {list(most)}; the smaller shape comes first")
    return [(_name(found[1] or ""), (least, most))]


def _data(text: str) -> list[tuple[str | None, Path]]:
    """A file's own name may have "=" in it, so the reading under which there is such a file wins."""
    readings = [("", text), *((text[: sign.start()], text[sign.end() :]) for sign in re.finditer("[=:]", text))]
    fallback = text.partition("=")[::2] if "=" in text else readings[0]
    name, path = next((reading for reading in readings if os.path.isfile(os.path.expanduser(reading[1]))), fallback)
    return [(_name(name), Path(os.path.expanduser(path)).absolute())]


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
