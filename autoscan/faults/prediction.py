"""The outputs that a back end would give if it had certain faults, and no other."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from autoscan.faults.rewrites import NotFetched, Operands, Results, Rewrite, output_names, rewrites_of
from autoscan.faults.rule import FailedCheck, Rewriter, Rule
from autoscan.oracle.conditioning import RunPlainly
from autoscan.program.config import OpConfig, ProgramConfig
from autoscan.program.cutting import fetching
from autoscan.program.runs import Arrays
from autoscan.program.sites import Site, UnknownLayout, sites
from autoscan.program.tensor import TensorConfig


class Unpredicted(Exception):
    """The rewrites do not fit together, or plain Paddle refuses what they make."""


class Suspect(NamedTuple):
    """An op at which a rule's condition holds."""

    rule: Rule
    place: int
    check: FailedCheck
    #: The places of all the ops that take part in the fault.
    group: frozenset[int]

    def site_in(self, program: ProgramConfig) -> Site:
        """The op, in a program that other rewrites may have changed."""
        own = self.check.program.ops[self.place]
        for op in program.ops:
            if (op.type, op.outputs) == (own.type, own.outputs):
                return Site(program, op, self.check.layouts)
        raise Unpredicted


def suspects_of(rule: Rule, check: FailedCheck) -> Iterator[Suspect]:
    if not set(rule.settings) <= set(check.variant.settings):
        return
    places = {id(op): place for place, op in enumerate(check.program.ops)}
    for op in sites(check.program, *rule.op_types, layouts=check.layouts):
        with suppress(UnknownLayout, ValueError, LookupError):  # What a rule cannot read stays a finding.
            if found := rule.condition(op, check):
                others = found if isinstance(found, (list, tuple)) else [found]
                group = {places[id(site.op)] for site in (op, *others) if isinstance(site, Site)}
                yield Suspect(rule, places[id(op.op)], check, frozenset(group))


def rewritten(program: ProgramConfig, steps: Iterable[tuple[Suspect, Rewriter]]) -> tuple[ProgramConfig, list[Rewrite]]:
    """The program with each step applied to what the last one made, and the functions that are still to call."""
    functions = []
    for suspect, rewriter in steps:
        try:
            rewrites = rewrites_of(rewriter(suspect.site_in(program), replace(suspect.check, program=program)))
        except UnknownLayout:
            raise Unpredicted from None
        for rewrite in rewrites:
            program = rewrite.applied_to(program)
        functions += [rewrite for rewrite in rewrites if rewrite.function]
    return program, sorted(functions, key=lambda rewrite: rewrite.is_afterwards)


class Prediction:
    """Raises Unpredicted, or NotFetched."""

    def __init__(
        self,
        program: ProgramConfig,
        steps: Iterable[tuple[Suspect, Rewriter]],
        actual: Arrays,
        run_plainly: RunPlainly,
    ) -> None:
        self._actual, self._run_plainly = actual, run_plainly
        #: Whether a function has read the target's own result.
        self.is_on_trust = False
        #: A program that plain Paddle can run: the functions' results are among its weights.
        self.program, functions = rewritten(program, steps)
        for op in list(self.program.ops):
            if own := [rewrite for rewrite in functions if rewrite.op.outputs == op.outputs]:
                self._replace_by_results(op, own)
        self.outputs = self._tensors(self.program, self.program.outputs)

    def run_alike(self, programs: Sequence[ProgramConfig]) -> list[Arrays | None]:
        """The outputs of programs that are made from `program`."""
        outputs: list[Arrays | None] = [None] * len(programs)
        for index, program in enumerate(programs):
            with suppress(Unpredicted):
                outputs[index] = self._tensors(program, program.outputs)
        return outputs

    def _replace_by_results(self, op: OpConfig, rewrites: Sequence[Rewrite]) -> None:
        program, results = self.program, dict[str, np.ndarray]()
        inputs = {name: TensorConfig.of(x) for name, x in self._tensors(program, op.input_names).items()}
        stored = {name: tensor for name, tensor in inputs.items() if name in program.weights}
        used = {*program.outputs, *(name for other in program.ops for name in other.input_names)}
        wanted = [name for name in op.output_names if name in used and name not in program.tensors]
        alone = ProgramConfig([op], stored, {n: t for n, t in inputs.items() if n not in stored}, wanted)

        def right(name: str) -> np.ndarray:
            return results[name] if name in results else self._tensors(program, [name])[name]

        for rewrite in rewrites:
            assert rewrite.function is not None
            with np.errstate(all="ignore"):
                given = _by_name(op, rewrite.function(Operands(alone, op, right=right, given=self._given)))
                results |= {n: x if rewrite.is_afterwards else x.astype(right(n).dtype) for n, x in given.items()}
        weights = {name: TensorConfig.of(right(name)) for name in wanted}
        self.program = replace(program, ops=[o for o in program.ops if o is not op], weights=program.weights | weights)

    def _given(self, name: str) -> np.ndarray:
        if name not in self._actual:
            raise NotFetched(name)
        self.is_on_trust = True
        return self._actual[name]

    def _tensors(self, program: ProgramConfig, names: Sequence[str]) -> Arrays:
        known = {name: tensor.data for name, tensor in program.tensors.items()}
        if computed := [name for name in dict.fromkeys(names) if name not in known]:
            outputs = next(iter(self._run_plainly([fetching(program, computed)])), None)
            if outputs is None:
                raise Unpredicted
            known |= outputs
        return {name: known[name] for name in names}


def _by_name(op: OpConfig, results: Results) -> Arrays:
    named: dict[str, Any] = {}
    for slot, arrays in (results if isinstance(results, Mapping) else {"Out": results}).items():
        if slot == "Out" or slot in op.outputs:
            named |= dict(zip(output_names(op, slot), arrays if isinstance(arrays, list) else [arrays]))
    return {name: np.asarray(array) for name, array in named.items()}
