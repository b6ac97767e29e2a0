"""Rarely used setters of Paddle's `Config`, as text: a name, then its arguments as a JSON list."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

#: A case file may come from a stranger, so none of these takes a path. Each list argument is a set to Paddle.
CARRIED = frozenset(
    {
        "disable_mkldnn_fc_passes",
        "disable_tensorrt_half_ops",
        "enable_low_precision_io",
        "enable_memory_optim",
        "enable_mkldnn_bfloat16",
        "enable_mkldnn_int8",
        "enable_new_executor",
        "enable_tensorrt_memory_optim",
        "enable_tensorrt_varseqlen",
        "set_bfloat16_op",
        "set_mkldnn_cache_capacity",
        "set_mkldnn_op",
        "set_tensorrt_optimization_level",
        "set_transformer_maskid",
        "set_transformer_posid",
    }
)


def spell_call(name: str, arguments: Iterable[Any]) -> str:
    return f"{name} {json.dumps(list(arguments), default=sorted)}"


def parse_call(text: str) -> tuple[Any, ...]:
    """The name, followed by the arguments."""
    name, _, spelt = text.partition(" ")
    if name not in CARRIED:
        raise ValueError(f"config_calls cannot hold {name!r}: use one of {', '.join(sorted(CARRIED))}")
    try:
        return name, *(set(value) if isinstance(value, list) else value for value in json.loads(spelt or "[]"))
    except (TypeError, ValueError):
        raise ValueError(f"the arguments of {name} must be a JSON list, not {spelt!r}") from None
