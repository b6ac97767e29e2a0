"""Data as Python source. Text only ever becomes a string literal."""

from __future__ import annotations

import dataclasses
import io
import math
import textwrap
from pathlib import Path
from typing import Any

import numpy as np

from autoscan.program.tensor import TensorConfig

#: A tensor with more elements is packed.
_LARGEST_LITERAL = 256
_WIDTH = 100


class Literals:
    """The source needs NumPy as `np`, `pathlib`, each of `classes` by its name, and `packed()` loaded as `PACKED`."""

    def __init__(self) -> None:
        self.classes: dict[type, None] = {}
        self._packed: list[np.ndarray] = []

    def of(self, value: Any) -> str:
        match value:
            case None | bool():
                return repr(value)
            case str():
                return str.__repr__(value)
            case int():
                return repr(int(value))
            case float():
                return repr(float(value)) if math.isfinite(value) else f"float('{value}')"
            case Path():  # A file beside the script.
                return f"pathlib.Path(__file__).with_name({self.of(value.name)})"
            case np.generic():
                return self.of(value.item())
            case np.ndarray():
                return self._array(value)
            case TensorConfig():
                self.classes[TensorConfig] = None
                lod = [f"lod={self.of(value.lod)}"] if value.lod else []
                return _listed("TensorConfig.of(", [self.of(value.data), *lod], ")")
            case dict():
                return _listed("{", [f"{self.of(key)}: {self.of(item)}" for key, item in value.items()], "}")
            case tuple() if hasattr(value, "_asdict"):
                return self._call(type(value), value._asdict())
            case tuple():
                items = list(map(self.of, value))
                return f"({items[0]},)" if len(items) == 1 else _listed("(", items, ")")
            case list():
                return _listed("[", list(map(self.of, value)), "]")
        given = [(field, getattr(value, field.name)) for field in dataclasses.fields(value)]
        return self._call(type(value), {field.name: part for field, part in given if not _is_default(field, part)})

    def packed(self) -> bytes:
        buffer = io.BytesIO()
        if self._packed:
            np.savez_compressed(buffer, *self._packed)
        return buffer.getvalue()

    def _call(self, kind: type, arguments: dict[str, Any]) -> str:
        self.classes[kind] = None
        return _listed(f"{kind.__name__}(", [f"{name}={self.of(part)}" for name, part in arguments.items()], ")")

    def _array(self, array: np.ndarray) -> str:
        if array.size > _LARGEST_LITERAL:
            self._packed.append(array)
            return f"PACKED['arr_{len(self._packed) - 1}']"
        # str() gives the shortest digits that read back exactly.
        values = [float(str(value)) for value in array.ravel()] if array.dtype.kind == "f" else array.ravel().tolist()
        numbers = ", ".join(map(self.of, values))
        if len(numbers) > _WIDTH:
            numbers = "\n" + textwrap.indent(textwrap.fill(numbers, _WIDTH, break_on_hyphens=False), "    ") + "\n"
        return f"np.array([{numbers}], {array.dtype.name!r}).reshape({list(array.shape)})"


def _is_default(field: dataclasses.Field, value: Any) -> bool:
    return value == (field.default if field.default_factory is dataclasses.MISSING else field.default_factory())


def _listed(start: str, items: list[str], end: str) -> str:
    """With an item a line, where one line would be long."""
    flat = ", ".join(items)
    if len(flat) < _WIDTH and "\n" not in flat:
        return start + flat + end
    return start + "\n" + textwrap.indent("".join(f"{item},\n" for item in items), "    ") + end
