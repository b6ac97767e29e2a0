"""Giving a model's inputs sizes and values."""

from __future__ import annotations

import math
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from autoscan.errors import UsageError, did_you_mean
from autoscan.paddle.models.contents import Declared
from autoscan.program.dims import Dim
from autoscan.program.runs import Feeds, Ranges, ShapeRange
from autoscan.program.tensor import TensorConfig
from autoscan.program.tensor_reader import LARGEST_TENSOR

T = TypeVar("T")
Shape = tuple[int, ...]
#: For an unknown first dimension, and for any other.
DEFAULT_BATCH, DEFAULT_SIZE = 1, 64


@dataclass(frozen=True)
class Wishes:
    """What the user said of the inputs. Each entry has an input's name, or None for the only one."""

    shapes: Sequence[tuple[str | None, Shape]] = ()
    ranges: Sequence[tuple[str | None, tuple[Shape, Shape]]] = ()
    data: Sequence[tuple[str | None, Path]] = ()


@dataclass
class Feeding:
    feeds: Feeds
    #: None leaves it to the reference to find some.
    ranges: Ranges | None
    #: A line for each input, with what was assumed of it.
    lines: list[str]


def feed(inputs: Mapping[str, Declared], wishes: Wishes, seed: int) -> Feeding:
    shapes, ends = _by_name("--shape", wishes.shapes, inputs), _by_name("--range", wishes.ranges, inputs)
    arrays = _by_name("--data", [entry for name, path in wishes.data for entry in _arrays(name, path)], inputs)
    feeding = Feeding({}, {} if ends else None, [])
    for salt, (name, declared) in enumerate(inputs.items()):
        given = arrays[name].shape if name in arrays else shapes.get(name)
        if given != shapes.get(name, given):
            raise UsageError(
                f"--shape gives {name} the shape {list(shapes[name])}, but its data has {list(given or ())}."
            )
        shape = _shape(name, declared, given, ends.get(name))
        feeding.feeds[name] = tensor = _tensor(name, declared, shape, arrays.get(name), seed + salt)
        if feeding.ranges is not None:
            low, high = ends.get(name) or _default_ends(declared, shape)
            feeding.ranges[name] = ShapeRange(low, shape, high)
        values = "your data" if name in arrays else "values from {} to {}".format(*_bounds(declared))
        assumed = (
            f", assumed for {list(declared.shape)} (see --shape)" if given is None and -1 in declared.shape else ""
        )
        feeding.lines.append(f"Input {name}: {tensor!r}{assumed}; {values}.")
    return feeding


def _by_name(flag: str, entries: Sequence[tuple[str | None, T]], inputs: Mapping[str, Declared]) -> dict[str, T]:
    named: dict[str, T] = {}
    listed = f"The model's inputs are {', '.join(f'{name} ({kind})' for name, kind in inputs.items()) or 'none'}."
    for name, value in entries:
        if name is None and len(inputs) != 1:
            raise UsageError(f"{flag} needs NAME= before its value. {listed}")
        name = next(iter(inputs)) if name is None else name
        if name not in inputs:
            raise UsageError(f"{flag} names {name!r}, which is no input.{did_you_mean(name, inputs)} {listed}")
        if name in named:
            raise UsageError(f"{flag} names {name!r} twice. Keep one.")
        named[name] = value
    return named


def _arrays(name: str | None, path: Path) -> list[tuple[str | None, np.ndarray]]:
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return [(name, loaded)]
        with loaded:
            if loaded.files == ["arr_0"]:  # As numpy.savez calls an array that is given no name.
                return [(name, loaded["arr_0"])]
            return [(key, loaded[key]) for key in ([name] if name else loaded.files)]
    except OSError as error:
        raise UsageError(f"{path}: cannot read it: {error.strerror or error}.") from None
    except KeyError:
        raise UsageError(f"{path} holds no array named {name!r}.") from None
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile):
        raise UsageError(f"{path} is not a whole .npy or .npz file of numbers. Write it with numpy.save.") from None


def _shape(name: str, declared: Declared, given: Shape | None, ends: tuple[Shape, Shape] | None) -> Shape:
    for wished in (*([] if given is None else [given]), *(ends or ())):
        if not declared.admits(wished):
            raise UsageError(f"{name} cannot have the shape {list(wished)}: the model declares {list(declared.shape)}.")
    shape = given
    if shape is None:
        defaults = [DEFAULT_SIZE if axis else DEFAULT_BATCH for axis in range(len(declared.shape))]
        defaults = np.clip(defaults, *ends).tolist() if ends else defaults
        shape = tuple(default if size < 0 else size for size, default in zip(declared.shape, defaults))
    if ends and not all(low <= size <= high for low, size, high in zip(ends[0], shape, ends[1])):
        raise UsageError(f"{name} has the shape {list(shape)}, outside its range {list(ends[0])} to {list(ends[1])}.")
    if math.prod(shape) > LARGEST_TENSOR:
        raise UsageError(f"{name} would have more than {LARGEST_TENSOR:,} elements. Give it a smaller --shape.")
    return shape


def _default_ends(declared: Declared, shape: Shape) -> tuple[Shape, Shape]:
    ends = [((size + 1) // 2, size * 2) if own < 0 else (size, size) for own, size in zip(declared.shape, shape)]
    return tuple(low for low, _ in ends), tuple(high for _, high in ends)


def _bounds(declared: Declared) -> tuple[int, int]:
    """0 and 1 are valid as token ids, as indices and as a mask."""
    return (-3, 3) if declared.dtype.startswith("float") else (0, 1)


def _tensor(name: str, declared: Declared, shape: Shape, data: np.ndarray | None, seed: int) -> TensorConfig:
    sizes = [
        Dim(f"axis{axis}_{size}", size) if own < 0 else Dim.fixed(size)
        for axis, (own, size) in enumerate(zip(declared.shape, shape))
    ]
    # A sequence tensor is fed as one sequence.
    lod = [*[[0, 1]] * (declared.lod_level - 1), [0, shape[0]]] if declared.lod_level and shape else None
    if data is None:
        low, high = _bounds(declared)
        return TensorConfig(sizes, dtype=declared.dtype, seed=abs(seed), low=low, high=high, lod=lod)
    with np.errstate(all="ignore"):
        cast = data.astype(declared.dtype) if data.dtype.kind in "biuf" else None
    if cast is None or (cast.dtype.kind != "f" and not np.array_equal(cast, data)):
        raise UsageError(f"the data of {name} is {data.dtype}, with values that {declared.dtype} cannot hold.")
    return TensorConfig(sizes, lambda: cast, lod=lod)
