"""The forms in which exporters write a program. None changes what an op computes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import permutations
from typing import Any

from autoscan.program.config import OpConfig, ProgramConfig
from autoscan.program.dims import Dim
from autoscan.program.simpler import reading
from autoscan.program.tensor import DTYPE_CODES, TensorConfig

from .sketch import Sketch

Form = Callable[[Sketch, ProgramConfig], ProgramConfig]


def _by_op(table: dict[str, Any]) -> dict[str, Any]:
    return {op_type: entry for op_types, entry in table.items() for op_type in op_types.split()}


#: The outputs that only training reads, and that plain Paddle does without.
TRAINING_OUTPUTS: dict[str, list[str]] = _by_op(
    {
        "reshape2 transpose2 squeeze2 unsqueeze2 flatten_contiguous_range": ["XShape"],
        "instance_norm": ["SavedMean", "SavedVariance"],
        "dropout": ["Mask"],
    }
)
#: The outputs that an op does not ask for, and that exporters write all the same.
SPARE_OUTPUTS: dict[str, list[str]] = _by_op(
    {"batch_norm": ["ReserveSpace"], "quantize_linear dequantize_linear": ["OutScale"]}
)
#: The attributes that an op gained in a later release, so that older models lack them.
LATER_ATTRIBUTES: dict[str, list[str]] = _by_op(
    {
        "conv2d depthwise_conv2d conv3d pool2d pool3d": ["padding_algorithm"],
        "conv2d_transpose depthwise_conv2d_transpose conv3d_transpose": ["padding_algorithm", "output_padding"],
        "arg_max arg_min cumsum": ["flatten"],
        "argsort": ["descending"],
        "batch_norm": ["trainable_statistics"],
        "gelu": ["approximate"],
        "grid_sampler": ["mode", "padding_mode", "align_corners"],
        "group_norm nearest_interp": ["data_layout"],
        "prelu": ["data_format"],
        "reduce_sum reduce_mean reduce_max reduce_min reduce_prod": ["in_dtype", "out_dtype"],
        "roi_align": ["aligned"],
        "set_value": ["decrease_axes", "none_axes"],
        "slice": ["decrease_axis", "infer_flags"],
        "softmax": ["axis"],
        "softplus": ["beta", "threshold"],
        "yolo_box": ["iou_aware", "iou_aware_factor"],
    }
)
#: What releases up to 2.3 wrote on an op, at values that ask for nothing.
_FOR_ONEDNN = {"use_mkldnn": False, "use_quantizer": False, "mkldnn_data_type": "float32"}
_RETIRED: dict[str, dict[str, Any]] = _by_op(
    {
        "conv2d depthwise_conv2d conv2d_transpose": {
            "fuse_relu": False,
            "fuse_activation": "",
            "fuse_alpha": 0.0,
            "fuse_beta": 0.0,
            "use_cudnn": True,
            "fuse_residual_connection": False,
            "force_fp32_output": False,
            "Scale_in": 1.0,
            "Scale_weights": [1.0],
        },
        "elementwise_add elementwise_sub elementwise_mul elementwise_div": {"x_data_format": "", "y_data_format": ""},
        "matmul matmul_v2": {
            f"fused_{what}_{slot}": [] for what in ("reshape", "transpose") for slot in ("X", "Y", "Out")
        },
        "concat pool2d reshape2 slice layer_norm gelu relu sigmoid tanh scale sum mul clip prelu split": {},
        "batch_norm": {"fuse_with_relu": False},
        "softmax transpose2": {"data_format": "AnyLayout"},
    }
)
#: The layers whose weights a model may use twice.
_LAYERS = {
    *("conv2d", "depthwise_conv2d", "conv2d_transpose", "matmul", "matmul_v2", "mul", "fc"),
    *("elementwise_add", "layer_norm"),
}


def exported(g: Sketch, program: ProgramConfig, forms: Sequence[Form]) -> ProgramConfig:
    """One program in five takes some of the forms."""
    if g.rarely():
        for form in g.some(forms, 1, 3):
            program = form(g, program)
    return program


def _each_op(program: ProgramConfig, change: Callable[[OpConfig], OpConfig]) -> ProgramConfig:
    return replace(program, ops=list(map(change, program.ops)))


def without_training_outputs(g: Sketch, program: ProgramConfig) -> ProgramConfig:
    return _each_op(program, lambda op: replace(op, left_out=op.left_out + TRAINING_OUTPUTS.get(op.type, [])))


def with_spare_outputs(g: Sketch, program: ProgramConfig) -> ProgramConfig:
    def completed(op: OpConfig) -> OpConfig:
        spares = {slot: [f"{op.output_names[0]}.{slot}"] for slot in SPARE_OUTPUTS.get(op.type, ())}
        return replace(op, outputs=op.outputs | {slot: spares[slot] for slot in spares.keys() - op.outputs.keys()})

    return _each_op(program, completed)


def without_later_attributes(g: Sketch, program: ProgramConfig) -> ProgramConfig:
    def older(op: OpConfig) -> OpConfig:
        later = LATER_ATTRIBUTES.get(op.type, [])
        return replace(op, left_out=op.left_out + (g.some(later, 1, 1) if later and g.at_corner(3) else later))

    return _each_op(program, older)


def with_retired_attributes(g: Sketch, program: ProgramConfig) -> ProgramConfig:
    def dated(op: OpConfig) -> OpConfig:
        return replace(op, attrs=_FOR_ONEDNN | _RETIRED[op.type] | op.attrs) if op.type in _RETIRED else op

    return _each_op(program, dated)


def with_input_fetched(g: Sketch, program: ProgramConfig) -> ProgramConfig:
    unfetched = [name for name in program.inputs if name not in program.outputs]
    return replace(program, outputs=[*program.outputs, g.choice(unfetched)]) if unfetched else program


def with_unread_input(g: Sketch, program: ProgramConfig) -> ProgramConfig:
    """As pruning leaves an input that only training needed."""
    name = g.feed(g.fixed([2])).name
    return replace(program, inputs=program.inputs | {name: g.inputs[name]})


def _can_stand_for(one: TensorConfig, other: TensorConfig) -> bool:
    """It has the other's layout in every run, and values that suit whatever reads the other."""
    if one.fill is None or other.fill is None or one.lod or other.lod or one.dtype != other.dtype:
        return False
    (low, high), (lowest, highest) = one.fill.bounds(one.dtype), other.fill.bounds(other.dtype)
    fills_alike = other.fill.kind == "mixed" or one.fill.kind == other.fill.kind
    names = [[size.name if isinstance(size, Dim) else "" for size in tensor.shape] for tensor in (one, other)]
    return one.shape == other.shape and names[0] == names[1] and lowest <= low and high <= highest and fills_alike


