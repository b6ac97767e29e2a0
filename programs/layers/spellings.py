"""How each op that the recipes draw is written with Paddle's API.

The recipes know what is valid and what comes out, so nothing here does. An attribute that the API does not offer
is left out, where that keeps the result's shape and dtype.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from autoscan.program.tensor import DTYPE_NAMES

from .script import Call, Spelling

SPELLINGS: dict[str, Spelling] = {}


def _spells(op_types: str) -> Callable[[Spelling], Spelling]:
    def register(spelling: Spelling) -> Spelling:
        SPELLINGS.update(dict.fromkeys(op_types.split(), spelling))
        return spelling

    return register


def _call(function: str, *arguments: Any, **named: Any) -> str:
    """Strings among `arguments` are code, and among `named` they are values."""
    return f"{function}({', '.join([*map(str, arguments), *(f'{key}={value!r}' for key, value in named.items())])})"


def _plainly(function: str, slots: str = "", *attrs: str) -> Spelling:
    """A function of the tensors in the slots, or of the first, and then of the attributes."""

    def spell(op: Call) -> str:
        tensors = [op[slot] for slot in slots.split()] or [op.x]
        return _call(function, *tensors, *(repr(op.attr(name)) for name in attrs))

    return spell


def _truth(op: Call, slot: str = "X") -> str:
    """One kernel's tail ends in 0 where another's does not, so a computed float is held against a threshold."""
    x = op.value(slot)
    is_computed = x.name not in op.g.inputs and x.name not in op.g.weights
    return f"({x.name}.abs() > 0.0137)" if is_computed and x.dtype.startswith("float") else x.name


@_spells("logical_not logical_and logical_or logical_xor")
def _logical(op: Call) -> str:
    operands = [_truth(op, slot) for slot in op.op.inputs]
    if operands != op.op.input_names:  # They must have one dtype.
        operands = [f"{operand}.astype('bool')" for operand in operands]
    return _call(f"paddle.{op.op.type}", *operands)


_MATH = (
    "abs acos acosh asin asinh atan atanh ceil cos cosh erf exp floor log reciprocal round rsqrt sign sin sinh sqrt "
    "square tan bitwise_not"
)
SPELLINGS |= {name: _plainly(f"paddle.{name}") for name in _MATH.split()}
SPELLINGS |= {
    "assign": _plainly("paddle.assign"),
    "bmm": _plainly("paddle.bmm", "X Y"),
    "flatten_contiguous_range": _plainly("paddle.flatten", "X", "start_axis", "stop_axis"),
    "flip": _plainly("paddle.flip", "X", "axis"),
    "gather_nd": _plainly("paddle.gather_nd", "X Index"),
    "grid_sampler": _plainly("F.grid_sample", "X Grid", "mode", "padding_mode", "align_corners"),
    "index_select": _plainly("paddle.index_select", "X Index", "dim"),
    "scatter": _plainly("paddle.scatter", "X Ids Updates", "overwrite"),
    "scatter_nd_add": _plainly("paddle.scatter_nd_add", "X Index Updates"),
    "shape": lambda op: f"paddle.shape({op.x}).astype('int32')",
    "shuffle_channel": _plainly("F.channel_shuffle", "X", "group"),
    "stanh": _plainly("paddle.stanh", "X", "scale_a", "scale_b"),
    "take_along_axis": _plainly("paddle.take_along_axis", "Input Index", "Axis"),
    "transpose2": _plainly("paddle.transpose", "X", "axis"),
    "unbind": _plainly("paddle.unbind", "X", "axis"),
    "unstack": _plainly("paddle.unstack", "X", "axis"),
    "where": _plainly("paddle.where", "Condition X Y"),
}

#: The layer, and the attributes that it takes. The function has the same name in lower case unless one is given.
_ACTIVATIONS = {
    "celu": "CELU alpha", "elu": "ELU alpha", "gelu": "GELU approximate", "hard_swish": "Hardswish",
    "leaky_relu": "LeakyReLU:leaky_relu alpha", "logsigmoid": "LogSigmoid:log_sigmoid", "mish": "Mish", "relu": "ReLU",
    "relu6": "ReLU6", "selu": "SELU scale alpha", "sigmoid": "Sigmoid", "silu": "Silu", "softmax": "Softmax axis",
    "softplus": "Softplus beta threshold", "softsign": "Softsign", "swish": "Swish", "tanh": "Tanh",
    "tanh_shrink": "Tanhshrink", "thresholded_relu": "ThresholdedReLU:thresholded_relu threshold value",
}  # fmt: skip
SPELLINGS["hard_sigmoid"] = _plainly("F.hardsigmoid", "X", "slope", "offset")


@_spells(" ".join(_ACTIVATIONS))
def _activation(op: Call) -> str:
    names, *attrs = _ACTIVATIONS[op.op.type].split()
    (layer, _, function), values = names.partition(":"), [op.attr(name) for name in attrs]
    if op.g.flag():
        return _call(op.g.layer(_call(f"nn.{layer}", *values)), op.x)
    return _call(f"F.{function or layer.lower()}", op.x, *values)


@_spells("prelu")
def _prelu(op: Call) -> str:
    if op.attr("mode") == "element":
        return f"F.relu({op.x}) - {op['Alpha']} * F.relu(-{op.x})"
    alpha = op["Alpha"] if op.value("Alpha").rank else f"{op['Alpha']}.reshape([1])"
    return _call("F.prelu", op.x, alpha, data_format=op.attr("data_format"))


@_spells("clip")
def _clip(op: Call) -> str:
    return _call("paddle.clip", op.x, op["Min"] or op.attr("min"), op["Max"] or op.attr("max"))


@_spells("scale")
def _scale(op: Call) -> str:
    if op.value().dtype == "float32" and not (op.attr("bias") or op["ScaleTensor"]) and op.g.flag():
        return f"{op.x} * {op.attr('scale')}"
    return _call(
        "paddle.scale", op.x, op["ScaleTensor"] or op.attr("scale"), op.attr("bias"), op.attr("bias_after_scale")
    )


@_spells("pow")
def _pow(op: Call) -> str:
    if op["FactorTensor"]:
        return f"{op.x} ** {op['FactorTensor']}.reshape([]).astype({op.value().dtype!r})"
    return _call("paddle.pow", op.x, op.attr("factor"))


@_spells("cast")
def _cast(op: Call) -> str:
    dtype = op.results[0].dtype
    return f"{_truth(op) if dtype == 'bool' else op.x}.astype({dtype!r})"


@_spells("dropout")
def _dropout(op: Call) -> str:
    mode = op.attr("dropout_implementation").replace("downgrade", "downscale")
    return _call(op.g.layer(_call("nn.Dropout", op.attr("dropout_prob"), mode=mode)), op.x)


_OPERATORS = {
    "elementwise_add": "{} + {}", "elementwise_sub": "{} - {}", "elementwise_mul": "{} * {}",
    "elementwise_div": "paddle.divide({}, {})", "elementwise_floordiv": "{} // {}", "elementwise_mod": "{} % {}",
    "elementwise_pow": "{} ** {}", "elementwise_max": "paddle.maximum({}, {})",
    "elementwise_min": "paddle.minimum({}, {})", "equal": "{} == {}", "not_equal": "{} != {}", "less_than": "{} < {}",
    "less_equal": "{} <= {}", "greater_than": "{} > {}", "greater_equal": "{} >= {}", "bitwise_and": "{} & {}",
    "bitwise_or": "{} | {}", "bitwise_xor": "{} ^ {}",
}  # fmt: skip


@_spells(" ".join(_OPERATORS))
def _binary(op: Call) -> str:
    """The API has no `axis`, so the smaller operand is reshaped, as a convolution does with its bias."""
    rank, axis, operands = op.results[0].rank, op.attr("axis", -1), []
    for value in (op.value("X"), op.value("Y")):
        after = rank - axis - value.rank if axis >= 0 and value.rank < rank else 0
        if after and value.name in op.g.weights:
            operands.append(f"{value.name}.reshape({[*[1] * axis, *map(int, value.shape), *[1] * after]})")
        else:
            operands.append(value.name + f"[...{', None' * after}]" * bool(after))
    text = _OPERATORS[op.op.type].format(*operands)
    is_promoted = op.op.type == "elementwise_div" and "int" in op.value().dtype
    return f"{text}.astype({op.value().dtype!r})" if is_promoted else text


@_spells("sum")
def _add_n(op: Call) -> str:
    return _call("paddle.add_n", op.listed())


@_spells("reduce_sum reduce_mean reduce_max reduce_min reduce_prod reduce_all reduce_any")
def _reduce(op: Call) -> str:
    axes = None if op.attr("reduce_all") else op.attr("dim") or None
    typed = {"dtype": op.results[0].dtype} if op.attr("out_dtype") is not None else {}
    # Of other dtypes, `all` and `any` are declared with that dtype, and the next line could not be traced.
    x = f"{_truth(op)}.astype('bool')" if op.results[0].dtype == "bool" != op.value().dtype else op.x
    return _call(f"{x}.{op.op.type.removeprefix('reduce_')}", axes, keepdim=op.attr("keep_dim"), **typed)


@_spells("cumsum")
def _cumsum(op: Call) -> str:
    return _call("paddle.cumsum", op.x, None if op.attr("flatten") else op.attr("axis"), dtype=op.value().dtype)


@_spells("matmul matmul_v2")
def _matmul(op: Call) -> str:
    x, y = op.value("X"), op.value("Y")
    flips = [op.attr(f"trans_{side}", op.attr(f"transpose_{side.upper()}", False)) for side in "xy"]
    if any(flips):
        text = _call("paddle.matmul", x.name, y.name, *flips)
    elif y.rank == 2 and y.dtype == "float32" and op.are_weights("Y") and op.g.flag():
        layer = _call("nn.Linear", *map(int, y.shape), bias_attr=None if op.g.rarely() else False)
        text = _call(op.g.layer(layer, weight=y.name), x.name)
    else:
        text = f"{x.name} @ {y.name}"
    return text if op.attr("alpha", 1) == 1 else f"{text} * {op.attr('alpha')}"


@_spells("mul")
def _mul(op: Call) -> str:
    """As `paddle.static.nn.fc` writes it."""
    x, y, kept, summed = op.value("X"), op.value("Y"), op.attr("x_num_col_dims"), op.attr("y_num_col_dims")
    rows = x.name if x.rank == 2 else f"{x.name}.flatten({kept}).flatten(0, {kept - 1})"
    columns = y.name if y.rank == 2 else f"{y.name}.flatten({summed}).flatten(0, {summed - 1})"
    shape = ", ".join(map(op.g.size, op.results[0].shape))
    return f"{rows} @ {columns}" if op.results[0].rank == 2 else f"({rows} @ {columns}).reshape([{shape}])"


@_spells("einsum")
def _einsum(op: Call) -> str:
    return _call("paddle.einsum", repr(op.attr("equation")), *op.op.inputs["Operands"])


def _padding(op: Call) -> Any:
    algorithm = op.attr("padding_algorithm", "EXPLICIT")
    return op.attr("paddings") if algorithm == "EXPLICIT" else algorithm


def _data_format(op: Call) -> str:
    """Some ops of every rank take the 2-D names, where the API has a name for each rank."""
    space = {2: "", 3: "L", 4: "HW", 5: "DHW"}[op.g.values[op.x].rank]
    return f"N{space}C" if op.attr("data_format", op.attr("data_layout", "NCHW")).endswith("C") else f"NC{space}"


@_spells("conv2d depthwise_conv2d conv3d conv2d_transpose depthwise_conv2d_transpose conv3d_transpose")
def _conv(op: Call) -> str:
    """The API picks the depthwise op by itself."""
    weight, transposed, groups = op.value("Filter"), "transpose" in op.op.type, op.attr("groups", 1)
    named = {"stride": op.attr("strides", 1), "padding": _padding(op), "dilation": op.attr("dilations", 1)}
    named |= {"groups": groups, "data_format": _data_format(op)}
    named |= {"output_padding": op.attr("output_padding")} if op.attr("output_padding") else {}
    sized = {"output_size": op.attr("output_size")} if op.attr("output_size") else {}
    if not (weight.dtype == "float32" and op.are_weights("Filter") and op.g.usually()):
        return _call(f"F.conv{weight.rank - 2}d{'_transpose' * transposed}", op.x, weight.name, **named, **sized)
    first, second, *kernel = map(int, weight.shape)
    channels = (first, second * groups) if transposed else (second * groups, first)
    kind = f"nn.Conv{weight.rank - 2}D{'Transpose' * transposed}"
    layer = _call(kind, *channels, kernel, **named, bias_attr=None if op.g.rarely() else False)
    return _call(op.g.layer(layer, weight=weight.name), op.x, **sized)


@_spells("pool2d pool3d")
def _pool(op: Call) -> str:
    kind, layout = f"{op.attr('pooling_type')}_{op.op.type}", _data_format(op)
    if op.attr("adaptive") or op.attr("global_pooling"):
        size = op.attr("ksize") if op.attr("adaptive") else 1
        if kind.startswith("avg"):
            return _call(f"F.adaptive_{kind}", op.x, size, data_format=layout)
        if layout.startswith("NC"):
            return _call(f"F.adaptive_{kind}", op.x, size)
        return _call(f"F.adaptive_{kind}", f"{op.x}.moveaxis(-1, 1)", size) + ".moveaxis(1, -1)"
    named = {"exclusive": op.attr("exclusive")} if kind.startswith("avg") else {}
    padding, ceil = _padding(op), op.attr("ceil_mode")
    # The API refuses ceil_mode beside VALID, which is a padding of 0.
    window = op.attr("ksize"), op.attr("strides"), repr(0 if padding == "VALID" and ceil else padding)
    return _call(f"F.{kind}", op.x, *window, ceil_mode=ceil, data_format=layout, **named)


def _norm_layer(op: Call, kind: str, *arguments: Any, keys: Sequence[str] = ("weight", "bias"), **named: Any) -> str:
    """The layer for an op's Scale and Bias, and for its Mean and Variance."""
    absent = {key: False for key, slot in (("weight_attr", "Scale"), ("bias_attr", "Bias")) if not op[slot]}
    weights = dict(zip(keys, (op[slot] for slot in ("Scale", "Bias", "Mean", "Variance"))))
    return _call(op.g.layer(_call(kind, *arguments, epsilon=op.attr("epsilon"), **absent, **named), **weights), op.x)


