import numpy as np
import pytest
from support import compat_testers as testers

from autoscan.compat.conversion import converted
from autoscan.compat.paddle_patches import answer_runtime_version
from autoscan.compat.quantisation import quantised
from autoscan.paddle.reference import run_plainly


@pytest.fixture
def plan(run):
    return lambda tester, **given: run(tester, target=("tensorrt-plan",), **given)


@pytest.mark.paddle2
class TestOnThePlan:
    def test_it_is_the_default_without_a_gpu_and_the_report_says_so(self, run, no_gpu):
        ran = run(testers.TrtRelu)
        (scan,) = ran.report.scans
        assert (ran.outcome, scan.target, scan.nodes_compared, scan.values_compared) == (
            "passed",
            "tensorrt-plan",
            4,
            0,
        )
        assert any("values were not checked" in notice for notice in ran.report.notices)
        assert any("get_trt_runtime_version" in notice for notice in ran.report.notices)

    def test_wrong_counts_fail(self, plan):
        class Tester(testers.TrtRelu):
            def sample_predictor_configs(self, program_config):
                yield self.create_inference_config(), (1, 2), 1e-5

        ran = plan(Tester)
        assert (ran.outcome, ran.total("failed")) == ("failed", 1)
        assert "is (0, 3), expected (1, 2)" in ran.text

    def test_a_config_of_the_testers_own_making_is_read(self, plan):
        import paddle.inference as infer

        real = infer.Config

        class Tester(testers.TrtRelu):
            shapes = [[2, 3]]

            def sample_predictor_configs(self, program_config):
                assert infer.get_trt_runtime_version() == tuple(infer.get_trt_compile_version())
                config = infer.Config()
                config.enable_use_gpu(100, 0)
                config.enable_tensorrt_engine(min_subgraph_size=0, precision_mode=infer.PrecisionType.Half)
                without_relu = infer.Config(config)
                without_relu.exp_disable_tensorrt_ops(["relu"])
                yield config, (1, 2), 1e-3
                yield without_relu, (0, 3), 1e-3

        ran = plan(Tester)
        assert (ran.outcome, ran.total("nodes_compared"), ran.total("reached")) == ("passed", 2, 1)
        assert infer.Config is real

    def test_an_assert_op_size_that_asserts_nothing_is_no_pass(self, plan):
        class Tester(testers.TrtRelu):
            def assert_op_size(self, trt_engine_num, paddle_op_num):
                return True

        ran = plan(Tester)
        assert (ran.outcome, ran.total("nodes_compared")) == ("skipped", 0)

    def test_quant_runs_the_int8_configurations_and_counts_the_rest(self, plan):
        class Tester(testers.TrtConv):
            def test(self):
                self.run_test(quant=True)

        ran = plan(Tester)
        assert (ran.outcome, ran.total("nodes_compared"), ran.total("not_applicable")) == ("passed", 1, 1)
        assert "fake_quantize_moving_average_abs_max" in ran.report.scans[0].op_types

    @pytest.mark.parametrize("takes_attrs", [False, True])
    def test_run_pir_takes_its_ranges_from_generate_dynamic_shape(self, plan, takes_attrs):
        class Tester(testers.TrtRelu):
            def with_attrs(self, attrs):
                assert attrs == [{}]
                super().generate_dynamic_shape()
                return self.dynamic_shape

            generate_dynamic_shape = with_attrs if takes_attrs else testers.TrtRelu.generate_dynamic_shape

            def sample_predictor_configs(self, program_config, run_pir=False):
                assert run_pir
                yield self.create_inference_config(), (1, 2), 1e-5

            def test(self):
                self.run_test(run_pir=True)

        ran = plan(Tester)
        assert (ran.outcome, ran.total("reached")) == ("passed", 2)

    def test_ranges_that_are_huge_or_contradict_the_program_do_no_harm(self, plan):
        class Tester(testers.TrtRelu):
            def generate_dynamic_shape(self):
                super().generate_dynamic_shape()
                self.dynamic_shape.min_input_shape = {"x": [5] * len(self.shape)}
                self.dynamic_shape.max_input_shape = {"x": [1 << 30] * len(self.shape)}

        assert plan(Tester).outcome == "passed"


@pytest.mark.paddle3
def test_a_wheel_without_tensorrt_makes_a_skip(run):
    ran = run(testers.TrtRelu)
    assert ran.outcome == "skipped"
    assert "without TensorRT" in ran.text


def test_a_quantised_convolution_computes_the_original_with_each_channel_scaled_to_one(shared_session):
    (program,) = testers.TrtConv("test").sample_program_configs()
    program.inputs["x"].data = np.clip(program.inputs["x"].data, -1, 1)
    peaks = np.abs(program.weights["w"].data).max((1, 2, 3)).reshape(1, 4, 1, 1)
    plain, whole = shared_session.pool.call(run_plainly, [converted(program), quantised(converted(program))])
    np.testing.assert_allclose(whole["y"], plain["y"] / peaks, atol=0.05)


def test_an_input_type_spares_integers_and_the_no_cast_list():
    (program,) = testers.TrtConv("test").sample_program_configs()
    program.inputs["ids"] = type(program.inputs["x"])(data_gen=lambda: np.arange(3, dtype=np.int32))
    program.no_cast_list = ["w"]
    dtypes = {name: tensor.dtype.name for name, tensor in converted(program, np.float16).tensors.items()}
    assert dtypes == {"x": "float16", "ids": "int32", "w": "float32"}


@pytest.mark.paddle2
def test_a_tester_may_ask_for_the_runtime_version_while_it_is_imported(monkeypatch):
    import paddle.inference as infer

    monkeypatch.setattr(infer, "get_trt_runtime_version", infer.get_trt_runtime_version)
    answer_runtime_version()
    assert infer.get_trt_runtime_version()[0] == infer.get_trt_compile_version()[0]
