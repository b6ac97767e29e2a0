"""Pickling a tester's function for a worker: its own code and classes by value, and Paddle's tensors as arrays.

cloudpickle will not do: a worker may be another interpreter's, which lacks it, and Paddle needs a lambda's source.
"""

from __future__ import annotations

import copyreg
import dis
import enum
import inspect
import io
import marshal
import os
import pickle
import sys
import types
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

from autoscan.program import rebuilding
from autoscan.program.traced import Feed, Weight
from autoscan.strategies.restating import default_name, restated

#: A tester may hold objects of these, and a worker has no use for them.
_STAYING_PACKAGES = ("hypothesis", "_pytest", "pytest")
#: Python makes these anew for each class.
_OF_THE_CLASS = ("__dict__", "__weakref__", "__slots__", "_abc_impl", "__orig_bases__", "__parameters__")
_NEVER_SAVED = "__non_persistable"
_CACHED = type(cache(id))


class Packer(pickle.Pickler):
    def __init__(self) -> None:
        super().__init__(buffer := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
        self._buffer, self._paddle = buffer, sys.modules.get("paddle")
        self.weights: list[Weight] = []
        self.files: set[str] = set()
        #: Each tensor's place among the weights. It is held too, so that its id stays its own.
        self._places: dict[int, tuple[int, Any]] = {}
        self._layers: list[Any] = []

    def packed(self, value: Any) -> bytes:
        self.dump(value)
        self.dump(list(self._layers))
        return self._buffer.getvalue()

    def persistent_id(self, value: Any) -> int | str | None:
        """An input's name, or a weight's place."""
        if isinstance(value, Feed):
            return value.name
        if not (isinstance(value, Weight) or (self._paddle and isinstance(value, self._paddle.Tensor))):
            return None
        if id(value) not in self._places:
            self._places[id(value)] = len(self.weights), value
            self.weights.append(value if isinstance(value, Weight) else _weight_of(value))
        return self._places[id(value)][0]

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.ModuleType):
            return _module(value)
        if isinstance(value, (types.FunctionType, type)) and _is_importable(value):
            return NotImplemented
        if _stays(value):
            return _left_behind(value)
        if isinstance(value, types.FunctionType):
            return self._function(value)
        if isinstance(value, type):
            return NotImplemented if value.__module__ == "builtins" else _class(value)
        if self._paddle and isinstance(value, self._paddle.nn.Layer):
            self._layers.append(value)
        if self._paddle and type(value).__module__.startswith("paddle.") and type(value).__name__.endswith("Place"):
            return self._paddle.CPUPlace, ()
        try:
            return _wrapper(value) or copyreg.dispatch_table.get(type(value), _reduced)(value)
        except (TypeError, pickle.PicklingError):
            return _left_behind(value)

    def _function(self, function: types.FunctionType) -> Any:
        code, scope = function.__code__, function.__globals__
        names = {name: scope[name] for name in _globals_read(code) if name in scope}
        for name, cell in zip(code.co_freevars, function.__closure__ or ()):
            with suppress(ValueError):  # It has no value yet.
                names[name] = cell.cell_contents
        words = {word for inner in _codes(code) for word in inner.co_names}
        names |= {name: _Imported(item, words) for name, item in names.items() if isinstance(item, types.ModuleType)}
        attributes = {name: value for name, value in vars(function).items() if not name.startswith("_hypothesis")}
        is_own = not _is_installed(_home(function)) or _home(function).startswith("autoscan.")
        if source := is_own and restated(code, code.co_filename):
            parameters = inspect.signature(function, follow_wrapped=False).parameters.values()
            names |= {default_name(p.name): p.default for p in parameters if p.default is not p.empty}
        else:
            kept = ("__name__", "__qualname__", "__module__", "__defaults__", "__kwdefaults__")
            attributes |= {name: getattr(function, name) for name in kept}
        self.files.update([code.co_filename] * is_own)
        made = source or marshal.dumps(code), _home(function)
        return rebuilding.empty_function, made, (names, attributes), None, None, rebuilding.fill_function


