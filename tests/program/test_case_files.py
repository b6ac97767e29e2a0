import json
import math
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from support import DATA

from autoscan import Dim, OpConfig, ProgramConfig, TensorConfig, Tolerance, Variant
from autoscan.errors import UsageError
from autoscan.program import document
from autoscan.program.case import LARGEST_INLINE, Case, case_files, save_case
from autoscan.program.case_reader import load_case
from autoscan.program.check import Check
from autoscan.program.config import BlockConfig
from autoscan.program.runs import Run, ShapeRange
from autoscan.program.tensor import DTYPES
from autoscan.program.variant import Options

STORED = DATA / "format1" / "case.json"
PLAIN = {
    "format": 1,
    "target": "onednn",
    "note": "größer 😀",
    "program": {
        "ops": [{"type": "scale", "inputs": {"X": ["输入"]}, "outputs": {"Out": ["out"]}, "attrs": {"scale": 2.0}}],
        "inputs": {"输入": {"shape": [2, 3], "dtype": "float32", "values": [-1.0, 2.0, 0.0, 4.0, 5.5, 6.0]}},
        "weights": {},
        "outputs": ["out"],
    },
}
TEXT = json.dumps(PLAIN, indent=1, ensure_ascii=False)


def load(content, folder):
    path = Path(folder) / "my case.json"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_case(path)


def edited(place, value, base=PLAIN):
    """The document with the value at a path of keys replaced."""
    copy = node = json.loads(json.dumps(base))
    for key in place[:-1]:
        node = node[key]
    node[place[-1]] = value
    return json.dumps(copy)


def test_the_stored_case_of_format_1_reads_as_it_always_has():
    case = load_case(STORED)
    program, check = case.program, case.check
    assert (case.target, case.about, program.outputs) == ("tensorrt", {"tester": "stored"}, ["输出"])
    x, sizes, flag = program.inputs.values()
    np.testing.assert_array_equal(x.data, np.float32([[0.1, 0, 3], [np.nan, np.inf, -np.inf]]), strict=True)
    assert np.signbit(x.data[0, 1])
    assert ([size.name for size in x.shape], x.lod) == (["n", None], [[0, 1, 2]])
    assert (sizes.data.tolist(), sizes.follows[0].at({"n": 5})) == ([6], 15)
    assert flag.data.tolist() is True
    assert program.weights["w"].data.tolist() == [[1, -2], [2**62 + 1, 0]]
    body = [OpConfig("cast", {"X": ["y"]}, {"Out": ["输出"]}, {"out_dtype": 6})]
    assert program.ops == [
        OpConfig("reshape2", {"X": ["x"], "Shape": ["sizes"]}, {"Out": ["y"]}, {"shape": [-1], "limit": -math.inf}),
        OpConfig(
            "conditional_block",
            {"Cond": ["flag"], "Input": ["y"]},
            {"Out": ["输出"], "Scope": ["scope"]},
            {"sub_block": BlockConfig(body, ["t"], {"t": "int32"}, {"t": "tensor_array"}, {"t": 1})},
            {"输出": "float64"},
            {"scope": "step_scopes"},
        ),
    ]
    assert check == Check(
        "tensorrt",
        Variant(True, "fp16", opset=13),
        Options(passes=["a_pass"], workspace_size=1024, disabled_ops=["relu"], plugin_fp16=False),
        expected_nodes=(1, 3),
        expected_ops=("reshape2",),
        expected_outputs={"输出": np.array(0.1)},
        tolerance=Tolerance(0.001, 0),
        repeats=2,
        ranges={"x": ShapeRange((1, 3), (2, 3), (4, 3))},
        runs=(Run("min", program.inputs | {"x": TensorConfig.of([[7.0, 8.0, 9.0]])}), Run("opt", program.inputs)),
    )


names = st.text(min_size=1, max_size=4) | st.sampled_from(["type", "dtype", "float", "a.b", "\ud800", "输入"])
plain_values = st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats() | st.text(max_size=4)


@st.composite
def tensors(draw, dtype=None):
    dtype = dtype or draw(st.sampled_from(DTYPES))
    data = draw(arrays(dtype, array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=3)))
    if draw(st.integers(0, 5)) == 0:
        data = np.resize(data, (2, LARGEST_INLINE))
    kinds = [int, Dim.fixed, lambda size: Dim(draw(names), size), lambda size: Dim("n", 1, 2, size - 2)]
    shape = [draw(st.sampled_from(kinds))(size) for size in data.shape]
    return TensorConfig(shape, lambda: data, lod=draw(st.sampled_from([None, [[0, 1]], [[0, 1], [0, 2]]])))


