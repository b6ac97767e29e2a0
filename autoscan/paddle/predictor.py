"""Configuring and running a real Paddle predictor."""

from __future__ import annotations

import copy
import math
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from autoscan.errors import UsageError, did_you_mean
from autoscan.paddle import pass_facts, wheel
from autoscan.paddle.builder import Model
from autoscan.paddle.models.deployed import FileModel, is_pir_file
from autoscan.program.config_calls import parse_call
from autoscan.program.runs import Arrays, Run
from autoscan.program.tensor import TensorConfig
from autoscan.program.variant import Options


@dataclass(frozen=True)
class Setup:
    """A predictor's configuration as data: `Config` methods with their arguments, in order."""

    calls: list[tuple[Any, ...]]
    options: Options = field(default_factory=Options)
    #: Let Paddle print the passes that it runs.
    logs: bool = False


_UNFEEDABLE = frozenset(map(np.dtype, ("int16", "uint16")))
PLAIN_CPU = Setup([("switch_ir_optim", False), ("disable_mkldnn",)])
#: A .json model gets these even with `switch_ir_optim(False)`. The two that remove quantisation stay, since in 3.3 the
#: dequantize_linear that they would leave behind quantises.
_UNASKED_PIR_PASSES = (
    "add_shadow_output_after_dead_parameter_pass", "transfer_layout_pass", "common_subexpression_elimination_pass",
    "constant_folding_pass", "dead_code_elimination_pass", "inplace_pass",
)  # fmt: skip


def make_config(setup: Setup, model: Model | None = None, folder: Path | None = None) -> Any:
    """A real Config. The model stays in memory unless a folder is given."""
    config = wheel.core().AnalysisConfig()
    if isinstance(model, FileModel):
        model.load_into(config, folder)
    elif model is not None and folder is not None:
        config.set_model(*map(str, model.save(folder)))
    elif model is not None:
        config.set_model_buffer(model.program, len(model.program), model.params, len(model.params))
    config.switch_use_feed_fetch_ops(False)
    if not setup.logs:
        config.disable_glog_info()
    for method, *arguments in setup.calls:
        getattr(config, method)(*arguments)
    for call in setup.options.config_calls:
        apply_call(config, call)
    # Most setters reset the pass list, so it is edited last.
    if setup.options.passes is not None:
        config.pass_builder().set_passes(list(setup.options.passes))
    is_plain_pir = model is not None and is_pir_file(model) and setup.calls == PLAIN_CPU.calls
    for name in (*setup.options.deleted_passes, *_UNASKED_PIR_PASSES * is_plain_pir):
        config.delete_pass(name)
    return config


def apply_call(config: Any, text: str) -> None:
    name, arguments, named = parse_call(text)
    owners = (wheel.core().InternalUtils, type(config))
    methods = {key: getattr(owner, key) for owner in owners for key in dir(owner) if key.islower() and key[0] != "_"}
    if name not in methods:
        raise UsageError(f"this Paddle's Config has no {name}.{did_you_mean(name, methods)}")
    # Paddle takes some collections as lists and some as sets, and JSON has only the first.
    for given in (arguments, [set(map(str, value)) if isinstance(value, list) else value for value in arguments]):
        with suppress(TypeError):
            methods[name](config, *given, **named)
            return
    forms = re.findall(rf"{name}\((?:self|arg0): [\w.]+,? ?(.*)\) ->", methods[name].__doc__ or "")
    raise UsageError(f"{text} has the wrong arguments: it takes {' or '.join(f'({form})' for form in forms)}.")


def refusal_of_calls(calls: Sequence[str]) -> str | None:
    """What is wrong with a user's calls. Paddle itself would delete a misspelt pass in silence."""
    config = wheel.core().AnalysisConfig()
    for text in calls:
        try:
            apply_call(config, text)
        except UsageError as error:
            return str(error)
        except Exception as error:
            return f"Paddle refuses {text}: {wheel.error_summary(error)}"
    for name in Options().with_calls(calls).deleted_passes:
        if not (pass_facts.exists(name) or pass_facts.exists_in_new_ir(name)):
            return f"this Paddle has no pass {name!r}.{did_you_mean(name, pass_list(Setup([('enable_mkldnn',)])))}"
    return None


def pass_list(setup: Setup) -> list[str]:
    config = make_config(setup)  # The builder does not keep its Config alive.
    return config.pass_builder().all_passes()


def passes_left(options: Options, defaults: Iterable[str]) -> list[str]:
    """The passes that run under these options, on a target whose own list is `defaults`."""
    named = defaults if options.passes is None else options.passes
    return [name for name in named if name not in options.deleted_passes]


def require_passes(options: Options, known: Callable[[], Iterable[str]]) -> None:
    """A misspelt pass would otherwise be reported as the back end's fault."""
    for name in (*(options.passes or ()), *filter(None, [options.ops_after])):
        if not pass_facts.exists(name):
            raise UsageError(f"this Paddle has no pass {name!r}.{did_you_mean(name, known())}")


class Predictor:
    def __init__(self, config: Any) -> None:
        self._predictor = wheel.core().create_paddle_predictor(config)
        #: How long its fastest run took.
        self.seconds: float | None = None

    def clone(self) -> Predictor:
        other = copy.copy(self)
        other._predictor = self._predictor.clone()
        return other

    def run(self, feeds: Mapping[str, TensorConfig], launch: Callable[[Any], None] | None = None) -> Arrays:
        """`launch` runs Paddle's predictor once it is fed, in the bindings' place."""
        predictor = self._predictor
        for name in predictor.get_input_names():
            tensor, handle = feeds[name], predictor.get_input_tensor(name)
            if tensor.dtype in _UNFEEDABLE:
                raise TypeError(f"Paddle's predictor cannot be fed {tensor.dtype}, as {name} is")
            handle.copy_from_cpu(tensor.data)
            if tensor.lod:
                handle.set_lod(tensor.lod)
        started = time.perf_counter()
        (launch or type(predictor).zero_copy_run)(predictor)
        outputs = {name: predictor.get_output_tensor(name).copy_to_cpu() for name in predictor.get_output_names()}
        self.seconds = min(time.perf_counter() - started, self.seconds or math.inf)
        return outputs

    def run_all(self, runs: Iterable[Run]) -> list[tuple[str, Arrays]]:
        return [(run.label, self.run(run.feeds)) for run in runs]

    def program(self) -> Any:
        """The ProgramDesc that is left after the passes."""
        return self._predictor.program()


def runs_as_declared(model: Model, runs: Sequence[Run]) -> tuple[list[Run], list[str]]:
    """The runs that suit a back end which trusts the declared sizes, and a note if that leaves some out."""
    if is_pir_file(model):  # Its feeds were made to suit what it declares.
        return list(runs), []
    desc = wheel.core().ProgramDesc(model.program)

    def is_declared(name: str, tensor: TensorConfig) -> bool:
        declared = desc.block(0).find_var(name.encode()).shape()
        return all(size in (-1, fed) for size, fed in zip(declared, tensor.shape))

    suited = [run for run in runs if all(is_declared(*feed) for feed in run.feeds.items())]
    return suited, ["the model declares fixed sizes, so no other shapes were run"] * (len(suited) < len(runs))


def block_ops(block: Any) -> list[Any]:
    return [block.op(index) for index in range(block.op_size())]


def computing_ops(desc: Any) -> list[str]:
    """A program's op types without feed and fetch."""
    return [op.type() for op in block_ops(desc.block(0)) if op.type() not in ("feed", "fetch")]
