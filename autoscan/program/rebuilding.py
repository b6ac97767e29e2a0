"""How a worker makes the functions and classes of a tester again, which it could not import."""

from __future__ import annotations

import builtins
import linecache
import marshal
import sys
import types
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from typing import Any, NamedTuple, NoReturn

#: For the source that was written for Paddle: the user's file, and its line for each line, by the made-up file name.
ORIGINS: dict[str, tuple[str, Mapping[int, int]]] = {}


class Restated(NamedTuple):
    """A function as a plain `def`, which is all that Paddle's converter reads."""

    source: str
    file: str
    lines: Mapping[int, int]

    @property
    def made_up_file(self) -> str:
        return f"{self.file} (line {self.lines[1]}, restated {hash(self.source) & 0xFFFFFF:x})"


class LeftBehind:
    """Stands for what cannot go to a worker. A tester holds much that its function never uses."""

    def __init__(self, what: str) -> None:
        self._what = what

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise RuntimeError(f"it uses {self._what}, which cannot go to a worker. Use that before gen.traced instead.")

    __call__ = __getitem__ = __iter__ = __enter__ = _refuse

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        self._refuse()


def module(name: str, submodules: list[str], import_path: list[str]) -> types.ModuleType:
    sys.path += [entry for entry in import_path if entry not in sys.path]
    for submodule in submodules:
        import_module(submodule)
    return import_module(name)


def empty_function(code: bytes | Restated, module_name: str) -> types.FunctionType:
    """Each has globals of its own, so that those can take in its closure."""
    scope: dict[str, Any] = {"__name__": module_name, "__builtins__": builtins}
    if isinstance(code, bytes):
        compiled = marshal.loads(code)
        return types.FunctionType(compiled, scope, closure=tuple(types.CellType() for _ in compiled.co_freevars))
    name = code.made_up_file
    linecache.cache[name] = len(code.source), None, code.source.splitlines(keepends=True), name
    ORIGINS[name] = code.file, code.lines
    exec(compile(code.source, name, "exec", dont_inherit=True), scope, made := dict[str, Any]())
    return next(iter(made.values()))


def fill_function(function: types.FunctionType, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
    """Paddle 2's converter drops closures, and either one converts only a function that its own globals hold."""
    names, attributes = state
    function.__globals__.update(names, _traced_function=function)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        if name in names:
            cell.cell_contents = names[name]
    for name, value in attributes.items():
        setattr(function, name, value)


def empty_class(kind: type, name: str, bases: tuple[type, ...], body: dict[str, Any]) -> type:
    return types.new_class(name, bases, {"metaclass": kind}, lambda namespace: _put(namespace, body))


def fill_class(cls: type, members: dict[str, Any]) -> None:
    for name, member in members.items():
        setattr(cls, name, member)
        if hasattr(type(member), "__set_name__"):
            with suppress(TypeError):  # It has its name already.
                member.__set_name__(cls, name)


def read_only(mapping: dict[Any, Any]) -> Mapping[Any, Any]:
    return types.MappingProxyType(mapping)


def same(value: Any) -> Any:
    return value


def _put(namespace: dict[str, Any], body: dict[str, Any]) -> None:
    for name, value in body.items():  # An Enum's namespace does not notice `update`.
        namespace[name] = value