def _is_layer(op: Call) -> bool:
    return op.value().dtype == "float32" and op.are_weights("Scale", "Bias") and op.g.usually()


def _channels(op: Call) -> int:
    return int(op.value().shape[1 if _data_format(op).startswith("NC") else -1])


@_spells("batch_norm")
def _batch_norm(op: Call) -> str:
    layout, named = _data_format(op), {"use_global_stats": True} if op.attr("use_global_stats") else {}
    if _is_layer(op):
        kind, keys = f"nn.BatchNorm{max(op.value().rank - 2, 1)}D", ("weight", "bias", "_mean", "_variance")
        return _norm_layer(op, kind, _channels(op), keys=keys, data_format=layout, **named)
    tensors = (op[slot] for slot in ("X", "Mean", "Variance", "Scale", "Bias"))
    return _call("F.batch_norm", *tensors, epsilon=op.attr("epsilon"), data_format=layout, **named)


@_spells("layer_norm")
def _layer_norm(op: Call) -> str:
    op.g.pin(*(shape := op.value().shape[op.attr("begin_norm_axis") :]))
    if _is_layer(op):
        return _norm_layer(op, "nn.LayerNorm", list(map(int, shape)))
    return _call("F.layer_norm", op.x, list(map(int, shape)), op["Scale"], op["Bias"], op.attr("epsilon"))


