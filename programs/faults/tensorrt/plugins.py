"""Faults of the generic plugin, which wraps a Paddle kernel for an op that the converters refuse."""

from __future__ import annotations

from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .engines import engine_fault


def _is_generic_pad3d(op: Site) -> bool:
    return op.attr("mode") == "circular" or op.attr("data_format") == "NDHWC"


@engine_fault("conv2d", kinds="crash", says=r"Check failed: hw_dims\.size\(\) == paddings_wrap")
def generic_conv_aborts_on_uneven_padding(op: Site, check: FailedCheck) -> bool:
    """With a fed filter the teller accepts four paddings, but the plugin's shape inference aborts on them."""
    return check.variant.dynamic_shape and not op.is_weight("Filter") and len(op.attr("paddings", ())) == 4


@engine_fault("conv2d_transpose", kinds="crash", says=r"dynamic_shape_infermeta\.cc:\d+\] Check failed")
def generic_deconv_aborts_on_other_forms(op: Site, check: FailedCheck) -> bool:
    """The teller accepts every form, but the plugin's shape inference aborts on all but two explicit paddings,
    NCHW, and no output size or output padding."""
    is_generic = not op.is_weight("Filter") or op.attr("dilations", [1, 1]) != [1, 1]
    is_plain = (
        (op.attr("padding_algorithm", "EXPLICIT"), op.attr("data_format", "NCHW")) == ("EXPLICIT", "NCHW")
        and len(op.attr("paddings", [0, 0])) == 2
        and not (op.attr("output_size") or op.attr("output_padding"))
    )
    return check.variant.dynamic_shape and is_generic and not is_plain


@engine_fault("pad3d", kinds="crash", says=r"Check failed: attr_names\.size\(\) == kernel_context")
def generic_pad3d_aborts_on_padding_tensor(op: Site, check: FailedCheck) -> bool:
    """Where the paddings come as a tensor, the plugin aborts as it gathers its kernel's attributes."""
    return check.variant.dynamic_shape and _is_generic_pad3d(op) and op.has("Paddings")


@engine_fault(
    "argsort scatter scatter_nd_add pad pad3d",
    kinds="crash",
    says="could not find any supported formats consistent with input/output",
)
def generic_plugin_takes_only_floats(op: Site, check: FailedCheck) -> bool:
    """The teller accepts integer tensors, for which the plugin offers no format, and the build fails."""
    is_generic = op.type != "pad3d" or _is_generic_pad3d(op)
    return check.variant.dynamic_shape and "int" in op.dtype() and is_generic


@engine_fault("p_norm", kinds="crash", says="p_norm only support asvector=false")
def generic_norm_aborts_on_asvector(op: Site, check: FailedCheck) -> bool:
    """The teller accepts the norm of all elements, but the plugin's shape inference aborts on it."""
    return check.variant.dynamic_shape and op.attr("asvector", False)


@engine_fault("instance_norm", kinds="error", says="Output Saved(Mean|Variance) cannot be found in operator instance_")
def generic_plugin_needs_optional_outputs(op: Site, check: FailedCheck) -> bool:
    """The plugin needs every output of its kernel, and raises where an older model lacks an optional one."""
    return check.variant.dynamic_shape and not {"SavedMean", "SavedVariance"}.isdisjoint(op.op.left_out)
