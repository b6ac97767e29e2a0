"""The functions and Layers of Paddle's Python API, and calls that suit them. The examples in their docs show how."""

from __future__ import annotations

import ast
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import wraps
from pkgutil import resolve_name
from typing import Any
from unittest import mock

import numpy as np

from autoscan.errors import UsageError, nearest
from autoscan.paddle import wheel
from autoscan.program.tensor import DTYPES, TensorConfig

#: Where a name is looked for that is not where it was said to be.
_USUAL = ("paddle", "paddle.nn", "paddle.nn.functional", "paddle.linalg", "paddle.vision.ops", "paddle.Tensor")
#: What only computes. Anything else may download, write files or wait for other machines, so it is never tried.
_COMPUTING = re.compile(
    r"paddle\.(tensor|nn\.(functional|layer)|fft|signal|geometric|vision\.ops|incubate\.(nn|tensor|operators)"
    r"|_paddle_docs|base\.(dygraph\.\w+_patch\w*|libpaddle))\b"
)
_USES_FILES = ("read_file", "decode_jpeg")
_WITHOUT_EFFECT = ("name", "out")


@dataclass(frozen=True)
class Arguments:
    """By parameter, in order. A value is a literal, a TensorConfig, or a list of those."""

    values: dict[str, Any] = field(default_factory=dict)
    #: How many of them, from the first, can only go by position.
    by_position: int = 0

    def changed(self, change: Callable[[TensorConfig], Any]) -> Arguments:
        return replace(self, values={name: each_tensor(value, change) for name, value in self.values.items()})

    def passed_to(self, function: Callable[..., Any]) -> Any:
        items = list(self.values.items())
        return function(*(value for _, value in items[: self.by_position]), **dict(items[self.by_position :]))


@dataclass(frozen=True)
class Use:
    """One call of a function, or of a Layer that is `made` first."""

    name: str
    given: Arguments
    made: Arguments | None = None

    @property
    def tensors(self) -> list[TensorConfig]:
        found: list[TensorConfig] = []
        self.given.changed(found.append)
        return found


def each_tensor(value: Any, change: Callable[[TensorConfig], Any]) -> Any:
    if isinstance(value, (list, tuple)):
        return type(value)(each_tensor(item, change) for item in value)
    return change(value) if isinstance(value, TensorConfig) else value


def plain_use(name: str) -> tuple[Use, bool] | UsageError:
    """With a tensor for each input that has no default and 4 for each such setting; and whether it is safe to try."""
    if isinstance(api := _found(name), UsageError):
        return api
    is_safe = bool(_COMPUTING.match(getattr(api, "__module__", None) or "paddle.tensor"))
    is_safe &= not name.endswith(_USES_FILES) and not (inspect.isbuiltin(api) and name.count(".") > 1)
    if not isinstance(api, type):
        return Use(name, _required(api, 0, lambda: TensorConfig([4, 4]))), is_safe
    given = _required(getattr(api, "forward"), 1, lambda: TensorConfig([4, 4]))  # noqa: B009
    return Use(name, given, _required(api, 0, lambda: 4)), is_safe


def uses_in_docs(name: str) -> list[Use]:
    """The calls that its examples make. They may change anything in this process."""
    api, uses = resolve_name(name), list[Use]()
    with ExitStack() as stack:
        for owner, attribute, spy in _spies(name, api, uses):
            stack.enter_context(mock.patch.object(owner, attribute, spy))
        scope = {"paddle": wheel.paddle(), "np": np}
        wheel.paddle().seed(0)
        np.random.seed(0)
        for example in _examples(inspect.getdoc(api) or _doc_kept_apart(name.rpartition(".")[2])):
            with suppress(Exception):  # It may need a GPU, and the next one may not.
                exec(example, scope)
    return uses


def why_unusable(use: Use) -> str | None:
    """In dynamic graph mode."""
    paddle, api = wheel.paddle(), resolve_name(use.name)
    try:
        if use.made is not None:
            (api := use.made.passed_to(api)).eval()
        result = use.given.changed(lambda tensor: paddle.to_tensor(tensor.data)).passed_to(api)
        outputs = [output.numpy() for output in paddle.utils.flatten(result) if isinstance(output, paddle.Tensor)]
    except Exception as error:
        return wheel.error_summary(error)
    if not (outputs and outputs[0].size):
        return "it gives no tensor, or an empty one"
    return None if all(np.isfinite(output).all() for output in outputs) else "an output is not finite"


def _found(name: str) -> Any:
    paddle, (first, *parts), path = wheel.paddle(), name.split("."), "paddle"
    api = paddle if first == "paddle" else None
    for part in parts if api else ():
        owner, api = api, getattr(api, part, None)
        if api is None:
            words = nearest(part, [word for word in dir(owner) if not word.startswith("_")])
            near = f" Did you mean {' or '.join(f'{path}.{word}' for word in words)}?" * bool(words)
            advice = near if part.lower() in map(str.lower, words) else _elsewhere(parts[-1]) or near
            return UsageError(f"Paddle {paddle.__version__} has no {path}.{part}.{advice}")
        path += f".{part}"
    if api is None:
        return UsageError(f"{name} is no name of Paddle's API, which start with `paddle.`.{_elsewhere(parts[-1])}")
    if not callable(api) or (isinstance(api, type) and not issubclass(api, paddle.nn.Layer)):
        return UsageError(f"{name} is neither a function nor a Layer. Name one, such as paddle.nn.functional.gelu.")
    return api


