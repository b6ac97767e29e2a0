"""What a tester's own code shows about its author's intent."""

from __future__ import annotations

import ast
import dis
import inspect
import sys
import textwrap
from collections.abc import Iterable, Iterator
from functools import cache
from types import CodeType
from typing import Any

#: As a statement, one of these is computed for nothing.
_VALUES = (ast.Tuple, ast.List, ast.Dict, ast.DictComp, ast.ListComp, ast.Compare, ast.Name)
_LIBRARIES = ("autoscan.", "hypothesis.", "_pytest.", "numpy.")


def family_of(cls: type) -> list[type]:
    """The class and all that derive from it."""
    children: list[type] = type.__subclasses__(cls)
    return [cls, *(member for child in children for member in family_of(child))]


def names_read_by(members: Iterable[Any]) -> set[str]:
    """The attributes that these functions read, with the strings of those that call getattr."""
    names: set[Any] = set()
    for code in (code for member in members for code in _codes(member)):
        endings = ("_ATTR", "_METHOD", *["_CONST"] * ("getattr" in code.co_names))
        for step in dis.get_instructions(code):
            if step.opname.endswith(endings) and step.opname.startswith("LOAD"):
                names.update(step.argval if isinstance(step.argval, tuple) else [step.argval])
    return {name for name in names if isinstance(name, str)}


def is_used(name: str, cls: type) -> bool:
    """Whether the class, a relative, or a function of their modules reads such an attribute."""
    owners = [base for base in cls.__mro__ if name in vars(base)] or [cls]
    relatives = {base for owner in owners for member in family_of(owner) for base in member.__mro__}
    relatives = {relative for relative in relatives if not relative.__module__.startswith("autoscan.tester.")}
    modules = [vars(sys.modules[r.__module__]) for r in relatives if r.__module__ in sys.modules]
    functions = [value for module in modules for value in module.values() if inspect.isfunction(value)]
    own = [f for f in functions if not (f.__name__.startswith("test") or str(f.__module__).startswith(_LIBRARIES))]
    if name in names_read_by([*own, *(member for relative in relatives for member in vars(relative).values())]):
        return True
    # A constant may serve only the class's body.
    body = [node for owner in owners for node in _outside_functions(_tree(owner))]
    return any(isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load) for node in body)


@cache
def forgets_to_return(function: Any) -> bool:
    """Whether it has no `return` at all, or drops a value. An early or a last `None` can be meant."""
    tree = _tree(getattr(function, "func", function))
    if not isinstance(tree, ast.FunctionDef):
        return False
    nodes = list(_outside_functions(tree))
    drops = any(isinstance(node, ast.Expr) and isinstance(node.value, _VALUES) for node in nodes)
    return drops or not any(isinstance(node, ast.Return) for node in nodes)


def _codes(member: Any) -> Iterator[CodeType]:
    if isinstance(member, CodeType):
        yield member
        yield from (
            code for constant in member.co_consts if isinstance(constant, CodeType) for code in _codes(constant)
        )
    elif inspect.isfunction(member):
        yield from _codes(member.__code__)
    for wrapped in ("fget", "func", "__wrapped__") if not isinstance(member, type) else ():
        if inspect.getattr_static(member, wrapped, None) is not None:
            yield from _codes(getattr(member, wrapped))


def _tree(defined: Any) -> ast.AST | None:
    try:
        return ast.parse(textwrap.dedent(inspect.getsource(defined))).body[0]
    except (OSError, TypeError, SyntaxError):
        return None


def _outside_functions(tree: ast.AST | None) -> Iterator[ast.AST]:
    for node in ast.iter_child_nodes(tree) if tree else ():
        if isinstance(node, ast.FunctionDef):
            yield from (inner for part in (node.args, *node.decorator_list) for inner in ast.walk(part))
        else:
            yield node
            yield from _outside_functions(node)
