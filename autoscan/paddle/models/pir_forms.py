"""How the ops of Paddle 3's IR are spelt as legacy ops.

An op that is not listed keeps its name, and its operands fill the legacy op's input slots in order.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple


class Form(NamedTuple):
    type: str
    #: A word for each operand. It is an input slot, or `attribute=Slot,ListSlot` for an operand that the legacy
    #: op takes as an attribute when it is constant, and otherwise as one tensor or as a tensor for each element.
    #: A dash stands for an operand that only training needs.
    operands: str | None = None
    #: Attributes that only the legacy op has.
    attrs: Mapping[str, Any] = {}


_RENAMED = {
    "add": "elementwise_add", "subtract": "elementwise_sub", "multiply": "elementwise_mul", "divide": "elementwise_div",
    "maximum": "elementwise_max", "minimum": "elementwise_min", "remainder": "elementwise_mod",
    "floor_divide": "elementwise_floordiv", "fmax": "elementwise_fmax", "fmin": "elementwise_fmin",
    "matmul": "matmul_v2", "transpose": "transpose2", "flatten": "flatten_contiguous_range", "add_n": "sum",
    "hardswish": "hard_swish", "hardsigmoid": "hard_sigmoid", "hardtanh": "brelu", "hardshrink": "hard_shrink",
    "expand_as": "expand_as_v2", "grid_sample": "grid_sampler", "numel": "size", "nonzero": "where_index",
    "isnan": "isnan_v2", "isinf": "isinf_v2", "isfinite": "isfinite_v2", "mean_all": "mean", "diag": "diag_v2",
    "all": "reduce_all", "any": "reduce_any", "amax": "reduce_amax", "amin": "reduce_amin",
    **{f"{kind}_interp": f"{kind}_interp_v2" for kind in ("nearest", "linear", "bilinear", "bicubic", "trilinear")},
}  # fmt: skip
_BOUNDS = "starts=StartsTensor,StartsTensorList ends=EndsTensor,EndsTensorList"
_STEPS = "starts=,StartsTensorList ends=,EndsTensorList steps=,StepsTensorList"

FORMS = {
    **{name: Form(legacy) for name, legacy in _RENAMED.items()},
    **{name: Form(f"reduce_{name}", "X dim=") for name in ("sum", "mean", "max", "min", "prod")},
    **{f"arg{end}": Form(f"arg_{end}", "X axis=") for end in ("max", "min")},
    **{name: Form("tril_triu", attrs={"lower": name == "tril"}) for name in ("tril", "triu")},
    **{
        f"{kind}conv2d_transpose": Form(f"{kind}conv2d_transpose", "Input Filter output_size=")
        for kind in ("", "depthwise_")
    },
    "batch_norm": Form("batch_norm", "X Mean Variance Scale Bias"),
    "clip": Form("clip", "X min=Min max=Max"),
    "concat": Form("concat", "X axis=AxisTensor"),
    "cumsum": Form("cumsum", "X axis="),
    "dropout": Form("dropout", "X Seed dropout_prob="),
    "embedding": Form("lookup_table_v2", "Ids W"),
    "expand": Form("expand_v2", "X shape=Shape,expand_shapes_tensor"),
    "full": Form("fill_constant"),
    "full_like": Form("fill_any_like", "X value="),
    "full_with_tensor": Form("fill_constant", "value=ValueTensor shape=ShapeTensor,ShapeTensorList"),
    "gather": Form("gather", "X Index axis=Axis"),
    "one_hot": Form("one_hot_v2", "X depth=depth_tensor"),
    "pad": Form("pad", "X pad_value="),
    "pad3d": Form("pad3d", "X paddings=Paddings"),
    "pool2d": Form("pool2d", "X ksize="),
    "reshape": Form("reshape2", "X shape=Shape,ShapeTensor"),
    "rnn": Form("rnn", "Input PreState WeightList SequenceLength -"),
    "roll": Form("roll", "X shifts=ShiftsTensor"),
    "scale": Form("scale", "X scale=ScaleTensor"),
    "set_value": Form("set_value", f"Input {_STEPS}"),
    "set_value_with_tensor": Form("set_value", f"Input ValueTensor {_STEPS}"),
    "slice": Form("slice", f"Input {_BOUNDS}"),
    "split": Form("split", "X sections=,SectionsTensorList axis=AxisTensor"),
    "split_with_num": Form("split", "X axis=AxisTensor"),
    "squeeze": Form("squeeze2", "X axes="),
    "strided_slice": Form("strided_slice", f"Input {_BOUNDS} strides=StridesTensor,StridesTensorList"),
    "tile": Form("tile", "X repeat_times=RepeatTimes,repeat_times_tensor"),
    "topk": Form("top_k_v2", "X k=K"),
    "unsqueeze": Form("unsqueeze2", "X axes=AxesTensor,AxesTensorList"),
}

#: The names that an attribute may have in a legacy op which lacks its own.
ALIASES = {
    "axis": ("dim", "axes", "Axis"),
    "data_format": ("data_layout",),
    "dtype": ("out_dtype",),
    "keepdim": ("keep_dim", "keepdims"),
    "kernel_size": ("ksize",),
    "lambda": ("threshold",),
    "mode": ("dropout_implementation",),
    "negative_slope": ("alpha",),
    "pad_value": ("value",),
    "perm": ("axis",),
    "threshold": ("lambda",),
    "transpose_x": ("trans_x",),
    "transpose_y": ("trans_y",),
    "y": ("factor",),
}
