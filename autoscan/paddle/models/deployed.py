"""A saved model as a deployment loads it: from its files, which are linked to and never written."""

from __future__ import annotations

import copy
import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from autoscan.oracle.conditioning import nudged, steps
from autoscan.paddle import wheel
from autoscan.paddle.builder import Model, build_model
from autoscan.paddle.models.params import tensors_in
from autoscan.program.config import ProgramConfig
from autoscan.program.saved import ModelFiles, SavedProgram, WeightNoise

#: The elements that get their noise at a time.
_BLOCK = 1 << 20
#: A model in a case may come from a stranger, and these ops name files or call code.
_REACHING_OUT = "save|save_combine|load|load_combine|read_file|py_func"


@dataclass(frozen=True)
class FileModel(Model):
    """`params` is empty: the weights stay on disk."""

    files: ModelFiles
    noise: WeightNoise | None = None

    def save(self, folder: Path) -> tuple[Path, Path]:
        program, params = folder / f"model.{'json' if self.files.is_pir else 'pdmodel'}", folder / "model.pdiparams"
        program.write_bytes(self.program)
        _place(self.files.paths[1:], params, self.noise)
        return program, params

    def load_into(self, config: Any, folder: Path | None) -> None:
        """Paddle writes its caches beside a model, so it is given a folder that is not the user's."""
        if folder is None:
            shutil.rmtree(folder := Path.cwd() / "saved-model", ignore_errors=True)
            folder.mkdir()
        if self.files.params is not None:
            config.set_model(*map(str, self.save(folder)))
            return
        if self.files.is_pir and not self.files.apart:  # Paddle refuses an empty parameter file, and dies of a folder.
            config.set_prog_file(str(self.save(folder)[0]))
            return
        (folder / f"__model__{'.json' * self.files.is_pir}").write_bytes(self.program)
        for name, path in self.files.apart.items():
            _place([path], folder / name, self.noise)
        config.set_model(str(folder))


def is_pir_file(model: Model) -> bool:
    return isinstance(model, FileModel) and model.files.is_pir


def model_of(program: ProgramConfig) -> Model:
    """What a predictor loads, for a program in either form."""
    if not isinstance(program, SavedProgram):
        return build_model(program)
    if program.files is None:
        raise ValueError("only the model's digest was kept, and not its files")
    if program.is_pir and not wheel.is_paddle3():
        raise ValueError("only Paddle 3 loads a .json model")
    content = program.files.program.read_bytes()
    if op_type := reaching_op(content, program.is_pir):
        raise ValueError(f"the model has the op {op_type}, which uses files or runs code, so autoscan does not run it")
    if program.first_ops is not None and program.is_pir:
        content = _beginning_in_new_ir(content, program.outputs)
    elif program.first_ops is not None:
        content, has_weights = _beginning(content, program.first_ops, program.outputs)
        if not has_weights:  # The exporter refuses a parameter file of which nothing is read.
            return FileModel(content, b"", ModelFiles(program.files.program))
    return FileModel(content, b"", program.files, program.noise)


def reaching_op(content: bytes, is_pir: bool) -> str | None:
    if is_pir:
        names = [name.rpartition(".")[2] for name in _op_names(json.loads(content))]
    else:
        names = [op.type for block in _parsed(content).blocks for op in block.ops]
    return next((name for name in names if re.fullmatch(f"({_REACHING_OUT})_?", name)), None)


def _op_names(owner: Any) -> list[str]:
    ops = [op for region in owner.get("program", owner).get("regions", ()) for b in region["blocks"] for op in b["ops"]]
    return [name for op in ops for name in (op["#"], *_op_names(op))]


def _parsed(content: bytes) -> Any:
    return wheel.paddle().base.proto.framework_pb2.ProgramDesc.FromString(content)


def _beginning(content: bytes, count: int, fetched: list[str]) -> tuple[bytes, bool]:
    """The file's first ops exactly as they were saved, and whether they read a weight."""
    desc = _parsed(content)
    ops = desc.blocks[0].ops
    computing = [place for place, op in enumerate(ops) if op.type not in ("feed", "fetch")]
    dropped = [*computing[count:], *(place for place, op in enumerate(ops) if op.type == "fetch")]
    for place in sorted(dropped, reverse=True):
        del ops[place]
    for column, name in enumerate(fetched):
        fetch = ops.add(type="fetch")
        fetch.inputs.add(parameter="X", arguments=[name])
        fetch.outputs.add(parameter="Out", arguments=["fetch"])
        fetch.attrs.add(name="col", type=0, i=column)
    read = {name for op in ops for slot in op.inputs for name in slot.arguments}
    weights = [v for block in desc.blocks for v in block.vars if v.persistable and v.name not in ("feed", "fetch")]
    if not (has_weights := any(weight.name in read for weight in weights)):
        for weight in weights:
            weight.persistable = False
    return desc.SerializeToString(), has_weights


def _beginning_in_new_ir(content: bytes, fetched: list[str]) -> bytes:
    """The file up to the ops that make those tensors. Unless it is an output, a name ends in its value's number."""
    document = json.loads(content)
    ops = (block := document["program"]["regions"][0]["blocks"][0])["ops"]
    fetches = {_attribute(op, "name")["D"]: op for op in ops if op["#"].endswith(".fetch")}
    made = {result["%"]: (place, result) for place, op in enumerate(ops) if op["#"] != "p" for result in op["O"]}
    values = [fetches[n]["I"][0]["%"] if n in fetches else int(re.split("[_%]", n)[-1]) for n in fetched]
    last = max(made[value][0] for value in values)
    is_given = re.compile(r"p|.*\.(data|feed)").fullmatch
    block["ops"] = [op for at, op in enumerate(ops) if (at <= last or is_given(op["#"])) and op not in fetches.values()]
    for column, (name, value) in enumerate(zip(fetched, values)):
        block["ops"].append(fetch := copy.deepcopy(next(iter(fetches.values()))))
        fetch["I"], fetch["O"] = [{"%": value}], [made[value][1] | {"%": max(made) + 1 + column}]
        _attribute(fetch, "name")["D"], _attribute(fetch, "col")["D"] = name, column
    return json.dumps(document).encode()


def _attribute(op: Any, name: str) -> Any:
    return next(attr["AT"] for attr in op["A"] if attr["N"] == name)


def _place(sources: list[Path], sink: Path, noise: WeightNoise | None) -> None:
    """Make `sink` a parameter file with the tensors of the sources."""
    sink.unlink(missing_ok=True)  # It may be a link to the user's file.
    if len(sources) == 1 and noise is None:
        sink.symlink_to(sources[0])
        return
    random = np.random.default_rng([noise.seed if noise else 0, *sink.name.encode()])
    with sink.open("wb") as file:
        for header, data in (tensor for source in sources for tensor in tensors_in(source)):
            file.write(header)
            for start in range(0, data.size, _BLOCK):
                block = data.reshape(-1)[start : start + _BLOCK]
                if noise is not None and block.dtype.kind == "f":
                    block = nudged(block, noise.size, steps(block.shape, random), noise.spares_exact)
                file.write(block.tobytes())
