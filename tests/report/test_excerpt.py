"""Copying definitions from another package, whose modules clash with each other as any package's may."""

import subprocess
import sys

from autoscan.report.excerpt import excerpt

PACKAGE = {
    "__init__": "from .scales import Scale\n",
    "scales": """
import os.path
from dataclasses import dataclass
from typing import ClassVar

SIZE = 2
UNUSED = "left behind"

@dataclass
class Scale:
    unit: ClassVar[str] = os.path.basename("a/m")
    factor: int

def sum(x):
    return x * SIZE
""",
    "kernels": """
from . import Scale, scales
from .scales import sum as doubled

try:
    from math import no_such_function as floor
except ImportError:
    from math import floor

SIZE = 10
TRIPLE = Scale(3)

def main(x, scale=TRIPLE):
    return f"{sum([doubled(x), SIZE, scales.SIZE, floor(0.5)]) * scale.factor}{scale.unit}"
""",
}


def test_a_copy_computes_the_same_without_the_package(tmp_path, monkeypatch):
    (tmp_path / "clashing").mkdir()
    for name, source in PACKAGE.items():
        (tmp_path / "clashing" / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)

    text = excerpt("from clashing.kernels import main as theirs\ndef main():\n    print(theirs(1))", {"clashing"})

    finished = subprocess.run([sys.executable, "-I", "-c", f"{text}\nmain()"], capture_output=True, text=True)
    assert (finished.stdout, finished.stderr) == ("42m\n", "")
    assert "left behind" not in text