@st.composite
def cases(draw):
    x, w, out = draw(st.lists(names, min_size=3, max_size=3, unique=True))
    attrs = draw(st.dictionaries(names, plain_values | st.lists(plain_values, max_size=3), max_size=3))
    op = OpConfig(draw(names), {draw(names): [x, w]}, {"Out": [out]}, attrs)
    if draw(st.booleans()):
        op = replace(op, attrs={"sub_block": BlockConfig([op], [out], {out: "int8"})}, outputs_dtype={out: "bool"})
    program = ProgramConfig([op], {w: draw(tensors())}, {x: draw(tensors())}, [out])
    runs = (Run("opt", program.inputs), Run("max", {x: draw(tensors(program.inputs[x].dtype))}))
    check = Check(
        "onednn",
        draw(st.builds(Variant, st.booleans(), st.sampled_from(["fp32", "int8"]), opset=st.none() | st.just(9))),
        Options(passes=draw(st.none() | st.lists(names, max_size=2)), min_subgraph_size=draw(st.integers(0, 3))),
        expected_nodes=draw(st.sampled_from([None, "any", (0, 3)])),
        expected_ops=draw(st.sampled_from([None, (), ("relu",)])),
        tolerance=draw(st.none() | st.builds(Tolerance, st.floats(min_value=0), st.floats(0, 1))),
        runs=draw(st.sampled_from([None, runs])),
    )
    return Case(program, "onednn", draw(st.text(max_size=8)), draw(st.sampled_from([check, None])))


@given(cases())
def test_a_saved_case_loads_as_the_same_case(case):
    with tempfile.TemporaryDirectory() as folder:
        save_case(case, Path(folder, "case.json"))
        loaded = load_case(Path(folder, "case.json"))
    assert (loaded.target, loaded.note, loaded.check) == (case.target, case.note, case.check)
    # By their text, since NaN equals nothing, while 1 equals 1.0 and True.
    assert repr(loaded.program.ops) == repr(case.program.ops)
    assert (loaded.program.inputs, loaded.program.weights) == (case.program.inputs, case.program.weights)
    for name, tensor in case.program.tensors.items():
        shape = loaded.program.tensors[name].shape
        assert [getattr(size, "__dict__", None) for size in shape] == [
            getattr(s, "__dict__", None) for s in tensor.shape
        ]
    assert case_files(loaded) == case_files(case)


def test_a_saved_case_is_json_for_any_parser():
    text = case_files(load_case(STORED))["case.json"]
    assert json.loads(text, parse_constant=pytest.fail)["program"]["inputs"]["x"]["values"][3:] == [
        "nan",
        "inf",
        "-inf",
    ]


