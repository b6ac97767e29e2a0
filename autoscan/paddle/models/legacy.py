"""Reading a model in Paddle's legacy format, a ProgramDesc protobuf."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any

from autoscan.paddle import wheel
from autoscan.paddle.models.contents import Contents, Declared, names_read, shortest_float32
from autoscan.paddle.models.params import read_weights
from autoscan.program.config import BlockConfig, OpConfig
from autoscan.program.document import DEEPEST_NESTING, Wrong
from autoscan.program.saved import ModelFiles
from autoscan.program.tensor import DTYPE_NAMES

#: The field that holds an attribute's value, by the name of its type.
_FIELDS = {
    "INT": "i", "FLOAT": "f", "STRING": "s", "BOOLEAN": "b", "LONG": "l", "FLOAT64": "float64",
    "INTS": "ints", "FLOATS": "floats", "STRINGS": "strings", "BOOLEANS": "bools", "LONGS": "longs",
    "FLOAT64S": "float64s", "SCALAR": "scalar", "SCALARS": "scalars", "BLOCK": "block_idx",
}  # fmt: skip
#: Where an op was made and how it was trained, which no back end reads.
BOOKKEEPING = {"op_callstack", "op_device", "op_namescope", "op_role", "op_role_var", "with_quant_attr"}


def read_legacy(files: ModelFiles) -> Contents:
    desc = _parse(files)
    ends = {kind: [op for op in desc.blocks[0].ops if op.type == kind] for kind in ("feed", "fetch")}
    if not ends["fetch"]:
        raise Wrong("it has no fetch op, so it is no inference model. Save it with paddle.jit.save.")
    variables = {var.name: var for block in reversed(desc.blocks) for var in block.vars}

    def declared(names: list[str]) -> dict[str, Declared]:
        if strangers := [name for name in names if name not in variables]:
            raise Wrong(f"it uses the variable {strangers[0]!r} and never declares it.")
        return {name: _declared(variables[name]) for name in names}

    inputs = declared([name for op in sorted(ends["feed"], key=_column) for name in op.outputs[0].arguments])
    outputs = declared([name for op in sorted(ends["fetch"], key=_column) for name in op.inputs[0].arguments])
    ops = _ops(desc, 0, variables)
    obstacle = next(_obstacles(desc), None)
    stored = [name for name, var in variables.items() if var.persistable and _kind(var) == "tensor"]
    weights, used = read_weights(files, declared(stored)), names_read(ops) | set(outputs)
    return Contents(ops, {name: weights[name] for name in weights if name in used}, inputs, outputs, obstacle, stored)


def attr_type_name(number: int) -> str:
    """INT, FLOATS and so on: the name of a list's type ends in S."""
    return _schema().AttrType.Name(number)


def _parse(files: ModelFiles) -> Any:
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

    try:
        content = files.program.read_bytes()
        desc = _schema().ProgramDesc.FromString(content)
    except OSError as error:
        raise Wrong(f"cannot read it: {error.strerror}.") from None
    except (DecodeError, UnicodeDecodeError):
        desc = None
    if desc is None or not desc.blocks or not desc.IsInitialized():
        raise Wrong(
            f"its {len(content):,} bytes are not a whole Paddle program: it is cut short, or another kind of file. "
            "Save the model with paddle.jit.save."
        )
    try:
        # Paddle brings the ops of older releases up to date as it loads them.
        return _schema().ProgramDesc.FromString(wheel.core().ProgramDesc(content).serialize_to_string())
    except (ValueError, RuntimeError, IndexError) as error:
        raise Wrong(f"Paddle cannot load it: {wheel.error_summary(error)}") from None


def _schema() -> Any:
    return wheel.paddle().base.proto.framework_pb2


def _column(op: Any) -> int:
    return next((attr.i for attr in op.attrs if attr.name == "col"), 0)


def _kind(var: Any) -> str | None:
    kinds = ("tensor", "tensor_array", "step_scopes")
    return next((kind for kind in kinds if int(wheel.var_type(kind)) == var.type.type), None)


def _layout(var: Any) -> Any:
    """The field that describes a tensor or an array's tensors. The wheels name it differently."""
    return next((value for field, value in var.type.ListFields() if hasattr(value, "tensor")), None)


