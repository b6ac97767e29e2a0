"""A drafted tester as Python source."""

from __future__ import annotations

import json
import textwrap
from collections import Counter
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from autoscan.program.dims import Dim
from autoscan.scaffold.draft import LIST_LENGTH, Draft, Input

_WIDTH = 120


def rendered(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("autoscan.scaffold"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"literal": literal, "comment": _comment}
    return environment.get_template(template).render(**values)


def tester_text(draft: Draft) -> str:
    signature, program = draft.signature, draft.program()
    tensors = {slot: _tensor(draft, entry) for slot, entry in draft.inputs.items()}
    converted = 1, len(program.inputs) + len(program.outputs)
    usual = Counter(reversed(draft.nodes.values())).most_common(1)[0][0] if draft.nodes else converted
    exceptions = _exceptions(draft, usual)
    return rendered(
        "tester.py.jinja",
        draft=draft,
        op_type=signature.op_type,
        class_name="Test" + signature.op_type.title().replace("_", ""),
        is_span=bool(draft.ranks) and len(draft.ranks) == draft.ranks[-1] - draft.ranks[0] + 1,
        tensors=tensors,
        has_fixed_dims=any("Dim." in tensor for tensor in tensors.values()),
        optional_inputs=[slot.name for slot in signature.inputs if slot.name not in draft.inputs],
        outputs={draft.output: draft.output_length} if draft.output_length else [draft.output],
        other_outputs=[slot.name for slot in signature.outputs[1:]],
        first_feed=next(iter(program.inputs), ""),
        usual_nodes=usual,
        exceptions=exceptions,
        needs_rank=any("rank" in condition for condition, _ in exceptions),
    )


def _tensor(draft: Draft, entry: Input) -> str:
    def size_text(size: int) -> str:
        return (size.name or f"Dim.fixed({int(size)})") if isinstance(size, Dim) else str(size)

    shape = "shape" if draft.ranks else f"[{', '.join(map(size_text, entry.shape))}]"
    settings = ({} if entry.dtype == "float32" else {"dtype": entry.dtype}) | draft.bounds_of(entry)
    arguments = [shape, *(f"{name}={literal(value)}" for name, value in settings.items())]
    drawn = f"draw(gen.tensors({', '.join(arguments)}))"
    return f"[{drawn} for _ in range({LIST_LENGTH})]" if entry.is_list else drawn


def _exceptions(draft: Draft, usual: tuple[int, int]) -> list[tuple[str, tuple[int, int]]]:
    """A condition for each set of checks whose counts are not the usual ones."""
    ranks: dict[tuple[bool, tuple[int, int]], list[int]] = {}
    for (dynamic, rank), counts in sorted(draft.nodes.items()):
        if counts != usual:
            ranks.setdefault((dynamic, counts), []).append(rank)
    return [
        (
            f"{'' if dynamic else 'not '}variant.dynamic_shape"
            + f" and rank in {some}" * (len(some) < len(draft.ranks)),
            counts,
        )
        for (dynamic, counts), some in ranks.items()
    ]


def literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))}{',' * (len(value) == 1)})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(key)}: {literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, float) and repr(value).lstrip("-").isalpha():
        return f'float("{value}")'
    return json.dumps(value) if type(value) is str else repr(value)


def _comment(text: str, indent: int = 8) -> str:
    return f"\n{' ' * indent}".join(f"# {line}" for line in textwrap.wrap(text, _WIDTH - indent - 2))
