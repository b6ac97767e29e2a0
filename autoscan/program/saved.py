"""The second form of a program: a saved model, which is run from its own files."""

from __future__ import annotations

import hashlib
import shutil
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from autoscan.program.config import ProgramConfig

#: Above this many bytes a worker holds a model's weights no more often than it must.
_LARGE = 200 << 20


class Lease:
    """Removes a folder once nothing refers to it. A copy in another process holds nothing."""

    def __init__(self, folder: Path) -> None:
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return object, ()

    def __deepcopy__(self, _: object) -> Lease:
        return self


class ModelFiles(NamedTuple):
    program: Path
    #: None where the model has no weights, or keeps each in a file of its own.
    params: Path | None = None
    #: The file of each weight, by the weight's name.
    apart: Mapping[str, Path] = {}
    lease: object = None

    @property
    def is_pir(self) -> bool:
        return self.program.suffix.lower() == ".json"

    @property
    def paths(self) -> list[Path]:
        """The weights come in the order in which one parameter file would hold them."""
        return [self.program, *filter(None, [self.params]), *(self.apart[name] for name in sorted(self.apart))]

    def as_temporary(self) -> ModelFiles:
        """Their whole folder goes away with the last program that has them."""
        return self._replace(lease=Lease(self.program.parent))

    def digest(self) -> str:
        digest = hashlib.sha256()
        for path in self.paths:
            with path.open("rb") as file:
                while block := file.read(1 << 20):
                    digest.update(block)
        return digest.hexdigest()

    def beside_case(self, stem: str) -> ModelFiles:
        """The names that the files get in a case's folder."""
        return ModelFiles(
            Path(f"{stem}.model.{'pir.json' if self.is_pir else 'pdmodel'}"),
            self.params and Path(f"{stem}.model.pdiparams"),
            {name: Path(f"{stem}.model.{place}.weight") for place, name in enumerate(sorted(self.apart))},
        )


class WeightNoise(NamedTuple):
    """Moves each float weight by about `size` of itself. The opposite size moves it the other way."""

    seed: int
    size: float
    spares_exact: bool


@dataclass
class SavedProgram(ProgramConfig):
    """`inputs` are its feeds. `ops` only describe the files, which keep the weights: it is never built or cut."""

    #: None in a baseline, which knows a model only by its digest.
    files: ModelFiles | None = field(kw_only=True)
    digest: str = field(kw_only=True)
    #: Run only this many of the ops, and fetch `outputs` in place of its own.
    first_ops: int | None = field(default=None, kw_only=True)
    noise: WeightNoise | None = field(default=None, kw_only=True)

    @property
    def is_pir(self) -> bool:
        return self.files is not None and self.files.is_pir

    @property
    def is_large(self) -> bool:
        return self.files is not None and sum(path.stat().st_size for path in self.files.paths) > _LARGE

    def fingerprint(self) -> str:
        feeds = [(name, tensor.key()) for name, tensor in sorted(self.inputs.items())]
        return hashlib.sha256(repr((self.digest, feeds, self.outputs, self.first_ops, self.noise)).encode()).hexdigest()

    def __hash__(self) -> int:
        return hash((self.digest, *self.outputs))


def is_pir_model(program: ProgramConfig) -> bool:
    return isinstance(program, SavedProgram) and program.is_pir
