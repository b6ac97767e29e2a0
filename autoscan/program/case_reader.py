"""Reading case files, which people edit by hand and save on any system. Nothing in one is ever run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

from autoscan.errors import UsageError
from autoscan.program.case import FORMAT, Case
from autoscan.program.check import Check, ExpectedNodes, Tolerance
from autoscan.program.config import VAR_TYPES, BlockConfig, OpConfig, ProgramConfig
from autoscan.program.document import Node, Wrong, read_json
from autoscan.program.runs import OWN, Arrays, Run, ShapeRange
from autoscan.program.saved import ModelFiles, SavedProgram
from autoscan.program.tensor import DTYPES
from autoscan.program.tensor_reader import TensorReader
from autoscan.program.variant import Options, Variant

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
        return read_case(Node(read_json(path), ""), TensorReader(path.parent))
    except Wrong as error:
        raise UsageError(f"{path}: {error}") from None


def read_case(root: Node, tensors: TensorReader) -> Case:
    if "program" not in root.of(dict) and "scans" in root.value:
        raise Wrong('it is a report, not a case. Replay the files that its "findings" name.')
    if "base_code" in root.value:
        raise Wrong("it is a saved model, not a case. Check it with `autoscan model`.")
    known = {"format", "target", "note", "program", *_CHECK_KEYS}
    root.require_spelling(known, likeness=0.85)
    if (version := root["format"].of(int)) != FORMAT:
        advice = "; upgrade autoscan" * (version > FORMAT)
        raise root["format"].wrong(f"this autoscan reads format {FORMAT}, not {version}{advice}")
    program = _program(root["program"], tensors)
    target = root.optional("target", Node.text)
    has_check = any(root.value.get(key) is not None for key in _CHECK_KEYS)
    return Case(
        program,
        target,
        root.optional("note", Node.text, ""),
        _check(root, target or "", program, tensors) if has_check else None,
        has_variant=root.value.get("variant") is not None or not has_check,
        about={key: value for key, value in root.value.items() if key not in known},
    )


def _check(root: Node, target: str, program: ProgramConfig, tensors: TensorReader) -> Check:
    def run(node: Node) -> Run:
        feeds = node.optional("feeds", tensors, {})
        if strangers := sorted(set(feeds) - set(program.inputs)):
            raise node["feeds"].wrong(f"{strangers[0]!r} is not an input of the program")
        for name, tensor in feeds.items():
            if tensor.dtype != program.inputs[name].dtype:
                raise node["feeds"][name].wrong(f"it is {tensor.dtype}, but the input is {program.inputs[name].dtype}")
        label = node["label"].text()
        return Run(label, program.inputs if label == OWN else program.inputs | feeds)

    def expected_outputs(node: Node) -> Arrays:
        if strangers := sorted(set(node.of(dict)) - set(program.outputs)):
            raise node.wrong(f"{strangers[0]!r} is not an output of the program")
        return {name: tensor.data for name, tensor in tensors(node).items()}

    repeats = root.optional("repeats", lambda n: n.of(int), 1)
    if not 1 <= repeats <= MOST_REPEATS:
        raise root["repeats"].wrong(f"expected 1 to {MOST_REPEATS}")
    return Check(
        target,
        root.optional("variant", lambda n: _settings(n, Variant), Variant()),
        root.optional("options", lambda n: _settings(n, Options), Options()),
        expected_nodes=root.optional("expected_nodes", _expected_nodes),
        expected_ops=root.optional("expected_ops", lambda n: tuple(n.names())),
        expected_outputs=root.optional("expected_outputs", expected_outputs),
        tolerance=root.optional("tolerance", _tolerance),
        repeats=repeats,
        ranges=root.optional("ranges", lambda n: n.named(_shape_range)),
        runs=root.optional("runs", lambda n: tuple(n.each(run))),
    )


def _tolerance(node: Node) -> Tolerance:
    tolerance = Tolerance(node["atol"].number(), node["rtol"].number())
    if not all(part >= 0 for part in tolerance):
        raise node.wrong("atol and rtol must be numbers from 0")
    return tolerance


def _shape_range(node: Node) -> ShapeRange:
    ends = [tuple(node[end].integers()) for end in ShapeRange._fields]
    if len(set(map(len, ends))) > 1:
        raise node.wrong("min, opt and max must have one rank")
    return ShapeRange(*ends)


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
    if len(counts) != 2 or min(counts) < 0:
        raise node.wrong("expected two counts, of engine ops and of other ops")
    return counts[0], counts[1]


def _program(node: Node, tensors: TensorReader) -> ProgramConfig:
    node.require_spelling(("ops", "inputs", "weights", "outputs", "model"))
    program = ProgramConfig(
        node["ops"].each(_op),
        node.optional("weights", tensors, {}),
        node.optional("inputs", tensors, {}),
        node["outputs"].names(),
    )
    if node.value.get("model") is not None:
        return _saved(node["model"], program, tensors)
    if twice := sorted(program.inputs.keys() & program.weights.keys()):
        raise node.wrong(f"{twice[0]!r} is both an input and a weight; keep one")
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


def _saved(node: Node, described: ProgramConfig, tensors: TensorReader) -> SavedProgram:
    node.require_spelling(("sha256", "file", "params", "weights"))
    if "file" not in node.value:
        return SavedProgram(**vars(described), files=None, digest=node["sha256"].text())
    apart = node.optional("weights", lambda n: n.named(tensors.side_path), {})
    if strangers := [name for name in apart if Path(name).name != name or name in ("", "..") or "__model__" in name]:
        raise node["weights"].wrong(f"{strangers[0]!r} cannot be the name of a weight")
    files = ModelFiles(tensors.side_path(node["file"]), node.optional("params", tensors.side_path), apart)
    try:
        return SavedProgram(**vars(described), files=files, digest=files.digest())
    except OSError as error:
        raise node.wrong(f"cannot read {error.filename}: {error.strerror}") from None


def _op(node: Node) -> OpConfig:
    node.require_spelling(field.name for field in fields(OpConfig))
    return OpConfig(
        node["type"].text(),
        node.optional("inputs", lambda n: n.named(Node.names), {}),
        node["outputs"].named(Node.names),
        node.optional("attrs", lambda n: n.named(_attribute), {}),
        node.optional("outputs_dtype", _dtypes, {}),
        node.optional("outputs_var_type", _var_types, {}),
        node.optional("left_out", Node.names, []),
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
    node.require_spelling(field.name for field in fields(BlockConfig))
    return BlockConfig(
        node["ops"].each(_op),
        node.optional("vars", Node.names, []),
        node.optional("vars_dtype", _dtypes, {}),
        node.optional("vars_var_type", _var_types, {}),
        node.optional("vars_lod_level", lambda n: n.named(lambda level: level.of(int)), {}),
    )
