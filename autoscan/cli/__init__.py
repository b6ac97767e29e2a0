"""The `autoscan` command. Each subcommand's module is imported only when it runs."""

from __future__ import annotations

import argparse
import errno
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from autoscan.cli.model_options import add_model_options
from autoscan.engine.interrupts import signals_as_interrupts
from autoscan.errors import UsageError, describe_bug
from autoscan.options import OPTIONS, OUTPUTS, PROFILES

_FOR_DRAWING = ("max-examples", "seed", "max-time", "shard")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> NoReturn:
        from importlib import metadata  # Slow to import, and --help does without it.

        print(f"autoscan {metadata.version('paddle-autoscan')}")
        parser.exit()


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="autoscan",
        description="Find the programs on which an inference back end disagrees with Paddle.",
        epilog="Exit status: 0 nothing found, 1 findings or nothing checked, 2 bad usage or a missing target.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str, options: Sequence[str] = ()) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for flag in options:
            subparser.add_argument(f"--{flag}", **OPTIONS[flag])
        return subparser

    every = [*OPTIONS]
    scan = command("scan", "draw programs and check them", every)
    scan.add_argument(
        "names", nargs="*", metavar="NAME", help="op types, graphs, layers, or tester files (default: everything)"
    )
    scan.add_argument(
        "--profile", type=str.lower, choices=PROFILES, help="dev: quick (the default); ci: repeatable; nightly: long"
    )
    without_drawing = [flag for flag in every if flag not in _FOR_DRAWING]
    replay = command("replay", "run saved cases again", without_drawing)
    replay.add_argument("cases", nargs="+", metavar="CASE", help="case files, or folders that hold them")
    model = command("model", "show what a saved model's ops do on a target", [*without_drawing, "seed"])
    add_model_options(model)
    report = command("report", "merge JSON reports, and exit as one scan would", OUTPUTS)
    report.add_argument("files", nargs="+", type=Path, metavar="FILE", help="reports, such as those of a scan's shards")
    new = command("new", "write a tester for an op, or for a function or a Layer of Paddle's API")
    new.add_argument("op", metavar="OP", help="such as elementwise_add, or paddle.nn.functional.grid_sample")
    new.add_argument("--out", type=Path, dest="place", metavar="PATH", help="a .py file or a folder (default: here)")
    listing = command("list", "show the catalogue, the tellers, the known faults and the targets")
    listing.add_argument("names", nargs="*", metavar="NAME", help="ops, targets or known faults to show in full")
    command("doctor", "show versions, and try each target", ["target"])
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    # SIGINT too, which a shell's background jobs would otherwise ignore.
    previous = {sent: signal.signal(sent, signal.default_int_handler) for sent in (signal.SIGINT, signal.SIGTERM)}
    try:
        with signals_as_interrupts():
            arguments = make_parser().parse_args(argv)
            return import_module(f"autoscan.cli.{arguments.command}").run(arguments)
    except UsageError as error:
        print(f"autoscan: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("autoscan: interrupted", file=sys.stderr)
        return 1
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.EPIPE, errno.EIO) and error.filename is None:
            # The reader has gone, as `head` or a closed terminal does. Python would complain again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 1
        print(f"autoscan: {describe_bug(error)}", file=sys.stderr)
        return 2
    finally:
        for sent, handler in previous.items():
            signal.signal(sent, handler)
