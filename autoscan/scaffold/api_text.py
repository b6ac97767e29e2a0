"""A drafted tester of a function or a Layer as Python source."""

from __future__ import annotations

from itertools import takewhile

import numpy as np

from autoscan.paddle.api import Arguments, each_tensor
from autoscan.program.dims import Dim
from autoscan.program.tensor import TensorConfig
from autoscan.scaffold.api_draft import SPAN, ApiDraft
from autoscan.scaffold.tester_text import literal, rendered

#: A model stores these, and passes and converters count on it.
_WEIGHTS = ("weight", "bias", "running_mean", "running_var")
#: The names that the tester has for other things.
_TAKEN = ("self", "draw", "gen", "paddle", "shape", "rank", "layer", "options", "settings", "weights", "st")


class _Source(str):
    def __repr__(self) -> str:
        return str(self)


def api_tester_text(draft: ApiDraft) -> str:
    use, word = draft.use, draft.use.name.rpartition(".")[2]
    values = use.given.values
    drawn = [name for name, value in values.items() if each_tensor(value, lambda _: None) != value]
    weights = [name for name in drawn[1:] if name in _WEIGHTS and isinstance(values[name], TensorConfig)]
    weights = [name for name in weights if list(values).index(name) >= use.given.by_position]
    feeds = [name for name in drawn if name not in weights]
    leading = list(values)[: max(use.given.by_position, len(list(takewhile(feeds.__contains__, values))))]
    options = {name: value for name, value in values.items() if name not in (*leading, *drawn, "weights")}
    arguments = [_variable(name) if name in drawn else literal(values[name]) for name in leading]
    arguments += [f"{name}={_variable(name)}" for name in feeds if name not in leading]
    arguments += ["weights=weights"] * bool(weights) + ["**options"] * bool(options)
    tensors = {_variable(name): literal(each_tensor(values[name], lambda t: _tensor(draft, t))) for name in drawn}
    dims = (size for tensor in use.tensors for size in tensor.shape if isinstance(size, Dim) and size.name)
    text = " ".join(tensors.values())
    return rendered(
        "api_tester.py.jinja",
        draft=draft,
        class_name="Test" + "".join(part[:1].upper() + part[1:] for part in word.split("_")),
        imported=", ".join([*["Dim"] * ("Dim." in text), "OpTester", *["TensorConfig"] * ("TensorConfig." in text)]),
        is_span=bool(draft.ranks) and len(draft.ranks) == draft.ranks[-1] - draft.ranks[0] + 1,
        dims={dim.name: f"min_size={int(dim)}, max_size={dim + SPAN}" for dim in dims},
        tensors=tensors,
        settings=use.made and _listed(use.made),
        weights={name: _Source(name) for name in weights},
        options=options,
        arguments=", ".join(["layer" if use.made else use.name, *arguments]),
    )


def _variable(name: str) -> str:
    return f"{name}_" if name in _TAKEN else name


def _listed(arguments: Arguments) -> list[str]:
    items = enumerate(arguments.values.items())
    return [f"{name}=" * (place >= arguments.by_position) + literal(value) for place, (name, value) in items]


def _tensor(draft: ApiDraft, tensor: TensorConfig) -> _Source:
    dtype = [f"dtype={literal(tensor.dtype.name)}"] * (tensor.dtype != "float32")
    if tensor.fill is None:
        values = [float(str(value)) for value in tensor.data.ravel()] if tensor.dtype.kind == "f" else tensor.data
        listed = np.reshape(values, tensor.shape).tolist()
        return _Source(f"TensorConfig.of({', '.join([literal(listed), *dtype])})")
    sizes = [(size.name or f"Dim.fixed({int(size)})") if isinstance(size, Dim) else str(size) for size in tensor.shape]
    bounds = {"low": tensor.fill.low, "high": tensor.fill.high}
    ends = [f"{name}={literal(value)}" for name, value in bounds.items() if value is not None]
    shape = "shape" if draft.ranks else f"[{', '.join(sizes)}]"
    return _Source(f"draw(gen.tensors({', '.join([shape, *dtype, *ends])}))")
