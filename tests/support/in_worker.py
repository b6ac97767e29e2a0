"""Functions that tests send to a worker, which imports this module by name."""

from dataclasses import replace

from autoscan.paddle import wheel
from autoscan.paddle.builder import build_model
from autoscan.paddle.models.deployed import FileModel
from autoscan.paddle.pass_log import logged_passes
from autoscan.paddle.predictor import PLAIN_CPU, Predictor, Setup, make_config
from autoscan.targets.gpu.pipeline import gpu_calls
from autoscan.targets.tensorrt.native import quick_builds
from autoscan.targets.tensorrt.trt_setup import trt_setup


def trt_config_facts(job, folder):
    config = make_config(trt_setup(job, 2, folder))
    return (
        config.use_gpu(),
        config.tensorrt_engine_enabled(),
        config.tensorrt_precision_mode().name,
        config.tensorrt_dynamic_shape_enabled(),
        config.tuned_tensorrt_dynamic_shape(),
        config.trt_allow_build_at_runtime(),
        "tensorrt_subgraph_pass" in config.pass_builder().all_passes(),
    )


def remembered_attributes():
    return len(quick_builds._attributes)


def first_stored_op(program):
    """The output slots and the attributes of the op after the one feed, as the model's file has them."""
    desc = wheel.core().ProgramDesc(build_model(program).program)
    op = desc.block(0).op(1)
    return op.output_names(), {name: op.attr(name) for name in op.attr_names()}


def passes_of_the_reference(files):
    with logged_passes() as passes:
        Predictor(make_config(replace(PLAIN_CPU, logs=True), FileModel(files.program.read_bytes(), b"", files)))
    return set(passes)


def eager_layouts(calls):
    def layouts(layer, feeds):
        paddle = wheel.paddle()
        outputs = paddle.utils.flatten(layer(**{name: paddle.to_tensor(feed.data) for name, feed in feeds.items()}))
        return [(out.shape, out.dtype.name) for out in (output.numpy() for output in outputs)]

    return [layouts(*call) for call in calls]


def summary_of(variant, options):
    config = make_config(Setup(gpu_calls(variant.precision), options))
    return config.use_gpu(), config.tensorrt_engine_enabled(), config.summary()
