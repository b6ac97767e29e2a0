import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import DATA, ROOT

from autoscan import OpConfig, ProgramConfig, TensorConfig
from autoscan.cli import make_parser
from autoscan.engine.scan import scan
from autoscan.engine.sources.models import ModelSource, load_in_worker
from autoscan.errors import UsageError
from autoscan.paddle.builder import build_model, serialise_params
from autoscan.paddle.models.contents import Declared
from autoscan.paddle.models.feeds import Wishes, feed
from autoscan.paddle.models.files import find_model
from autoscan.paddle.models.reading import rebuilt
from autoscan.paddle.reference import Request, run_plainly, run_reference
from autoscan.program.case_reader import load_case
from autoscan.program.runs import ShapeRange
from autoscan.program.variant import Options
from autoscan.report.conclusion import exit_status
from autoscan.report.plans import ModelReport

#: Saved by Paddle 3.3.1: a linear layer, an `if` and a `while`, on float32[-1, 4].
PADDLE3_MODEL = DATA / "paddle3_model"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my models")
    subprocess.run([sys.executable, ROOT / "tests/support/save_models.py", folder], check=True)
    return folder


@pytest.fixture
def load(shared_session):
    def loaded(path, **wishes):
        return load_in_worker(shared_session.pool, find_model(path), Wishes(**wishes), 0, 300)

    return loaded


@pytest.fixture
def copy_of(shared_session):
    return lambda loaded: loaded.program if loaded.is_copy else shared_session.pool.call(rebuilt, loaded.program)


@pytest.fixture
def outputs_of(shared_session):
    return lambda *programs: shared_session.pool.call(run_plainly, programs)


@pytest.fixture
def save(shared_session, tmp_path):
    return lambda program: shared_session.pool.call(build_model, program).save(tmp_path)


@pytest.fixture
def check(configure):
    def checked(path, *targets, **given):
        session, report = configure(target=targets, show_known=True, **given), ModelReport()
        loaded = load_in_worker(session.pool, find_model(path), Wishes(), 0, 300)
        for event in scan(session, [ModelSource(session.selection, "model", loaded, Options())]):
            report(event)
        return report

    return checked


def network(*middle):
    """Twelve convolutions and activations, with the given (type, attributes) among them."""
    ops, weights, last = [], {}, "image"
    layers = [("conv2d", {"paddings": [1, 1]}), ("tanh", {})] * 3
    for index, (op_type, attrs) in enumerate([*layers, *middle, *layers]):
        inputs, output = {"X": [last]}, "Out"
        if op_type == "conv2d":
            weights[f"w{index:02}"] = TensorConfig([3, 3, 3, 3], seed=index, low=-0.5, high=0.5)
            inputs, output = {"Input": [last], "Filter": [f"w{index:02}"]}, "Output"
        ops.append(OpConfig(op_type, inputs, {output: [last := f"t{index}"]}, attrs))
    return ProgramConfig(ops, weights, {"image": TensorConfig([1, 3, 8, 8])}, [last])


