"""Reading case files, which people edit by hand and save on any system. Nothing in one is ever run."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from autoscan.errors import UsageError
from autoscan.program.case import FORMAT, Case
from autoscan.program.check import Check, ExpectedNodes, Tolerance
from autoscan.program.config import VAR_TYPES, BlockConfig, OpConfig, ProgramConfig
from autoscan.program.dims import Dim
from autoscan.program.document import Node, Wrong, read_json
from autoscan.program.runs import OWN, Run, ShapeRange
from autoscan.program.tensor import DTYPES, TensorConfig
from autoscan.program.variant import Options, Variant

LARGEST_TENSOR = 1 << 28
MOST_REPEATS = 10_000
_CHECK_KEYS = [
    "variant",
    "options",
    "expected_nodes",
    "expected_ops",
    "expected_outputs",
    "tolerance",
    "repeats",
    "ranges",
    "runs",
]


def load_case(path: Path) -> Case:
    """The case in a file, or a UsageError that names the file, the place and the cause."""
    try:
        return _case(Node(read_json(path), ""), path.parent)
    except Wrong as error:
        raise UsageError(f"{path}: {error}") from None


def _case(root: Node, folder: Path) -> Case:
    if "program" not in root.of(dict) and "scans" in root.value:
        raise Wrong('it is a report, not a case. Replay the files that its "findings" name.')
    if (version := root["format"].of(int)) != FORMAT:
        raise root["format"].wrong(f"this autoscan reads format {FORMAT}, not {version}; upgrade autoscan")
    program = _program(root["program"], folder)
    target = root.optional("target", Node.text)
    has_check = any(root.value.get(key) is not None for key in _CHECK_KEYS)
    known = {"format", "target", "note", "program", *_CHECK_KEYS}
    return Case(
        program,
        target,
        root.optional("note", Node.text, ""),
        _check(root, target or "", program, folder) if has_check else None,
        has_variant=root.value.get("variant") is not None or not has_check,
        about={key: value for key, value in root.value.items() if key not in known},
    )


def _check(root: Node, target: str, program: ProgramConfig, folder: Path) -> Check:
    def run(node: Node) -> Run:
        feeds = node.optional("feeds", lambda n: _tensors(n, folder), {})
        if strangers := sorted(set(feeds) - set(program.inputs)):
            raise node["feeds"].wrong(f"{strangers[0]!r} is not an input of the program")
        label = node["label"].text()
        return Run(label, program.inputs if label == OWN else program.inputs | feeds)

    def shape_range(node: Node) -> ShapeRange:
        return ShapeRange(*(tuple(node[end].integers()) for end in ShapeRange._fields))

    repeats = root.optional("repeats", lambda n: n.of(int), 1)
    if not 1 <= repeats <= MOST_REPEATS:
        raise root["repeats"].wrong(f"expected 1 to {MOST_REPEATS}")
    return Check(
        target,
        root.optional("variant", lambda n: _settings(n, Variant), Variant()),
        root.optional("options", lambda n: _settings(n, Options), Options()),
        expected_nodes=root.optional("expected_nodes", _expected_nodes),
        expected_ops=root.optional("expected_ops", lambda n: tuple(n.names())),
        expected_outputs=root.optional(
            "expected_outputs", lambda n: {name: t.data for name, t in _tensors(n, folder).items()}
        ),
        tolerance=root.optional("tolerance", lambda n: Tolerance(n["atol"].number(), n["rtol"].number())),
        repeats=repeats,
        ranges=root.optional("ranges", lambda n: n.named(shape_range)),
        runs=root.optional("runs", lambda n: tuple(n.each(run))),
    )


def _settings(node: Node, kind: Any) -> Any:
    """A Variant or Options, each key read as the type that its field declares."""
    readers: dict[str, Callable[[Node], Any]] = {
        "bool": lambda n: n.of(bool),
        "int": lambda n: n.of(int),
        "str": Node.text,
        "tuple[str, ...]": Node.names,
    }
    declared = {field.name: str(field.type).removesuffix(" | None") for field in fields(kind)}
    if strangers := sorted(set(node.of(dict)) - set(declared)):
        raise node.wrong(f"unknown key {strangers[0]!r}; the keys are {', '.join(declared)}")
    given = {key: readers[declared[key]](node[key]) for key, value in node.value.items() if value is not None}
    with node.blamed():
        return kind(**given)


def _expected_nodes(node: Node) -> ExpectedNodes:
    if node.value == "any":
        return "any"
    counts = node.integers()
    if len(counts) != 2:
        raise node.wrong("expected two counts, of engine ops and of other ops")
    return counts[0], counts[1]


def _program(node: Node, folder: Path) -> ProgramConfig:
    program = ProgramConfig(
        node["ops"].each(_op),
        node.optional("weights", lambda n: _tensors(n, folder), {}),
        _tensors(node["inputs"], folder),
        node["outputs"].names(),
    )
    defined = set(program.tensors)
    for index, op in enumerate(program.ops):
        if strangers := [name for name in op.input_names if name and name not in defined]:
            raise Wrong(
                f"program.ops[{index}].inputs: {strangers[0]!r} is not an input, a weight or an earlier op's output."
            )
        defined.update(op.output_names)
    if strangers := [name for name in program.outputs if name not in defined]:
        raise node["outputs"].wrong(f"no op makes {strangers[0]!r}")
    if not program.outputs:
        raise node["outputs"].wrong("name at least one tensor to fetch")
    return program


def _op(node: Node) -> OpConfig:
    return OpConfig(
        node["type"].text(),
        node.optional("inputs", lambda n: n.named(Node.names), {}),
        node["outputs"].named(Node.names),
        node.optional("attrs", lambda n: n.named(_attribute), {}),
        node.optional("outputs_dtype", _dtypes, {}),
        node.optional("outputs_var_type", _var_types, {}),
    )


def _dtypes(node: Node) -> dict[str, str]:
    return node.named(lambda n: n.choice(DTYPES))


def _var_types(node: Node) -> dict[str, str]:
    return node.named(lambda n: n.choice(VAR_TYPES))


def _attribute(node: Node) -> Any:
    if isinstance(node.value, list):
        return node.each(_attribute)
    if node.value is None:
        raise node.wrong("an attribute cannot be null; leave it out to get its default")
    if not isinstance(node.value, dict):
        return node.value
    if "float" in node.value:
        with node.blamed():
            return float(node["float"].text())
    return BlockConfig(
        node["ops"].each(_op),
        node.optional("vars", Node.names, []),
        node.optional("vars_dtype", _dtypes, {}),
        node.optional("vars_var_type", _var_types, {}),
        node.optional("vars_lod_level", lambda n: n.named(lambda level: level.of(int)), {}),
    )


def _tensors(node: Node, folder: Path) -> dict[str, TensorConfig]:
    return node.named(lambda entry: _tensor(entry, folder))


def _tensor(node: Node, folder: Path) -> TensorConfig:
    shape, dtype = node["shape"].integers(), np.dtype(node["dtype"].choice(DTYPES))
    if min(shape, default=0) < 0:
        raise node["shape"].wrong("a size is negative; a case holds real sizes")
    if math.prod(size or 1 for size in shape) > LARGEST_TENSOR or len(shape) > 9:
        raise node["shape"].wrong(f"a tensor can have at most 9 dimensions and {LARGEST_TENSOR:,} elements")
    data = _side_file(node["file"], folder, dtype) if "file" in node.value else _values(node["values"], dtype)
    if data.size != math.prod(shape):
        raise node.wrong(f"shape {shape} needs {math.prod(shape)} values, but there are {data.size}")
    lod = node.optional("lod", lambda n: n.each(Node.integers))
    sizes = node.optional("dims", lambda n: _dims(n, shape), shape)
    tensor = TensorConfig(sizes, lambda: data.reshape(shape), lod=lod)
    tensor.follows = node.optional("follows", lambda n: tuple(_dims(n, data.ravel().tolist())))
    return tensor


def _dims(node: Node, sizes: list[int]) -> list[int]:
    if len(node.of(list)) != len(sizes):
        raise node.wrong(f"expected {len(sizes)} entries")

    def dim(entry: Node, size: int) -> int:
        if entry.value in (None, "fixed"):
            return size if entry.value is None else Dim.fixed(size)
        times, plus = entry["times"].of(int), entry["plus"].of(int)
        if times < 1 or (size - plus) % times:
            raise entry.wrong(f"{size} is not a size times {times} plus {plus}")
        return Dim(entry["name"].text(), (size - plus) // times, times, plus)

    return [dim(entry, size) for entry, size in zip(node.each(lambda entry: entry), sizes)]


def _values(node: Node, dtype: np.dtype) -> np.ndarray:
    values = node.value if isinstance(node.value, list) else [node.value]
    for _ in range(9):
        if values and all(isinstance(row, list) for row in values):
            values = [value for row in values for value in row]
    for index, value in enumerate(values):
        if not _fits(value, dtype):
            entry = Node(value, f"{node.place}[{index}]")
            raise entry.wrong(f"{entry.shown()} is not a value of dtype {dtype}")
    with node.blamed(), np.errstate(over="ignore"):
        return np.array([float(value) for value in values] if dtype.kind == "f" else values, dtype)


def _fits(value: Any, dtype: np.dtype) -> bool:
    if dtype.kind == "f":
        if isinstance(value, str):
            return value.lower().lstrip("+-") in ("nan", "inf", "infinity")
        return type(value) in (int, float)
    if dtype.kind == "b":
        return type(value) in (bool, int, float) and value in (0, 1)
    is_whole = type(value) is int or (type(value) is float and value.is_integer())
    return is_whole and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max


def _side_file(node: Node, folder: Path, dtype: np.dtype) -> np.ndarray:
    name = node.text()
    if Path(name).name != name:
        raise node.wrong("a side file must lie beside the case")
    try:
        data = np.lib.format.open_memmap(folder / name, mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise node.wrong(f"cannot read {name} as a .npy file: {error}") from None
    if data.dtype != dtype:
        raise node.wrong(f"{name} holds {data.dtype}, not {dtype}")
    return data
