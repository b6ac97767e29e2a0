"""Cutting ops out of a program, and feeding what they made instead."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from autoscan.program.config import OpConfig, ProgramConfig
from autoscan.program.tensor import TensorConfig


def outside_names(ops: Iterable[OpConfig]) -> list[str]:
    """The tensors that the ops read before any of them has made them."""
    made: set[str] = set()
    names: dict[str, None] = {}
    for op in ops:
        names |= {name: None for name in op.input_names if name and name not in made}
        made.update(op.output_names)
    return list(names)


def intermediates(program: ProgramConfig) -> list[str]:
    """The plain tensors that one op hands to another."""
    read, given = {name for op in program.ops for name in op.input_names}, program.tensors
    made = (name for op in program.ops for name in op.output_names if name not in op.outputs_var_type)
    return list(dict.fromkeys(name for name in made if name in read and name not in given))


def cut(program: ProgramConfig, kept: Iterable[int], recorded: Mapping[str, TensorConfig]) -> ProgramConfig:
    """The ops at the places in `kept`. What a removed op made is taken from `recorded`, and what it read is fetched."""
    places = set(kept)
    ops = [op for place, op in enumerate(program.ops) if place in places]
    read = {name for place, op in enumerate(program.ops) if place not in places for name in op.input_names}
    fetchable = read.intersection(intermediates(program)).union(program.outputs)
    outputs = [name for op in ops for name in op.output_names if name in fetchable]
    known, constant = {**recorded, **program.tensors}, constant_names(program)
    tensors = {name: known[name] for name in outside_names(ops)}
    return ProgramConfig(
        ops,
        {name: tensor for name, tensor in tensors.items() if name in constant},
        {name: tensor for name, tensor in tensors.items() if name not in constant},
        list(dict.fromkeys(outputs)),
    )


def fetching(program: ProgramConfig, names: Collection[str]) -> ProgramConfig:
    """The program that fetches `names`, with only the ops that lead to them."""
    wanted, ops = set(names), []
    for op in reversed(program.ops):
        if wanted.intersection(op.output_names):
            ops.append(op)
            wanted.update(op.input_names)
    return without_unread(replace(program, ops=ops[::-1], outputs=list(names)))


def without_unread(program: ProgramConfig) -> ProgramConfig:
    read = {*outside_names(program.ops), *program.outputs}
    return replace(
        program,
        inputs={name: tensor for name, tensor in program.inputs.items() if name in read},
        weights={name: tensor for name, tensor in program.weights.items() if name in read},
    )


def constant_names(program: ProgramConfig) -> set[str]:
    """The weights and all that follows from them alone, which passes treat as weights too."""
    constant = set(program.weights)
    for op in program.ops:
        if constant.issuperset(op.input_names):
            constant.update(op.output_names)
    return constant


def downstream(program: ProgramConfig, places: Collection[int]) -> set[int]:
    """Those places, and the places of the ops that depend on them."""
    reached: set[int] = set()
    made: set[str] = set()
    for place, op in enumerate(program.ops):
        if place in places or made.intersection(op.input_names):
            reached.add(place)
            made.update(op.output_names)
    return reached


def with_ops_between(program: ProgramConfig, places: Collection[int]) -> list[int]:
    needed = fetching(program, [name for place in places for name in program.ops[place].output_names]).ops
    return [place for place in sorted(downstream(program, places)) if any(program.ops[place] is op for op in needed)]
