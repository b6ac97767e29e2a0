"""Functions that tests send to a worker, which imports this module by name."""

from autoscan import TensorConfig, Variant
from autoscan.paddle import wheel
from autoscan.paddle.builder import Model, build_desc
from autoscan.paddle.predictor import make_config
from autoscan.program.runs import OWN, Run
from autoscan.program.variant import Options
from autoscan.targets import Job
from autoscan.targets.tensorrt import trt_pir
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


def run_unconverted(program):
    model = Model(build_desc(program, {"x": [-1]}).serialize_to_string(), b"")
    runs = [Run(OWN, program.inputs), Run("max", {"x": TensorConfig.of([5.0, 4.0, 3.0])})]
    job, place = Job(program, model, Variant(dynamic_shape=True), Options(), runs), wheel.paddle().CPUPlace()
    with wheel.paddle().pir_utils.IrGuard():
        return trt_pir.executed(job, *trt_pir.translated(job, place), place, ["add", "max"])


def remembered_attributes():
    return len(quick_builds._attributes)
