"""autoscan report"""

from __future__ import annotations

from argparse import Namespace
from collections import Counter

from autoscan.cli.running import finish
from autoscan.engine.settings import Settings
from autoscan.errors import UsageError
from autoscan.options import given_options
from autoscan.report.report import Report
from autoscan.report.stored import absent_shards, merge_file


def run(arguments: Namespace) -> int:
    settings, merged = Settings(**given_options(arguments), inputs=arguments.files), Report()
    settings.require_writable_outputs()
    for path in dict.fromkeys(path.resolve() for path in arguments.files):
        merge_file(merged, path)
    if twice := [shard for shard, count in Counter(merged.shards).items() if count > 1]:
        raise UsageError(f"two of the reports are of shard {twice[0]}, whose checks would count twice. Leave one out.")
    if absent := absent_shards(merged.shards):
        merged.interrupted = True
        merged.notices.append(f"There is no report of shard {', '.join(absent)}.")
    return finish(merged, settings)