def _elsewhere(word: str) -> str:
    names = [f"{home}.{word}" for home in _USUAL if word and hasattr(resolve_name(home), word)]
    return f" Did you mean {names[0]}?" if names else ""


def _signature(function: Any, skipped: int) -> inspect.Signature:
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return inspect.signature(lambda *x, **_: None)
    return signature.replace(parameters=list(signature.parameters.values())[skipped:])


def _required(function: Any, skipped: int, make: Callable[[], Any]) -> Arguments:
    signature = _signature(function, skipped)
    needed = [p for p in signature.parameters.values() if p.default is p.empty and p.kind < p.KEYWORD_ONLY]
    return _bound(signature, [make() for _ in needed], {})


def _bound(signature: inspect.Signature, arguments: Any, keywords: dict[str, Any]) -> Arguments:
    """Raises TypeError where a call cannot be written down."""
    bound, values, by_position = signature.bind_partial(*arguments, **keywords), dict[str, Any](), 0
    for name, parameter in signature.parameters.items():
        value = bound.arguments.get(name, parameter.default)
        if parameter.kind is parameter.VAR_POSITIONAL:
            values |= {f"{name}{place}": _plain(item) for place, item in enumerate(bound.arguments.get(name, ()))}
            by_position = len(values) if name in bound.arguments else by_position
        elif parameter.kind is parameter.VAR_KEYWORD:
            values |= {key: _plain(item) for key, item in bound.arguments.get(name, {}).items()}
        elif value is not parameter.empty and name not in _WITHOUT_EFFECT and not (value is parameter.default is None):
            with suppress(*[TypeError] * (parameter.default is not parameter.empty)):
                values[name] = _plain(value)
            by_position = len(values) if parameter.kind is parameter.POSITIONAL_ONLY else by_position
    return Arguments(values, by_position)


def _plain(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return (tuple if isinstance(value, tuple) else list)(map(_plain, value))
    if isinstance(value, wheel.paddle().Tensor) and value.numpy().dtype.name in DTYPES:
        return TensorConfig.of(value.numpy())
    if type(value).__name__ in ("dtype", "DataType", "VarType"):
        return str(value).rpartition(".")[2]
    if value is None or isinstance(value, (bool, int, float, str, TensorConfig)):
        return value.item() if isinstance(value, np.generic) else value
    raise TypeError(f"a {type(value).__name__} has no literal")


def _spies(name: str, api: Any, uses: list[Use]) -> Iterator[tuple[Any, str, Any]]:
    """What to put where, so that each call is added to `uses`."""
    made: dict[int, Arguments] = {}

    def spy(function: Any, skipped: int, note: Callable[[Any, Arguments], None]) -> Any:
        @wraps(function)
        def noting(*arguments: Any, **keywords: Any) -> Any:
            with suppress(TypeError, KeyError):
                note(arguments[:skipped], _bound(_signature(function, skipped), arguments[skipped:], keywords))
            return function(*arguments, **keywords)

        return noting

    if isinstance(api, type):
        start, forward = getattr(api, "__init__"), getattr(api, "forward")  # noqa: B009
        yield api, "__init__", spy(start, 1, lambda own, given: made.update({id(own[0]): given}))
        yield api, "forward", spy(forward, 1, lambda own, given: uses.append(Use(name, given, made[id(own[0])])))
        return
    noting, word = spy(api, 0, lambda _, given: uses.append(Use(name, given))), name.rpartition(".")[2]
    modules = [module for key, module in sys.modules.items() if key.partition(".")[0] == "paddle"]
    for owner in (*modules, wheel.paddle().Tensor):
        for alias in {word, getattr(api, "__name__", word)}:
            if getattr(owner, "__dict__", {}).get(alias) is api:
                yield owner, alias, noting


def _examples(doc: str) -> list[str]:
    """Each statement. `doctest` refuses many of these docstrings for the layout of what they print."""
    statements = re.findall(r"^ *>>> (.*(?:\n *\.\.\.(?: .*)?$)*)", doc, re.M)
    return [re.sub(r"\n *\.\.\. ?", "\n", statement) for statement in statements]


def _doc_kept_apart(word: str) -> str:
    """Paddle 3 has the docs of its functions in C++ in one module, and does not attach all of them."""
    with suppress(KeyError, OSError):
        for call in ast.walk(ast.parse(inspect.getsource(sys.modules["paddle._paddle_docs"]))):
            texts = [getattr(argument, "value", None) for argument in call.args] if isinstance(call, ast.Call) else []
            if texts[:1] == [word] and len(texts) > 1:
                return str(texts[1])
    return ""
