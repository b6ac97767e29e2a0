"""Replacing a script's imports from some packages by copies of the definitions that it uses."""

from __future__ import annotations

import ast
import builtins
import inspect
import re
import symtable
from collections.abc import Collection, Iterator
from functools import cache, lru_cache
from importlib import import_module, util
from typing import NamedTuple

_OWN_PACKAGE = __name__.partition(".")[0]
_SCRIPT = "__main__"
_FUTURE = "from __future__ import annotations\n"
_DIVIDER = "# The rest is support code, by the module that it was copied from."
#: Every finding copies much the same definitions, several times over, and parsing them costs seconds.
_MOST_REMEMBERED = 1024


def excerpt(script: str, packages: Collection[str]) -> str:
    """The script's definitions and all that they use of these packages, as one module.

    The script's functions come first, then those of the modules that it takes functions from, then the rest.
    Imports inside a function stay as they are.
    """
    main, attributes = _Module(_SCRIPT, script), set[str]()
    while (copy := _Copy(main, packages, attributes)).attributes - attributes:
        attributes = attributes | copy.attributes
    return copy.text()


class _Symbol(NamedTuple):
    """A module's top-level name, or with no name the module itself."""

    module: str
    name: str = ""


class _Module:
    def __init__(self, name: str, source: str, package: str = "") -> None:
        self.lines, self.body = source.split("\n"), ast.parse(source).body
        self.definitions: dict[str, list[ast.stmt]] = {}
        self.imports: dict[str, _Symbol] = {}
        #: Each `import a.b`, by the name that it binds.
        self.submodules: dict[str, list[str]] = {}
        for node in self.body:
            if isinstance(node, ast.ImportFrom):
                origin = util.resolve_name("." * node.level + (node.module or ""), package)
                self.imports |= {alias.asname or alias.name: _Symbol(origin, alias.name) for alias in node.names}
            elif isinstance(node, ast.Import):
                for alias in node.names:
                    root = alias.name.partition(".")[0]
                    self.imports[alias.asname or root] = _Symbol(alias.name if alias.asname else root)
                    if not alias.asname and root != alias.name:
                        self.submodules.setdefault(root, []).append(alias.name)
            else:
                for bound in _bound_names(node):
                    self.definitions.setdefault(bound, []).append(node)


@cache
def _installed(name: str) -> _Module:
    module = import_module(name)
    return _Module(name, inspect.getsource(module), module.__package__ or "")


class _Copy:
    """What a script needs, given the attributes that it reads. Our classes leave their other methods behind."""

    def __init__(self, main: _Module, packages: Collection[str], attributes: set[str]) -> None:
        self._main, self._packages, self._known_attributes = main, packages, attributes
        self.attributes: set[str] = set()
        #: Each symbol's name in the script, which is its own unless another has that.
        self._names: dict[_Symbol, str] = {}
        self._sources: dict[ast.stmt, str] = {}
        self._imports: set[str] = set()
        self._waiting: list[_Symbol] = []
        for name in main.definitions:
            self._take(_Symbol(_SCRIPT, name), name)
        self._take(_Symbol("sys"), "sys")
        for symbol in self._waiting:
            for node in self._module(symbol.module).definitions.get(symbol.name, ()):
                if node not in self._sources:
                    self._sources[node] = self._copied(symbol.module, node)

    def text(self) -> str:
        used = dict.fromkeys(symbol.module for symbol in self._waiting)
        functions = (s.module for s in self._main.imports.values() if s.module in used and self._is_function(s))
        leading = [
            node
            for name in dict.fromkeys([_SCRIPT, *functions, *(name for name in used if name.endswith(".repro"))])
            for node in self._module(name).body
            if node in self._sources and _needs_nothing_yet(node)
        ]
        parts = [_FUTURE + "\n" + "\n".join(sorted(self._imports, key=lambda line: (line[0] == "f", line)))]
        parts += [*(self._sources[node] for node in leading), _DIVIDER]
        if modules := [name for symbol, name in self._names.items() if self._is_copied(symbol) and not symbol.name]:
            parts[-1] += f"\n{' = '.join(modules)} = sys.modules[__name__]"
        for name in self._import_order(_SCRIPT, set()):
            sources = [self._sources[n] for n in self._module(name).body if n in self._sources and n not in leading]
            if sources:
                parts += [f"# {name}\n" * (name != _SCRIPT) + sources[0], *sources[1:]]
        return "\n\n\n".join(parts)

    def _module(self, name: str) -> _Module:
        return self._main if name == _SCRIPT else _installed(name)

    def _is_copied(self, symbol: _Symbol) -> bool:
        return symbol.module.partition(".")[0] in (_SCRIPT, *self._packages)

    def _is_function(self, symbol: _Symbol) -> bool:
        return any(isinstance(n, ast.FunctionDef) for n in self._module(symbol.module).definitions.get(symbol.name, ()))

    def _import_order(self, name: str, seen: set[str]) -> Iterator[str]:
        """The order in which Python ran the modules, so that each definition finds what it needs."""
        if name not in seen:
            seen.add(name)
            for symbol in filter(self._is_copied, self._module(name).imports.values()):
                yield from self._import_order((self._resolved(symbol) or symbol).module, seen)
            yield name

    def _resolved(self, symbol: _Symbol) -> _Symbol | None:
        """Where a name was defined. None for a built-in."""
        if not (symbol.name and self._is_copied(symbol)):
            return symbol
        module = self._module(symbol.module)
        if symbol.name in module.definitions:
            return symbol
        if module.imports.get(symbol.name, symbol) != symbol:
            return self._resolved(module.imports[symbol.name])
        value = None if module is self._main else getattr(import_module(symbol.module), symbol.name, None)
        return _Symbol(value.__name__) if inspect.ismodule(value) else None

    def _take(self, symbol: _Symbol, known_as: str) -> str:
        if symbol not in self._names:
            name = symbol.name if symbol.name and self._is_copied(symbol) else known_as
            while name in self._names.values() or hasattr(builtins, name):
                name += "_"
            self._names[symbol] = name
            if self._is_copied(symbol):
                self._waiting.append(symbol)
            else:
                line = f"from {symbol.module} import {symbol.name}" if symbol.name else f"import {symbol.module}"
                self._imports.add(line + f" as {name}" * (name != (symbol.name or symbol.module)))
        return self._names[symbol]

    def _copied(self, module_name: str, node: ast.stmt) -> str:
        module, source = self._module(module_name), self._source(module_name, node)
        uses, symbols, members = _uses(source), {}, {}
        for name in uses.names:
            if symbol := self._resolved(_Symbol(module_name, name)):
                symbols[name] = symbol
                self._take(symbol, name)
                self._imports.update(f"import {dotted}" for dotted in module.submodules.get(name, ()))
        for name, attribute in uses.reads:
            self.attributes.add(attribute)
            owner = symbols.get(name)
            is_module = owner and not owner.name and self._is_copied(owner)
            if owner and is_module and (member := self._resolved(_Symbol(owner.module, attribute))):
                members[name, attribute] = self._take(member, attribute)
        names = tuple((name, self._names[symbol]) for name, symbol in symbols.items() if self._names[symbol] != name)
        return _renamed(source, names, tuple((read, new) for read, new in members.items() if new != read[1]))

    def _source(self, module_name: str, node: ast.stmt) -> str:
        numbers = list(_line_numbers(node))
        is_ours = module_name.partition(".")[0] == _OWN_PACKAGE
        if is_ours and isinstance(node, ast.ClassDef) and {*map(ast.unparse, node.bases)} <= {"NamedTuple"}:
            for before, part in zip(node.body, node.body[1:]):
                name = part.name if isinstance(part, ast.FunctionDef) else "__"
                if not name.startswith("__") and name not in self._known_attributes:
                    unused = range(_line_numbers(before).stop, _line_numbers(part).stop)
                    numbers = [number for number in numbers if number not in unused]
        return "\n".join(self._module(module_name).lines[number] for number in numbers)


