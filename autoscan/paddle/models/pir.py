"""Translating a model in Paddle 3's IR into legacy ops, of which programs are made."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from autoscan.paddle import wheel
from autoscan.paddle.models.contents import Contents, Declared, names_read
from autoscan.paddle.models.legacy import BOOKKEEPING, attr_type_name
from autoscan.paddle.models.params import read_weights
from autoscan.paddle.models.pir_file import ABSENT, Block, Node, Result, read_nodes
from autoscan.paddle.models.pir_forms import ALIASES, FORMS, Form
from autoscan.program.config import BlockConfig, OpConfig
from autoscan.program.document import Wrong
from autoscan.program.saved import ModelFiles
from autoscan.program.tensor import DTYPE_CODES, TensorConfig

_WITHOUT_MEANING = {"struct_name", "place", "stop_gradient", "name", "chunk_id", "origin_id", *BOOKKEEPING}


class _Untranslatable(Exception):
    pass


@dataclass
class Tensor:
    name: str
    declared: Declared
    #: Its elements, where the model spells them out.
    constant: list[Any] | None = None
    #: The scalars that it was stacked from.
    elements: list[Tensor] = field(default_factory=list)


def read_pir(files: ModelFiles) -> Contents:
    nodes = read_nodes(files.program)
    _require_custom_ops(nodes)
    contents = outline(nodes, files)
    translator = Translator(nodes)
    try:
        ops = needed(translator.translate(nodes), contents.outputs)
    except Wrong as error:
        return replace(contents, obstacle=str(error))
    weights, used = contents.weights | translator.constants, names_read(ops) | set(contents.outputs)
    return replace(contents, ops=ops, weights={name: weights[name] for name in weights if name in used})


def _require_custom_ops(nodes: Sequence[Node]) -> None:
    for node in nodes:
        dialect, _, name = node.type.partition(".")
        if dialect == "custom_op" and wheel.op_protos().keys().isdisjoint((name, f"{name}_")):
            raise Wrong(f"{node.place}, {name!r}, is a custom op. Name its library with --load-ops.")
        for block in node.blocks:
            _require_custom_ops(block.nodes)


def outline(nodes: Sequence[Node], files: ModelFiles) -> Contents:
    """What is known of a model without translating it."""
    ops, inputs, outputs, parameters = [], dict[str, Declared](), dict[str, Declared](), dict[str, Declared]()
    named = {"parameter": parameters, "data": inputs, "feed": inputs, "fetch": outputs}
    for node in nodes:
        if node.type not in named:
            made = [f"%{result.id}" for result in node.results]
            ops.append(OpConfig(node.type, {"X": [f"%{value}" for value in node.operands]}, {"Out": made}))
        elif "name" not in node.attrs or not node.results or (node.type == "fetch" and not node.operands):
            raise Wrong(f"{node.place}, {node.type!r}, is damaged: it lacks its name or its tensor.")
        elif len(node.results[0].tensors) != 1:
            raise Wrong(f"{node.attrs['name']!r} is not a dense tensor of real numbers, which autoscan needs.")
        else:
            named[node.type][str(node.attrs["name"])] = node.results[0].tensors[0]
    if not outputs:
        raise Wrong("it has no fetch op, so it is no inference model. Save it with paddle.jit.save.")
    # An RNN's dropout state is declared like a weight, and never saved.
    stored = {name: kind for name, kind in parameters.items() if not name.endswith("_non_persistable")}
    return Contents(ops, read_weights(files, stored), inputs, outputs, stored=list(stored))


def needed(ops: Sequence[OpConfig], results: Iterable[str]) -> list[OpConfig]:
    """Without the constants that have become attributes."""
    wanted, kept = set(results), []
    for op in reversed(ops):
        if wanted.intersection(op.output_names):
            wanted.update(op.input_names)
            kept.append(op)
    return kept[::-1]


class Translator:
    def __init__(self, nodes: Sequence[Node]) -> None:
        #: The name that a predictor gives each output, by the number of its value.
        self._fetched = {node.operands[0]: str(node.attrs["name"]) for node in nodes if node.type == "fetch"}
        self.constants: dict[str, TensorConfig] = {}
        self.values: dict[int, list[Tensor]] = {ABSENT: []}
        self.ops: list[OpConfig] = []
        self.special: dict[str, Callable[[Node], None]] = {
            **dict.fromkeys(("parameter", "data", "feed"), self._given),
            "fetch": self._fetch,
            "builtin.combine": self._combine,
            "builtin.split": self._split,
            "builtin.slice": self._pick,
            "full_int_array": self._constant,
            "assign_value": self._constant,
            "shape64": self._shape64,
            "arange": self._arange,
            "if": self._if,
            "while": self._while,
        }

    def translate(self, nodes: Sequence[Node]) -> list[OpConfig]:
        outer, self.ops = self.ops, []
        for node in nodes:
            self.add(node)
        ops, self.ops = self.ops, outer
        return ops

    def add(self, node: Node) -> None:
        try:
            self.special.get(node.type, self._ordinary)(node)
        except _Untranslatable as cause:
            raise Wrong(f"{node.place}, {node.type!r}, has no legacy form: {cause}.") from None
        except (LookupError, TypeError, ValueError, OverflowError) as error:
            raise Wrong(f"{node.place}, {node.type!r}, is damaged ({type(error).__name__}: {error}).") from None

    def _operands(self, node: Node) -> list[list[Tensor]]:
        if strangers := [value for value in node.operands if value not in self.values]:
            raise ValueError(f"nothing makes its operand %{strangers[0]}")
        return [self.values[value] for value in node.operands]

    def define(self, stem: str, result: Result) -> list[Tensor]:
        tensors = [
            Tensor(f"{stem}_{result.id}" + f".{index}" * (len(result.tensors) > 1), declared)
            for index, declared in enumerate(result.tensors)
        ]
        if len(tensors) == 1:
            tensors[0].name = self._fetched.get(result.id, tensors[0].name)
        if tensors:
            self.values[result.id] = tensors
        return tensors

    def _given(self, node: Node) -> None:
        self.values[node.results[0].id] = [Tensor(str(node.attrs["name"]), node.results[0].tensors[0])]

    def _fetch(self, node: Node) -> None:
        (tensor,) = self._operands(node)[0]
        if tensor.name != node.attrs["name"]:
            self.ops.append(assignment(tensor, Tensor(str(node.attrs["name"]), tensor.declared)))

    def _combine(self, node: Node) -> None:
        self.values[node.results[0].id] = [tensor for operand in self._operands(node) for tensor in operand]

    def _split(self, node: Node) -> None:
        for result, tensor in zip(node.results, self._operands(node)[0], strict=True):
            self.values[result.id] = [tensor]

    def _pick(self, node: Node) -> None:
        self.values[node.results[0].id] = [self._operands(node)[0][node.attrs["index"]]]

    def _constant(self, node: Node) -> None:
        (tensor,) = self.define(node.type, node.results[0])
        tensor.constant = node.attrs["value" if node.type == "full_int_array" else "values"]
        data = np.array(tensor.constant, tensor.declared.dtype).reshape(tensor.declared.shape)
        self.constants[tensor.name] = TensorConfig.of(data)

    def _shape64(self, node: Node) -> None:
        (source,), (wide,) = self._operands(node)[0], self.define(node.type, node.results[0])
        narrow = Tensor(f"{wide.name}.int32", Declared(wide.declared.shape, "int32"))
        self.ops += [OpConfig("shape", {"Input": [source.name]}, {"Out": [narrow.name]}), _cast(narrow, wide)]

    def _arange(self, node: Node) -> None:
        """The legacy op gives the dtype of its bounds."""
        (made,), inputs = self.define(node.type, node.results[0]), {}
        for slot, (bound,) in zip(("Start", "End", "Step"), self._operands(node), strict=True):
            alike = (
                bound if bound.declared.dtype == made.declared.dtype else Tensor(f"{made.name}.{slot}", made.declared)
            )
            self.ops += [] if alike is bound else [_cast(bound, alike)]
            inputs[slot] = [alike.name]
        self.ops.append(OpConfig("range", inputs, {"Out": [made.name]}))

    def _ordinary(self, node: Node) -> None:
        form = FORMS.get(node.type, Form(node.type))
        if form.type not in wheel.op_protos():
            is_custom = node.type.startswith("custom_op.")
            raise _Untranslatable("it is a custom op" if is_custom else "this Paddle has no such legacy op")
        proto, operands = wheel.op_protos()[form.type], self._operands(node)
        results = [self.define(node.type, result) for result in node.results]
        outputs = {slot.name: _names(made) for slot, made in zip(proto.outputs, results) if made}
        op = OpConfig(form.type, {}, outputs, {**_attributes(node, proto), **form.attrs})
        words = [slot.name for slot in proto.inputs] if form.operands is None else form.operands.split()
        if any(operands[len(words) :]):
            raise _Untranslatable(f"it has {len(operands)} operands, and {form.type} takes {len(words)}")
        for word, operand in zip(words, operands):
            if operand and word != "-":
                _place_operand(op, proto, word, operand)
        _complete(op, proto, operands, results[0])
        if node.type == "full" and math.prod(results[0][0].declared.shape) == 1:
            is_whole = "int" in results[0][0].declared.dtype.replace("uint16", "")  # Its value is always a float.
            results[0][0].constant = [(int if is_whole else float)(node.attrs["value"])]
        elif node.type == "stack" and all(math.prod(part.declared.shape) == 1 for part in operands[0]):
            results[0][0].elements = operands[0]
        self.ops.append(op)

    def _if(self, node: Node) -> None:
        """Two blocks, each under its own condition, write the same tensors."""
        (condition,) = self._operands(node)[0]
        results = [tensor for result in node.results for tensor in self.define("if", result)]
        opposite = f"{results[0].name}.else"
        self.ops.append(OpConfig("logical_not", {"X": [condition.name]}, {"Out": [opposite]}))
        for name, block in zip((condition.name, opposite), node.blocks, strict=True):
            body = self._body(block, results)
            inputs = {"Cond": [name], "Input": _read_from_outside(body)}
            scopes = f"{results[0].name}.scopes.{len(self.ops)}"
            self._block_op("conditional_block", inputs, results, ("Scope", scopes), body, is_scalar_condition=True)

    def _while(self, node: Node) -> None:
        """The body overwrites the condition and the loop's variables, from copies that it takes first."""
        first = [tensor for operand in self._operands(node) for tensor in operand]
        results = [tensor for result in node.results for tensor in self.define("while", result)]
        state = [Tensor(f"{results[0].name}.goes_on", first[0].declared), *results]
        self.ops += [assignment(*pair) for pair in zip(first, state, strict=True)]
        (block,) = node.blocks
        copies = [tensor for argument in block.arguments for tensor in self.define("argument", argument)]
        body = [assignment(*pair) for pair in zip(results, copies, strict=True)] + self._body(block, state)
        inputs = {"Condition": [state[0].name], "X": _read_from_outside(body)}
        self._block_op("while", inputs, state, ("StepScopes", f"{results[0].name}.scopes"), body, is_test=True)

    def _body(self, block: Block, results: list[Tensor]) -> list[OpConfig]:
        *nodes, last = block.nodes
        ops = self.translate(nodes)
        yielded = [tensor for operand in self._operands(last) for tensor in operand]
        return needed([*ops, *(assignment(*pair) for pair in zip(yielded, results, strict=True))], _names(results))

    def _block_op(
        self,
        op_type: str,
        inputs: dict[str, list[str]],
        results: list[Tensor],
        scopes: tuple[str, str],
        body: list[OpConfig],
        **attrs: Any,
    ) -> None:
        outputs = {"Out": _names(results), scopes[0]: [scopes[1]]}
        dtypes = {tensor.name: tensor.declared.dtype for tensor in results}
        attrs["sub_block"] = BlockConfig(body)
        self.ops.append(OpConfig(op_type, inputs, outputs, attrs, dtypes, {scopes[1]: "step_scopes"}))