def with_tensors_tied(g: Sketch, program: ProgramConfig) -> ProgramConfig:
    """One feed or weight where there were two: in two slots of an op, or read by two ops."""
    written = {name for op in program.ops for name in op.output_names}.union(program.outputs)
    pairs = [
        (kept, gone)
        for tensors in (program.inputs, program.weights)
        for kept, gone in permutations([name for name in tensors if name not in written], 2)
        if _can_stand_for(tensors[kept], tensors[gone])
    ]
    if not pairs:
        return program
    kept, gone = g.choice(pairs)
    inputs, weights = ({n: t for n, t in part.items() if n != gone} for part in (program.inputs, program.weights))
    return replace(_each_op(program, lambda op: reading(op, gone, kept)), inputs=inputs, weights=weights)


def with_layer_used_twice(g: Sketch, program: ProgramConfig) -> ProgramConfig:
    """A layer applied to a second input too, as in a siamese network. No pass may then change its weights."""
    shapes = {value.name: value.shape for value in g.made if value.dtype == "float32"}
    layers = [
        (op, read[0])
        for op in program.ops
        if op.type in _LAYERS and len(op.input_names) > 1
        if len(read := [name for name in op.input_names if name not in program.weights]) == 1 and read[0] in shapes
    ]
    if not layers:
        return program
    layer, source = g.choice(layers)
    other = g.feed(g.fixed(shapes[source])).name
    program = replace(program, inputs=program.inputs | {other: g.inputs[other]})
    return _with_twin(g, program, layer, reading(layer, source, other), "twin")