@_spells("group_norm")
def _group_norm(op: Call) -> str:
    layout = _data_format(op) if op.value().rank > 2 else "NCHW"
    if _is_layer(op):
        return _norm_layer(op, "nn.GroupNorm", op.attr("groups"), _channels(op), data_format=layout)
    tensors = op["Scale"], op["Bias"]
    return _call("F.group_norm", op.x, op.attr("groups"), op.attr("epsilon"), *tensors, data_format=layout)


@_spells("instance_norm")
def _instance_norm(op: Call) -> str:
    return _call("F.instance_norm", op.x, None, None, op["Scale"], op["Bias"], eps=op.attr("epsilon"))


@_spells("bilinear_interp_v2 nearest_interp_v2")
def _interpolate(op: Call) -> str:
    mode, named = op.attr("interp_method"), {"data_format": _data_format(op)}
    if mode == "bilinear":
        named |= {"align_corners": op.attr("align_corners"), "align_mode": op.attr("align_mode")}
    if op.attr("scale") or op["Scale"]:
        factors = op.attr("scale") or (op.g.inputs | op.g.weights)[op.value("Scale").name].data.tolist()
        return _call("F.interpolate", op.x, mode=mode, scale_factor=factors * (2 // len(factors)), **named)
    space = op.results[0].shape[2:] if named["data_format"] == "NCHW" else op.results[0].shape[1:3]
    return _call("F.interpolate", op.x, f"[{', '.join(map(op.g.size, space))}]", mode=mode, **named)


@_spells("reshape2")
def _reshape(op: Call) -> str:
    return _call(f"{op.x}.reshape", op.shape("shape", "Shape", "ShapeTensor"))


@_spells("squeeze2")
def _squeeze(op: Call) -> str:
    return _call(f"{op.x}.squeeze", op.attr("axes") or None)


@_spells("unsqueeze2")
def _unsqueeze(op: Call) -> str:
    return _call(f"{op.x}.unsqueeze", op.numbers("axes", "AxesTensor", "AxesTensorList"))


@_spells("concat stack")
def _join(op: Call) -> str:
    return _call(f"paddle.{op.op.type}", op.listed(), *op.numbers("axis", "AxisTensor"))


@_spells("split")
def _split(op: Call) -> str:
    parts = op.attr("num") or op.numbers("sections", "SectionsTensorList")
    return _call("paddle.split", op.x, parts, *op.numbers("axis", "AxisTensor"))


def _subscript(op: Call, steps: Sequence[int], dropped: Sequence[int]) -> str:
    """A dropped axis gets an integer, and each other its slice."""
    starts, ends = (
        op.numbers(name, f"{name.title()}Tensor", f"{name.title()}TensorList") for name in ("starts", "ends")
    )
    parts, shape = [":"] * (max(op.attr("axes")) + 1), op.value("Input").shape
    for axis, start, end, step in zip(op.attr("axes"), starts, ends, steps):
        span = f"{start}:{end if abs(end) < 2**30 else ''}" + f":{step}" * (step != 1)
        parts[axis] = str(max(start, -shape[axis])) if axis in dropped else span
    return f"[{', '.join(parts)}]"


@_spells("slice strided_slice")
def _slice(op: Call) -> str:
    steps = op.numbers("strides", "StridesTensor", "StridesTensorList") or [1] * len(op.attr("axes"))
    is_kept = len(op.attr("decrease_axis")) == op.value("Input").rank and op.results[0].rank
    return op.x + _subscript(op, steps, op.attr("decrease_axis")) + "[None]" * bool(is_kept)


@_spells("set_value")
def _set_item(op: Call) -> str:
    """It writes in place, so it is given a copy."""
    where = _subscript(op, op.numbers("steps", "StepsTensorList"), op.attr("decrease_axes"))
    copy = op.g.result(op.results[0].shape, op.results[0].dtype).name
    op.g.write(f"{copy} = {op.x}.clone()")
    op.g.write(f"{copy}{where} = {op['ValueTensor'] or op.attr('values')[0]}")
    return copy


@_spells("expand_v2")
def _expand(op: Call) -> str:
    return _call(f"{op.x}.expand", op.shape("shape", "Shape", "expand_shapes_tensor"))


@_spells("tile")
def _tile(op: Call) -> str:
    return _call(f"{op.x}.tile", op.numbers("repeat_times", "RepeatTimes", "repeat_times_tensor"))


@_spells("pad3d")
def _pad(op: Call) -> str:
    named = {name: op.attr(name) for name in ("mode", "value", "data_format")}
    return _call("F.pad", op.x, op.numbers("paddings", "Paddings"), **named)


@_spells("roll")
def _roll(op: Call) -> str:
    return _call("paddle.roll", op.x, op.numbers("shifts", "ShiftsTensor"), op.attr("axis") or None)


@_spells("tril_triu")
def _triangle(op: Call) -> str:
    return _call("paddle.tril" if op.attr("lower") else "paddle.triu", op.x, op.attr("diagonal"))


@_spells("gather")
def _gather(op: Call) -> str:
    return _call("paddle.gather", op.x, op["Index"], *op.numbers("axis", "Axis"))


@_spells("lookup_table_v2")
def _embedding(op: Call) -> str:
    return _call("F.embedding", op["Ids"], op["W"], None if op.attr("padding_idx") < 0 else op.attr("padding_idx"))


@_spells("top_k_v2")
def _top_k(op: Call) -> str:
    return _call("paddle.topk", op.x, *op.numbers("k", "K"), *map(op.attr, ("axis", "largest", "sorted")))


@_spells("fill_any_like")
def _full_like(op: Call) -> str:
    return _call("paddle.full_like", op.x, op.attr("value"), dtype=DTYPE_NAMES.get(op.attr("dtype")))


_WITHOUT_STATE = """\
def without_state(y):
    if not paddle.in_dynamic_mode():
        for state in y.get_defining_op().operands()[3:]:
            state.set_source(paddle.pir.fake_value())
    return y
"""


@_spells("quantize_linear dequantize_linear")
def _quantise(op: Call) -> str:
    """The layers give the op a state for training. A weight's op usually loses it, as in a converted model."""
    kind, count = "LinearQuanter" if op.op.type == "quantize_linear" else "LinearDequanter", op.value("Scale").size
    layer = _call(f"nn.quant.format.{kind}", [1.0] * count, [0.0] * count, op.attr("quant_axis"))
    text = _call(op.g.layer(layer, _scales=op["Scale"], _zero_point=op["ZeroPoint"]), op.x)
    if kind == "LinearQuanter" or not op.are_weights("X") or op.g.rarely():
        return text
    op.g.functions.add(_WITHOUT_STATE)
    return _call("without_state", text)
