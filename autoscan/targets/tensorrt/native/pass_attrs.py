"""Giving a pass the attributes that Paddle's Python binding cannot.

`Pass.set` stores an int as `const int`, which the passes refuse, and has no empty list, map or
pointer. The wheel exports the C++ setters, so ctypes calls them. This is the only module that knows
libstdc++'s layouts, and `why_unusable` is asked before any of it runs.
"""

from __future__ import annotations

import ctypes
import platform
import struct
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from autoscan.paddle import wheel

_SET = "_ZN6paddle9framework2ir4Pass3SetI"
_STRING = "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
_SYMBOLS = {
    "int": f"{_SET}iEEvRK{_STRING}PT_",
    "long": f"{_SET}lEEvRK{_STRING}PT_",
    "program": f"{_SET}PNS0_11ProgramDescEEEvRK{_STRING}PT_",
    "names": f"{_SET}St6vectorI{_STRING}SaISA_EEEEvRKSA_PT_",
    "shapes": f"{_SET}St3mapI{_STRING}St6vectorIiSaIiEESt4lessISA_ESaISt4pairIKSA_SD_EEEEEvRSH_PT_",
    "new": "_Znwm",
    "link_node": "_ZSt29_Rb_tree_insert_and_rebalancebPSt18_Rb_tree_node_baseS0_RS_",
}
_POINTER = ctypes.c_void_p


class Long(int):
    """An attribute that a pass reads as int64_t."""


def why_unusable() -> str | None:
    if platform.machine() != "x86_64":
        return f"it knows the C++ layouts of x86-64 only, and this is {platform.machine()}"
    if absent := [kind for kind, symbol in _SYMBOLS.items() if not hasattr(wheel.library(), symbol)]:
        return f"this build of Paddle does not export the pass setters for: {', '.join(absent)}"
    return None


def set_attrs(ir_pass: Any, attrs: Mapping[str, Any]) -> None:
    """Lists are vectors of strings, dicts are maps of shapes, and sets must not be empty."""
    for name, value in attrs.items():
        if isinstance(value, (bool, str, set)):
            ir_pass.set(name, value)
            continue
        if isinstance(value, int):
            kind, address = ("long", _new("<q", value)) if isinstance(value, Long) else ("int", _new("<i", value))
        elif isinstance(value, list):
            kind, address = "names", _new_names(value)
        elif isinstance(value, dict):
            kind, address = "shapes", _new_shapes(value)
        else:
            kind, address = "program", _new("<Q", wheel.wrapped(value))
        # The pass takes the value over and frees it.
        _function(kind, None, _POINTER, _POINTER, _POINTER)(wheel.wrapped(ir_pass), _name(name), address)


@cache
def _function(kind: str, result: Any, *arguments: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *arguments)((_SYMBOLS[kind], wheel.library()))


def _new(layout: str, *values: Any) -> int:
    content = struct.pack(layout, *values)
    address = _function("new", _POINTER, ctypes.c_size_t)(max(len(content), 1))
    ctypes.memmove(address, content, len(content))
    return address


def _string(text: str) -> bytes:
    """A std::string whose characters are on the heap: pointer, length, capacity."""
    characters = text.encode()
    capacity = max(len(characters), 16)
    return struct.pack("<4Q", _new(f"{capacity + 1}s", characters), len(characters), capacity, 0)


@cache
def _name(text: str) -> int:
    return _new("32s", _string(text))


def _vector(content: bytes) -> bytes:
    start = _new(f"{len(content)}s", content) if content else 0
    return struct.pack("<3Q", start, start + len(content), start + len(content))


def _new_names(names: Sequence[str]) -> int:
    return _new("24s", _vector(b"".join(map(_string, names))))


def _new_shapes(shapes: Mapping[str, Sequence[int]]) -> int:
    """A std::map: comparator, then a header node (colour, root, leftmost, rightmost), then the count."""
    tree = _new("<6Q", 0, 0, 0, 0, 0, len(shapes))
    header = last = tree + 8
    (ctypes.c_size_t * 2).from_address(header + 16)[:] = [header, header]
    link = _function("link_node", None, ctypes.c_bool, _POINTER, _POINTER, _POINTER)
    for name in sorted(shapes, key=str.encode):
        node = _new("<32x32s24s", _string(name), _vector(struct.pack(f"<{len(shapes[name])}i", *shapes[name])))
        link(last == header, node, last, header)
        last = node
    return tree
