"""The new IR's passes as Paddle's own tests of them run: in a PassManager, and then on an Executor."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from autoscan.errors import UsageError
from autoscan.oracle.status import Status
from autoscan.paddle import pass_facts, wheel
from autoscan.paddle.models.deployed import is_pir_file, reaching_op
from autoscan.paddle.models.params import tensors_in
from autoscan.program.runs import Arrays, Feeds
from autoscan.program.variant import Options
from autoscan.targets.base import Answer, Declined, Job, Outcome
from autoscan.workers.inside import scratch_folder

#: No pass has a higher level, so none is left out.
OPT_LEVEL = 4
#: On a processor without AVX-512 these leave every program as it is.
_NEED_AVX512 = {"self_attention_fuse_pass"}


def run_pass_manager(job: Job, on_gpu: bool = False) -> Outcome:
    """`reached` says that the passes changed the program."""
    paddle, options = wheel.paddle(), job.options
    if options.config_calls:
        raise Declined(Status.NOT_APPLICABLE, f"a PassManager has no Config to call {options.config_calls[0]} on")
    if options.rewritten and not _is_whole_file(job):
        raise Declined(Status.NOT_APPLICABLE, "the tester's own code rewrote the whole model, and no other program")
    manager, place = _manager(options), paddle.CUDAPlace(0) if on_gpu else paddle.CPUPlace()
    with paddle.pir_utils.IrGuard(), scratch_folder() as folder:
        program, scope = _loaded(job, folder, place)
        before = str(program)
        if options.rewritten:
            program = _rewritten(options.rewritten, folder)
        manager.run(program)
        outcome = Outcome(reached=str(program) != before)
        if _is_whole_file(job):  # The counts are of the ops that the tester made, which a translation does not give.
            outcome.ops = sorted(op.name() for op in program.global_block().ops if op.name() in options.counted_ops)
        lacks_bfloat16 = not on_gpu and not wheel.core().supports_bfloat16() and "bfloat16" in str(program)
        executor = paddle.static.Executor(place)
        try:
            answers = [Answer(run.label, _executed(executor, program, scope, run.feeds)) for run in job.runs]
        except RuntimeError:
            if not lacks_bfloat16:
                raise
            why = "it needs a processor with bfloat16 (AVX-512), and this one has none"
            return replace(outcome, declined=Declined(Status.UNSUPPORTED, why))
    if options.skips_outputs:
        return replace(outcome, notes=["the tester asks that its outputs are not compared"])
    return replace(outcome, answers=answers)


def _is_whole_file(job: Job) -> bool:
    return is_pir_file(job.model) and getattr(job.program, "first_ops", None) is None


def _manager(options: Options) -> Any:
    manager = wheel.paddle().pir.PassManager(opt_level=OPT_LEVEL)
    for name, attrs in _passes(options):
        if name in _NEED_AVX512 and not wheel.core().supports_avx512f():
            raise Declined(Status.UNSUPPORTED, f"{name} needs a processor with AVX-512, and this one has none")
        if not pass_facts.exists_in_new_ir(name):
            raise UsageError(f"this Paddle's new IR has no pass {name!r}.")
        manager.add_pass(name, attrs)
    return manager


def _passes(options: Options) -> Iterator[tuple[str, dict[str, Any]]]:
    for name, attrs in zip_longest(options.passes or (), options.pass_attrs, fillvalue="{}"):
        if name not in options.deleted_passes:
            yield name, json.loads(attrs)


def _loaded(job: Job, folder: Path, place: Any) -> tuple[Any, Any]:
    """The program, and a scope with its weights."""
    path, params = job.model.save(folder)
    if is_pir_file(job.model):
        program = deserialised(path)
        names = weight_names(program)
    else:
        program, names = _translated(job.model.program)
    scope = wheel.core().Scope()
    for op in parameter_ops(program):  # An RNN's dropout state is one of them, and is never saved.
        scope.var(op.attrs()["parameter_name"]).get_tensor()
    for name, (_, data) in zip(names, tensors_in(params)) if names else ():
        scope.var(name).get_tensor().set(data.copy(), place)
    return program, scope


def weight_names(program: Any) -> list[str]:
    """In the order of a parameter file."""
    return sorted({op.attrs()["parameter_name"] for op in parameter_ops(program) if op.result(0).persistable})


def parameter_ops(program: Any) -> list[Any]:
    return [op for op in program.global_block().ops if op.name() == "builtin.parameter"]


def deserialised(path: Path) -> Any:
    program = wheel.paddle().pir.Program()
    wheel.core().deserialize_pir_program(str(path), program)
    return program


def _rewritten(text: str, folder: Path) -> Any:
    """It may come from a stranger's case file, as a model may."""
    try:
        if op_type := reaching_op(text.encode(), is_pir=True):
            raise UsageError(f"the rewritten program has the op {op_type}, which uses files or runs code")
        (path := folder / "rewritten.json").write_text(text, "utf-8")
        return deserialised(path)
    except (ValueError, RuntimeError, LookupError, TypeError, AttributeError) as error:
        raise UsageError(f"the rewritten program cannot be loaded: {wheel.error_summary(error)}") from None


def _translated(content: bytes) -> tuple[Any, list[str]]:
    """A legacy program, such as the copy of a model that is being reduced."""
    paddle, desc = wheel.paddle(), wheel.core().ProgramDesc(content)
    names = sorted({var.name() for var in desc.block(0).all_vars() if var.persistable()} - {"feed", "fetch"})
    program = paddle.pir.translate_to_pir(desc)
    block = program.global_block()
    with paddle.static.program_guard(program):
        for feed in [op for op in block.ops if op.name() == "pd_op.feed"]:  # An Executor fills only data ops.
            fed = feed.result(0)
            fed.replace_all_uses_with(paddle.static.data(feed.attrs()["name"], fed.shape, fed.dtype))
            block.remove_op(feed)
    return program, names


def _executed(executor: Any, program: Any, scope: Any, feeds: Feeds) -> Arrays:
    fetches = [op.attrs() for op in program.global_block().ops if op.name() == "pd_op.fetch"]
    names = [attrs["name"] for attrs in sorted(fetches, key=lambda attrs: attrs["col"])]
    # A pass may work in place, and the next run needs the same feeds.
    outputs = executor.run(program, {name: np.array(tensor.data) for name, tensor in feeds.items()}, scope=scope)
    return dict(zip(names, outputs))
