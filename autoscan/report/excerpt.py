"""Copying functions of this package, with all that they use, into a script that has to run without it."""

from __future__ import annotations

import ast
import inspect
import textwrap
from collections.abc import Iterator
from importlib import import_module
from typing import Any

_PACKAGE = __name__.partition(".")[0]


def excerpt(*wanted: Any) -> str:
    """Source that defines the wanted functions and classes. Each module becomes a function, to keep its names apart."""
    modules: dict[str, _Module] = {}
    for item in wanted:
        _need(modules, item.__module__, item.__name__)
    ordered: dict[str, None] = {}

    def place(name: str) -> None:
        for other in modules[name].uses:
            place(other)
        ordered[name] = None

    for name in modules:
        place(name)
    names = "\n".join(f"{item.__name__} = {_namespace(item.__module__)}.{item.__name__}" for item in wanted)
    return "\n\n\n".join([*(modules[name].text() for name in ordered), names])


class _Module:
    def __init__(self, name: str) -> None:
        self.name, source = name, inspect.getsource(import_module(name))
        self._lines = source.splitlines()
        self.statements = {bound: node for node in ast.parse(source).body for bound in _bound_names(node)}
        self.needed: set[str] = set()
        self.imports: dict[str, None] = {}
        self.uses: dict[str, None] = {}

    def text(self) -> str:
        nodes = dict.fromkeys(node for name, node in self.statements.items() if name in self.needed)
        parts = ["\n".join(self.imports)]
        for node in (node for node in nodes if not isinstance(node, (ast.Import, ast.ImportFrom))):
            first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
            parts.append("\n".join(self._lines[first - 1 : node.end_lineno]))
        body = textwrap.indent("\n\n".join([*filter(None, parts), "return SimpleNamespace(**locals())"]), "    ")
        return f"@lambda define: define()\ndef {_namespace(self.name)}():\n{body}"


def _need(modules: dict[str, _Module], module_name: str, name: str, attribute: str | None = None) -> None:
    """Take a module's top-level `name`. Where that is another module of the package, take its `attribute`."""
    module = modules.get(module_name) or modules.setdefault(module_name, _Module(module_name))
    node = module.statements.get(name)
    if isinstance(node, (ast.Import, ast.ImportFrom)):
        alias = next(alias for alias in node.names if name == (alias.asname or alias.name.partition(".")[0]))
        origin = getattr(node, "module", None) or ""
        if origin.partition(".")[0] != _PACKAGE:
            module.imports[f"{origin and f'from {origin} '}import {ast.unparse(alias)}"] = None
        elif not inspect.ismodule(getattr(import_module(origin), alias.name)):
            module.imports[f"{name} = {_namespace(origin)}.{alias.name}"] = module.uses[origin] = None
            _need(modules, origin, alias.name)
        elif attribute is not None:
            origin = f"{origin}.{alias.name}"
            module.imports[f"{name} = {_namespace(origin)}"] = module.uses[origin] = None
            _need(modules, origin, attribute)
    elif node is not None and name not in module.needed:
        module.needed.add(name)
        for used, its_attribute in _used_names(node):
            _need(modules, module_name, used, its_attribute)


def _bound_names(node: ast.stmt) -> list[str]:
    match node:
        case ast.FunctionDef() | ast.ClassDef():
            return [node.name]
        case ast.Import() | ast.ImportFrom():
            return [alias.asname or alias.name.partition(".")[0] for alias in node.names]
    return [part.id for part in ast.walk(node) if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)]


def _used_names(node: ast.AST) -> Iterator[tuple[str, str | None]]:
    """Each name with the attribute that is read of it. Annotations are never evaluated, so they use nothing."""
    match node:
        case ast.Attribute(value=ast.Name(id=name), attr=attribute):
            yield name, attribute
        case ast.Name(id=name):
            yield name, None
        case _:
            annotation = getattr(node, "annotation", None) or getattr(node, "returns", None)
            for child in ast.iter_child_nodes(node):
                yield from () if child is annotation else _used_names(child)


def _namespace(module_name: str) -> str:
    return "_" + module_name.partition(".")[2].replace(".", "_")
