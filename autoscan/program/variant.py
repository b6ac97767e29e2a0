"""How a back end is asked to run a program."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any

from autoscan.program.config_calls import parse_call

PRECISIONS = ("fp32", "fp16", "bf16", "int8")
#: The ways in which a deployment makes or runs its predictor. docs/deployments.md says what each does.
SETTINGS = ("memory", "cache", "threads", "reloaded", "cloned", "concurrent", "shared", "tensors")
#: Each of these has its own way to feed a predictor.
_FEEDING = ("concurrent", "shared", "tensors")
#: The word for a variant with no setting.
PLAIN = "plain"


def can_combine(settings: Iterable[str]) -> bool:
    return len(set(settings).intersection(_FEEDING)) < 2


@dataclass(frozen=True)
class Variant:
    """One way to run a program. A program under one variant is a check."""

    dynamic_shape: bool = False
    precision: str = "fp32"
    #: Under dynamic shapes the model declares a moving dimension as -1, unless this is set.
    concrete_dims: bool = False
    #: The ONNX opset, on the targets that export.
    opset: int | None = None
    #: Some of SETTINGS.
    settings: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.precision not in PRECISIONS:
            raise ValueError(f"unknown precision {self.precision!r}: use one of {', '.join(PRECISIONS)}")
        if isinstance(self.settings, str):
            raise TypeError(f"settings is a list of names: write [{self.settings!r}]")
        given = set(self.settings)
        if strangers := sorted(given.difference(SETTINGS)):
            raise ValueError(f"unknown setting {strangers[0]!r}: use some of {', '.join(SETTINGS)}")
        if not can_combine(given):
            raise ValueError(f"a variant can have only one of the settings {', '.join(_FEEDING)}")
        object.__setattr__(self, "settings", tuple(name for name in SETTINGS if name in given))

    @property
    def words(self) -> list[str]:
        words = ["dynamic" if self.dynamic_shape else "static", self.precision]
        words += ["concrete"] * self.concrete_dims + [f"opset{self.opset}"] * (self.opset is not None)
        return [*words, *self.settings]

    def __str__(self) -> str:
        return "-".join(self.words)


def are_pass_attrs(text: str) -> bool:
    """A case file may come from a stranger, so it can name no path."""
    try:
        return isinstance(attrs := json.loads(text), dict) and "/" not in repr(attrs)
    except (ValueError, RecursionError):
        return False


@dataclass(frozen=True)
class Options:
    """A predictor's configuration as data. A target ignores what does not concern it."""

    #: Run exactly these passes, instead of the target's own list.
    passes: tuple[str, ...] | None = None
    deleted_passes: tuple[str, ...] = ()
    #: Take the op list right after this pass, instead of at the end.
    ops_after: str | None = None
    workspace_size: int = 256 << 20
    #: Derived from the feeds when not given.
    max_batch_size: int | None = None
    min_subgraph_size: int = 0
    disabled_ops: tuple[str, ...] = ()
    plugin_fp16: bool = True
    #: For INT8: calibrate on the feeds, or keep the program's quantise and dequantise ops for TensorRT.
    calibrate: bool = False
    explicit_quantization: bool = False
    #: Further setters of Paddle's Config, such as "set_mkldnn_cache_capacity(10)".
    config_calls: tuple[str, ...] = ()
    #: TensorRT on Paddle 3: False takes the subgraph engine, and True demands an engine of `paddle.tensorrt`.
    run_pir: bool | None = None
    #: The tester says that Paddle2ONNX has the program's ops at this opset, so a refusal is a finding.
    must_export: bool = False
    #: Make no predictor: run `passes` in the new IR's PassManager, and then an Executor. The rest is for that alone.
    pass_manager: bool = False
    #: The attributes of each pass, as a JSON object.
    pass_attrs: tuple[str, ...] = ()
    #: The full names, such as "pd_op.add", of the ops that are listed. The list is sorted.
    counted_ops: tuple[str, ...] = ()
    #: The text of the program to run in the model's place, where a tester's own code was the pass.
    rewritten: str | None = None
    skips_outputs: bool = False

    def __post_init__(self) -> None:
        for name in ("passes", "deleted_passes", "disabled_ops", "config_calls", "pass_attrs", "counted_ops"):
            names = getattr(self, name)
            if isinstance(names, str):
                raise TypeError(f"{name} is a list of names: write [{names!r}]")
            object.__setattr__(self, name, None if names is None else tuple(names))
        for call in self.config_calls:
            parse_call(call)
        if len(self.pass_attrs) > len(self.passes or ()) or not all(map(are_pass_attrs, self.pass_attrs)):
            raise ValueError("pass_attrs has one JSON object for each pass, and no text in one may be a path")

    def changed(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return {f.name: getattr(self, f.name) for f in fields(self) if getattr(self, f.name) != f.default}

    def overridden_by(self, other: Options) -> Options:
        """Deleted passes and calls add up."""
        added = {name: getattr(self, name) + getattr(other, name) for name in ("deleted_passes", "config_calls")}
        return replace(self, **other.changed() | added)

    def with_calls(self, calls: Iterable[str]) -> Options:
        """A call that has a field goes there, where the targets that make no predictor see it too."""
        options = self
        for text in calls:
            name, arguments, named = parse_call(text)
            match name, [*arguments, *named.values()]:
                case "delete_pass", [str(deleted)]:
                    options = replace(options, deleted_passes=(*options.deleted_passes, deleted))
                case "exp_disable_tensorrt_ops", [list(op_types)]:
                    options = replace(options, disabled_ops=(*options.disabled_ops, *op_types))
                case _:
                    options = replace(options, config_calls=(*options.config_calls, text))
        return options
