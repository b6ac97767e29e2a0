"""Programs that are a step simpler than a given one. They are guesses: many are not valid."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import Any

import numpy as np

from autoscan.program.config import OpConfig, ProgramConfig
from autoscan.program.cutting import fetching, intermediates, without_unread
from autoscan.program.tensor import TensorConfig

#: A tensor's name and one of its axes.
Axis = tuple[str, int]
#: With more axes of one size than this, their pairs are too many to try.
_MOST_PAIRED = 5
_BLOCK_EDGES = (8, 9, 16, 17, 32, 33, 64, 65)


def with_attribute(program: ProgramConfig, place: int, name: str, value: Any) -> ProgramConfig:
    op = program.ops[place]
    return _with_op(program, place, replace(op, attrs={**op.attrs, name: value}))


def without_input(program: ProgramConfig, place: int, slot: str) -> ProgramConfig:
    op = program.ops[place]
    inputs = {other: names for other, names in op.inputs.items() if other != slot}
    return without_unread(_with_op(program, place, replace(op, inputs=inputs)))


def with_restored(program: ProgramConfig, place: int, name: str) -> ProgramConfig:
    op = program.ops[place]
    return _with_op(program, place, replace(op, left_out=[other for other in op.left_out if other != name]))


def with_op_bypassed(program: ProgramConfig) -> Iterator[ProgramConfig]:
    """The program with an op's neighbours joined to each other, where cutting it out would part them."""
    inner = set(intermediates(program))
    for place, op in enumerate(program.ops):
        for source, made in product(*([n for n in names if n in inner] for names in (op.input_names, op.output_names))):
            later = [reading(other, made, source) for other in program.ops[place + 1 :]]
            joined = replace(program, ops=[*program.ops[:place], *later])
            yield fetching(joined, [name for name in program.outputs if name not in op.output_names])


def in_float32(program: ProgramConfig) -> ProgramConfig:
    return _with_data(program, {name: tensor.data.astype(np.float32) for name, tensor in program.tensors.items()})


def axis_groups(program: ProgramConfig) -> Iterator[tuple[Axis, ...]]:
    """Axes to shorten as one, the longest first. Those of one size may be tied, so they come together before alone."""
    by_size: dict[int, list[Axis]] = {}
    for name, tensor in program.tensors.items():
        for axis, size in enumerate(() if tensor.lod else tensor.shape):
            by_size.setdefault(int(size), []).append((name, axis))
    for size in sorted((size for size in by_size if size > 1), reverse=True):
        axes = by_size[size]
        groups = [tuple(axes), *((axis,) for axis in axes)]
        if len(axes) <= _MOST_PAIRED:
            groups += [pair for pair in combinations(axes, 2) if pair[0][0] != pair[1][0]]
        groups += [tuple(other for other in axes if other != axis) for axis in axes[:_MOST_PAIRED]]
        yield from filter(None, dict.fromkeys(groups))


def shortened(program: ProgramConfig, axes: Sequence[Axis]) -> Iterator[ProgramConfig]:
    """The program with a part of those axes, the smallest part first."""
    tensors = program.tensors
    sizes = {int(tensors[name].shape[axis]) for name, axis in axes}
    if len(sizes) > 1:
        return
    size = sizes.pop()
    half = (size + 1) // 2
    # A fault of a blocked kernel starts at or just past a block. From elsewhere, ever smaller steps close in on it.
    stops = [1, 2, 4, *(stop for stop in _BLOCK_EDGES if stop < half), half]
    closer = [size - (size >> shift) for shift in range(2, size.bit_length() - 1)]
    parts = [*((0, stop) for stop in stops), (size - half, size), *((0, stop) for stop in closer)]
    parts += [(0, size - 1), (1, size)]
    for start, stop in dict.fromkeys(parts):
        if stop <= size and 0 < stop - start < size:
            arrays = {name: tensors[name].data for name, _ in axes}
            for name, axis in axes:
                arrays[name] = arrays[name].take(range(start, stop), axis)
            shorter = _with_indices_inside(_with_data(program, arrays), size, stop - start)
            yield shorter
            if (following := _with_attributes_following(shorter, size, stop - start)).ops != shorter.ops:
                yield following


def with_lower_rank(program: ProgramConfig) -> Iterator[ProgramConfig]:
    """The tensors of the highest rank without an axis of size 1. None becomes 0-D, which has faults of its own."""
    tensors = {name: tensor for name, tensor in program.tensors.items() if not tensor.lod}
    rank = max((len(tensor.shape) for tensor in tensors.values()), default=0)
    highest = {name: tensor.data for name, tensor in tensors.items() if len(tensor.shape) == rank}
    for axis in range(rank if rank > 1 else 0):
        if all(array.shape[axis] == 1 for array in highest.values()):
            yield _with_data(program, {name: array.squeeze(axis) for name, array in highest.items()})


def with_plainer_values(program: ProgramConfig, name: str) -> Iterator[ProgramConfig]:
    """The program with a float tensor counting up from 1, or else rounded."""
    data = program.tensors[name].data
    if data.dtype.kind != "f":
        return
    counting = np.arange(data.size).reshape(data.shape) % 100 + 1
    with np.errstate(all="ignore"):
        rounded = [data.round(decimals) + 0 for decimals in range(3)]  # Adding 0 makes -0 plain.
    for plain in (counting, *rounded):
        if np.array_equal(plain, data, equal_nan=True):
            return
        yield _with_data(program, {name: np.asarray(plain, data.dtype)})


def _with_op(program: ProgramConfig, place: int, op: OpConfig) -> ProgramConfig:
    return replace(program, ops=[*program.ops[:place], op, *program.ops[place + 1 :]])


def reading(op: OpConfig, old: str, new: str) -> OpConfig:
    return replace(op, inputs={slot: [new if n == old else n for n in names] for slot, names in op.inputs.items()})


def _with_data(program: ProgramConfig, arrays: Mapping[str, np.ndarray]) -> ProgramConfig:
    def changed(tensors: Mapping[str, TensorConfig]) -> dict[str, TensorConfig]:
        return {n: TensorConfig.of(arrays[n], lod=t.lod) if n in arrays else t for n, t in tensors.items()}

    return replace(program, inputs=changed(program.inputs), weights=changed(program.weights))


def _with_indices_inside(program: ProgramConfig, old: int, new: int) -> ProgramConfig:
    """Integers beside floats are indices or sizes, and a kernel may read past a shorter axis without complaint."""
    arrays = {name: tensor.data for name, tensor in program.tensors.items()}
    if not any(array.dtype.kind == "f" for array in arrays.values()):
        return program
    moved = {}
    for name, array in arrays.items():
        if array.dtype in (np.int32, np.int64):
            is_outside = ((new <= array) & (array < old)) | ((-old <= array) & (array < -new))
            moved[name] = np.where(array == old, new, np.where(is_outside, array % new, array)).astype(array.dtype)
    return _with_data(program, {name: array for name, array in moved.items() if (array != arrays[name]).any()})


def _with_attributes_following(program: ProgramConfig, old: int, new: int) -> ProgramConfig:
    """An attribute that repeats the size, such as `groups` or a part of `shape`."""

    def follow(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(follow, value))
        return new if type(value) is int and value == old else value

    ops = [replace(op, attrs={name: follow(value) for name, value in op.attrs.items()}) for op in program.ops]
    return replace(program, ops=ops)