def with_op_repeated(g: Sketch, program: ProgramConfig) -> ProgramConfig:
    """The same op on the same tensors, as tracing leaves an expression that the code has twice."""
    fetchable = {value.name for value in g.made}
    ops = [op for op in program.ops if len(op.output_names) == 1 and op.output_names[0] in fetchable and op.inputs]
    return _with_twin(g, program, op := g.choice(ops), op, "again") if ops else program


def _with_twin(g: Sketch, program: ProgramConfig, op: OpConfig, twin: OpConfig, mark: str) -> ProgramConfig:
    mark += str(len(program.ops))  # An op can get a second twin.
    outputs = {slot: [f"{name}.{mark}" for name in names] for slot, names in op.outputs.items()}
    dtypes = {f"{name}.{mark}": dtype for name, dtype in op.outputs_dtype.items()}
    ops, twin = list(program.ops), replace(twin, outputs=outputs, outputs_dtype=dtypes)
    ops.insert(len(ops) if g.flag() else ops.index(op), twin)
    return replace(program, ops=ops, outputs=[*program.outputs, twin.main_outputs[0]])


def with_computed_sizes(g: Sketch, program: ProgramConfig) -> ProgramConfig:
    """Each reshape that keeps a size reads it from its input, as `x.reshape([x.shape[0], ...])` is traced."""
    shapes, is_joined = {value.name: value.shape for value in g.made}, g.flag()

    def computed(op: OpConfig) -> list[OpConfig]:
        if op.type != "reshape2" or [*op.inputs] != ["X"] or not shapes.keys() >= {*op.input_names, *op.output_names}:
            return [op]
        (source,), (out,), sizes = op.input_names, op.output_names, op.attrs["shape"]
        kept = [axis for axis, size in enumerate(sizes) if size == 0]
        kept += [0] * (sizes[:1] == [-1] and shapes[source][:1] == shapes[out][:1])
        if not kept:
            return [op]
        names = [f"{out}.size{axis}" for axis in range(len(sizes))]
        ops = [_integer_op("shape", {"Input": [source]}, f"{out}.sizes")]
        for axis, name in enumerate(names):
            if axis in kept:
                cut = {"axes": [0], "starts": [axis], "ends": [axis + 1], "infer_flags": [1]}
                ops.append(_integer_op("slice", {"Input": [f"{out}.sizes"]}, name, **cut))
            else:
                filled = {"shape": [1], "value": float(sizes[axis]), "dtype": DTYPE_CODES["int32"]}
                ops.append(_integer_op("fill_constant", {}, name, **filled))
        if is_joined:
            ops.append(_integer_op("concat", {"X": names}, f"{out}.shape", axis=0))
            return [*ops, replace(op, inputs=op.inputs | {"Shape": [f"{out}.shape"]})]
        known = [-1 if axis in kept else size for axis, size in enumerate(sizes)]
        return [*ops, replace(op, inputs=op.inputs | {"ShapeTensor": names}, attrs=op.attrs | {"shape": known})]

    return replace(program, ops=[new for op in program.ops for new in computed(op)])


def _integer_op(op_type: str, inputs: dict[str, list[str]], out: str, **attrs: Any) -> OpConfig:
    return OpConfig(op_type, inputs, {"Out": [out]}, attrs, {out: "int32"})


#: These keep the ops as they are, so a recipe's rules for TensorRT still hold.
OP_FORMS = (
    without_training_outputs,
    without_later_attributes,
    with_retired_attributes,
    with_spare_outputs,
    with_tensors_tied,
    with_input_fetched,
)
GRAPH_FORMS = (*OP_FORMS, with_layer_used_twice, with_op_repeated, with_computed_sizes)