def _line_numbers(node: ast.stmt) -> range:
    first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
    return range(first - 1, node.end_lineno or first)


def _bound_names(node: ast.stmt) -> list[str]:
    if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
        return [node.name]
    if isinstance(node, ast.If) and ast.unparse(node.test).endswith(("TYPE_CHECKING", f"'{_SCRIPT}'")):
        return []
    scope = symtable.symtable(ast.unparse(node), "<definition>", "exec")
    return [symbol.get_name() for symbol in scope.get_symbols() if symbol.is_assigned() or symbol.is_imported()]


class _Uses(NamedTuple):
    names: list[str]
    #: Each attribute that is read, after the name that it is read from, if that is a bare one.
    reads: list[tuple[str, str]]


@lru_cache(_MOST_REMEMBERED)
def _uses(source: str) -> _Uses:
    reads = (part for part in ast.walk(ast.parse(source)) if isinstance(part, ast.Attribute))
    return _Uses(_global_names(source), [(getattr(read.value, "id", ""), read.attr) for read in reads])


@lru_cache(_MOST_REMEMBERED)
def _renamed(source: str, names: tuple[tuple[str, str], ...], members: tuple[tuple[tuple[str, str], str], ...]) -> str:
    if not (names or members):
        return source
    tree, new_names, new_members = ast.parse(source), dict(names), dict(members)
    before, parts = ast.dump(tree), list(ast.walk(tree))
    for read in (part for part in parts if isinstance(part, ast.Attribute)):
        read.attr = new_members.get((getattr(read.value, "id", ""), read.attr), read.attr)
    for part in parts:
        field = "name" if part is tree.body[0] else "arg" if isinstance(part, ast.arg) else "id"
        if getattr(part, field, None) in new_names:
            setattr(part, field, new_names[getattr(part, field)])
    return source if ast.dump(tree) == before else ast.unparse(tree)


def _global_names(source: str) -> list[str]:
    """Annotations are never evaluated, so they use nothing but the markers that dataclasses look for."""
    top = symtable.symtable(_FUTURE + source, "<definition>", "exec")
    names, scopes = [name for name in top.get_identifiers() if name != "annotations"], top.get_children()
    for scope in scopes:
        names += [symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global()]
        scopes += scope.get_children()
    return names + re.findall(r"\b(?:ClassVar|InitVar|KW_ONLY)\b", source)


def _needs_nothing_yet(node: ast.stmt) -> bool:
    """Whether it can be defined before all that it uses."""
    if not isinstance(node, ast.FunctionDef) or node.decorator_list:
        return False
    defaults = filter(None, [*node.args.defaults, *node.args.kw_defaults])
    return all(isinstance(default, ast.Constant) for default in defaults)
