"""Testers in the style of Paddle's harness, for tests to derive from."""

from functools import partial

import numpy as np
from hypothesis import strategies as st

from autoscan.compat import (
    MkldnnAutoScanTest,
    OpConfig,
    PassAutoScanTest,
    ProgramConfig,
    TensorConfig,
    TrtLayerAutoScanTest,
)


def unary(op_type, shape, make=None, **attrs):
    x = TensorConfig(shape=shape) if make is None else TensorConfig(data_gen=partial(make, shape))
    return ProgramConfig([OpConfig(op_type, {"X": ["x"]}, {"Out": ["y"]}, **attrs)], {}, {"x": x}, ["y"])


def precision(name):
    import paddle.inference

    return getattr(paddle.inference.PrecisionType, name)


class OneDNNRelu(MkldnnAutoScanTest):
    def sample_program_configs(self):
        for size in (2, 3):
            yield unary("relu", [size, 4])

    def sample_predictor_configs(self, program_config):
        yield self.create_inference_config(use_mkldnn=True), (1e-5, 1e-5)

    def test(self):
        self.run_test()


class FcFusion(PassAutoScanTest):
    arguments = {"max_examples": 6, "min_success_num": 3, "passes": ["fc_fuse_pass"]}

    def sample_program_config(self, draw):
        rows, inner, columns = (draw(st.integers(1, 30)) for _ in range(3))
        ops = [
            OpConfig("mul", {"X": ["x"], "Y": ["w"]}, {"Out": ["product"]}, x_num_col_dims=1, y_num_col_dims=1),
            OpConfig("elementwise_add", {"X": ["product"], "Y": ["b"]}, {"Out": ["y"]}, axis=1),
        ]
        weights = {"w": TensorConfig(shape=[inner, columns]), "b": TensorConfig(shape=[columns])}
        return ProgramConfig(ops, weights, {"x": TensorConfig(shape=[rows, inner])}, ["y"])

    def sample_predictor_configs(self, program_config):
        yield self.create_inference_config(), ["fc"], (1e-5, 1e-5)

    def test(self):
        self.run_and_statis(**self.arguments)


class TrtRelu(TrtLayerAutoScanTest):
    """Its second hook reads what its first has set, as most of Paddle's do."""

    shapes = [[3], [2, 3]]

    def sample_program_configs(self):
        for shape in self.shapes:
            self.shape = shape
            ops = [{"op_type": "relu", "op_inputs": {"X": ["x"]}, "op_outputs": {"Out": ["y"]}, "op_attrs": {}}]
            x = TensorConfig(data_gen=lambda: np.random.normal(size=self.shape).astype(np.float32))
            yield ProgramConfig(self.generate_op_config(ops), {}, {"x": x}, ["y"])

    def generate_dynamic_shape(self):
        self.dynamic_shape.min_input_shape = {"x": [1] * len(self.shape)}
        self.dynamic_shape.opt_input_shape = {"x": self.shape}
        self.dynamic_shape.max_input_shape = {"x": [size * 2 for size in self.shape]}

    def sample_predictor_configs(self, program_config):
        self.dynamic_shape = self.DynamicShapeParam({}, {}, {}, False)
        yield self.create_inference_config(), (0, 3) if len(self.shape) == 1 else (1, 2), 1e-5
        self.generate_dynamic_shape()
        yield self.create_inference_config(), (1, 2), (1e-5, 1e-5)

    def test(self):
        self.run_test()


class TrtConv(TrtLayerAutoScanTest):
    def sample_program_configs(self):
        slots = {"Input": ["x"], "Filter": ["w"]}, {"Output": ["y"]}
        conv = OpConfig("conv2d", *slots, strides=[1, 1], paddings=[0, 0], dilations=[1, 1], groups=1)
        weights = {"w": TensorConfig(shape=[4, 3, 3, 3])}
        yield ProgramConfig([conv], weights, {"x": TensorConfig(shape=[1, 3, 8, 8])}, ["y"])

    def sample_predictor_configs(self, program_config):
        for name in ("Float32", "Int8"):
            self.trt_param.precision = precision(name)
            yield self.create_inference_config(), (1, 2), (1e-2, 1e-2)

    def test(self):
        self.run_test()


class WrapsItsRun(OneDNNRelu):
    def run_test_config(self, model, params, prog_config, pred_config, feed_data):
        return super().run_test_config(model, params, prog_config, pred_config, feed_data)


class RunsItsPredictor(OneDNNRelu):
    def run_test_config(self, model, params, prog_config, pred_config, feed_data):
        import paddle.inference

        pred_config.set_model_buffer(model, len(model), params, len(params))
        predictor = paddle.inference.create_predictor(pred_config)
        predictor.get_input_handle("x").copy_from_cpu(feed_data["x"]["data"])
        predictor.run()
        return {"y": predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()}


class GpuFcFusion(FcFusion):
    ops = ["fc"]

    def sample_predictor_configs(self, program_config):
        yield self.create_inference_config(use_gpu=True), self.ops, (1e-4, 1e-4)