def _names(tensors: Iterable[Tensor]) -> list[str]:
    return [tensor.name for tensor in tensors]


def assignment(source: Tensor, sink: Tensor) -> OpConfig:
    return OpConfig("assign", {"X": [source.name]}, {"Out": [sink.name]})


def _cast(source: Tensor, sink: Tensor) -> OpConfig:
    codes = [DTYPE_CODES[tensor.declared.dtype] for tensor in (source, sink)]
    return OpConfig("cast", {"X": [source.name]}, {"Out": [sink.name]}, dict(zip(("in_dtype", "out_dtype"), codes)))


def _read_from_outside(body: Sequence[OpConfig]) -> list[str]:
    outside: set[str] = set()
    made: set[str] = set()
    for op in body:
        outside |= set(op.input_names) - made
        made.update(op.output_names)
    return sorted(outside)


def _attributes(node: Node, proto: Any) -> dict[str, Any]:
    known = {attr.name for attr in proto.attrs} | set(wheel.core().get_op_extra_attrs(proto.type))
    attrs = {}
    for name, value in node.attrs.items():
        legacy = next((alias for alias in (name, *ALIASES.get(name, ())) if alias in known), None)
        if name in _WITHOUT_MEANING:
            continue
        if legacy is not None:
            is_dtype = name.endswith("dtype") and isinstance(value, str)
            attrs[legacy] = DTYPE_CODES.get(value.replace("bfloat", "uint"), -1) if is_dtype else value
        elif value and name != "dtype":  # A switch that is off changes nothing, and a dtype follows the inputs'.
            raise _Untranslatable(f"{proto.type} lacks the attribute {name}")
    return attrs


