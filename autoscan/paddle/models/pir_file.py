"""Paddle 3's .json model as plain nodes. No Paddle is needed, so that either wheel can read one."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from autoscan.paddle.models.contents import Declared, shortest_float32
from autoscan.program.document import Wrong, read_json

_DTYPES = {
    "t_bool": "bool", "t_i8": "int8", "t_ui8": "uint8", "t_i16": "int16", "t_i32": "int32", "t_i64": "int64",
    "t_f16": "float16", "t_bf16": "uint16", "t_f32": "float32", "t_f64": "float64",
}  # fmt: skip
#: The operand that is left out.
ABSENT = 0


class Result(NamedTuple):
    id: int
    #: One for a tensor, several for a list of tensors, and none for anything else.
    tensors: list[Declared]


class Block(NamedTuple):
    arguments: list[Result]
    nodes: list[Node]


@dataclass
class Node:
    #: Without its dialect, unless that is one for ops other than Paddle's own.
    type: str
    place: str
    operands: list[int]
    results: list[Result]
    attrs: dict[str, Any]
    blocks: list[Block]
    #: Whether it writes over an operand.
    is_in_place: bool = False


def read_nodes(path: Path) -> list[Node]:
    document = read_json(path)
    if not isinstance(document, dict) or "base_code" not in document:
        is_case = isinstance(document, dict) and "format" in document and "program" in document
        raise Wrong("it is not a Paddle model." + " Saved cases are run by `autoscan replay`." * is_case)
    try:
        return _block(document["program"]["regions"][0], "").nodes
    except (LookupError, TypeError):
        raise Wrong("program.regions: it holds no block of ops.") from None


def _block(region: Any, within: str) -> Block:
    block, nodes = region["blocks"][0], []
    for index, entry in enumerate(block["ops"]):
        try:
            nodes.append(_node(entry, f"op {index}{within}"))
        except (LookupError, TypeError, ValueError, OverflowError, AttributeError) as error:
            raise Wrong(f"op {index}{within} is damaged ({type(error).__name__}: {error}).") from None
    return Block([Result(entry["#"], _tensors(entry["TT"])) for entry in block["args"]], nodes)


def _node(entry: Any, place: str) -> Node:
    if entry["#"] == "p":
        return Node("parameter", place, [], [_result(entry["O"])], {"name": entry["A"][3]}, [])
    dialect, _, name = entry["#"].partition(".")
    prefix = {"0": "builtin.", "1": "", "2": "", "3": "custom_op.", "pd_op": ""}.get(dialect, f"{dialect}.")
    return Node(
        prefix + name.removesuffix("_"),  # The form that works in place computes the same.
        place,
        [int(operand["%"]) for operand in entry["I"]],
        list(map(_result, entry["O"])),
        {attr["N"]: _attribute(attr["AT"]) for attr in entry["A"]},
        [_block(region, f" inside {place}") for region in entry.get("regions", ())],
        name.endswith("_"),
    )


def _result(entry: Any) -> Result:
    return Result(int(entry["%"]), _tensors(entry["TT"]))


def _tensors(kind: Any) -> list[Declared]:
    if kind["#"].endswith("t_vec"):
        return [tensor for item in kind["D"] for tensor in _tensors(item)]
    if not kind["#"].endswith("t_dtensor"):
        return []
    dtype = _DTYPES.get(kind["D"][0]["#"].rpartition(".")[2])
    return [Declared(tuple(map(int, kind["D"][1])), dtype)] if dtype else []


def _attribute(attr: Any) -> Any:
    kind = attr["#"].rpartition(".")[2]
    if "VD" in attr:  # JSON has no infinity or NaN.
        return float(attr["VD"])
    if kind == "a_array":
        return list(map(_attribute, attr["D"]))
    if kind == "a_scalar":
        return attr["D"][1]
    return shortest_float32(attr["D"]) if kind == "a_f32" else attr.get("D")
