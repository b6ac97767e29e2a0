"""A .json model with control flow as the plain ops that one run goes through, which rules and cuts can see."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from autoscan.errors import UsageError
from autoscan.faults.marks import EDGE, IN_PLACE, marked
from autoscan.paddle.models.contents import Contents, names_read
from autoscan.paddle.models.pir import Tensor, Translator, assignment, needed, outline
from autoscan.paddle.models.pir_file import Block, Node, Result, read_nodes
from autoscan.paddle.reference import run_plainly
from autoscan.program.config import OpConfig, ProgramConfig
from autoscan.program.cutting import constant_names
from autoscan.program.document import Wrong
from autoscan.program.runs import Feeds
from autoscan.program.saved import SavedProgram
from autoscan.program.tensor import TensorConfig

#: Each condition and index takes a run of all that comes before it.
_MOST_QUESTIONS = 200


def unrolled(
    program: SavedProgram, feeds: Feeds, with_idle_blocks: bool, turns: Mapping[str, int] | None = None
) -> ProgramConfig | None:
    """None where it would be the plain copy, or cannot be had. An idle block is one that the run skips.

    `turns` has the conditions and indices that are not to be plain Paddle's. With it, all those that are computed
    from fed floats are the last outputs, in the order of the run.
    """
    if program.files is None or not program.is_pir or program.first_ops is not None:
        return None
    try:
        nodes = read_nodes(program.files.program)
        if not any(node.blocks or _sets_items(node) for node in nodes):
            return None
        unroller = _Unroller(nodes, outline(nodes, program.files), feeds, with_idle_blocks, turns or {})
        unroller.ops = unroller.translate(nodes)
    except (Wrong, UsageError):
        return None
    asked = [] if turns is None else [name for name in unroller.asked if unroller.depends_on_floats(name)]
    return unroller.program_for(list(dict.fromkeys([*program.outputs, *unroller.idle_results, *asked])), program.inputs)


def _sets_items(node: Node) -> bool:
    return node.is_in_place and node.type.startswith("set_value")


class _Unroller(Translator):
    def __init__(
        self, nodes: Sequence[Node], contents: Contents, feeds: Feeds, with_idle_blocks: bool, turns: Mapping[str, int]
    ) -> None:
        super().__init__(nodes)
        self._weights, self._feeds, self._with_idle_blocks = contents.weights, feeds, with_idle_blocks
        self._turns, self._questions, self._visits = turns, 0, 0
        #: The conditions and indices that had to be computed.
        self.asked: list[str] = []
        self._suffix = ""
        #: The elements of each tensor array, by the number of its value.
        self._arrays: dict[int, list[Tensor]] = {}
        self.idle_results: list[str] = []
        self.special |= {
            "if": self._branch,
            "while": self._loop,
            "create_array": self._create_array,
            "array_write": self._write,
            "array_read": self._read,
            "array_length": self._length,
            "array_to_tensor": self._joined,
            "assign_out": self._overwrite,
            "increment": self._increment,
        }

    def program_for(self, outputs: list[str], feeds: Feeds) -> ProgramConfig:
        ops = needed(self.ops, outputs)
        used, weights = names_read(ops) | set(outputs), self._weights | self.constants
        return ProgramConfig(ops, {name: weights[name] for name in weights if name in used}, feeds, outputs)

    def depends_on_floats(self, name: str) -> bool:
        used = names_read(needed(self.ops, [name]))
        return any(feed.data.dtype.kind == "f" for key, feed in self._feeds.items() if key in used)

    def add(self, node: Node) -> None:
        super().add(node)
        if _sets_items(node):
            self.ops[-1] = marked(self.ops[-1], IN_PLACE)
        if self._suffix and self.ops and node.type == self.ops[-1].type == "batch_norm":
            self.ops[-1] = self._with_own_statistics(self.ops[-1])

    def _with_own_statistics(self, norm: OpConfig) -> OpConfig:
        """The legacy op writes its statistics back, so a later round would get no weight for them."""
        own = {name: name + self._suffix for name in norm.output_names if name in self._weights}
        self.constants |= {new: self._weights[old] for old, new in own.items()}
        inputs, outputs = (
            {slot: [own.get(name, name) for name in names] for slot, names in slots.items()}
            for slots in (norm.inputs, norm.outputs)
        )
        return replace(norm, inputs=inputs, outputs=outputs)

    def define(self, stem: str, result: Result) -> list[Tensor]:
        """Each visit to a block has names of its own."""
        return super().define(stem + self._suffix, result)

    def _number(self, value: int) -> int:
        """What plain Paddle computes for a condition or an index."""
        (tensor,) = self.values[value]
        self._questions += 1
        if tensor.name in (given := self._weights | self.constants | self._feeds):
            return int(given[tensor.name].data.item())
        self.asked.append(tensor.name)
        if tensor.name in self._turns:
            return self._turns[tensor.name]
        if self._questions <= _MOST_QUESTIONS and (
            outputs := run_plainly([self.program_for([tensor.name], self._feeds)])[0]
        ):
            return int(outputs[tensor.name].item())
        raise Wrong("its way through the blocks cannot be followed")

    def _visit(self, block: Block) -> list[int]:
        """Gives the values that it yields."""
        self._visits += 1
        outer, self._suffix = self._suffix, f".{self._visits}"
        for node in block.nodes[:-1]:
            self.add(node)
        self._suffix = outer
        return block.nodes[-1].operands

    def _visit_idle(self, block: Block) -> None:
        if self._with_idle_blocks:
            values, arrays = dict(self.values), {key: list(array) for key, array in self._arrays.items()}
            start, yielded = len(self.ops), self._visit(block)
            made = {name for op in self.ops[start:] for name in op.output_names}
            # What no feed has a part in would be folded away, and could then not be fetched.
            results = {tensor.name for value in yielded for tensor in self.values.get(value, ())} & made
            self.idle_results += sorted(results - constant_names(self.program_for(list(results), self._feeds)))
            self.values, self._arrays = values, arrays

    def _hand_on(self, values: Sequence[int], results: Sequence[Result]) -> None:
        """No pass fuses across the edge of a block, so an op stands for it."""
        given = [(self._arrays.get(value), self.values.get(value, [])) for value in values]
        self._visits += 1
        for (array, tensors), result in zip(given, results, strict=True):
            if array is not None:
                self._arrays[result.id] = array
            else:
                sinks = self.define(f"edge.{self._visits}", result)
                self.ops += [marked(assignment(*pair), EDGE) for pair in zip(tensors, sinks)]

    def _branch(self, node: Node) -> None:
        taken, idle = node.blocks if self._number(node.operands[0]) else node.blocks[::-1]
        if idle.nodes:
            self._visit_idle(idle)
        self._hand_on(self._visit(taken) if taken.nodes else [], node.results)

    def _loop(self, node: Node) -> None:
        (block,), (condition, *state) = node.blocks, node.operands
        if not (goes_on := self._number(condition)):
            self._hand_on(state, block.arguments)
            self._visit_idle(block)
        while goes_on:
            self._hand_on(state, block.arguments)
            condition, *state = self._visit(block)
            goes_on = self._number(condition)
        self._hand_on(state, node.results)

    def _create_array(self, node: Node) -> None:
        self._arrays[node.results[0].id] = []

    def _write(self, node: Node) -> None:
        array, element, index = node.operands
        place = self._number(index)
        (source,) = self.values[element]
        kept = Tensor(f"{source.name}.kept.{len(self.ops)}", source.declared)
        self.ops.append(marked(assignment(source, kept), EDGE))
        self._arrays[array][place : place + 1] = [kept]
        self._arrays[node.results[0].id] = self._arrays[array]

    def _read(self, node: Node) -> None:
        self.values[node.results[0].id] = [self._arrays[node.operands[0]][self._number(node.operands[1])]]

    def _length(self, node: Node) -> None:
        (tensor,) = self.define(node.type, node.results[0])
        self.constants[tensor.name] = TensorConfig.of(
            np.full(tensor.declared.shape, len(self._arrays[node.operands[0]]))
        )

    def _joined(self, node: Node) -> None:
        op_type, slot = ("stack", "Y") if node.attrs["use_stack"] else ("concat", "Out")
        (tensor,), parts = self.define(node.type, node.results[0]), self._arrays[node.operands[0]]
        inputs, attrs = {"X": [part.name for part in parts]}, {"axis": node.attrs["axis"]}
        self.ops.append(OpConfig(op_type, inputs, {slot: [tensor.name]}, attrs))

    def _overwrite(self, node: Node) -> None:
        source, sink = node.operands
        self.values[sink] = self.values[node.results[0].id] = self.values[source]

    def _increment(self, node: Node) -> None:
        (source,), (tensor,) = self.values[node.operands[0]], self.define(node.type, node.results[0])
        op = OpConfig("scale", {"X": [source.name]}, {"Out": [tensor.name]}, {"bias": node.attrs["value"]})
        self.ops.append(marked(op, IN_PLACE) if node.is_in_place and self._suffix else op)
        if node.is_in_place:
            self.values[node.operands[0]] = [tensor]