X = ("program", "inputs", "输入")
FORMS = {
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "utf-16": TEXT.encode("utf-16"),
    "utf-16 without a mark": TEXT.encode("utf-16-be"),
    "crlf": TEXT.replace("\n", "\r\n"),
    "sorted and escaped": json.dumps(PLAIN, sort_keys=True),
    "1 for 1.0": TEXT.replace(".0", ""),
    "1.0 for 1": edited((*X, "shape"), [2.0, 3.0]),
    "nested values": edited((*X, "values"), [[-1, 2, 0], [4, 5.5, 6]]),
    "a name for a list of one": edited(("program", "ops", 0, "inputs", "X"), "输入"),
    "a comment": edited(("program", "ops", 0, "comment"), "doubles"),
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_an_edited_case_is_the_same_case(content, tmp_path):
    case = load(content, tmp_path)
    assert case.note == "größer 😀"
    assert case.program.ops == [OpConfig("scale", {"X": ["输入"]}, {"Out": ["out"]}, {"scale": 2.0})]
    assert case.program.inputs == {"输入": TensorConfig.of([[-1, 2, 0], [4, 5.5, 6]])}


LARGEST = {"shape": [1 << 28], "dtype": "bool", "values": []}
WRONG = {
    "it is empty": "",
    "line 3, column 2: not JSON": TEXT.replace('1,\n "target', '1\n "target', 1),
    "Remove the comma": TEXT[:-1] + ",}",
    "Found '// mine'. JSON has no comments": "// mine\n" + TEXT,
    "Save the file as UTF-8": TEXT.encode("cp1252", "replace"),
    "top level: expected an object, found a list": "[]",
    "it is a report": '{"format": 1, "scans": []}',
    "`autoscan model`": '{"base_code": {}, "program": {}}',
    "format: this autoscan reads format 1, not 2; upgrade": edited(["format"], 2),
    "'note' appears twice": TEXT.replace('"target"', '"note"'),
    "program.ops[0]: unknown key 'attributes'": TEXT.replace('"attrs"', '"attributes"'),
    'it should probably be "variant"': edited(["varient"], {}),
    "输入: shape [2, 3] needs 6 values, but there are 1": edited((*X, "values"), [1]),
    "laid out as [3, 2], but the shape is [2, 3]": edited((*X, "values"), [[1, 2], [3, 4], [5, 6]]),
    "输入.values: its rows are not all of one length": edited((*X, "values"), [[1, 2], [3, 4, 5, 6]]),
    'values[1][0]: "4,5" is not a value of dtype float32': edited((*X, "values"), [[1, 2, 3], ["4,5", 5, 6]]),
    "values[5]: 1e+40 is too large for dtype float32": edited((*X, "values"), [1, 2, 3, 4, 5, 1e40]),
    "values[0]: -1.0 is not a value of dtype uint8": edited((*X, "dtype"), "uint8"),
    '输入.dtype: "float" is not one of': edited((*X, "dtype"), "float"),
    "输入.shape: a size is negative": edited((*X, "shape"), [-1, 3]),
    "输入.lod[0]: expected offsets that rise": edited((*X, "lod"), [[0, 2, 1]]),
    "ops[0].inputs: 'y' is not an input": edited(("program", "ops", 0, "inputs", "X"), ["y"]),
    "program.outputs: no op makes 'z'": edited(("program", "outputs"), ["z"]),
    "both an input and a weight": edited(("program", "weights"), PLAIN["program"]["inputs"]),
    "tolerance: atol and rtol must be": edited(["tolerance"], {"atol": -1, "rtol": 0}),
    "variant: unknown precision": edited(["variant"], {"precision": "half"}),
    "at most 9 dimensions and 268,435,456 elements": edited((*X, "shape"), [10**6, 10**6]),
    "at most 1,073,741,824 elements in all": edited(("program", "weights"), dict.fromkeys("abcde", LARGEST)),
    "nested more than 64 levels": "[" * 100_000,
    "more than 64 levels deep": TEXT.replace('"scale": 2.0', '"scale": ' + "[" * 70 + "]" * 70),
}


@pytest.mark.parametrize("cause", WRONG)
def test_a_wrong_case_is_refused_with_the_file_the_place_and_the_cause(cause, tmp_path):
    with pytest.raises(UsageError) as refusal:
        load(WRONG[cause], tmp_path)
    assert str(refusal.value).startswith(f"{tmp_path / 'my case.json'}: ")
    assert cause in str(refusal.value)


def test_a_file_past_the_size_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(document, "LARGEST_FILE", 1 << 20)
    with pytest.raises(UsageError, match="larger than 1 MiB"):
        load(TEXT + " " * (1 << 20), tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_case_cut_anywhere_is_called_cut_short(encoding, tmp_path):
    content = TEXT.encode(encoding)
    for size in range(4, len(content)):
        with pytest.raises(UsageError, match="cut short"):
            load(content[:size], tmp_path)


def places(node, place=()):
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    return [found for key, child in children for found in [(*place, key), *places(child, (*place, key))]]


WHOLE = json.loads(STORED.read_bytes().replace(b'"file": "case.0.npy"', b'"values": [1, 2, 3, 4]'))
any_json = st.recursive(
    st.none() | plain_values | st.just(10**400),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=400)
@given(st.sampled_from(places(WHOLE)), any_json)
def test_any_value_in_any_place_is_read_or_refused_cleanly(place, value):
    with tempfile.TemporaryDirectory() as folder:
        try:
            assert load(edited(place, value, WHOLE), folder).program.outputs
        except UsageError as refusal:
            assert str(refusal).startswith(folder)


class MakesAFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def with_side_file(name):
    return edited(X, {"shape": [2, 3], "dtype": "float32", "file": name})


def test_a_side_file_is_never_unpickled(tmp_path):
    np.save(tmp_path / "x.npy", np.array([MakesAFile(tmp_path / "ran")], object))
    with pytest.raises(UsageError, match=r"cannot read x\.npy"):
        load(with_side_file("x.npy"), tmp_path)
    assert not (tmp_path / "ran").exists()


def test_a_side_file_must_be_whole_and_beside_the_case(tmp_path):
    np.save(tmp_path / "doubles.npy", np.zeros((2, 3)))
    np.save(tmp_path / "turned.npy", np.zeros((3, 2), "float32"))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "turned.npy").read_bytes()[:-1])
    for name, cause in {
        "../x.npy": "must lie beside the case",
        "gone.npy": "there is no file gone.npy",
        "cut.npy": "cannot read cut.npy",
        "doubles.npy": "holds float64, not float32",
        "turned.npy": "laid out as",
    }.items():
        with pytest.raises(UsageError, match=cause):
            load(with_side_file(name), tmp_path)
