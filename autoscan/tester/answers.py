"""A tester's hooks, called and held to what each must give."""

from __future__ import annotations

import inspect
import operator
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import fields, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from autoscan.errors import UsageError, did_you_mean
from autoscan.program.check import ExpectedNodes, Tolerance
from autoscan.program.config import ProgramConfig
from autoscan.program.runs import Arrays, Ranges, ShapeRange
from autoscan.program.traced import Saver, TracedProgram
from autoscan.program.variant import Options, Variant
from autoscan.tester.op_tester import Example, OpTester
from autoscan.tester.reading import forgets_to_return
from autoscan.tester.tellers import SkipRule, as_names, rules_of

_OPTION_TYPES: dict[str, Any] = {"bool": (bool, np.bool_, int), "int": Integral, "str": str}


def wrong_answer(hook: str, answer: Any, wanted: str) -> UsageError:
    shown = type(answer).__name__ if " at 0x" in repr(answer) or len(repr(answer)) > 60 else repr(answer)
    return UsageError(f"{hook} gave {shown}, but must give {wanted}.")


class Answers:
    def __init__(self, tester: OpTester, tracer: Saver) -> None:
        self._tester, self._tracer = tester, tracer

    def program(self, hook: str, program: Any) -> ProgramConfig:
        if not isinstance(program, ProgramConfig):
            raise UsageError(f"{hook} gave {type(program).__name__}, but must give a ProgramConfig")
        return program.saved_by(self._tracer) if isinstance(program, TracedProgram) else program

    def examples(self) -> Iterator[tuple[ProgramConfig, Arrays | None]]:
        examples = self._tester.examples()
        if not isinstance(examples, Iterable) or isinstance(examples, (str, Mapping)):
            raise wrong_answer("examples", examples, "a list of programs or Examples, or yield them")
        for example in examples:
            example = example if isinstance(example, Example) else Example(example)
            example = replace(example, program=self.program("examples", example.program))
            yield example.program, _written_outputs(example)

    def holds(self, method: str, *arguments: Any) -> bool:
        """For `is_program_valid` and the rules, whose answer counts as it would in an `if`."""
        answer = self._ask(method, *arguments)
        has_reason = isinstance(answer, (tuple, list)) and any(isinstance(part, (bool, np.bool_)) for part in answer)
        is_many = isinstance(answer, np.ndarray) and answer.size != 1
        if has_reason or is_many or callable(answer) or inspect.isgenerator(answer):
            raise wrong_answer(method, answer, "True or False")
        return bool(answer)

    def skipped_by(self, program: ProgramConfig, variant: Variant, target: str) -> SkipRule | None:
        for rule, method in rules_of(self._tester, SkipRule):
            if rule.is_in_force(target, self._tester.versions) and self.holds(method, program, variant):
                return rule
        return None

    def variants(self, program: ProgramConfig, defaults: Iterable[Variant]) -> list[Variant]:
        answer = self._ask("variants", program, defaults)
        variants = list(answer) if isinstance(answer, Iterable) and not isinstance(answer, str) else None
        if variants is None or not all(isinstance(variant, Variant) for variant in variants):
            raise wrong_answer("variants", variants or answer, 'a list such as [Variant(precision="fp16")]')
        for variant in variants:
            has_switches = variant.dynamic_shape in (True, False) and variant.concrete_dims in (True, False)
            if not (has_switches and isinstance(variant.opset, Integral | None)):
                raise UsageError(f"variants gave {variant!r}, but its switches are True or False, and opset a number.")
        return list(dict.fromkeys(variants))

    def nodes(self, program: ProgramConfig, variant: Variant) -> ExpectedNodes | None:
        answer = self._ask("expected_trt_nodes", program, variant)
        if answer is None or (isinstance(answer, str) and answer == "any"):
            return answer  # type: ignore[return-value]
        counts = _numbers(answer, Integral)
        if len(counts) != 2:
            raise wrong_answer("expected_trt_nodes", answer, "two counts such as (1, 2)")
        return int(counts[0]), int(counts[1])

    def ops(self, program: ProgramConfig, variant: Variant, target: str) -> tuple[str, ...] | None:
        if (answer := self._ask("expected_ops", program, variant, target)) is None:
            return None
        ops = as_names(answer) if _is_ordered(answer) else None
        if ops is not None and all(isinstance(op, str) for op in ops):
            return ops
        raise wrong_answer("expected_ops", answer, 'the op types in order, such as ["fc", "relu"]')

    def tolerance(self, program: ProgramConfig, variant: Variant) -> Tolerance | None:
        if (answer := self._ask("tolerance", program, variant)) is None:
            return None
        if len(parts := _numbers(answer, Real)) != 2:
            raise wrong_answer("tolerance", answer, "two numbers from 0, (atol, rtol), such as (1e-5, 1e-4)")
        return Tolerance(*map(float, parts))

    def options(self, program: ProgramConfig, variant: Variant) -> Options:
        if not isinstance(answer := self._ask("options", program, variant), Mapping):
            raise wrong_answer("options", answer, 'a dict such as {"workspace_size": 1 << 20}')
        known = {field.name: str(field.type) for field in fields(Options)}
        for name, value in answer.items():
            if name not in known:
                advice = did_you_mean(str(name), known) or f" The keys are {', '.join(known)}."
                raise UsageError(f"options gave the unknown key {name!r}.{advice}")
            kind = known[name].removesuffix(" | None")
            is_right = isinstance(value, _OPTION_TYPES[kind]) if kind in _OPTION_TYPES else _are_names(value)
            if not is_right and not (value is None and kind != known[name]):
                what = f"a value of type {kind}" if kind in _OPTION_TYPES else "a list of names"
                raise UsageError(f"options gave {value!r} for {name}, which takes {what}.")
        try:
            return Options(**{"passes": self._tester.passes, "ops_after": self._tester.ops_after, **answer})
        except (TypeError, ValueError) as error:
            raise UsageError(f"options gave a wrong value: {error}") from None

    def ranges(self, program: ProgramConfig) -> Ranges | None:
        if (answer := self._ask("shape_ranges", program)) is None:
            return None
        if not isinstance(answer, Mapping):
            raise wrong_answer("shape_ranges", answer, 'a dict such as {"X": ([1, 3], [8, 3])}')
        for name in answer.keys() - program.inputs.keys():
            advice = did_you_mean(str(name), program.inputs)
            raise UsageError(f"shape_ranges names {name!r}, but the feeds are {list(program.inputs)}.{advice}")
        return {name: _range(name, shapes, program.inputs[name].shape) for name, shapes in answer.items()}

    def _ask(self, hook: str, *arguments: Any) -> Any:
        method = getattr(self._tester, hook)
        answer = method(*arguments)
        if answer is None and forgets_to_return(getattr(method, "__func__", method)):
            raise UsageError(f"{hook} gave nothing: it lacks a `return`. Where that is meant, write `return None`.")
        return answer


