"""autoscan scan"""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Sequence
from importlib import util
from pathlib import Path

from autoscan import catalogue
from autoscan.cli.running import open_session, scan_and_report
from autoscan.engine.sources.testers import TesterSource
from autoscan.errors import UsageError, as_spelt_in, describe_error, did_you_mean
from autoscan.tester.op_tester import OpTester, is_runnable


def run(arguments: Namespace) -> int:
    files = [Path(name.partition("::")[0]) for name in arguments.names if name.partition("::")[0].endswith(".py")]
    with open_session(arguments, files) as session:
        testers = find_testers(arguments.names)
        return scan_and_report(
            session, [TesterSource(session.selection, name, tester) for name, tester in testers.items()]
        )


def find_testers(names: Sequence[str]) -> dict[str, OpTester]:
    shipped = catalogue.testers()
    found = {}
    for name in names:
        file, _, wanted = name.partition("::")
        if (op := name if Path(file).exists() else as_spelt_in(name, shipped)) in shipped:
            found[op] = shipped[op]
        elif Path(file).is_dir():
            files = sorted(Path(file).rglob("test_*.py"))
            inside = {key: tester for path in files for key, tester in _testers_in(path).items()}
            found |= _required(inside, f"{name} holds no test_*.py file with a subclass of OpTester.")
        elif Path(file).is_file():
            inside = {
                k: tester for k, tester in _testers_in(Path(file)).items() if wanted in ("", k.rpartition("::")[2])
            }
            found |= _required(inside, f"{file} defines no subclass of OpTester{wanted and f' named {wanted}'}.")
        elif file.endswith(".py") or "/" in file:
            raise UsageError(f"there is no file {file}.")
        else:
            raise UsageError(
                f"unknown op {name!r}.{did_you_mean(name, shipped)} `autoscan list` shows the catalogue, "
                "and a tester file of your own can be scanned by its path."
            )
    return found if names else shipped


def _required(testers: dict[str, OpTester], complaint: str) -> dict[str, OpTester]:
    if not testers:
        raise UsageError(complaint)
    return testers


def _testers_in(path: Path) -> dict[str, OpTester]:
    name = path.stem if path.stem not in sys.modules else f"{path.stem}_{len(sys.modules)}"
    spec = util.spec_from_file_location(name, path.absolute())
    if spec is None or spec.loader is None:
        hint = " Saved cases are run by `autoscan replay`." if path.suffix == ".json" else ""
        raise UsageError(f"{path} is not a Python file.{hint}")
    sys.modules[name] = module = util.module_from_spec(spec)
    # As under pytest, a tester can import the files beside it.
    sys.path.append(str(path.absolute().parent))
    try:
        spec.loader.exec_module(module)
        classes = [value for value in vars(module).values() if is_runnable(value) and value.__module__ == name]
        return {f"{path}::{tester.__name__}": tester() for tester in classes}
    except SyntaxError as error:
        raise UsageError(f"{error.filename}, line {error.lineno}: {error.msg}.") from None
    except SystemExit:
        raise UsageError(f"{path} does not load: it calls sys.exit as it is imported.") from None
    except Exception as error:
        raise UsageError(f"{path} does not load: {describe_error(error)}") from None