@pytest.mark.parametrize("name", ["vision", "text", "flow"])
def test_a_model_is_read_as_the_layer_that_was_saved(name, saved, load, copy_of, outputs_of):
    sample = saved / name / "sample.npz"
    loaded = load(saved / name, data=[("x", sample)])
    for outputs in outputs_of(loaded.program, copy_of(loaded)):
        assert list(outputs) == loaded.program.outputs
        np.testing.assert_allclose(*outputs.values(), np.load(sample)["y"], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", ["vision", "text", "flow"])
def test_a_sound_model_agrees_with_the_reference(name, saved, check):
    report = check(saved / name, "passes")
    assert (exit_status(report), report.scans[0].values_compared) == (0, 2)


def test_either_wheel_reads_a_model_of_paddle_3(load, copy_of, outputs_of, tmp_path):
    for x in np.float32([[[9, 9, 9, 9]], [[-9, -9, -9, -9]]]):
        np.save(tmp_path / "x.npy", x)
        loaded = load(PADDLE3_MODEL, data=[(None, tmp_path / "x.npy")])
        weights = copy_of(loaded).weights
        weight, bias = (weights[name].data for name in sorted(weights, reverse=True))
        y = x @ weight + bias
        y = np.maximum(y, 0) if y.sum() > 0 else y * 2
        for _ in range(3):
            y = y @ weight + bias
        np.testing.assert_allclose(*outputs_of(loaded.program)[0].values(), y, rtol=1e-4)


def test_a_fault_inside_a_network_is_cut_down_to_its_op(save, check):
    program, _ = save(network(("relu", {}), ("softplus", {"beta": 1.0, "threshold": 0.5})))
    report = check(program, "onednn", shrink_time=600, variant=("static",))
    (finding,) = report.findings.values()
    small = load_case(Path(finding["case"])).program
    assert (exit_status(report), finding["kind"], small.op_types) == (1, "value", ["softplus"])
    assert sum(tensor.size for tensor in small.tensors.values()) <= 32


def embedded(inner):
    """The program between ops that keep its inputs' values, with its output joined to a network's."""
    outer, (result,) = network(), inner.outputs
    feeds = {f"{name}.fed": tensor for name, tensor in inner.inputs.items()}
    before = [
        OpConfig("scale", {"X": [source]}, {"Out": [sink]}, {"scale": factor})
        for name in inner.inputs
        for source, sink, factor in ((f"{name}.fed", f"{name}.twice", 2.0), (f"{name}.twice", name, 0.5))
    ]
    after = [
        OpConfig("reduce_mean", {"X": outer.outputs}, {"Out": ["mean"]}, {"reduce_all": True}),
        OpConfig("elementwise_mul", {"X": [result], "Y": ["mean"]}, {"Out": ["joined"]}),
        OpConfig("softsign", {"X": ["joined"]}, {"Out": ["answer"]}),
    ]
    ops = [*outer.ops, *before, *inner.ops, *after]
    return ProgramConfig(ops, outer.weights | inner.weights, outer.inputs | feeds, ["answer"])


@pytest.mark.parametrize("name", ["conv_add_width_vector", "conv_two_activations", "layer_norm_scale_without_bias"])
def test_a_shared_case_is_found_again_inside_a_network(name, shared_cases, save, check):
    inner = load_case(shared_cases / f"{name}.onednn.json").program
    report = check(save(embedded(inner))[0], "onednn", shrink_time=600, variant=("static",))
    assert [finding["op_types"] for finding in report.findings.values()] == [inner.op_types]


@pytest.mark.paddle2
def test_the_plan_says_what_stays_in_paddle_and_what_dynamic_shapes_change(save, cli):
    program, _ = save(network(("lgamma", {}), ("cumsum", {"axis": 2})))
    done = cli("model", program.with_suffix(""), "--target", "tensorrt-plan", "--workers", "1")
    assert done.status == 0
    static, dynamic = done.report["plans"]
    assert [sum(map(len, plan["engines"])) for plan in (static, dynamic)] == [12, 13]
    assert {entry["op"] for entry in static["left_to_paddle"]} == {"lgamma", "cumsum"}
    assert "tensorrt-plan, static shapes, fp32: 2 engines with 12 ops, and 2 ops left to Paddle" in done.out
    assert "in Paddle: 1 cumsum: the cumsum does not support static shape" in done.out
    assert "With dynamic shapes: no longer in Paddle: 1 cumsum." in done.out


def test_the_command_takes_shapes_and_ranges(saved, cli):
    shapes = "--shape", "x=2x3x8x8", "--range", "1,3,4,4:3,3,12,12"
    done = cli("model", saved / "vision", "--target", "passes", "--workers", "1", *shapes)
    assert (done.status, done.report["scans"][0]["values_compared"]) == (0, 2)
    assert "Input x: float32[2, 3, 8, 8]; values from -3 to 3." in done.out


def test_a_model_is_found_by_any_of_its_names(tmp_path):
    for name in ("v1.0.pdmodel", "v1.0.pdiparams", "config.json"):
        (tmp_path / name).touch()
    for name in ("", "v1.0", "v1.0.pdmodel", "v1.0.pdiparams"):
        assert find_model(tmp_path / name)[:2] == (tmp_path / "v1.0.pdmodel", tmp_path / "v1.0.pdiparams")
    with pytest.raises(UsageError, match="there is no model at"):
        find_model(tmp_path / "v2")
    (tmp_path / "v2.pdmodel").touch()
    with pytest.raises(UsageError, match=r"several models: v1\.0\.pdmodel, v2\.pdmodel"):
        find_model(tmp_path)


def test_the_old_layouts_are_read(save, load, outputs_of, tmp_path):
    original = network()

    def runs_as_the_original():
        own, loaded = outputs_of(original, load(tmp_path).program.with_inputs(original.inputs))
        return np.array_equal(*own.values(), *loaded.values())

    program, params = save(original)
    program.rename(tmp_path / "__model__")
    params.rename(tmp_path / "__params__")
    assert runs_as_the_original()
    (tmp_path / "__params__").unlink()
    with pytest.raises(UsageError, match="its weights are missing"):
        load(tmp_path)
    for name, weight in original.weights.items():
        (tmp_path / name).write_bytes(serialise_params({name: weight}))
    assert runs_as_the_original()


@pytest.mark.parametrize(
    ("file", "damage", "cause"),
    [
        (0, lambda content: b"", "its 0 bytes are not a whole Paddle program"),
        (0, lambda content: content[: len(content) // 2], "cut short"),
        (0, lambda content: b"version https://git-lfs\n", "another kind of file"),
        (0, lambda content: content.replace(b"tanh", b"mine"), "op 2 of block 0, 'mine', is not an op .* a custom op"),
        (1, lambda content: content[:-1], r"byte [\d,]+: the file ends inside the weight 'w10'"),
        (1, lambda content: content * 2, "more weights than the model has"),
        (1, lambda content: b"\x80\x04" + content, "byte 0: expected the weight 'w00'"),
        (1, lambda _: serialise_params({"w": TensorConfig([2])}), r"'w00' is float32\[2\], but the model needs"),
    ],
)
def test_a_damaged_model_is_refused_with_the_file_and_the_cause(file, damage, cause, save, load):
    paths = save(network())
    paths[file].write_bytes(damage(paths[file].read_bytes()))
    with pytest.raises(UsageError, match=f"{paths[file].name}: .*{cause}"):
        load(paths[0])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"1.relu"', '"1.novel"', r"op 0 inside op \d+, 'novel', has no legacy form"),
        ('"1.relu"', '"3.mine"', "'mine', is a custom op. Name its library with --load-ops"),
        pytest.param('"N":"bias_after_scale"', '"N":"novel"', "lacks the attribute novel", marks=pytest.mark.paddle2),
        ('"I":[{"%":5}]', '"I":[{"%":999}]', "nothing makes its operand %999"),
        ('"%":1,', '"%":Infinity,', "op 0 is damaged"),
        ('"O":', '"o":', "op 0 is damaged"),
        ('"program":{', '"program":{{', "line 1, column"),
        ('"base_code"', '"format"', "not a Paddle model. Saved cases are run by `autoscan replay`"),
    ],
)
def test_what_cannot_be_translated_is_named(old, new, cause, load, tmp_path):
    path = shutil.copytree(PADDLE3_MODEL, tmp_path / "model") / "inference.json"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(UsageError, match=f"inference.json: .*{cause}"):
        load(path)


@pytest.mark.paddle2
def test_a_json_model_saved_again_on_windows_is_the_same_model(load, tmp_path):
    path = shutil.copytree(PADDLE3_MODEL, tmp_path / "model") / "inference.json"
    path.write_text(json.dumps(json.loads(path.read_text()), indent=2), "utf-16", newline="\r\n")
    assert load(path).program == load(PADDLE3_MODEL).program


INPUTS = {"image": Declared((-1, 3, -1, 8), "float32"), "ids": Declared((-1, -1), "int64")}


def test_unknown_dimensions_get_a_stated_default():
    feeding = feed(INPUTS, Wishes(), 0)
    assert feeding.lines == [
        "Input image: float32[1, 3, 64, 8], assumed for [-1, 3, -1, 8] (see --shape); values from -3 to 3.",
        "Input ids: int64[1, 64], assumed for [-1, -1] (see --shape); values from 0 to 1.",
    ]
    assert set(feeding.feeds["ids"].data.ravel()) == {0, 1}


def test_a_range_holds_its_input_and_the_others_get_the_default():
    assert feed(INPUTS, Wishes(ranges=[("ids", ((2, 1), (4, 16)))]), 0).ranges == {
        "image": ShapeRange((1, 3, 32, 8), (1, 3, 64, 8), (2, 3, 128, 8)),
        "ids": ShapeRange((2, 1), (2, 16), (4, 16)),
    }


def test_wrong_wishes_are_refused(tmp_path):
    np.save(halves := tmp_path / "halves.npy", [[0.5]])
    np.save(objects := tmp_path / "objects.npy", np.array([{}]))
    for wishes, cause in [
        (Wishes(shapes=[(None, (1, 2))]), "--shape needs NAME="),
        (Wishes(shapes=[("imge", (1,))]), "Did you mean image"),
        (Wishes(shapes=[("image", (1, 4, 8, 8))]), r"the model declares \[-1, 3, -1, 8\]"),
        (Wishes(shapes=[("ids", (10**6, 10**6))]), "more than 268,435,456 elements"),
        (Wishes(shapes=[("ids", (9, 9))], ranges=[("ids", ((1, 1), (4, 4)))]), "outside its range"),
        (Wishes(shapes=[("ids", (2, 2))], data=[("ids", halves)]), r"its data has \[1, 1\]"),
        (Wishes(data=[("ids", halves)]), "values that int64 cannot hold"),
        (Wishes(data=[("ids", objects)]), r"not a whole \.npy"),
        (Wishes(data=[("ids", tmp_path / "gone.npy")]), "cannot read it"),
    ]:
        with pytest.raises(UsageError, match=cause):
            feed(INPUTS, wishes, 0)


def parsed(*words):
    return make_parser().parse_args(["model", "m", *words])


@pytest.mark.parametrize(
    ("text", "shapes"),
    [
        ("x:1x3x8x8", [("x", (1, 3, 8, 8))]),
        ("'in:0':1x3,y:2", [("in:0", (1, 3)), ("y", (2,))]),
        ("x = [1, 3], y=(2,)", [("x", (1, 3)), ("y", (2,))]),
        ("1 3 8", [(None, (1, 3, 8))]),
    ],
)
def test_a_shape_is_taken_as_people_type_it(text, shapes):
    assert parsed("--shape", text).shape == shapes


def test_a_range_is_taken_with_its_name_and_refused_upside_down():
    assert parsed("--range", "x:1x2:3x4").range == parsed("--range", "x=1,2:3,4").range == [("x", ((1, 2), (3, 4)))]
    with pytest.raises(UsageError, match=r"the min \[4, 6\] is above the max \[1, 6\]"):
        parsed("--range", "4,6:1,6")


def test_an_end_that_paddle_refuses_is_an_error(shared_session, load, tmp_path):
    program = ProgramConfig(
        [OpConfig("reshape2", {"X": ["x"]}, {"Out": ["y"]}, {"shape": [-1, 4]})], {}, {"x": TensorConfig([8])}, ["y"]
    )
    request = Request(program, moves=True)
    shared_session.pool.call(run_reference, request).moving_model.save(tmp_path)
    assert load(tmp_path, shapes=[(None, (8,))], ranges=[(None, ((4,), (16,)))]).ranges
    with pytest.raises(
        UsageError, match=r"--range cannot be run.*The min end, x as \[3\], was not run: Paddle refuses"
    ):
        load(tmp_path, shapes=[(None, (8,))], ranges=[(None, ((3,), (16,)))])


def test_data_is_taken_as_people_name_it(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    np.savez(path := tmp_path / "size=8.npz", np.ones((2, 3), "int64"))
    for text, name in [(str(path), None), ("~/size=8.npz", None), ("ids=~/size=8.npz", "ids")]:
        data = parsed("--data", text).data
        assert data == [(name, path)]
        assert feed({"ids": INPUTS["ids"]}, Wishes(data=data), 0).feeds["ids"].shape == (2, 3)