def _dtype(var: Any) -> str:
    layout = _layout(var)
    return "float32" if layout is None else DTYPE_NAMES.get(layout.tensor.data_type, "float32")


def _declared(var: Any) -> Declared:
    layout = _layout(var)
    if _kind(var) != "tensor" or layout is None or layout.tensor.data_type not in DTYPE_NAMES:
        raise Wrong(
            f"{var.name!r} is not a dense tensor of real numbers, which is all that autoscan can feed or fetch."
        )
    lod_level = next((value for field, value in layout.ListFields() if field.name.endswith("lod_level")), 0)
    return Declared(tuple(max(size, -1) for size in layout.tensor.dims), _dtype(var), lod_level)


def _ops(desc: Any, block: int, variables: dict[str, Any], depth: int = 0) -> list[OpConfig]:
    if not 0 <= block < len(desc.blocks) or depth > DEEPEST_NESTING:
        raise Wrong(f"block {block} is missing, or holds itself.")
    ops = []
    for index, op in enumerate(desc.blocks[block].ops):
        if op.type in ("feed", "fetch"):
            continue
        place = f"op {index} of block {block}, {op.type!r},"
        if op.type not in wheel.op_protos():
            raise Wrong(
                f"{place} is not an op of Paddle {wheel.paddle().__version__}: a custom op, or one of another release. "
                "Name the library of a custom op with --load-ops."
            )
        attrs = {}
        for attr in (attr for attr in op.attrs if attr_type_name(attr.type) in _FIELDS):
            value = _attribute(attr)
            if attr.type == _schema().BLOCK:
                attrs[attr.name] = _block(desc, value, variables, depth + 1)
            elif attr.type == _schema().SCALARS and not value:
                continue  # The default, which Paddle cannot be told.
            elif value is False and attr.name not in _declared_attrs(op.type):
                continue  # A switch of an older release. It would be rebuilt as an integer.
            elif attr.name not in BOOKKEEPING and _extra_defaults(op.type).get(attr.name) != value:
                attrs[attr.name] = value
        made = [variables[name] for slot in op.outputs for name in slot.arguments if name in variables]
        ops.append(OpConfig(op.type, _slots(op.inputs), _slots(op.outputs), attrs, *_unusual(made)))
    return ops


def _block(desc: Any, index: int, variables: dict[str, Any], depth: int) -> BlockConfig:
    ops = _ops(desc, index, variables, depth)
    own = [var for var in desc.blocks[index].vars if not var.persistable and _kind(var)]
    return BlockConfig(ops, [var.name for var in own], *_unusual(own))


def _unusual(variables: list[Any]) -> tuple[dict[str, str], dict[str, str]]:
    """The dtypes and kinds of those variables that are not float32 tensors."""
    dtypes = {var.name: dtype for var in variables if (dtype := _dtype(var)) != "float32"}
    return dtypes, {var.name: kind for var in variables if (kind := _kind(var)) and kind != "tensor"}


def _slots(slots: Any) -> dict[str, list[str]]:
    return {slot.parameter: list(slot.arguments) for slot in slots if slot.arguments}


@cache
def _extra_defaults(op_type: str) -> dict[str, Any]:
    """The back ends' switches, such as use_cudnn, which a saved model spells out for every op."""
    return wheel.core().get_op_extra_attrs(op_type)


@cache
def _declared_attrs(op_type: str) -> set[str]:
    return {*_extra_defaults(op_type), *(attr.name for attr in wheel.op_protos()[op_type].attrs)}


def _obstacles(desc: Any) -> Iterator[str]:
    for op in (op for block in desc.blocks for op in block.ops):
        for attr in (attr for attr in op.attrs if attr_type_name(attr.type) not in _FIELDS):
            yield f"{op.type} takes its attribute {attr.name} from a variable or from several blocks."


def _attribute(attr: Any) -> Any:
    kind = attr_type_name(attr.type)
    value = getattr(attr, _FIELDS[kind])
    plain = {"FLOAT": shortest_float32, "SCALAR": _scalar}.get(kind.removesuffix("S"), lambda item: item)
    return list(map(plain, value)) if kind.endswith("S") else plain(value)


def _scalar(scalar: Any) -> Any:
    return next((value for field, value in scalar.ListFields() if field.name in ("b", "i", "r")), 0)
