"""Testers in the style of Paddle's tests of the new IR's passes, for tests to derive from."""

import numpy as np

from autoscan.compat import PassTest
from autoscan.paddle import wheel


class Base(PassTest):
    """`network` makes the outputs of x."""

    shapes = [[2, 4]]
    dtype = "float32"
    passes: list = []
    counts: dict = {}
    tolerance = 1e-5

    def setUp(self):
        self.places.append(wheel.paddle().CPUPlace())

    def sample_program(self):
        paddle = wheel.paddle()
        for shape in self.shapes:
            with paddle.pir_utils.IrGuard():
                main, startup = paddle.static.Program(), paddle.static.Program()
                with paddle.static.program_guard(main, startup):
                    x = paddle.static.data("x", shape, self.dtype)
                    self.fetch_list = [paddle.assign(out) for out in self.network(paddle, x)]
                    self.feeds = {"x": np.random.normal(size=shape).astype(self.dtype), "unused": np.ones(1)}
                    self.pass_attr_list, self.valid_op_map = self.passes, self.counts
                    yield [main, startup], False

    def test(self):
        self.check_pass_correct(self.tolerance, self.tolerance)


class Linear(Base):
    shapes = [[2, 4], [3, 5]]
    passes = [{"matmul_add_act_fuse_pass": {"use_cutlass": False}}]
    counts = {"pd_op.fc": 1, "pd_op.matmul": 0}

    def network(self, paddle, x):
        weight = paddle.static.create_parameter([x.shape[1], 3], "float32")
        bias = paddle.static.create_parameter([3], "float32")
        return [paddle.add(paddle.matmul(x, weight), bias), paddle.tanh(x)]


class OneDNNRelu(Base):
    """It has no weights."""

    passes = [{"onednn_placement_pass": {}}]
    counts = {"onednn_op.relu": 1, "pd_op.relu": 0}

    def network(self, paddle, x):
        return [paddle.nn.functional.relu(x)]


class InPython(Base):
    """Its pass makes one op of abs(abs(x))."""

    replacement = "pd_op.abs"
    counts = {"pd_op.assign": 1}

    def network(self, paddle, x):
        return [paddle.abs(paddle.abs(x))]

    def holds(self, match):
        return True

    @property
    def passes(self):
        context = wheel.paddle().pir.DrrPatternContext()
        source = context.SourcePattern()
        source.Op("pd_op.abs")([source.Tensor("x")], [source.Tensor("inner")])
        source.Op("pd_op.abs")([source.Tensor("inner")], [source.Tensor("out")])
        source.AddConstraint(self.holds)
        result = source.ResultPattern()
        result.Op(self.replacement)([result.Tensor("x")], [result.Tensor("out")])
        return [{"one_abs_pass": context}]
