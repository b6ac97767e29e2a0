"""Reading a model's weights. Paddle's own loader names neither the weight nor the place of a damaged one."""

from __future__ import annotations

import math
import mmap
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from autoscan.errors import UsageError
from autoscan.paddle import wheel
from autoscan.paddle.models.contents import Declared
from autoscan.program.saved import ModelFiles
from autoscan.program.tensor import DTYPE_CODES, DTYPE_NAMES, TensorConfig


def read_weights(files: ModelFiles, declared: Mapping[str, Declared]) -> dict[str, TensorConfig]:
    """The tensors are views of the files, so only what is used of them takes memory."""
    if files.params is not None:
        return _read(files.params, declared) if declared else {}
    weights: dict[str, TensorConfig] = {}
    for name in declared:
        path = files.apart.get(name, files.program.parent / name)
        if Path(name).name != name or not path.is_file():
            raise UsageError(
                f"{files.program}: its weights are missing. "
                f"Put {files.program.with_suffix('.pdiparams').name}, which was saved with it, beside it."
            )
        weights |= _read(path, {name: declared[name]})
    return weights


def tensors_in(path: Path) -> Iterator[tuple[memoryview, np.ndarray]]:
    """Each tensor of a parameter file, after the bytes that describe it."""
    file = _Cursor(path)
    while (start := file.place) < len(file.content):
        data = _tensor(file, "", None).data
        yield file.content[start : file.place - data.nbytes], data


def _read(path: Path, declared: Mapping[str, Declared]) -> dict[str, TensorConfig]:
    """The file holds no names: its tensors follow one another in the order of theirs."""
    file = _Cursor(path)
    weights = {name: _tensor(file, name, declared[name]) for name in sorted(declared)}
    if file.place < len(file.content):
        raise file.wrong("it holds more weights than the model has. Were the two saved together?")
    return weights


class _Cursor:
    def __init__(self, path: Path) -> None:
        try:
            with path.open("rb") as file:
                content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if path.stat().st_size else b""
        except OSError as error:
            raise UsageError(f"{path}: cannot read it: {error.strerror}.") from None
        self.path, self.content, self.place = path, memoryview(content), 0

    def wrong(self, cause: str) -> UsageError:
        return UsageError(f"{self.path}: byte {self.place:,}: {cause}")

    def take(self, size: int, name: str) -> memoryview:
        if self.place + size > len(self.content):
            raise self.wrong(f"the file ends inside the weight {name!r}. It looks cut short: copy or save it again.")
        self.place += size
        return self.content[self.place - size : self.place]

    def numbers(self, layout: str, name: str) -> tuple[int, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout), name))


def _tensor(file: _Cursor, name: str, declared: Declared | None) -> TensorConfig:
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

    not_a_tensor = file.wrong(f"expected the weight {name!r}, but this is no Paddle tensor. Is it a parameter file?")
    version, levels = file.numbers("<IQ", name)
    if version:
        raise not_a_tensor
    lod = [np.frombuffer(file.take(file.numbers("<Q", name)[0] & ~7, name), "<u8").tolist() for _ in range(levels)]
    _, length = file.numbers("<II", name)
    try:
        header = wheel.paddle().base.proto.framework_pb2.VarType.TensorDesc.FromString(bytes(file.take(length, name)))
    except DecodeError:
        raise not_a_tensor from None
    found = Declared(tuple(header.dims), DTYPE_NAMES.get(header.data_type, "unknown"))
    declared = declared or found
    # Old models store a scalar as [1].
    fits = declared.admits(found.shape) or math.prod(found.shape) == math.prod(declared.shape) == 1
    if not fits or found.dtype not in DTYPE_CODES or min(found.shape, default=0) < 0:
        raise file.wrong(f"the weight {name!r} is {found}, but the model needs {declared}. Were they saved together?")
    content = file.take(math.prod(found.shape) * np.dtype(found.dtype).itemsize, name)
    return TensorConfig.view(np.frombuffer(content, found.dtype).reshape(found.shape), lod=lod or None)
