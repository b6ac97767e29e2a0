"""Lambdas, and defaults that name a variable, as source that Paddle's converter can read.

It leaves a lambda and all that it calls unconverted, so that `if` fails there, and it evaluates defaults anew where
their names are unknown.
"""

from __future__ import annotations

import ast
import copy
import linecache
from functools import cache
from types import CodeType

from autoscan.program.rebuilding import Restated


def default_name(parameter: str) -> str:
    return f"_default_of_{parameter}"


@cache
def restated(code: CodeType, file: str) -> Restated | None:
    """None where the source will do as it is, or cannot be had. `file` is its own: code objects compare without it."""
    node = _node_of(code, file)
    if node is None or "__class__" in code.co_freevars or any(isinstance(n, ast.Nonlocal) for n in ast.walk(node)):
        return None
    node = copy.deepcopy(node)
    fillings = _without_defaults(node.args)
    if isinstance(node, ast.FunctionDef) and not fillings:
        return None
    function = ast.parse(f"def {getattr(node, 'name', 'lambda_')}(): pass").body[0]
    assert isinstance(function, ast.FunctionDef)
    body = [ast.copy_location(ast.Return(node.body), node.body)] if isinstance(node, ast.Lambda) else node.body
    function.args, function.body = node.args, [*fillings, *body]
    for part in (function, *(inner for filling in fillings for inner in ast.walk(filling))):
        ast.copy_location(part, node)
    source = ast.unparse(function) + "\n"
    pairs = zip(ast.walk(ast.parse(source).body[0]), ast.walk(function))
    lines = {getattr(new, "lineno", 0): getattr(old, "lineno", 0) for new, old in reversed(list(pairs))}
    return Restated(source, file, lines)


def _without_defaults(arguments: ast.arguments) -> list[ast.stmt]:
    """Put `...` for each default that is no literal, and give the statements that fill those in."""
    positional, fillings = [*arguments.posonlyargs, *arguments.args], []
    for parameter in filter(None, [*positional, *arguments.kwonlyargs, arguments.vararg, arguments.kwarg]):
        parameter.annotation = None
    with_default = positional[len(positional) - len(arguments.defaults) :]
    for parameters, defaults in ((with_default, arguments.defaults), (arguments.kwonlyargs, arguments.kw_defaults)):
        for place, (parameter, default) in enumerate(zip(parameters, defaults)):
            if default is not None and any(isinstance(part, ast.Name) for part in ast.walk(default)):
                name, defaults[place] = parameter.arg, ast.Constant(...)
                fillings += ast.parse(f"if {name} is ...: {name} = {default_name(name)}").body
    return fillings


def _node_of(code: CodeType, file: str) -> ast.Lambda | ast.FunctionDef | None:
    """Of several lambdas on a line it is the innermost whose body holds all of the code."""
    nodes = [node for node in _functions(file).get(code.co_firstlineno, ()) if _is_alike(node, code)]
    if len(nodes) > 1 and hasattr(code, "co_positions"):
        spans = [((a, c), (b, d)) for a, b, c, d in code.co_positions() if c is not None and (a, c) != (b, d)]
        nodes = [
            node
            for node in nodes
            if isinstance(body := node.body, ast.expr)
            and all(
                (body.lineno, body.col_offset) <= s and e <= (body.end_lineno, body.end_col_offset) for s, e in spans
            )
        ][-1:]
    return nodes[0] if len(nodes) == 1 else None


def _is_alike(node: ast.Lambda | ast.FunctionDef, code: CodeType) -> bool:
    names = tuple(parameter.arg for parameter in (*node.args.posonlyargs, *node.args.args))
    return getattr(node, "name", "<lambda>") == code.co_name and names == code.co_varnames[: code.co_argcount]


@cache
def _functions(file: str) -> dict[int, list[ast.Lambda | ast.FunctionDef]]:
    """By their first line, the outer ones first."""
    found: dict[int, list[ast.Lambda | ast.FunctionDef]] = {}
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except SyntaxError:
        return found
    for node in ast.walk(tree):
        if isinstance(node, (ast.Lambda, ast.FunctionDef)):
            found.setdefault([*getattr(node, "decorator_list", ()), node][0].lineno, []).append(node)
    return found