def _place_operand(op: OpConfig, proto: Any, word: str, operand: list[Tensor]) -> None:
    attribute, is_attribute, slots = word.partition("=")
    if not is_attribute:
        op.inputs[word] = _names(operand)
        return
    whole, _, each = slots.partition(",")
    elements = operand[0].elements or operand
    is_list = any(attr.name == attribute and attr_type_name(attr.type).endswith("S") for attr in proto.attrs)
    values = [value for element in elements for value in ([-1] if element.constant is None else element.constant)]
    if all(element.constant is not None for element in elements):
        op.attrs[attribute] = values if is_list else values[0]
    elif each and all(math.prod(element.declared.shape) == 1 for element in elements):
        op.inputs[each], op.attrs[attribute] = _names(elements), values
    elif whole and len(operand) == 1:
        op.inputs[whole] = _names(operand)
    else:
        raise _Untranslatable(f"its {attribute} is computed as the model runs")


def _complete(op: OpConfig, proto: Any, operands: list[list[Tensor]], made: list[Tensor]) -> None:
    """Add what a legacy op must be told, and the new IR reads off its operands and results."""
    attrs, takes = op.attrs, {attr.name for attr in proto.attrs}
    if "dtype" in takes and attrs.get("dtype", -1) < 0:
        attrs["dtype"] = DTYPE_CODES[made[0].declared.dtype]
    if "in_dtype" in takes and attrs.get("out_dtype", -1) >= 0:
        attrs["in_dtype"] = DTYPE_CODES[operands[0][0].declared.dtype]
    if "reduce_all" in takes and attrs.get("dim") == []:
        attrs.update(reduce_all=True, dim=list(range(len(operands[0][0].declared.shape))) or [0])
    if "infer_flags" in takes and not attrs.get("infer_flags"):
        attrs["infer_flags"] = [1 if len(op.inputs) == 1 else -1] * len(attrs["axes"])
    if op.type == "fill_constant" and "value" in attrs:
        # The attribute `value` is a float32, which cannot hold every number.
        is_float = made[0].declared.dtype.startswith(("float", "uint16"))
        attrs["str_value"] = str(attrs["value"] if is_float else int(attrs["value"]))
    if op.type == "clip":  # It wants both attributes, even where a tensor overrules one.
        op.attrs = {"min": 0.0, "max": 0.0} | attrs
    if op.type == "batch_norm":
        op.outputs = {"Y": op.outputs["Y"], "MeanOut": op.inputs["Mean"], "VarianceOut": op.inputs["Variance"]}
