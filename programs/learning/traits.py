"""What sets one drawn program apart from another: the things that a kernel or a pass is likely to branch on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from autoscan.program.config import OpConfig, ProgramConfig
from autoscan.program.tensor import TensorConfig

#: Each op's type, with the traits of its attributes, its inputs and the uses of its result.
Traits = list[tuple[str, list[Hashable]]]
_LARGEST_TOLD_APART, _SMALLEST_REAL_SIZE = 3, 15


@dataclass(frozen=True, eq=False)
class Draft:
    """A program as its sketch knows it."""

    program: ProgramConfig
    #: The shape and dtype of each tensor that an op gives.
    layouts: Mapping[str, Any]
    #: It competes with the drafts of its own kind.
    kind: Hashable = None
    #: A regular expression for the names of the passes, or of the targets, that it is drawn for.
    aim: str | None = None

    @property
    def is_graph(self) -> bool:
        return self.kind is not None

    @cached_property
    def by_op(self) -> Traits:
        return _traits_of(self.program)

    @cached_property
    def traits(self) -> set[Hashable]:
        return {trait for _, own in self.by_op for trait in own}


def _traits_of(program: ProgramConfig) -> Traits:
    tensors, readers = program.tensors, Counter(name for op in program.ops for name in op.input_names)
    makers = {name: op.type for op in program.ops for name in op.output_names}
    depths = dict.fromkeys(tensors, 0)
    for op in program.ops:
        depths |= dict.fromkeys(op.output_names, 1 + max((depths.get(name, 0) for name in op.input_names), default=0))
    deepest = max(depths.values(), default=0)

    def of_op(op: OpConfig) -> Iterator[Hashable]:
        for name, value in op.attrs.items():
            yield from ((name, trait) for trait in _of_attribute(value))
        for slot, names in op.inputs.items():
            yield slot, min(len(names), _LARGEST_TOLD_APART)
            for name in names[:1]:
                source = "weight" if name in program.weights else makers.get(name, "feed")
                own = _of_tensor(tensors[name]) if name in tensors else ()
                yield from ((slot, trait) for trait in (source, ("shared", readers[name] > 1), *own))
        result = next(iter(op.main_outputs), "")
        yield "uses", min(readers[result], 2), result in program.outputs
        yield "ops after it", min(deepest - depths.get(result, 0), _LARGEST_TOLD_APART)
        yield "an input is fetched", not tensors.keys().isdisjoint(program.outputs)
        yield from (("lacks", name) for name in op.left_out)

    return [(op.type, [(op.type, trait) for trait in of_op(op)]) for op in program.ops]


def _of_attribute(value: Any) -> list[Hashable]:
    if not isinstance(value, list):
        return [_roughly(value)]
    items = [_roughly(item) for item in value]
    return [("length", len(items)), ("even", len(set(value)) < 2), ("first", *items[:1]), ("last", *items[-1:])]


def _roughly(value: Any) -> Hashable:
    if type(value) is int:
        return max(-_LARGEST_TOLD_APART, min(value, _LARGEST_TOLD_APART))
    return value if isinstance(value, (bool, float, str)) else None


def _of_tensor(tensor: TensorConfig) -> list[Hashable]:
    shape, fill = tensor.shape, tensor.fill
    ones = [(axis, -len(shape) <= axis < len(shape) and shape[axis] == 1) for axis in (0, 1, -2, -1)]
    size = "one" if tensor.size == 1 else "real" if max(shape) >= _SMALLEST_REAL_SIZE else "small"
    values = fill and (fill.kind, max(map(abs, fill.points), default=0) > 100)
    return [("rank", len(shape)), tensor.dtype.name, size, ("values", values), *ones]
