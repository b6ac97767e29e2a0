"""autoscan scan"""

from __future__ import annotations

import copy
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import partial
from importlib import util
from pathlib import Path

from autoscan import catalogue
from autoscan.cli.running import open_session, scan_and_report
from autoscan.engine.sources.testers import source_of
from autoscan.errors import UsageError, as_spelt_in, describe_error, did_you_mean
from autoscan.report.report import GRAPHS, LAYERS
from autoscan.tester.discovery import advice_on, instance_of, is_runnable, marks_of, methods_to_test, why_never_run
from autoscan.tester.op_tester import HOOKS, OpTester

#: Only graphs reach the fuse passes, and a given pair of ops comes in about one graph of 150.
_GRAPHS_OF_AN_UPGRADE = 600
#: What makes each tester, by its name in the scan.
Testers = dict[str, Callable[[], OpTester]]


def run(arguments: Namespace) -> int:
    files = [Path(name.partition("::")[0]) for name in arguments.names if name.partition("::")[0].endswith(".py")]
    with open_session(arguments, files) as session:
        testers = find_testers(arguments.names)
        if session.settings.target:
            session.selection.targets_for()  # One that cannot run here ends the command, and is no tester's error.
            if LAYERS in arguments.names:
                testers[LAYERS] = partial(_for_every_target, testers[LAYERS])
        sources = [source_of(session.selection, name, make) for name, make in testers.items()]
        settings = session.settings
        if settings.against and not (arguments.names or settings.max_examples or settings.max_time):
            for source in (source for source in sources if source.name == GRAPHS):
                source.examples = max(_GRAPHS_OF_AN_UPGRADE, settings.examples or 0)
        return scan_and_report(session, sources)


def _for_every_target(make: Callable[[], OpTester]) -> OpTester:
    """Its faults are recorded for its own targets, so it meets another only where the user names both."""
    tester = make()
    tester.targets = None
    return tester


def find_testers(names: Sequence[str]) -> Testers:
    shipped: Testers = {name: partial(copy.copy, tester) for name, tester in catalogue.testers().items()}
    found: Testers = {}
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


def _required(testers: Testers, complaint: str) -> Testers:
    if not testers:
        raise UsageError(complaint)
    return testers


def _testers_in(path: Path) -> Testers:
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
        own = [value for value in vars(module).values() if isinstance(value, type) and value.__module__ == name]
        return {f"{path}::{cls.__name__}": partial(_made, cls) for cls in own if is_runnable(cls) or why_never_run(cls)}
    except SyntaxError as error:
        raise UsageError(f"{error.filename}, line {error.lineno}: {error.msg}.") from None
    except SystemExit:
        raise UsageError(f"{path} does not load: it calls sys.exit as it is imported.") from None
    except Exception as error:
        raise UsageError(f"{path} does not load: {advice_on(error) or describe_error(error)}") from None


def _made(cls: type[OpTester]) -> OpTester:
    if why := why_never_run(cls):
        raise UsageError(why)
    marked = [*cls.__mro__, *(getattr(cls, hook) for hook in HOOKS)]
    if any(mark.name == "parametrize" for holder in marked for mark in marks_of(holder)):
        raise UsageError("it is parametrised, which only pytest can do. Run its file with pytest.")
    if methods := methods_to_test(cls):
        print(f"autoscan: only pytest runs {cls.__name__}'s {', '.join(methods)}.", file=sys.stderr)
    return instance_of(cls, {})
