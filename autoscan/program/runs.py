"""The feeds of each run of a predictor, and the shapes that they may move to."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from autoscan.program.config import ProgramConfig
from autoscan.program.dims import Dim
from autoscan.program.tensor import TensorConfig

Feeds = dict[str, TensorConfig]
Arrays = dict[str, np.ndarray]
#: The label of the run at the program's own shapes and values.
OWN = "opt"
#: The label of the run that brings other values under static shapes.
NEW = "new"
#: No feed is grown past this many elements.
LARGEST_MOVED = 1 << 22
_SALTS = {"min": 1_000_003, "max": 2_000_003}
_NEW_SALT = 3_000_017


@dataclass(frozen=True)
class Run:
    label: str
    feeds: Feeds


class ShapeRange(NamedTuple):
    min: tuple[int, ...]
    opt: tuple[int, ...]
    max: tuple[int, ...]

    @classmethod
    def around(cls, opt: Sequence[int], others: Iterable[Sequence[int]]) -> ShapeRange:
        """The tightest range that holds `opt` and those of the others that have its rank."""
        columns = list(zip(opt, *(shape for shape in others if len(shape) == len(opt))))
        return cls(
            tuple(int(min(column)) for column in columns),
            tuple(map(int, opt)),
            tuple(int(max(column)) for column in columns),
        )


Ranges = dict[str, ShapeRange]


def feed_ranges(program: ProgramConfig, runs: Sequence[Run]) -> Ranges:
    return {
        name: ShapeRange.around(tensor.shape, (run.feeds[name].shape for run in runs))
        for name, tensor in program.inputs.items()
    }


def schedule_of(runs: Sequence[Run], dynamic_shape: bool) -> list[Run]:
    """The order on one predictor: the first run comes again at the end. A lone static one runs once."""
    return [*runs, runs[0]] if dynamic_shape or len(runs) > 1 else list(runs)


def new_feeds(program: ProgramConfig) -> Feeds:
    """Other values at the same shapes, as valid as the program's own."""
    return {name: t.varied(salt=_NEW_SALT) if t.fill else _with_rows_moved(t) for name, t in program.inputs.items()}


def _with_rows_moved(tensor: TensorConfig) -> TensorConfig:
    """Given values only change places. A row, which may be a box, stays whole, and a list of integers as it is."""
    axes = range(len(tensor.shape) - 1) or range(len(tensor.shape) * (tensor.dtype.kind == "f"))
    for axis, size in zip(axes, tensor.shape):
        if size > 1 and not tensor.lod and not (isinstance(size, Dim) and size.name is None):
            return tensor.with_data(np.roll(tensor.data, 1, axis))
    return tensor


def declared_runs(program: ProgramConfig, ranges: Ranges, largest: int = LARGEST_MOVED) -> list[Run]:
    """A run at each end of ranges that a tester declared, except where one is too large to make."""
    runs = []
    for label, salt in _SALTS.items():
        shapes = {name: getattr(ranges[name], label) for name in program.inputs if name in ranges}
        if all(0 < math.prod(shape) <= largest and min(shape, default=1) > 0 for shape in shapes.values()):
            feeds = {
                name: tensor.varied(shapes[name], salt)
                if name in shapes and len(shapes[name]) == len(tensor.shape) and not tensor.lod
                else tensor
                for name, tensor in program.inputs.items()
            }
            runs.append(Run(label, feeds))
    return runs


def widest_run(program: ProgramConfig, label: str, accepts: Callable[[Run], bool]) -> Run | None:
    """The "min" or "max" run that moves as many free dimensions as `accepts` allows.

    Named dimensions move by name. Unnamed ones of equal size may be tied, so they are tried together
    before they are tried alone. With nothing to move, the run still brings other values.
    """
    move = (lambda size: (size + 1) // 2) if label == "min" else (lambda size: size * 2)
    groups = [{key: move(size) for key, size in group.items()} for group in _free_groups(program, move)]

    def attempt(sizes: Mapping[Hashable, int]) -> Run | None:
        run = _moved(program, label, sizes)
        return run if run is not None and accepts(run) else None

    if best := attempt({key: size for group in groups for key, size in group.items()}):
        return best
    kept: dict[Hashable, int] = {}
    for group in groups:
        if len(groups) > 1 and (run := attempt(kept | group)):
            best, kept = run, kept | group
            continue
        for key in group if len(group) > 1 else ():
            if run := attempt(kept | {key: group[key]}):
                best, kept = run, kept | {key: group[key]}
    return best or (attempt({}) if groups else None)


def _free_groups(program: ProgramConfig, move: Callable[[int], int]) -> list[dict[Hashable, int]]:
    """The dimensions that may move, keyed by name or by place, in groups that are tried as one."""
    bound = {
        size.name
        for weight in program.weights.values()
        for size in (*weight.shape, *(weight.follows or ()))
        if isinstance(size, Dim)
    }
    groups: dict[Hashable, dict[Hashable, int]] = {}
    for name, tensor in program.inputs.items():
        # A short list of given integers is an attribute in a tensor's clothes: axes, a shape, a count.
        is_attribute = tensor.fill is None and tensor.dtype.kind == "i" and len(tensor.shape) == 1
        for axis, size in enumerate(() if tensor.lod else tensor.shape):
            if isinstance(size, Dim):
                if size.name is not None and size.name not in bound and move(size.base) != size.base:
                    groups[size.name] = {size.name: size.base}
            elif not is_attribute and move(size) != size:
                groups.setdefault(size, {})[name, axis] = size
    return list(groups.values())


def _moved(program: ProgramConfig, label: str, sizes: Mapping[Hashable, int]) -> Run | None:
    feeds = {}
    for name, tensor in program.inputs.items():
        shape = [
            size.at(sizes) if isinstance(size, Dim) else sizes.get((name, axis), size)
            for axis, size in enumerate(tensor.shape)
        ]
        if tuple(shape) != tensor.shape and not (min(shape) > 0 and math.prod(shape) <= LARGEST_MOVED):
            return None
        if tensor.follows is not None:
            values = [size.at(sizes) if isinstance(size, Dim) else size for size in tensor.follows]
            feeds[name] = TensorConfig.of_dims(values if tensor.shape else values[0], tensor.dtype)
        else:
            feeds[name] = tensor.varied(shape, _SALTS[label])
    return Run(label, feeds)


def through_half(tensors: Mapping[str, TensorConfig], precision: str = "fp16") -> Feeds:
    """The tensors rounded to what FP16 or bfloat16 can hold, so that both sides start from the same numbers."""
    rounded = dict(tensors)
    for name, tensor in tensors.items():
        if tensor.dtype.kind == "f":
            with np.errstate(over="ignore"):
                half = through_bfloat16(tensor.data) if precision == "bf16" else tensor.data.astype(np.float16)
            half = half.astype(tensor.dtype)
            rounded[name] = tensor.with_data(np.where(np.isfinite(half), half, tensor.data))
    return rounded


def through_bfloat16(values: np.ndarray) -> np.ndarray:
    """It has the range of FP32, and eight significant bits."""
    fraction, exponent = np.frexp(values)
    return np.asarray(np.ldexp(np.rint(fraction * 256) / 256, exponent))


def program_through_half(program: ProgramConfig, precision: str) -> ProgramConfig:
    inputs, weights = (through_half(tensors, precision) for tensors in (program.inputs, program.weights))
    return replace(program, inputs=inputs, weights=weights)