class _Imported:
    """A module, with those of its submodules that a function names."""

    def __init__(self, module: types.ModuleType, words: set[str]) -> None:
        self._module, self._words = module, words

    def __reduce__(self) -> Any:
        return _module(self._module, self._words)


def _module(module: types.ModuleType, words: Any = ()) -> Any:
    if module.__name__.partition(".")[0] in _STAYING_PACKAGES and "assertion" not in module.__name__:
        return rebuilding.LeftBehind, (module.__name__,)
    inner = [name for word in sorted(words) if (name := f"{module.__name__}.{word}") in sys.modules]
    import_path = [] if _is_installed(module.__name__) else list(map(os.path.abspath, sys.path))
    return rebuilding.module, (module.__name__, inner, import_path)


def _class(cls: type) -> Any:
    body = {"__module__": cls.__module__, "__qualname__": cls.__qualname__}
    members = {name: member for name, member in vars(cls).items() if name not in _OF_THE_CLASS}
    if "__slots__" in vars(cls):
        body["__slots__"] = vars(cls)["__slots__"]
        members = {name: m for name, m in members.items() if not isinstance(m, types.MemberDescriptorType)}
    if issubclass(cls, enum.Enum):
        body |= {name: member.value for name, member in cls.__members__.items()}
        members = {name: m for name, m in members.items() if name not in body and not name.startswith("_")}
    made = type(cls), cls.__name__, cls.__bases__, body
    return rebuilding.empty_class, made, members, None, None, rebuilding.fill_class


def _wrapper(value: Any) -> Any:
    """What holds a function or a mapping, and has no pickle of its own."""
    if isinstance(value, (staticmethod, classmethod)):
        return type(value), (value.__func__,)
    if isinstance(value, property):
        return property, (value.fget, value.fset, value.fdel)
    if isinstance(value, cached_property):
        return cached_property, (value.func,)
    if isinstance(value, types.MappingProxyType):
        return rebuilding.read_only, (dict(value),)
    if isinstance(value, _CACHED) and not _is_importable(value):
        return cache, (value.__wrapped__,)
    if type(value).__module__.startswith("paddle.jit.") and hasattr(type(value), "dygraph_function"):
        return rebuilding.same, (value.dygraph_function,)  # Under @to_static. Saving converts it anyway.
    return None


def _reduced(value: Any) -> Any:
    return value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)


def _weight_of(tensor: Any) -> Weight:
    data = tensor.numpy() if tensor._is_initialized() else None
    dtype = str(tensor.dtype).rpartition(".")[2]
    return Weight(data, dtype, hasattr(tensor, "trainable"), _NEVER_SAVED * tensor.name.endswith(_NEVER_SAVED))


def _stays(value: Any) -> bool:
    owner = value.__self__ if isinstance(value, types.MethodType) else value
    home = _home(value) if isinstance(value, types.FunctionType) else type(owner).__module__
    return home.partition(".")[0] in _STAYING_PACKAGES


def _left_behind(value: Any) -> Any:
    is_named = isinstance(value, (types.FunctionType, types.MethodType))
    return rebuilding.LeftBehind, (value.__name__ if is_named else f"a {type(value).__name__}",)


def _home(function: types.FunctionType) -> str:
    """Where its code is from. A decorator's wrapper has the `__module__` of what it wraps."""
    return function.__globals__.get("__name__") or ""


def _is_importable(value: Any) -> bool:
    if not _is_installed(value.__module__):
        return False
    found: Any = sys.modules[value.__module__]
    for name in value.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is value


def _is_installed(module: str | None) -> bool:
    """Whether a worker imports the same module under that name, and at no cost to the user."""
    if module not in sys.modules:
        return False
    if module.partition(".")[0] in ("paddle", "autoscan", *sys.stdlib_module_names):
        return module != "__main__"
    return "-packages/" in (getattr(sys.modules[module], "__file__", None) or "") and module != "__main__"


@cache
def _globals_read(code: types.CodeType) -> list[str]:
    steps = (step for inner in _codes(code) for step in dis.get_instructions(inner))
    return list(dict.fromkeys(step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")))


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)
