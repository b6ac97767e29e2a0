"""Calls of Paddle's `Config` as text, such as "enable_memory_optim(True)". They are parsed, and never evaluated."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

#: The rarer setters that are passed on from another harness's testers.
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
        "exp_disable_mixed_precision_ops",
        "exp_enable_use_cutlass",
        "set_bfloat16_op",
        "set_mkldnn_cache_capacity",
        "set_mkldnn_op",
        "set_tensorrt_optimization_level",
        "set_transformer_maskid",
        "set_transformer_posid",
    }
)
#: A case file may come from a stranger, so only these take text: it names ops, passes or tensors, and never a path.
_TAKING_NAMES = re.compile(
    r"delete_pass|enable_custom_passes|switch_ir_debug|set_(mkldnn|onednn|bfloat16)_op|enable_(mkldnn|onednn)_int8"
    r"|exp_\w+_(ops|subgraph|subgraph_precision)|disable_tensorrt_half_ops|mark_trt_engine_outputs"
    r"|set_transformer_(mask|pos)id|set_trt_dynamic_shape_info"
)


class Call(NamedTuple):
    name: str
    arguments: tuple[Any, ...]
    named: dict[str, Any]


def spell_call(name: str, arguments: Iterable[Any]) -> str:
    def spelt(value: Any) -> str:
        """With double quotes, which a shell's single ones hold as they are."""
        if isinstance(value, set) and value:
            return f"{{{spelt(sorted(value))[1:-1]}}}"
        if isinstance(value, (list, tuple)):
            return f"[{', '.join(map(spelt, value))}]"
        return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)

    return f"{name}({', '.join(map(spelt, arguments))})"


def parse_call(text: str) -> Call:
    """Raises ValueError for what is no call, or one that could name a file."""
    call = _read_call(text)
    if not _TAKING_NAMES.fullmatch(call.name) and re.search("['\"]", repr([call.arguments, *call.named.values()])):
        raise ValueError(f"{call.name} cannot be given text: autoscan passes on no call that could name a path")
    return call


def _read_call(text: str) -> Call:
    try:
        if stored := re.fullmatch(r"([a-z]\w*)(?: (\[.*\]))?", text):  # Format 1 also has a name and a JSON list.
            return Call(stored[1], tuple(json.loads(stored[2] or "[]")), {})
        match ast.parse(text.strip().removesuffix(";"), mode="eval").body:
            case ast.Call(ast.Name(name) | ast.Attribute(ast.Name(), name), arguments, keywords) if name[0] != "_":
                named = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in keywords}
                return Call(name, tuple(map(ast.literal_eval, arguments)), named)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        pass
    raise ValueError(f"{text!r} is not one call with literal arguments, such as delete_pass('fc_fuse_pass')")
