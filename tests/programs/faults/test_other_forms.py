"""A rule also explains the forms of its fault that its one case does not have."""

import pytest
from support.findings import op

from autoscan import OpConfig, ProgramConfig, TensorConfig, Variant
from autoscan.engine.trial import Task, Trial
from autoscan.program.check import Check

pytestmark = pytest.mark.paddle3


@pytest.fixture
def faults_of(configure, needs_target):
    def examine(target, ops, outputs, weights=None, **feeds):
        needs_target(target)
        trial = Trial(ProgramConfig(ops, weights or {}, feeds, outputs), [Task(Check(target, Variant()))])
        (verdict,) = configure().examiner.examine("tester", trial).verdicts
        return [fault.name for fault in verdict.excuse.faults] if verdict.excuse else verdict.status

    return examine


@pytest.mark.parametrize("place", range(3))
def test_a_result_is_overwritten_through_the_op_that_it_is_merged_with(faults_of, place):
    ops = [op("relu", "read", X="x"), op("silu", "out", X="read")]
    ops.insert(place, op("relu", "fetched", X="x"))
    found = faults_of("pir-onednn", ops, ["fetched", "out"], x=TensorConfig.of([[1.0, 2.0]]))
    assert found == ["pir_activation_overwrites_fetched_result"]


@pytest.mark.parametrize("fetched", ["read", "again"])
def test_a_fused_squeeze_reshapes_a_computed_output(faults_of, fetched):
    ops = [op("relu", name, X="x") for name in sorted({"read", fetched})]
    ops += [op("squeeze2", "rows", {"axes": [1]}, X="read"), op("transpose2", "out", {"axis": [1, 0]}, X="rows")]
    found = faults_of("pir-onednn", ops, [fetched, "out"], x=TensorConfig([2, 1, 3]))
    assert found == ["pir_fused_squeeze_reshapes_its_input"]


def test_constant_folding_refuses_the_truth_of_floats(faults_of):
    ops = [op("reduce_any", "out", {"dim": [0]}, X="w"), op("abs", "other", X="x")]
    ops[0].outputs_dtype["out"] = "bool"
    found = faults_of("pir", ops, ["out", "other"], {"w": TensorConfig([2])}, x=TensorConfig([2]))
    assert found == ["pir_truth_of_floats_is_read_as_float"]


def test_a_long_axis_falls_short_of_its_scaled_size_too(faults_of):
    attrs = {"scale": [264 / 257, 4.0], "interp_method": "bilinear", "align_corners": True}
    resize = op("bilinear_interp_v2", "out", attrs, X="x")
    found = faults_of("openvino", [resize], ["out"], x=TensorConfig([1, 1, 257, 1]))
    assert found == ["scaled_size_falls_short_in_paddle"]


def test_bytes_are_scaled_as_floats_with_a_bias_in_a_tensor(faults_of):
    scale = op("scale", "out", {"scale": 1.5}, X="x", BiasTensor="bias")
    found = faults_of("onednn", [scale], ["out"], {"bias": TensorConfig.of(1.0)}, x=TensorConfig.of([-10], "int8"))
    assert found == ["onednn_scales_bytes_as_floats"]


def test_the_factors_of_a_batch_norm_scale_the_inputs_of_a_grouped_deconvolution(faults_of):
    slots = {slot: [slot.lower()] for slot in ("Scale", "Bias", "Mean", "Variance")}
    weights = {name: TensorConfig([4], seed=seed, low=0.5, high=3) for seed, (name,) in enumerate(slots.values())}
    outputs = {"Y": ["out"], "MeanOut": ["mean"], "VarianceOut": ["variance"]}
    ops = [
        op("conv2d_transpose", "made", {"groups": 2, "data_format": "NCHW"}, Input="x", Filter="filter"),
        OpConfig("batch_norm", {"X": ["made"], **slots}, outputs, {"is_test": True}),
    ]
    weights["filter"] = TensorConfig([4, 2, 1, 1])
    found = faults_of("pir-onednn", ops, ["out"], weights, x=TensorConfig([1, 4, 2, 2]))
    assert found == ["pir_transposed_conv_bn_pass_ignores_groups"]


def test_the_export_takes_the_greatest_number_for_the_truth_of_any(faults_of):
    ops = [op("reduce_any", "out", {"dim": [-1]}, X="x")]
    ops[0].outputs_dtype["out"] = "bool"
    found = faults_of("onnxruntime", ops, ["out"], x=TensorConfig.of([[-2.0, 0.0]]))
    assert found == ["onnx_truth_of_numbers_keeps_dtype"]


def test_a_scale_after_a_fused_activation_loses_its_bias_too(faults_of):
    ops = [op("elementwise_add", "sum", {"axis": -1}, X="x", Y="x"), op("relu", "positive", X="sum")]
    ops.append(
        op("scale", "out", {"scale": 1.0, "bias": 0.0, "bias_after_scale": True}, X="positive", BiasTensor="bias")
    )
    found = faults_of("onednn", ops, ["out"], {"bias": TensorConfig.of([2.0])}, x=TensorConfig([3]))
    assert found == ["onednn_fused_scale_ignores_bias_tensor"]
