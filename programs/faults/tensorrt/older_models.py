"""Faults of the converters on models that an older release wrote."""

from __future__ import annotations

from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .engines import engine_fault


@engine_fault("", kinds="error", says=r"Attribute \w+ is not found")
def trt_converter_needs_attribute_that_has_default(op: Site, check: FailedCheck) -> bool:
    """A converter raises on an attribute that an older model lacks. Plain Paddle uses its default."""
    return any(f"Attribute {name} is" in check.failure.message for name in op.op.left_out)


@engine_fault("", kinds="crash", says=r"Check failed: attr_names\.size\(\) == kernel_context")
def generic_plugin_needs_attribute_that_has_default(op: Site, check: FailedCheck) -> bool:
    """The generic plugin aborts as it gathers its kernel's attributes, where an older model lacks one."""
    return check.variant.dynamic_shape and bool(op.op.left_out)
