"""Whether a program names its ops' slots and attributes as Paddle does. Paddle ignores a name that it does not know."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from autoscan.errors import UsageError, nearest
from autoscan.paddle import wheel
from autoscan.paddle.models.legacy import BOOKKEEPING
from autoscan.program.config import OpConfig

#: What passes, converters and oneDNN's kernels read on any op: switches, fusions and quantisation scales.
_READ_ON_ANY_OP = re.compile(
    r"use_(mkldnn|onednn|cudnn|quantizer|addto)|(mkldnn|onednn)_data_type|is_test|force_(cpu|fp32_output)|name"
    r"|fuse_(activation|alpha|beta|relu|residual_connection|with_relu|relu_before_depthwise_conv)|fused_\w+"
    r"|enable_(int8|fp16|low_precision_io)|support_int8|skip_quant|quantization_type|bit_length|with_silu"
    r"|(\w+_)?out(_\d+)?_threshold|[A-Z]\w*_scales?(_\w*)?|weight_scale|[Ss]cale_(in|out|x|y|data|weights)\w*"
    r"|Shift_data|[xy]_data_format|X|Y|Out|Input|hidden_(size|out)|dp_probs|smooth_scale|qkv2context_plugin_int8"
    r"|use_trt_fma|weight_is_constant|input_resolution|shift_size|window_(len|number)"
)
_FUSED_INPUTS = {"conv": ("Bias", "ResidualData"), "matmul": ("ResidualData",)}
#: Paddle's Python API and its ops often use different ones of these.
_SYNONYMS = [
    {"axis", "axes", "dim", "dims", "perm"},
    {"keepdim", "keepdims", "keep_dim"},
    {"eps", "epsilon"},
    {"negative_slope", "slope", "alpha"},
    {"kernel_size", "ksize"},
    {"data_format", "data_layout"},
    {"transpose_x", "trans_x"},
    {"transpose_y", "trans_y"},
    {"x", "input"},
    {"weight", "w", "filter", "scale"},
]
_LIKENESS = 0.75


class Declared(NamedTuple):
    inputs: list[str]
    outputs: list[str]
    attrs: list[str]
    #: The attributes that only some back ends read.
    extras: list[str]


def declared_names(op_type: str) -> Declared | None:
    if (proto := wheel.op_protos().get(op_type)) is None:
        return None
    inputs, outputs, attrs = ([part.name for part in parts] for parts in (proto.inputs, proto.outputs, proto.attrs))
    extras = [*wheel.core().get_op_extra_attrs(op_type), *BOOKKEEPING]
    return Declared(inputs, outputs, [name for name in attrs if name not in extras], extras)


def remarks_on_spelling(op: OpConfig, declared: Declared, meant: Collection[str]) -> Iterator[str]:
    """Refuses a name that may stand for a declared one, and remarks on the others. `meant` are the author's word."""
    fused = [slot for family, slots in _FUSED_INPUTS.items() if family in op.type for slot in slots]
    parts = [
        ("input slot", [slot for slot, names in op.inputs.items() if names], declared.inputs, fused),
        ("output slot", [slot for slot, names in op.outputs.items() if names], declared.outputs, ["Out"]),
        ("attribute", list(op.attrs), declared.attrs, declared.extras),
    ]
    for what, given, own, further in parts:
        for name in (name for name in given if name not in (*own, *further, *meant)):
            free = [other for other in own if other not in given]
            is_read = what == "attribute" and _READ_ON_ANY_OP.fullmatch(name)
            if is_read and not any(other.lower() == name.lower() for other in free):
                continue
            complaint = f"{op.type} has no {what} {name!r}, and Paddle ignores it."
            advice = f"If a pass or a converter reads it, write `undeclared = [{name!r}]` in the tester."
            if near := _meant_by(name, [*free, *further] if what == "attribute" else free):
                raise UsageError(f"{complaint} Did you mean {near}? {advice}")
            if free or (what != "attribute" and own):
                raise UsageError(f"{complaint} It has {', '.join(own)}. {advice}")
            yield f"{complaint} {advice}"


def _meant_by(name: str, choices: list[str]) -> str | None:
    alike = [other for group in _SYNONYMS if name.lower() in group for other in choices if other.lower() in group]
    return next(iter([*nearest(name, choices, _LIKENESS), *alike]), None)
