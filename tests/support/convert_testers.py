"""Testers in the manner of Paddle2ONNX's, and an ONNX Runtime that is wrong. Workers import this module by name."""

import paddle
from hypothesis import strategies as st

from autoscan.compat.auto_scan_test import BaseNet, OPConvertAutoScanTest
from autoscan.targets.onnx.runtime import OnnxRuntime


class Applied(BaseNet):
    def forward(self, x):
        return getattr(paddle, self.config["api"])(x, *self.config.get("arguments", ()))


class Scaled(BaseNet):
    def __init__(self, config):
        super().__init__(config)
        self.weight = self.create_parameter([1])

    def forward(self, x, y):
        return x * self.weight + y.astype("float32")


class Unary(OPConvertAutoScanTest):
    __test__ = False
    apis, changes = ("tanh",), {}

    def sample_convert_config(self, draw):
        config = {
            "op_names": list(self.apis),
            "test_data_shapes": [draw(st.lists(st.integers(2, 9), min_size=1, max_size=3))],
            "test_data_types": [["float32"]],
            "opset_version": [13],
            "input_spec_shape": [],
        } | self.changes
        return config, [Applied(config | {"api": api}) for api in self.apis]

    def test(self):
        self.run_and_statis(max_examples=2, min_success_num=2)


class WrongSinAtOpset15(OnnxRuntime):
    def run(self, job):
        outcome = super().run(job)
        if "sin" in job.program.op_types and job.variant.opset == 15:
            for answer in outcome.answers:
                answer.outputs.update({name: out + 0.001 for name, out in answer.outputs.items()})
        return outcome
