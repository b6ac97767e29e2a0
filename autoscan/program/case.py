"""Case files: a program, and how it was checked, as JSON."""

from __future__ import annotations

import io
import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from autoscan.files import write_whole
from autoscan.program.check import Check
from autoscan.program.config import BlockConfig, OpConfig, ProgramConfig
from autoscan.program.dims import Dim
from autoscan.program.runs import OWN, Arrays
from autoscan.program.saved import SavedProgram
from autoscan.program.tensor import TensorConfig

FORMAT = 1
#: A tensor with more elements goes into a side file.
LARGEST_INLINE = 4096


@dataclass
class Case:
    program: ProgramConfig
    target: str | None = None
    note: str = ""
    #: With no variant in the file, `check.variant` is a placeholder and each FP32 variant is replayed.
    check: Check | None = None
    has_variant: bool = True
    #: The keys that only inform a reader: tester, kind, environment and the like.
    about: dict[str, Any] = field(default_factory=dict)


def save_case(case: Case, path: Path) -> None:
    """Write the case, side files first, so that a case file that exists is whole."""
    for name, content in case_files(case, path.stem).items():
        write_whole(path if name == f"{path.stem}.json" else path.with_name(name), content)


def case_files(case: Case, stem: str = "case") -> dict[str, bytes]:
    """The contents of a case's files by name; the JSON comes last."""
    writer = _Writer(stem)
    text = layout(writer.case(case)) + "\n"
    return {**writer.side_files, f"{stem}.json": text.encode("utf-8", "backslashreplace")}


def case_document(case: Case) -> dict[str, Any]:
    """For a file that holds several cases, and so every tensor itself."""
    return _Writer(None).case(case)


def tensors_document(arrays: Arrays) -> dict[str, Any]:
    return _Writer(None).arrays(arrays)


class _Writer:
    def __init__(self, stem: str | None) -> None:
        self.stem = stem
        self.side_files: dict[str, bytes] = {}

    def case(self, case: Case) -> dict[str, Any]:
        document: dict[str, Any] = {"format": FORMAT, "target": case.target, "note": case.note, **case.about}
        if case.check is not None:
            document |= self.check(case.check, case.has_variant)
        document["program"] = self.program(case.program)
        return {key: value for key, value in document.items() if value is not None}

    def arrays(self, arrays: Arrays) -> dict[str, Any]:
        return self.tensors({name: TensorConfig.of(array) for name, array in arrays.items()})

    def check(self, check: Check, has_variant: bool) -> dict[str, Any]:
        outputs = check.expected_outputs
        return {
            "variant": {k: v for k, v in asdict(check.variant).items() if v not in (None, ())} if has_variant else None,
            "options": check.options.changed() or None,
            "expected_nodes": check.expected_nodes,
            "expected_ops": check.expected_ops,
            "expected_outputs": outputs and self.arrays(outputs),
            "tolerance": check.tolerance
            and {name: part if math.isfinite(part) else str(part) for name, part in check.tolerance._asdict().items()},
            "repeats": check.repeats if check.repeats > 1 else None,
            "ranges": check.ranges and {name: shapes._asdict() for name, shapes in check.ranges.items()},
            "runs": check.runs
            and [
                {"label": run.label} | ({} if run.label == OWN else {"feeds": self.tensors(run.feeds)})
                for run in check.runs
            ],
        }

    def program(self, program: ProgramConfig) -> dict[str, Any]:
        described = {
            "ops": [self.op(op) for op in program.ops],
            "inputs": self.tensors(program.inputs),
            "weights": self.tensors(program.weights),
            "outputs": program.outputs,
        }
        return {"model": self.model(program)} | described if isinstance(program, SavedProgram) else described

    def model(self, program: SavedProgram) -> dict[str, Any]:
        """With nowhere to put side files, only the digest is kept."""
        if self.stem is None or program.files is None:
            return {"sha256": program.digest}
        names = program.files.beside_case(self.stem)
        self.side_files |= {name.name: path.read_bytes() for name, path in zip(names.paths, program.files.paths)}
        entry = {
            "sha256": program.digest,
            "file": names.program.name,
            "params": names.params and names.params.name,
            "weights": {weight: path.name for weight, path in names.apart.items()},
        }
        return {key: value for key, value in entry.items() if value}

    def op(self, op: OpConfig) -> dict[str, Any]:
        attrs = {name: self.attribute(value) for name, value in op.attrs.items()}
        declared = {"outputs_dtype": op.outputs_dtype, "outputs_var_type": op.outputs_var_type, "left_out": op.left_out}
        fields = {"type": op.type, "inputs": op.inputs, "outputs": op.outputs, "attrs": attrs}
        return fields | {key: value for key, value in declared.items() if value}

    def attribute(self, value: Any) -> Any:
        if isinstance(value, BlockConfig):
            return {**vars(value), "ops": [self.op(op) for op in value.ops]}
        if isinstance(value, list):
            return [self.attribute(item) for item in value]
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        return value

    def tensors(self, tensors: Mapping[str, TensorConfig]) -> dict[str, Any]:
        return {name: self.tensor(tensor) for name, tensor in tensors.items()}

    def tensor(self, tensor: TensorConfig) -> dict[str, Any]:
        entry: dict[str, Any] = {"shape": [int(size) for size in tensor.shape], "dtype": tensor.dtype.name}
        if any(isinstance(size, Dim) for size in tensor.shape):
            entry["dims"] = [_dim(size) for size in tensor.shape]
        if tensor.follows is not None:
            entry["follows"] = [_dim(size) for size in tensor.follows]
        if tensor.lod is not None:
            entry["lod"] = tensor.lod
        if self.stem and tensor.size > LARGEST_INLINE:
            name, buffer = f"{self.stem}.{len(self.side_files)}.npy", io.BytesIO()
            np.save(buffer, tensor.data, allow_pickle=False)
            self.side_files[name] = buffer.getvalue()
            return entry | {"file": name}
        if tensor.dtype.kind != "f":
            return entry | {"values": tensor.data.ravel().tolist()}
        # str() gives the shortest digits that read back exactly. JSON has no NaN, so those are strings.
        return entry | {"values": [float(str(v)) if np.isfinite(v) else str(v) for v in tensor.data.ravel()]}


def _dim(size: int) -> Any:
    if not isinstance(size, Dim):
        return None
    return "fixed" if size.name is None else {"name": size.name, "times": size.times, "plus": size.plus}


def layout(value: Any, depth: int = 0) -> str:
    """JSON with one op or tensor a line, which people can read and edit."""
    flat = json.dumps(value, ensure_ascii=False, allow_nan=False)
    is_leaf = isinstance(value, dict) and ("type" in value or "dtype" in value) and depth > 1
    if is_leaf or (len(flat) < 80 and depth) or not isinstance(value, (dict, list)):
        return flat
    if isinstance(value, dict):
        items = [f"{json.dumps(key, ensure_ascii=False)}: {layout(item, depth + 1)}" for key, item in value.items()]
    elif all(isinstance(item, dict) for item in value):
        items = [layout(item, depth + 1) for item in value]
    else:
        return flat
    indent = "\n" + " " * (depth + 1)
    return flat[0] + indent + ("," + indent).join(items) + "\n" + " " * depth + flat[-1]