def _is_ordered(answer: Any) -> bool:
    return isinstance(answer, Iterable) and not isinstance(answer, (Set, Mapping)) and getattr(answer, "ndim", 1) > 0


def _are_names(value: Any) -> bool:
    return isinstance(value, (list, tuple, Set)) and all(isinstance(name, str) for name in value)


def _numbers(answer: Any, kind: type) -> list[Any]:
    """Its items, if each is such a number from 0."""
    items = list(answer) if _is_ordered(answer) else []
    return items if all(isinstance(item, kind) and item >= 0 for item in items) else []  # type: ignore[operator]


def _range(name: str, shapes: Any, own: tuple[int, ...]) -> ShapeRange:
    try:
        ends = [tuple(map(operator.index, shape)) for shape in shapes]
    except TypeError:
        ends = []
    if len(ends) not in (2, 3) or any(len(shape) != len(own) for shape in ends):
        raise UsageError(f"shape_ranges must give {name} (min, max) or (min, opt, max) shapes of rank {len(own)}")
    shown = " to ".join(str(list(shape)) for shape in ends)
    if any(list(sizes) != sorted(sizes) for sizes in zip(*ends)):
        order = "(min, max)" if len(ends) == 2 else "(min, opt, max)"
        raise UsageError(f"shape_ranges gives {name} the range {shown}, where a size falls. The order is {order}.")
    if any(size < min(1, has) for size, has in zip(ends[0], own)):
        raise UsageError(f"shape_ranges gives {name} the range {shown}, which cannot be run: sizes start at 1.")
    return ShapeRange(ends[0], tuple(map(int, own)) if len(ends) == 2 else ends[1], ends[-1])


def _written_outputs(example: Example) -> Arrays | None:
    if (outputs := example.outputs) is None:
        return None
    fetched = example.program.outputs
    if isinstance(example.program, TracedProgram) and isinstance(outputs, (list, tuple)):  # Paddle names its outputs.
        if len(outputs) != len(fetched):
            raise UsageError(f"examples gave values for {len(outputs)} outputs, but the function has {len(fetched)}.")
        outputs = dict(zip(fetched, outputs))
    if not isinstance(outputs, Mapping):
        raise UsageError(f"examples gave an Example whose outputs are no dict by name. Its program fetches {fetched}.")
    arrays = {}
    for name, values in outputs.items():
        if name not in fetched:
            advice = did_you_mean(str(name), fetched)
            raise UsageError(f"examples gave values for {name!r}, but the program fetches {fetched}.{advice}")
        try:
            arrays[name] = np.asarray(values)
        except ValueError:
            arrays[name] = np.asarray(None)
        if arrays[name].dtype.kind not in "biufc":
            raise UsageError(f"examples gave {reprlib.repr(values)} for {name}, which is not an array of numbers.")
    return arrays or None
